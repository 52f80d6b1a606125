"""Where a cell's lines lie in a notebook's JSON text, which is all that a code host can point at."""

from __future__ import annotations

import re

from leaklint.source import notebook_json

_LINE_START = re.compile(r"(?:\n|\r(?!\n))(?!\Z)")


def file_lines(text: str) -> list[list[int]]:
    """For each cell, the line of `text` on which each of its lines starts. Empty if `text` is no notebook."""
    cells, line, counted = [], 1, 0
    try:
        for cell in notebook_json.cells(text):
            starts: list[int] = []
            previous = "\n"
            for offset, piece in notebook_json.pieces(text, cell):
                line, counted = line + text.count("\n", counted, offset), offset
                starts += [line] * len(_LINE_START.findall(previous + piece))
                previous = piece[-1:] or previous
            line, counted = line + text.count("\n", counted, max(cell, counted)), max(cell, counted)
            cells.append(starts or [line])
    except (ValueError, IndexError, RecursionError):
        return []
    return cells
