"""Which rows a value is made of, and how two sets of rows relate. Unknown never proves an overlap."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import count
from typing import TYPE_CHECKING, Literal, NamedTuple

from leaklint.flow import budget
from leaklint.syntax import ir

if TYPE_CHECKING:
    from leaklint.flow.values import Estimator, Invocation


tick = count(1).__next__  # a clock that orders everything the interpreter makes


@dataclass(eq=False, slots=True)
class Loop:
    """A loop whose body is interpreted once, standing for all its turns."""

    node: ir.Node | None
    kind: Literal["rows", "folds", "other"]
    born: int
    size: int | None = None
    running: bool = False
    rows: Rows = ()  # what it goes through, one row in each turn
    unrolled: int = 1  # how many times the loops around it repeat it


# The turn that a stored row belongs to, once the loop that made it has ended.
ANY_TURN = Loop(None, "rows", sys.maxsize)


@dataclass(eq=False, slots=True)
class Source:
    """Where rows come from. Two sources never share a row."""

    node: ir.Node | None
    kind: Literal["read", "generated", "groups", "parameter", "unknown", "expression"]
    loop: Loop | None = None  # each turn of this loop makes it anew
    call: Invocation | None = None
    timed: bool = False  # the code treats its rows as ordered in time


@dataclass(eq=False, slots=True)
class Split:
    """A division of rows in two. Splits with the same key divide alike, wherever they are written."""

    key: int
    node: ir.Node
    kind: Literal["holdout", "folds", "cut", "mask", "sample", "opaque"]
    shuffle: int = 0  # names the random order that it cuts; 0 when it is not random
    columns: frozenset[str] = frozenset()  # what a mask tests, or what a splitter groups by
    by_class: bool = False  # a mask of the form `column == constant`
    gaps: bool = False  # a mask that is true where a value is missing
    across: bool = False  # it cuts stacked sources, and may well fall between them
    bound: tuple[int, float] | None = None  # where a cut falls, if the code shows it: a unit, and a number of them
    turn: Loop | None = None  # the loop whose every turn divides them elsewhere
    call: Invocation | None = None
    splitter: Estimator | None = None
    born: int = field(default_factory=tick)

    def __hash__(self) -> int:
        return self.key

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Split) and other.key == self.key


class Side(NamedTuple):
    split: Split
    held: bool  # the test part, the upper part of a cut, or where a mask is true

    def other(self) -> Side:
        return Side(self.split, not self.held)


class Part(NamedTuple):
    source: Source
    sides: frozenset[Side] = frozenset()


Rows = tuple[Part, ...]

# The rows of a Polars or Spark expression, until a frame evaluates it.
EXPRESSION_ROWS: Rows = (Part(Source(None, "expression")),)


def narrow(rows: Rows, sides: Iterable[Side]) -> Rows:
    added = frozenset(sides)
    return tuple(Part(part.source, part.sides | added) for part in rows)


def sides_of(rows: Rows) -> frozenset[Side]:
    """The sides that all of these rows lie on."""
    return frozenset.intersection(*(part.sides for part in rows)) if rows else frozenset()


def stack(many: Iterable[Rows]) -> Rows:
    """All these rows together. The two sides of a split add up to what was split."""
    by_source: dict[Source, list[Part]] = {}
    for part in (part for rows in many for part in rows):
        parts = by_source.setdefault(part.source, [])
        while parts and (sibling := next((other for other in parts if _are_halves(part, other)), None)):
            parts.remove(sibling)
            part = Part(part.source, part.sides & sibling.sides)
        if not any(_contains(other, part) for other in parts):
            parts[:] = [*(other for other in parts if not _contains(part, other)), part]
    stacked = tuple(part for parts in by_source.values() for part in parts)
    return stacked if len(stacked) <= budget.PARTS else stacked[: budget.PARTS - 1] + stacked[-1:]


def covers(outer: Rows, inner: Rows) -> bool:
    return bool(inner) and all(any(_contains(big, small) for big in outer) for small in inner)


def same(first: Rows, second: Rows) -> bool:
    return first == second or (covers(first, second) and covers(second, first))


def overlap(first: Rows, second: Rows) -> bool:
    """Whether the code shows that some row lies in both."""
    return covers(first, second) or covers(second, first) or any(_overlap(a, b) for a in first for b in second)


def share_source(first: Rows, second: Rows) -> bool:
    return any(a.source is b.source for a in first for b in second)


def is_guessed(rows: Rows) -> bool:
    """Whether nothing shows that the value has rows at all: it may be a setting or a list of names."""
    return len(rows) == 1 and not rows[0].sides and rows[0].source.kind in ("unknown", "parameter")


def in_order(sides: Iterable[Side]) -> list[Side]:
    """Sides in the order in which their splits were made, so that no result depends on hashing."""
    return sorted(sides, key=lambda side: (side.split.born, side.held))


def position(node: ir.Node) -> tuple[str, int, int, int]:
    place = node.place()
    return place.path, place.cell or 0, place.line, place.column


def _contains(big: Part, small: Part) -> bool:
    return big.source is small.source and big.sides <= small.sides


def _are_halves(first: Part, second: Part) -> bool:
    return first.source is second.source and len(differ := first.sides ^ second.sides) == 2 and (
        len({side.split for side in differ}) == 1
    )  # fmt: skip


def _overlap(first: Part, second: Part) -> bool:
    if first.source is not second.source:
        return False
    own_first, own_second = set(first.sides - second.sides), set(second.sides - first.sides)
    if any(side.other() in own_second for side in own_first):
        return False
    if any(side.split.across for side in own_first | own_second):
        return False
    # Leaving out the rows with a gap thins a table without dividing it.
    own_first, own_second = ({s for s in own if s.held or not s.split.gaps} for own in (own_first, own_second))
    if len(own_first) == len(own_second) == 1 and _cuts_cross(*own_first, *own_second):
        return True
    orders_first, orders_second = ({side.split.shuffle for side in own} for own in (own_first, own_second))
    if (orders_first & orders_second) - {0}:
        return False  # two cuts of one shuffled order, with bounds that we cannot compare
    # A random draw, like a round of folds, takes rows from every part of its source, whatever else divides it.
    return any(all(side.split.shuffle or side.split.kind == "folds" for side in own) for own in (own_first, own_second))


def _cuts_cross(first: Side, second: Side) -> bool:
    """Whether they are like `[:800]` and `[700:]`."""
    lower, upper = (second, first) if first.held else (first, second)
    end, start = lower.split.bound, upper.split.bound
    return bool(end and start and upper.held and not lower.held and end[0] == start[0] and end[1] > start[1])


def source_names(rows: Rows) -> frozenset[str]:
    """Stand-ins for column names, for an array such as `y` that is a source of its own."""
    return frozenset(f"#{id(part.source)}" for part in rows)
