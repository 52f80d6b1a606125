"""What travels with a value: what was learned, predicted, scored or chosen on its way."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeVar

from leaklint.flow.rows import Loop, Rows, tick
from leaklint.syntax import ir

if TYPE_CHECKING:
    from leaklint.flow.trace import Choice, Fit, Score
    from leaklint.flow.values import Data, Estimator

Use = Literal["select", "encode", "resample", "scale", "impute", "fit"]


WEIGHTS = "weights"  # the name of a statistic that may be a linear model's coefficients
HintKind = Literal["lag", "future", "backfill", "group", "repeated", "read", "piece"]


class Learned(NamedTuple):
    """A statistic or a fitted step. A statistic has no `use` until it touches rows, and is harmless until then."""

    node: ir.Node
    use: Use | None
    rows: Rows
    name: str  # the class or function that learned it
    inputs: frozenset[str] = frozenset()  # the columns that it read
    supervised: bool = False
    grouped: bool = False  # one value for each group
    fit: Fit | None = None  # None for a hand-written statistic
    applied: ir.Node | None = None  # where it touched rows
    callers: tuple[ir.Node, ...] = ()
    turn: Loop | None = None  # the loop in which a statistic was computed


class Predicted(NamedTuple):
    node: ir.Node
    model: Estimator | None
    fit: Fit | None
    features: Data
    rows: Rows
    given: ir.Node | None = None  # the expression that was passed as features


class Scored(NamedTuple):
    score: Score
    collected: bool = False  # it stands in a collection, where it can be compared with others
    ranked: bool = False


class Chosen(NamedTuple):
    choice: Choice


class Hint(NamedTuple):
    """Evidence about the structure of the data.

    `group` says that the code treats some columns as a key that rows share, `repeated` that it shows several rows to
    come from one, and `piece` that this is part of one row.
    """

    kind: HintKind
    node: ir.Node
    columns: frozenset[str] = frozenset()
    loop: Loop | None = None
    born: int = 0


def hint(kind: HintKind, node: ir.Node, columns: frozenset[str] = frozenset()) -> Hint:
    """Evidence that counts only for the splits that come after it."""
    return Hint(kind, node, columns, born=tick())


Mark = Learned | Predicted | Scored | Chosen | Hint
History = frozenset[Mark]
NO_HISTORY: History = frozenset()

_M = TypeVar("_M", Learned, Predicted, Scored, Chosen, Hint)


def only(kind: type[_M], marks: Iterable[Mark]) -> list[_M]:
    return [mark for mark in marks if type(mark) is kind]


def is_pending(mark: Mark) -> bool:
    return type(mark) is Learned and mark.use is None


def settle(marks: History, use: Use, node: ir.Node) -> History:
    """Give a use to each statistic that has none yet."""
    if not any(map(is_pending, marks)):
        return marks
    return frozenset(
        mark._replace(use=use, applied=node) if type(mark) is Learned and mark.use is None else mark for mark in marks
    )


def without_pending(marks: History) -> History:
    return frozenset(mark for mark in marks if not is_pending(mark)) if any(map(is_pending, marks)) else marks


def move(marks: History, old: Rows, new: Rows) -> History:
    """Restate what was learned from `old`, once the code shows that `old` and `new` are the same rows."""
    return frozenset(mark._replace(rows=new) if type(mark) is Learned and mark.rows == old else mark for mark in marks)


def collect(marks: History) -> History:
    if not any(type(mark) is Scored for mark in marks):
        return marks
    return frozenset(mark._replace(collected=True) if type(mark) is Scored else mark for mark in marks)
