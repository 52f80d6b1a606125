"""What SARIF, a baseline and the Python API add, on one file and on all. The cache is warm, so that it shows."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import libcst

from benchmarks import programs
from benchmarks.harness import Bench, Row, leaklint, python
from leaklint import check_source

_CHECK_PATHS = "import sys, leaklint; leaklint.check_paths(sys.argv[1:])"


def measure(bench: Bench) -> Iterator[Row]:
    baseline = bench.scratch / "baseline.json"
    for size, paths in (("one file", bench.files[:1]), ("all files", bench.files)):
        commands = {
            "concise": leaklint("check", "--format", "concise", *paths),
            "text": leaklint("check", *paths),
            "SARIF": leaklint("check", "--format", "sarif", *paths),
            "`--write-baseline`": leaklint("check", "--write-baseline", baseline, *paths),
            "`--baseline`": leaklint("check", "--baseline", baseline, *paths),
            "`check_paths`": python(_CHECK_PATHS, *paths),
        }
        bench.run(commands["concise"])
        concise, *others = bench.seconds(*commands.values())
        for name, seconds in zip(list(commands)[1:], others, strict=True):
            yield Row(f"{name}, {size}", seconds, "concise output", concise)
    for code in (programs.script(1), programs.script(30)):
        ours, parse = bench.seconds(partial(check_source, code), partial(libcst.parse_module, code))
        yield Row(f"`check_source`, {len(code.splitlines()):,} lines", ours, "libcst's parse", parse)
