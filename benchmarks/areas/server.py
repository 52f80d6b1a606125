"""From an edit to its diagnostics, through a real client and a server in a process of its own."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator
from functools import partial

import libcst
from lsprotocol import types
from pygls.lsp.client import LanguageClient

from benchmarks import programs
from benchmarks.harness import Bench, Row, leaklint


class _Editor:
    def __init__(self) -> None:
        self._client = LanguageClient("benchmark", "1")
        self._answers: asyncio.Queue[types.PublishDiagnosticsParams] = asyncio.Queue()
        self._version = 0

        @self._client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
        def receive(params: types.PublishDiagnosticsParams) -> None:
            self._answers.put_nowait(params)

    async def start(self) -> None:
        await self._client.start_io(*map(str, leaklint("server")))
        await self._client.initialize_async(types.InitializeParams(types.ClientCapabilities()))

    async def open(self, uri: str, code: str) -> None:
        item = types.TextDocumentItem(uri, "python", self._version, code)
        self._client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        await self._answer(uri)

    async def edit(self, uri: str, line: int) -> None:
        """Inserts a new statement, so that no earlier answer can be used again."""
        self._version += 1
        at = types.Position(line, 0)
        change = types.TextDocumentContentChangePartial(types.Range(at, at), f"edits = {self._version}\n")
        identifier = types.VersionedTextDocumentIdentifier(self._version, uri)
        self._client.text_document_did_change(types.DidChangeTextDocumentParams(identifier, [change]))
        await self._answer(uri)

    async def stop(self) -> None:
        await self._client.shutdown_async(None)
        self._client.exit(None)
        await self._client.stop()

    async def _answer(self, uri: str) -> None:
        while (answer := await asyncio.wait_for(self._answers.get(), 60)).uri != uri:
            pass
        if any(each.code == "LK001" for each in answer.diagnostics):
            raise RuntimeError(f"the server did not check the file: {answer.diagnostics}")


def measure(bench: Bench) -> Iterator[Row]:
    with asyncio.Runner() as runner:
        editor = _Editor()
        runner.run(editor.start())
        for experiments, at_most in ((3, 3.0), (30, None)):
            code = programs.script(experiments)
            uri = (bench.folder({"train.py": code}) / "train.py").as_uri()
            runner.run(editor.open(uri, code))

            def edit(uri: str = uri) -> None:
                runner.run(editor.edit(uri, line=programs.IMPORTS.count("\n")))

            ours, parse = bench.seconds(edit, partial(libcst.parse_module, code))
            yield Row(f"an edit to {len(code.splitlines()):,} lines", ours, "libcst's parse", parse, at_most)
        runner.run(editor.stop())
