"""What a query finds."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass

from leaklint.flow.marks import Learned
from leaklint.flow.rows import Split, position, sides_of
from leaklint.flow.trace import Choice, Score
from leaklint.syntax import ir

_DIRECTNESS = ("metric", "searched", "watched", "escaped", "predicted")


@dataclass(frozen=True, slots=True)
class Declared:
    """Columns that a project's settings name."""

    groups: tuple[str, ...] = ()
    times: tuple[str, ...] = ()
    outcomes: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True, eq=False)
class Leak:
    code: str
    node: ir.Node  # where the scored rows took part
    score: Score  # `score.fit` is the model that it reached
    split: Split | None  # None when the scored rows come from a source of their own
    step: Learned | None = None
    choice: Choice | None = None
    evidence: ir.Node | None = None
    column: str | None = None
    mild: bool = False  # an inner leak, or a choice whose winner another program may test
    parts: tuple[ir.Node | None, ir.Node | None] = (None, None)  # the variables that the split's two parts were given
    cause: Hashable = None  # leaks that share it are one finding; by default, their node

    def gravity(self) -> tuple[bool, int, int, int, str, int]:
        """Least for the consequence to show. It needs no positions, which are costly."""
        step = (self.step.name, self.step.fit.born if self.step.fit else 0) if self.step else ("", 0)
        return self.mild, _DIRECTNESS.index(self.score.kind), len(sides_of(self.score.rows)), self.score.born, *step

    def position(self) -> tuple[str, int, int, int]:
        return position(self.node)
