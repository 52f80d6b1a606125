"""Findings as a code host sees them: paths from the repository's root, and lines of the file itself."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from leaklint.findings import Finding, Place
from leaklint.project.fingerprint import digest, identify
from leaklint.project.sources import Sources
from leaklint.project.walk import repository_root
from leaklint.report.notebook_lines import file_lines
from leaklint.report.terminal import printable


@dataclass(frozen=True, slots=True)
class Spot:
    """A stretch of a file. In a notebook it has no columns, since the lines there are quoted JSON."""

    path: Path
    line: int
    end_line: int
    columns: tuple[int, int] | None


class Host:
    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._root = repository_root(Path.cwd())
        self._notebooks: dict[str, list[list[int]]] = {}

    def spot(self, place: Place) -> Spot:
        path = self._path(place)
        if place.cell is None:
            return Spot(path, place.line, place.end_line, (place.column, place.end_column))
        if place.path not in self._notebooks:
            self._notebooks[place.path] = file_lines(self._sources.notebook_json(place.path))
        cells = self._notebooks[place.path]
        lines = cells[place.cell - 1] if place.cell <= len(cells) else [1]
        return Spot(path, lines[min(place.line, len(lines)) - 1], lines[min(place.end_line, len(lines)) - 1], None)

    def fingerprints(self, findings: Sequence[Finding]) -> Iterator[str]:
        """One for each finding, no two alike, and the same after lines move or the file is reformatted."""
        copies = Counter[str]()
        for finding, identity in zip(findings, identify(findings, self._sources), strict=True):
            key = digest(self._path(finding).as_posix(), finding.code, identity.statement)
            copies[key] += 1
            yield digest(key, str(copies[key]))

    def _path(self, place: Place) -> Path:
        path = Path(os.path.abspath(place.path))
        return path.relative_to(self._root) if path.is_relative_to(self._root) else path


def in_cell(place: Place, sentence: str) -> str:
    """`sentence`, led by the cell and line if the place is in a notebook."""
    return printable(sentence if place.cell is None else f"Cell {place.cell}, line {place.line}: {sentence}")
