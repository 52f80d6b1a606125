"""Where a cell's lines lie in a notebook's JSON text, which is all that a code host can point at."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator

_DECODER = json.JSONDecoder()
_PUNCTUATION = re.compile(r"[\s,:]*")
_LINE_START = re.compile(r"(?:\n|\r(?!\n))(?!\Z)")


def file_lines(text: str) -> list[list[int]]:
    """For each cell, the line of `text` on which each of its lines starts. Empty if `text` is no notebook."""
    cells, line, counted = [], 1, 0
    try:
        for cell in _cells(text):
            starts: list[int] = []
            previous = "\n"
            for offset, piece in _pieces(text, cell):
                line, counted = line + text.count("\n", counted, offset), offset
                starts += [line] * len(_LINE_START.findall(previous + piece))
                previous = piece[-1:] or previous
            line, counted = line + text.count("\n", counted, max(cell, counted)), max(cell, counted)
            cells.append(starts or [line])
    except (ValueError, IndexError, RecursionError):
        return []
    return cells


def _cells(text: str) -> Iterator[int]:
    top = _members(text, _skip(text, 0))
    sheets = [_members(text, sheet) for sheet in _items(text, top["worksheets"])] if "worksheets" in top else [top]
    for sheet in sheets:
        yield from _items(text, sheet["cells"]) if "cells" in sheet else ()


def _pieces(text: str, cell: int) -> Iterator[tuple[int, str]]:
    """A cell's source is one string or a list of them, which need not be cut at line ends."""
    members = _members(text, cell)
    if (source := members.get("source", members.get("input"))) is not None:
        for offset in _items(text, source) if text[source] == "[" else [source]:
            if isinstance(piece := _DECODER.raw_decode(text, offset)[0], str):
                yield offset, piece


def _members(text: str, start: int) -> dict[str, int]:
    offsets = list(_items(text, start)) if text[start] == "{" else []
    return {
        str(_DECODER.raw_decode(text, key)[0]): value for key, value in zip(offsets[::2], offsets[1::2], strict=True)
    }


def _items(text: str, start: int) -> Iterator[int]:
    """The offsets of an array's items, or of an object's keys and values in turn."""
    offset = _skip(text, start + 1)
    while text[offset] not in "]}":
        yield offset
        offset = _skip(text, _DECODER.raw_decode(text, offset)[1])


def _skip(text: str, offset: int) -> int:
    return match.end() if (match := _PUNCTUATION.match(text, offset)) else offset
