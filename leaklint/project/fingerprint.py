"""What a finding is, apart from where it happens to stand: the same after lines move or a formatter runs."""

from __future__ import annotations

import hashlib
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from leaklint.findings import Finding, Place
from leaklint.project.sources import Sources
from leaklint.source.statements import STRING, statements

_DEFINITION = re.compile(r"(?:async\s+)?(?:def|class)\s+(\w+)")
_TOKEN = re.compile(
    rf"(?P<comment>#[^\n]*)|(?i:[rbuft]{{0,2}})(?P<string>{STRING})"
    r"|(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?!\w))|\w+|\S",
    re.DOTALL,
)
# Formatters add and remove these, and turn one kind of quote into the other.
_LAYOUT = re.compile(r"""[\s(),\\'"]""")


class Identity(NamedTuple):
    """`statement` covers the code and the functions around it. `context`, the code beside it, tells copies apart."""

    statement: str
    context: str


def digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="backslashreplace")).hexdigest()[:16]


def identify(findings: Iterable[Finding], sources: Sources) -> Iterator[Identity]:
    outline = lru_cache(maxsize=16)(lambda path, cell: _Outline(sources.lines(path, cell)))
    for finding in findings:
        own = outline(finding.path, finding.cell)
        related = [outline(each.path, each.cell).statement_at(each) for each in finding.related]
        yield Identity(digest(own.statement_at(finding)), digest(own.neighbours(finding), *related)[:8])


class _Outline:
    """The statements of a script or cell, each with the names of the functions and classes that it lies in."""

    def __init__(self, lines: list[str]) -> None:
        self._text = "\n".join(lines)
        self._line_starts = [0, *accumulate(len(line) + 1 for line in lines)]
        self._statements = list(statements(self._text))
        self._scopes: list[str] = []
        open_scopes: list[tuple[int, str]] = []
        for statement in self._statements:
            open_scopes = [scope for scope in open_scopes if scope[0] < len(statement.indent)]
            if definition := _DEFINITION.match(self._text, statement.start):
                open_scopes.append((len(statement.indent), definition[1]))
            self._scopes.append(".".join(name for _, name in open_scopes))

    def statement_at(self, place: Place) -> str:
        index = self._index(place)
        return f"{self._scopes[index]} {self._words(index, self._offset(place))}" if index >= 0 else ""

    def neighbours(self, place: Place) -> str:
        index = self._index(place)
        return "\n".join(self._words(each) for each in (index - 1, index + 1) if 0 <= each < len(self._statements))

    def _offset(self, place: Place) -> int:
        return self._line_starts[min(place.line, len(self._line_starts)) - 1] + place.column - 1

    def _index(self, place: Place) -> int:
        index = bisect_right(self._statements, self._offset(place), key=lambda each: each.start) - 1
        return index if index >= 0 and self._offset(place) <= self._statements[index].end else -1

    def _words(self, index: int, offset: int | None = None) -> str:
        """A logical line without its layout. Of `if a: b; c`, which a formatter cuts in three, the part at `offset`."""
        statement = self._statements[index]
        words: list[str] = []
        depth = 0
        for token in _TOKEN.finditer(self._text, statement.start, statement.end):
            depth += (token[0] in ("(", "[", "{")) - (token[0] in (")", "]", "}"))
            if depth == 0 and (token[0] == ";" or (token[0] == ":" and "lambda" not in words)):
                if offset is None or offset < token.start():
                    break
                words = []
            elif not token["comment"]:
                words.append(repr(float(token[0])) if token["number"] else token["string"] or token[0])
        return _LAYOUT.sub("", "\0".join(word for word in words if word not in ("(", ")", ",", "\\")))
