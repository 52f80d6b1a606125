"""LK203 and LK204: a winner that is picked on the rows that give its only score."""

from __future__ import annotations

from collections.abc import Iterator

from leaklint.checks.leak import Declared, Leak
from leaklint.checks.scores import FINAL_KINDS, Evaluation, Evaluations
from leaklint.flow.marks import Chosen
from leaklint.flow.rows import Rows, overlap, share_source, sides_of, stack
from leaklint.flow.trace import Choice, Fit, Score


def chosen_on_scored_rows(evaluations: Evaluations, declared: Declared) -> Iterator[Leak]:
    for choice in _without_ranges(evaluations.trace.choices):
        used = [evaluations.by_score[score] for score in choice.scores if score in evaluations.by_score]
        used = [each for each in used if not _from_unseen_caller(each)]
        if not used or choice.picks_columns or _is_tested_later(evaluations, choice, used):
            continue
        is_own_score = choice.kind == "best" and choice.reported and not choice.position_only
        later = [] if is_own_score else evaluations.scored_after(choice.born, _seen(used))
        winner = _score_of_winner(later, choice, used)
        # Naming the best of several scores that stand side by side makes no number too good.
        if winner is None and (not choice.reported or (choice.position_only and not later)):
            continue
        reported = winner or used[0]
        nested = choice.kind == "search" and reported.split is not None and reported.split.kind == "folds"
        mild = (choice.position_only and winner is None) or _is_saved(evaluations, choice)
        code = "LK204" if nested else "LK203"
        yield Leak(code, choice.node, reported.score, reported.split, choice=choice, mild=mild, cause=_cause(choice))


def _without_ranges(choices: list[Choice]) -> list[Choice]:
    """The lowest and the highest of the same scores describe their spread."""
    ends: dict[tuple[Score, ...], set[str]] = {}
    extremes = {choice: choice.call.name[-3:] for choice in choices if choice.call and not choice.call.has("position")}
    for choice, end in extremes.items():
        ends.setdefault(choice.scores, set()).add(end)
    return [choice for choice in choices if choice not in extremes or not ends[choice.scores] >= {"min", "max"}]


def _cause(choice: Choice) -> object:
    """`max(scores)` beside `argmax(scores)` is one choice."""
    return min(choice.scores, key=lambda score: score.born).node if choice.kind == "best" else None


def _from_unseen_caller(evaluation: Evaluation) -> bool:
    """Validation rows that a function is handed say nothing of the test rows that its caller keeps."""
    own_split = evaluation.split is not None and evaluation.score.kind != "searched"
    return not own_split and all(part.source.kind == "parameter" for part in evaluation.rows)


def _seen(used: list[Evaluation]) -> Rows:
    """Over all its folds, a cross-validation scores every row."""
    return stack(
        stack([each.rows, each.trained_on])
        if each.split and each.split.kind == "folds" and _is_whole(each)
        else each.rows
        for each in used
    )


def _is_whole(evaluation: Evaluation) -> bool:
    return evaluation.score.kind == "searched" or not any(loop.kind == "folds" for loop in evaluation.score.loops)


def _is_tested_later(evaluations: Evaluations, choice: Choice, used: list[Evaluation]) -> bool:
    seen = stack(rows for each in used for rows in (each.rows, each.trained_on))
    if any(score.born > choice.born and not overlap(score.rows, seen) for score in evaluations.unplaced):
        return True  # a stored winner comes back as a model that we know nothing of
    return any(
        other.score.kind in FINAL_KINDS
        and share_source(other.trained_on, seen)
        and not overlap(other.rows, seen)
        and _outranks(other, used, choice)
        for other in evaluations.last_of_each_kind
    )


def _outranks(other: Evaluation, used: list[Evaluation], choice: Choice) -> bool:
    """Whether the other rows are the test rows and the used ones the validation rows, and not the other way round."""

    def lies_in_training_part_of(inner: Evaluation, outer: Evaluation) -> bool:
        return any(side.other() in sides_of(inner.rows) & sides_of(inner.trained_on) for side in outer.sides)

    if all(lies_in_training_part_of(other, each) for each in used):
        return False
    later = other.score.born > min(each.score.born for each in used) or other.score.kind == "escaped"
    return later or choice.kind == "search" or all(lies_in_training_part_of(each, other) for each in used)


def _is_saved(evaluations: Evaluations, choice: Choice) -> bool:
    first_fit = min((score.fit or score).born for score in choice.scores)
    return any(when > first_fit for when in evaluations.trace.saved_models)


def _score_of_winner(later: list[Evaluation], choice: Choice, used: list[Evaluation]) -> Evaluation | None:
    candidates = (other for kind in ("metric", "predicted") for other in later if other.score.kind == kind)
    return next((other for other in candidates if _is_of_winner(other, other.score.fit, choice, used)), None)


def _is_of_winner(other: Evaluation, fit: Fit | None, choice: Choice, used: list[Evaluation]) -> bool:
    if fit is None:
        return choice.kind == "stopping"  # the best checkpoint, loaded again
    if choice.kind == "stopping":
        return used[0].score.fit in fit.chain()
    if other.score.kind != "metric" or overlap(other.rows, fit.rows):
        return False
    is_candidate = any(each.score.fit is fit for each in used)
    return Chosen(choice) in fit.history or (choice.kind == "best" and (is_candidate or not choice.reported))
