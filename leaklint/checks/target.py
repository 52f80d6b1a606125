"""LK304: the target among the features."""

from __future__ import annotations

from collections.abc import Iterator

from leaklint.checks.leak import Declared, Leak
from leaklint.checks.scores import Evaluation, Evaluations
from leaklint.flow.rows import same
from leaklint.flow.values import ANY_COLUMN, Data, is_spelled
from leaklint.syntax import ir


def target_in_features(evaluations: Evaluations, declared: Declared) -> Iterator[Leak]:
    for evaluation in evaluations.held_out:
        fit = evaluation.score.fit
        if fit is None or fit.target is None or evaluation.score.kind == "predicted":
            continue
        names = [
            *(_identity(fit.target) if _is_row_for_row(evaluation, fit.features, fit.target) else ()),
            *declared.outcomes,
        ]
        if name := next((name for name in names if _surely_has(fit.features, name)), None):
            column = f"[:, {name.partition(':')[2]}]" if name.startswith("@") else name.lstrip("=")
            yield Leak("LK304", fit.node, evaluation.score, evaluation.split, column=column)


def _is_row_for_row(evaluation: Evaluation, features: Data, target: Data) -> bool:
    """A window rightly holds earlier values of its target, and a made-up target is meant to come from the features."""
    windowed = any(features.name or isinstance(hint.node, ir.Subscript) for hint in evaluation.hints("lag"))
    made_up = not features.columns and all(part.source.kind == "generated" for part in features.rows)
    return same(features.rows, target.rows) and not windowed and not made_up


def _identity(target: Data) -> list[str]:
    """The names under which the target could be among the features."""
    column = target.merged()
    own = [f"={target.name}"] if f"={target.name}" in column.copies else []
    sole = list(column.copies) if len(column.origins) == 1 and len(column.copies) == 1 else []
    return [name for name in dict.fromkeys([*own, *sole]) if is_spelled(name)]


def _surely_has(features: Data, name: str) -> bool:
    unnamed = features.rest is not None and ANY_COLUMN in features.rest.copies
    if unnamed and not name.startswith(("=", "@")) and name not in features.dropped and name not in features.columns:
        return True
    return name in features.merged().copies
