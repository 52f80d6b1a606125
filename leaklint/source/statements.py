"""Where Python's logical lines start and end, found without a parser, so that it works on text that does not parse."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

STRING = (
    r'''"""(?:[^"\\]++|\\.|"(?!""))*+"""|"(?!"")(?:[^"\\\n]++|\\.)*+"'''
    r"""|'''(?:[^'\\]++|\\.|'(?!''))*+'''|'(?!'')(?:[^'\\\n]++|\\.)*+'"""
)
_NEXT_MARK = re.compile(rf"""(?:[^][(){{}}"'#\\\n]++|{STRING}|\#[^\n]*+|\\.?|["'])*+(.?)""", re.DOTALL)
_MOST_BRACKETS = 200  # that CPython lets stand open
_LINE_BREAK = re.compile(r"(?<!\\)\n")
_GAP = re.compile(r"(?:[ \t\f]*+(?:#[^\n]*+)?(?:\n|\Z))*+(?:[ \t]*+\f)*+([ \t]*+)")


class Statement(NamedTuple):
    """A logical line: a simple statement, or the header of a compound one. The end is before its line break."""

    start: int
    end: int
    indent: str
    is_closed: bool = True


def next_statement(text: str, offset: int, ends_at_line: re.Pattern[str] | None = None) -> Statement | None:
    """The first logical line from the line start at `offset`.

    One with an unclosed bracket ends as its layout suggests. Brackets and quotes do not count in one that starts with
    `ends_at_line`.
    """
    gap = _GAP.match(text, offset)
    if gap is None or gap.end() >= len(text):
        return None
    start, indent, depth = gap.end(), gap[1], 0
    if ends_at_line and ends_at_line.match(text, start):
        line_break = _LINE_BREAK.search(text, start)
        return Statement(start, line_break.start() if line_break else len(text), indent)
    for match in _NEXT_MARK.finditer(text, start):
        mark = match[1]
        if mark in ("\n", ""):
            if depth <= 0:
                return Statement(start, match.start(1), indent)
        else:
            depth += 1 if mark in "([{" else -1
            if depth > _MOST_BRACKETS:
                break
    return Statement(start, end_by_layout(text, start, indent), indent, is_closed=False)


def end_by_layout(text: str, start: int, indent: str) -> int:
    """The end of the lines that hang from the one at `start`: those indented further, and closing brackets."""
    following = re.compile(rf"(?<!\\)\n(?:[ \t]*+(?:#[^\n]*+)?\n)*+[ \t]{{0,{len(indent)}}}+[^\s#)\]}}]")
    match = following.search(text, start)
    return match.start() if match else len(text.rstrip("\n"))


def statements(text: str, offset: int = 0) -> Iterator[Statement]:
    while statement := next_statement(text, offset):
        yield statement
        offset = statement.end + 1
