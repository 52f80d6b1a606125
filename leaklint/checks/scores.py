"""Which scores are on held-out rows, and which of those were left untouched."""

from __future__ import annotations

from bisect import bisect
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

from leaklint.checks.leak import Leak
from leaklint.flow import Trace
from leaklint.flow.marks import Hint, HintKind, History, Learned, Predicted, Use, only
from leaklint.flow.rows import (
    Loop,
    Part,
    Rows,
    Side,
    Source,
    Split,
    covers,
    in_order,
    overlap,
    same,
    share_source,
    sides_of,
    source_names,
)
from leaklint.flow.trace import Fit, Score
from leaklint.flow.values import Data, is_spelled

FINAL_KINDS = ("metric", "escaped", "predicted")
_LIBRARY_SPLITS = ("holdout", "folds")


@dataclass(eq=False)
class Evaluation:
    """A score on rows that the program holds out, or means to."""

    score: Score
    trained_on: Rows
    sides: frozenset[Side]  # what sets the scored rows apart from the training rows

    # A model that is fitted anew to predict each row has that row left out, in some way that we did not follow.
    left_out_in: Loop | None = None

    @property
    def rows(self) -> Rows:
        return self.score.rows

    @cached_property
    def split(self) -> Split | None:
        ordered = in_order(self.sides)
        named = [side for side in ordered if side.other() in sides_of(self.trained_on)] or ordered
        return next((side.split for side in named if side.split.kind != "opaque"), None)

    @cached_property
    def training_history(self) -> History:
        fits = self.score.fit.chain() if self.score.fit else []
        return frozenset().union(*(full_history(fit.features) for fit in fits))

    @cached_property
    def scored_history(self) -> History:
        return full_history(self.score.features)

    @cached_property
    def history(self) -> History:
        return self.training_history | self.scored_history

    def hints(self, *kinds: HintKind) -> list[Hint]:
        return sorted((hint for hint in only(Hint, self.history) if hint.kind in kinds), key=lambda hint: hint.born)

    @cached_property
    def target(self) -> frozenset[str]:
        fit = self.score.fit
        if fit is None or fit.target is None:
            return frozenset()
        return fit.target.merged().origins - {"*"} | source_names(fit.target.rows) - source_names(fit.features.rows)


def _born(evaluation: Evaluation) -> int:
    return evaluation.score.born


def full_history(table: Data) -> History:
    """A table's history, through the networks that it came out of."""
    marks = table.history()
    return marks.union(*(mark.features.history() for mark in only(Predicted, marks)))


def _are_only_filters(sides: frozenset[Side], trained_on: Rows) -> bool:
    """Whether the rows differ only by tests that the code does not show to exclude each other."""
    tested = frozenset().union(*(side.split.columns for side in sides_of(trained_on) if side not in sides))
    opposed = any(side.other() in sides_of(trained_on) for side in sides)
    named = any(is_spelled(name) for side in sides for name in side.split.columns & tested)
    return all(side.split.kind == "mask" for side in sides) and not opposed and not named


def _is_later_period(sides: frozenset[Side], trained_on: Rows) -> bool:
    """The other side of a bound in one table has labels too, unlike that of a flag or a gap."""
    opposed = [side.split for side in sides if side.other() in sides_of(trained_on)]
    return any(split.kind == "mask" and not (split.by_class or split.gaps or split.across) for split in opposed)


def _row_left_out(score: Score, fit: Fit) -> Loop | None:
    turn = score.features.single
    refitted = turn and turn.kind == "rows" and turn in fit.loops and not fit.fresh_at
    return turn if refitted and same(score.rows, fit.rows) else None


def _read_twice(trained: Data, scored: Data) -> bool:
    """One file, read once as the training set and once as the test set before anything is fitted."""
    first, second = ({hint for hint in only(Hint, table.marks) if hint.kind == "read"} for table in (trained, scored))
    divided = any(side.split.kind != "mask" for side in sides_of(trained.rows))
    return bool(first and second) and first.isdisjoint(second) and not divided


class Evaluations:
    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self._real_splits = set(trace.splits)
        self._last_on: dict[Rows, Evaluation] = {}
        self.held_out: list[Evaluation] = []
        for score in trace.scores:
            if found := self._evaluation(score):
                self.held_out.append(found)
                self._last_on[score.rows] = found
        # Scores by a model that we lost sight of, on rows that nothing else is scored on.
        placed = {each.score for each in self.held_out}
        self.unplaced = [s for s in trace.scores if s.kind == "metric" and s.rows and s.fit is None and s not in placed]
        self.by_score = {each.score: each for each in self.held_out}
        self._last_untouched: dict[tuple[Rows, Use | None], int] = {}

    def is_test_side(self, side: Side) -> bool:
        return side.held and (side.split.kind in _LIBRARY_SPLITS or side.split in self._real_splits)

    def _evaluation(self, score: Score) -> Evaluation | None:
        if not score.rows or score.kind == "training":
            return None
        fit = score.fit
        if fit is None or not (trained_on := fit.rows):
            return self._without_model(score)
        if turn := _row_left_out(score, fit):
            return Evaluation(score, trained_on, frozenset(), left_out_in=turn)
        if covers(score.rows, fit.features.rows):
            as_test_set = score.kind == "metric" and _read_twice(fit.features, score.features)
            return Evaluation(score, trained_on, frozenset()) if as_test_set else None  # else a training score
        sides = sides_of(score.rows) - sides_of(trained_on)
        if overlap(score.rows, trained_on) and not self._meant_as_test(
            sides, sides_of(trained_on) - sides_of(score.rows)
        ):
            return None
        if score.kind == "watched" and share_source(score.rows, trained_on) and _are_only_filters(sides, trained_on):
            return None
        labelled = self._surely_labelled(sides) or _is_later_period(sides, trained_on)
        if score.kind == "predicted" and (not labelled or fit.model.effect == "learns"):
            return None
        return Evaluation(score, trained_on, sides)

    def _meant_as_test(self, scored: frozenset[Side], trained: frozenset[Side]) -> bool:
        """The test side of a split, or the upper of two ranges such as `[:800]` and `[700:]`."""
        bounded = any(side.split.bound and not side.held for side in trained)
        return any(self.is_test_side(side) or (bounded and side.held and side.split.bound) for side in scored)

    def _without_model(self, score: Score) -> Evaluation | None:
        """With the model out of sight, it is taken to be trained on the other side of the last split."""
        tests = [side for side in sides_of(score.rows) if self.is_test_side(side)]
        if not tests and score.kind == "metric" and (earlier := self._last_on.get(score.rows)):
            return Evaluation(score, earlier.trained_on, earlier.sides)
        if not tests or (score.kind != "metric" and not self._surely_labelled(frozenset(tests))):
            return None
        last = in_order(tests)[-1]
        if any(
            not side.held and side.split.born > last.split.born and side.split.kind in _LIBRARY_SPLITS
            for side in sides_of(score.rows)
        ):
            return None
        trained_on = tuple(Part(part.source, part.sides - {last} | {last.other()}) for part in score.rows)
        return Evaluation(score, trained_on, frozenset({last}))

    def _surely_labelled(self, sides: frozenset[Side]) -> bool:
        """A cut through joined files may only give back a submission file."""
        return any(self.is_test_side(side) and not side.split.across for side in sides)

    def has_untouched(self, seen: Rows, use: Use | None = None, after: int = 0) -> bool:
        """Whether a model that builds on these rows, through a step of this use, is scored on other rows."""
        if (seen, use) not in self._last_untouched:
            finals = (each for source in {part.source for part in seen} for each in self._finals_by_source[source])
            untouched = (
                score.born
                for score, bases in finals
                if not overlap(score.rows, seen) and any(overlap(base, seen) for base in bases.get(use, ()))
            )
            self._last_untouched[seen, use] = max(untouched, default=0)
        return self._last_untouched[seen, use] > after

    @cached_property
    def _finals_by_source(self) -> dict[Source, list[tuple[Score, dict[Use | None, set[Rows]]]]]:
        """Each final score, with the rows that its model and each kind of step learned from."""
        finals = [
            (each.score, each.trained_on, each.history)
            for each in self.held_out
            if each.score.kind in FINAL_KINDS and not overlap(each.rows, each.trained_on)
        ]
        finals += [(score, (), full_history(score.features)) for score in self.unplaced]
        by_source = defaultdict(list)
        for score, trained_on, history in finals:
            bases: dict[Use | None, set[Rows]] = {None: {trained_on}}
            for step in only(Learned, history):
                if step.use:
                    bases.setdefault(step.use, {trained_on}).add(step.rows)
            for source in {part.source for group in bases.values() for base in group for part in base}:
                by_source[source].append((score, bases))
        return by_source

    @cached_property
    def _alike(self) -> list[list[Evaluation]]:
        groups = defaultdict(list)
        for each in self.held_out:
            groups[each.rows, each.trained_on, each.score.kind].append(each)
        return list(groups.values())

    @property
    def last_of_each_kind(self) -> list[Evaluation]:
        """The last of each group of scores that differ only in their model and time."""
        return [group[-1] for group in self._alike]

    def scored_after(self, born: int, rows: Rows) -> list[Evaluation]:
        groups = (group for group in self._alike if overlap(group[0].rows, rows))
        later = (each for group in groups for each in group[bisect(group, born, key=_born) :])
        return sorted(later, key=_born)

    def with_part_names(self, leak: Leak) -> Leak:
        fit, split = leak.score.fit, leak.split
        if split is None:
            return replace(leak, parts=(fit.given if fit else None, leak.score.given))
        held = Side(split, False) not in sides_of(leak.score.rows)
        names = self.trace.part_names
        return replace(leak, parts=(names.get((split.node, not held)), names.get((split.node, held))))
