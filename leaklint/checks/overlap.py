"""LK201: the model itself was fitted on rows that are scored."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from leaklint.checks.leak import Declared, Leak
from leaklint.checks.scores import Evaluation, Evaluations
from leaklint.flow.marks import Hint, only
from leaklint.flow.rows import Side, covers, in_order, overlap, same, sides_of, stack
from leaklint.flow.trace import Fit, Score


def trained_on_scored_rows(evaluations: Evaluations, declared: Declared) -> Iterator[Leak]:
    for evaluation in evaluations.held_out:
        fit = evaluation.score.fit
        if fit is None or fit.model.effect == "learns" or evaluation.left_out_in:
            continue
        if culprit := _overlapping_fit(fit, evaluation) or _trained_through_folds(fit, evaluation):
            inner = evaluations.has_untouched(stack([fit.rows, evaluation.rows]))
            yield Leak("LK201", culprit.node, evaluation.score, evaluation.split, mild=inner)
    yield from _stepped_on_both_sides(evaluations)
    honest = {each.score.fit for each in evaluations.held_out if each.score.kind != "predicted"}
    for score in evaluations.trace.scores:
        if score.kind == "metric" and score.fit and score.fit not in honest and score.fit.model.effect != "learns":
            yield from _passed_off_as_held_out(evaluations, score, score.fit)


def _stepped_on_both_sides(evaluations: Evaluations) -> Iterator[Leak]:
    """A training loop that also steps on its validation batches has no other loss to report for them."""
    for score in evaluations.trace.scores:
        fit = score.fit
        if score.kind != "training" or fit is None or not score.loops or score.loops[:1] != fit.loops[:1]:
            continue
        for side in sides_of(score.rows):
            if side.held and side.split.kind == "holdout" and side.other() in sides_of(fit.features.rows):
                inner = evaluations.has_untouched(stack([score.rows, fit.rows]))
                yield Leak("LK201", fit.node, replace(score, kind="metric"), side.split, mild=inner)


def _overlapping_fit(fit: Fit, evaluation: Evaluation) -> Fit | None:
    windowed = any(hint.kind == "lag" for hint in only(Hint, evaluation.scored_history))
    if windowed and all(side.split.kind == "cut" for side in evaluation.sides):
        return None  # the first test window rightly starts inside the training rows
    if evaluation.score.kind == "predicted":
        return None
    return next((each for each in reversed(fit.chain()) if overlap(each.features.rows, evaluation.rows)), None)


def _trained_through_folds(fit: Fit, evaluation: Evaluation) -> Fit | None:
    """A network that is built before the loop has seen each fold's test rows in the folds before."""
    split = evaluation.split
    if not fit.fresh_at or split is None or split.kind != "folds" or (split.splitter and split.splitter.has("ordered")):
        return None
    return (
        fit if any(loop.kind == "folds" and loop.size != 1 and fit.fresh_at < loop.born for loop in fit.loops) else None
    )


def _passed_off_as_held_out(evaluations: Evaluations, score: Score, fit: Fit) -> Iterator[Leak]:
    """The model's only score is on its own training rows, and the code shows that this was not the plan."""
    if score.features.single:
        return
    if not covers(score.rows, fit.rows):
        own = in_order(sides_of(score.rows) - sides_of(fit.rows))
        set_aside = [
            side
            for side in own
            if side.split.kind == "sample" or (side.split.kind == "cut" and side.held and not side.split.turn)
        ]
        if set_aside and covers(fit.rows, score.rows) and not evaluations.held_out:
            yield Leak("LK201", fit.node, score, set_aside[0].split)
    elif same(score.rows, fit.rows):
        tests = [side for side in sides_of(score.rows) if evaluations.is_test_side(side) and side.split.kind != "folds"]
        resplit = any(not side.held and side.split.kind in ("holdout", "folds") for side in sides_of(score.rows))
        if tests and not resplit and _trains_others(evaluations, in_order(tests)[-1]):
            yield Leak("LK201", fit.node, score, in_order(tests)[-1].split)
    elif not evaluations.held_out:
        trained = [side for side in sides_of(fit.rows) - sides_of(score.rows) if side.split.kind == "holdout"]
        yield from (Leak("LK201", fit.node, score, side.split) for side in in_order(trained)[:1])


def _trains_others(evaluations: Evaluations, test: Side) -> bool:
    """Whether the other side is the training part: the two are not merely named the wrong way round."""
    return not any(
        test.other() in sides_of(each.rows) and test in sides_of(each.trained_on) for each in evaluations.held_out
    )
