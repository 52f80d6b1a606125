"""What the rules on groups and on time share."""

from __future__ import annotations

from leaklint.checks.scores import Evaluation, Evaluations
from leaklint.flow.rows import Split, stack


def row_split(evaluation: Evaluation) -> Split | None:
    """The split that sets the scored rows apart, unless it is made by groups."""
    split = evaluation.split
    if split is None or (split.splitter and split.splitter.has("by-groups")):
        return None
    return split if (split.kind != "opaque" and evaluation.score.kind != "escaped") or split.kind == "holdout" else None


def is_inner(evaluations: Evaluations, evaluation: Evaluation) -> bool:
    return evaluations.has_untouched(stack([evaluation.rows, evaluation.trained_on]))


def is_declared(evaluation: Evaluation, columns: tuple[str, ...]) -> bool:
    """Declared columns describe the project's own tables: not a library's data set, made-up data or an aggregate."""
    sources = [part.source for part in evaluation.rows]
    return bool(columns) and not any(
        s.kind in ("generated", "groups") or (s.call and s.call.has("labelled")) for s in sources
    )


def ignores_order(split: Split) -> bool:
    """Folds that are not shuffled still train on the rows before and after each test fold."""
    return split.kind == "folds" and not split.across and not (split.splitter and split.splitter.has("ordered"))
