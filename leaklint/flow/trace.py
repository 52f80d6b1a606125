"""The record of a run: the only thing that rules, `verify` and the fixer see of the interpreter."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from leaklint.flow.marks import NO_HISTORY, History
from leaklint.flow.rows import Loop, Rows, Source, Split, stack, tick
from leaklint.flow.values import Data, Estimator, Invocation
from leaklint.syntax import ir


@dataclass(eq=False, slots=True)
class Fit:
    """A step or model learning from rows."""

    call: Invocation
    model: Estimator
    features: Data
    target: Data | None
    given: ir.Node | None  # the expression that was passed as features
    loops: tuple[Loop, ...]
    callers: tuple[ir.Node, ...]
    earlier: Fit | None = None  # the fit that a network trains on from
    fresh_at: int = 0  # when the model was last built or reset, on the clock of `born`
    history: History = NO_HISTORY  # what its settings came from
    born: int = field(default_factory=tick)

    @property
    def node(self) -> ir.Node:
        return self.call.node

    def chain(self) -> list[Fit]:
        fits = [self]
        while earlier := fits[-1].earlier:
            fits.append(earlier)
        return fits

    @property
    def rows(self) -> Rows:
        return stack(fit.features.rows for fit in self.chain())


ScoreKind = Literal["metric", "watched", "searched", "predicted", "escaped", "training"]


@dataclass(eq=False, slots=True)
class Score:
    """Rows used to judge a model.

    Its kind is `metric` for a number that the program computes, `watched` for validation data given to a fit,
    `searched` for the folds of a search, `predicted` for predictions alone, `escaped` for rows that leave the program,
    and `training` for a loss that is backpropagated.
    """

    node: ir.Node
    kind: ScoreKind
    fit: Fit | None
    features: Data
    rows: Rows
    given: ir.Node | None
    call: Invocation | None  # None for a hand-written metric
    loops: tuple[Loop, ...]
    callers: tuple[ir.Node, ...]
    curve: bool = False  # one number for each epoch or threshold
    model: Estimator | None = None
    born: int = field(default_factory=tick)


@dataclass(eq=False, slots=True)
class Choice:
    """A pick among candidates, made by their scores."""

    node: ir.Node
    kind: Literal["best", "stopping", "search"]
    scores: tuple[Score, ...]
    call: Invocation | None
    callers: tuple[ir.Node, ...]
    reported: bool = True  # the program reads the winner's own score
    picks_columns: bool = False  # which makes it feature selection
    position_only: bool = False  # an `argmax` that has not been used to read the winner's score
    model: Estimator | None = None  # the search or the stopped model
    born: int = field(default_factory=tick)


@dataclass(eq=False, slots=True)
class Trace:
    path: str
    sources: list[Source] = field(default_factory=list)
    splits: list[Split] = field(default_factory=list)
    fits: list[Fit] = field(default_factory=list)
    scores: list[Score] = field(default_factory=list)
    choices: list[Choice] = field(default_factory=list)
    saved_models: list[int] = field(default_factory=list)  # when each was saved, on the clock of `born`
    unfollowed: list[tuple[ir.Node, str]] = field(default_factory=list)  # calls on rows, each with the reason
    statement_of: dict[ir.Node, ir.Node] = field(default_factory=dict)  # for each call and operator
    part_names: dict[tuple[ir.Node, bool], ir.Name] = field(default_factory=dict)  # each side's first variable
    gave_up: str | None = None  # why the run is incomplete

    def forget(self, start: int, end: int) -> None:
        """Drop what was recorded between two ticks."""
        self.fits = [fit for fit in self.fits if not start < fit.born < end]
        self.scores = [score for score in self.scores if not start < score.born < end]
        self.choices = [choice for choice in self.choices if not start < choice.born < end]
