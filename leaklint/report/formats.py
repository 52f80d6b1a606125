"""The output formats of `check`."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict

from leaklint.findings import Finding
from leaklint.project.sources import Sources
from leaklint.report import text

FORMATS = ("text", "concise", "json", "sarif", "github", "gitlab")


def render(name: str, findings: Sequence[Finding], sources: Sources, files: int, complete: bool) -> Iterator[str]:
    """The report in pieces, each of which is followed by a line end."""
    if name == "json":
        yield json.dumps({"version": 1, "files": files, "findings": [_record(each) for each in findings]}, indent=2)
    elif name == "sarif":
        from leaklint.report.sarif import sarif

        yield from sarif(findings, sources, complete)
    elif name in ("github", "gitlab"):
        from leaklint.report.annotations import github, gitlab

        yield from (github if name == "github" else gitlab)(findings, sources)
    else:
        yield from (text.text if name == "text" else text.concise)(findings, sources)


def _record(finding: Finding) -> dict[str, object]:
    first = dict.fromkeys(("code", "name", "severity", "message", "help"))
    return first | asdict(finding)
