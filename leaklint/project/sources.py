"""The text behind findings, for reports and baselines. It is read only when it is asked for."""

from __future__ import annotations

import os
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

from leaklint.source.document import Document, UnreadableError, read_document


class Sources:
    """`unsaved` stands in for files on disk. A file that cannot be read has no text here: LK001 says why."""

    def __init__(self, unsaved: Mapping[str, bytes] | None = None) -> None:
        self._unsaved = {os.path.abspath(path): content for path, content in (unsaved or {}).items()}
        # Findings come sorted by file, so a few documents are enough, however many files there are.
        self._document = lru_cache(maxsize=8)(self._read)

    def content(self, path: str) -> bytes:
        if (unsaved := self._unsaved.get(os.path.abspath(path))) is not None:
            return unsaved
        try:
            return Path(path).read_bytes() if os.path.isfile(path) else b""
        except OSError:
            return b""

    def lines(self, path: str, cell: int | None) -> list[str]:
        return self._document(path).lines(cell)

    def _read(self, path: str) -> Document:
        try:
            return read_document(path, self.content(path))
        except UnreadableError:
            return Document(path, ())
