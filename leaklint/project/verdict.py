"""What checking one file gave, as plain data, and the verdicts that need no parser."""

from __future__ import annotations

from typing import NamedTuple

from leaklint.catalog.rules import UNREADABLE, rule
from leaklint.findings import Finding, Place


class Verdict(NamedTuple):
    findings: tuple[Finding, ...] = ()
    used: frozenset[Place] = frozenset()  # the suppressions that silenced something
    digests: tuple[tuple[str, str], ...] = ()  # each file that was read
    lookups: tuple[tuple[str, int, str, str | None], ...] = ()  # each import (name, level, importer) and what it meant


def unreadable(place: Place, cause: str) -> Finding:
    described = rule(UNREADABLE)
    return Finding(
        *(place.path, place.cell, place.line, place.column, place.end_line, place.end_column),
        code=described.code,
        name=described.name,
        severity=described.severity,
        message=described.message.format(cause=cause),
        help=described.help_for(),
        label=described.label,
    )


def unreadable_file(path: str, cause: str, line: int = 1) -> Finding:
    return unreadable(Place(path, None, line, 1, line, 1), f"this file was not checked: {cause}")
