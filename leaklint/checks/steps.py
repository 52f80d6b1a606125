"""LK101 to LK106 and LK202: a step or statistic that learned from the rows that are scored."""

from __future__ import annotations

from collections.abc import Hashable, Iterator

from leaklint.checks.leak import Declared, Leak
from leaklint.checks.scores import Evaluation, Evaluations
from leaklint.flow import Trace
from leaklint.flow.marks import History, Learned, only
from leaklint.flow.rows import Part, Rows, covers, overlap, sides_of

_CODES = {"encode": "LK102", "resample": "LK103", "scale": "LK104", "impute": "LK105", "fit": "LK106"}


def learned_from_scored_rows(evaluations: Evaluations, declared: Declared) -> Iterator[Leak]:
    for evaluation in evaluations.held_out:
        for step in only(Learned, evaluation.history):
            seen = _rows_seen(step, evaluation) if step.use else ()
            if overlap(seen, evaluation.rows) and (code := _code(step, evaluation)):
                inner = code != "LK202" and _is_inner(step, seen, evaluation, evaluations)
                cause = _cause(step, evaluations.trace)
                yield Leak(code, step.node, evaluation.score, evaluation.split, step, mild=inner, cause=cause)


def _rows_seen(step: Learned, evaluation: Evaluation) -> Rows:
    """The rows through which the step can reach this score."""
    if evaluation.left_out_in and (step.fit is None or evaluation.left_out_in in step.fit.loops):
        return ()
    own = sides_of(step.rows) - sides_of(evaluation.rows)
    if step.use != "select" and any(side.split.kind == "folds" and not side.held for side in own):
        return ()  # an out-of-fold feature: no row's value was learned from that row
    # The rows of one class lie on both sides of any split.
    classes = {side for side in own if side.split.by_class and side.split.columns & evaluation.target}
    return tuple(Part(part.source, part.sides - classes) for part in step.rows)


def _is_inner(step: Learned, seen: Rows, evaluation: Evaluation, evaluations: Evaluations) -> bool:
    # Of two held-out parts, the one that is scored last is the test part.
    after = evaluation.score.born if _only_scored(step, evaluation) else 0
    if evaluations.has_untouched(seen, step.use, after):
        return True
    # A search whose score is never read only tunes, and test rows are set aside for later.
    set_aside = any(not side.held and side.split.kind == "holdout" for side in sides_of(seen))
    read = (choice.reported for choice in evaluations.trace.choices if evaluation.score in choice.scores)
    return set_aside and evaluation.score.kind == "searched" and not any(read)


def _code(step: Learned, evaluation: Evaluation) -> str | None:
    supervised = _saw_target(step, evaluation)
    by_hand = step.fit is None
    if by_hand and step.use == "fit" and evaluation.score.fit is None and evaluation.score.kind == "metric":
        return None  # with no model in sight, this may be arithmetic on its output
    if step.use == "resample":
        split = evaluation.split
        if step.name == "copies" and not (split and (split.shuffle or split.kind in ("holdout", "folds"))):
            return None  # a mask or a cut may well put the stacked parts back where they came from
        balanced_on_target = step.name != "balance" or supervised or not evaluation.target
        # Drawing from the test rows alone is a bootstrap of the score, and from the training rows alone is bagging.
        on_both_sides = _is_among(step, evaluation.scored_history) and (
            _is_among(step, evaluation.training_history) or not evaluation.score.fit
        )
        return (
            "LK103"
            if not by_hand or (balanced_on_target and on_both_sides and not _only_scored(step, evaluation))
            else None
        )
    if (
        step.use == "encode"
        and not supervised
        and (by_hand or (step.fit and step.fit.model.effect != "encodes-target"))
    ):
        return None if by_hand else "LK106"
    reaches_model = _is_among(step, evaluation.training_history) or (by_hand and step.use != "select")
    if _only_scored(step, evaluation) and not (supervised and reaches_model):
        return "LK202" if _is_among(step, evaluation.scored_history) else None
    if step.use == "select":
        return "LK101" if supervised else "LK106"
    return "LK102" if supervised and by_hand else _CODES.get(step.use or "")


def _is_among(step: Learned, history: History) -> bool:
    return any(other.node is step.node and other.rows == step.rows for other in only(Learned, history))


def _only_scored(step: Learned, evaluation: Evaluation) -> bool:
    return not overlap(step.rows, evaluation.trained_on) and (
        covers(evaluation.rows, step.rows) or covers(step.rows, evaluation.rows)
    )


def _saw_target(step: Learned, evaluation: Evaluation) -> bool:
    if step.supervised:
        return True
    if step.fit and step.use != "encode":
        return False
    by_class = [side.split.columns for side in sides_of(step.rows) - sides_of(evaluation.rows) if side.split.by_class]
    if any(columns & evaluation.target for columns in by_class):
        return True
    # One mean of the target is the same for every row, so only a choice or a value for each group passes it on.
    return bool(step.inputs & evaluation.target) and (
        step.grouped or bool(by_class) or step.use in ("select", "resample", "encode")
    )


def _cause(step: Learned, trace: Trace) -> Hashable:
    """A centre and a spread, or two quantiles, are one hand-written step if one statement applies them."""
    if step.fit is None and step.applied is not None and step.use != "resample":
        return "applied", trace.statement_of.get(step.applied, step.applied)
    return None
