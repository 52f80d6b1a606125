"""Offsets of a notebook's cells and their source in its JSON text, which `json` does not give."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator

_DECODER = json.JSONDecoder()
_PUNCTUATION = re.compile(r"[\s,:]*")


def cells(text: str) -> Iterator[int]:
    top = _members(text, _skip(text, 0))
    sheets = [_members(text, sheet) for sheet in items(text, top["worksheets"])] if "worksheets" in top else [top]
    for sheet in sheets:
        yield from items(text, sheet["cells"]) if "cells" in sheet else ()


def source_of(text: str, cell: int) -> int | None:
    members = _members(text, cell)
    return members.get("source", members.get("input"))


def pieces(text: str, cell: int) -> Iterator[tuple[int, str]]:
    """A cell's source is one string or a list of them, which need not be cut at line ends."""
    if (source := source_of(text, cell)) is not None:
        for offset in items(text, source) if text[source] == "[" else [source]:
            if isinstance(piece := _DECODER.raw_decode(text, offset)[0], str):
                yield offset, piece


def _members(text: str, start: int) -> dict[str, int]:
    offsets = list(items(text, start)) if text[start] == "{" else []
    return {
        str(_DECODER.raw_decode(text, key)[0]): value for key, value in zip(offsets[::2], offsets[1::2], strict=True)
    }


def items(text: str, start: int) -> Iterator[int]:
    """The offsets of an array's items, or of an object's keys and values in turn."""
    offset = _skip(text, start + 1)
    while text[offset] not in "]}":
        yield offset
        offset = _skip(text, _DECODER.raw_decode(text, offset)[1])


def _skip(text: str, offset: int) -> int:
    return match.end() if (match := _PUNCTUATION.match(text, offset)) else offset
