"""LK301 to LK304: leaks through the structure of the data, each on evidence that the code or the settings give."""

from __future__ import annotations

from collections.abc import Iterator

from leaklint.catalog.apis import load_catalog
from leaklint.checks.leak import Declared, Leak
from leaklint.checks.scores import Evaluation, Evaluations
from leaklint.flow.marks import Hint, Learned, only
from leaklint.flow.rows import Split, same, stack
from leaklint.flow.values import ANY_COLUMN, Data, is_spelled
from leaklint.flow.words import names_entity
from leaklint.syntax import ir


def _hints(evaluation: Evaluation, *kinds: str) -> list[Hint]:
    return sorted((hint for hint in only(Hint, evaluation.history) if hint.kind in kinds), key=lambda hint: hint.born)


def _row_split(evaluation: Evaluation) -> Split | None:
    """The split that sets the scored rows apart, unless it is made by groups."""
    split = evaluation.split
    if split is None or (split.splitter and split.splitter.has("by-groups")):
        return None
    return split if (split.kind != "opaque" and evaluation.score.kind != "escaped") or split.kind == "holdout" else None


def _is_inner(evaluations: Evaluations, evaluation: Evaluation) -> bool:
    return evaluations.has_untouched(stack([evaluation.rows, evaluation.trained_on]))


def _mentioned(table: Data, names: tuple[str, ...]) -> str | None:
    """The first of these columns that the table may have, or had."""
    shown = table.dropped | table.columns.keys() | table.merged().origins
    return next((name for name in names if name in shown), None)


def group_overlap(evaluations: Evaluations, declared: Declared) -> Iterator[Leak]:
    for evaluation in evaluations.held_out:
        split = _row_split(evaluation)
        if split and (found := _group_evidence(evaluation, split, declared)):
            inner = _is_inner(evaluations, evaluation)
            yield Leak("LK301", split.node, evaluation.score, split, evidence=found[0], column=found[1], mild=inner)


def _group_evidence(
    evaluation: Evaluation, split: Split, declared: Declared
) -> tuple[ir.Node | None, str | None] | None:
    if split.kind == "folds" and split.columns and (split.splitter is None or split.splitter.effect == "splitter"):
        return None, _spelled(split.columns)  # groups were given to a splitter that ignores them
    if not split.shuffle and not (split.splitter and split.splitter.has("each-row")):
        return None
    copied_at = {step.node for step in only(Learned, evaluation.history) if step.use == "resample"}
    for hint in _hints(evaluation, "repeated", "group"):
        if hint.node in copied_at or hint.born > split.born:
            continue  # copies are LK103, and rows that multiply after the split stay on their side
        entities = frozenset(name for name in hint.columns if names_entity(load_catalog(), name))
        if entities or (hint.kind == "repeated" and not hint.columns):
            return hint.node, _spelled(entities)
    return (
        (None, _mentioned(evaluation.score.features, declared.groups) or declared.groups[0])
        if _applies(evaluation, declared.groups)
        else None
    )


def _applies(evaluation: Evaluation, declared: tuple[str, ...]) -> bool:
    """Declared columns describe the project's own tables, and not data that a program makes up or aggregates."""
    return bool(declared) and all(part.source.kind not in ("generated", "groups") for part in evaluation.rows)


def _spelled(columns: frozenset[str]) -> str | None:
    return min((name.lstrip("=") for name in columns if is_spelled(name)), default=None)


def shuffled_time(evaluations: Evaluations, declared: Declared) -> Iterator[Leak]:
    for evaluation in evaluations.held_out:
        split, fit = _row_split(evaluation), evaluation.score.fit
        if split is None or not split.shuffle:
            continue
        ahead = (
            [hint for hint in only(Hint, fit.target.history()) if hint.kind == "future"] if fit and fit.target else []
        )
        evidence = [hint for hint in _hints(evaluation, "lag", "future") or ahead if hint.born < split.born]
        if evidence or _applies(evaluation, declared.times):
            node = evidence[0].node if evidence else None
            yield Leak(
                "LK302", split.node, evaluation.score, split, evidence=node, mild=_is_inner(evaluations, evaluation)
            )


def future_features(evaluations: Evaluations, declared: Declared) -> Iterator[Leak]:
    for evaluation in evaluations.held_out:
        timed = any(part.source.timed for part in evaluation.rows) or _applies(evaluation, declared.times)
        for hint in _hints(evaluation, "future", "backfill"):
            # A model that takes one frame finds its target in it, and that may well lie ahead.
            if timed and (fit := evaluation.score.fit) and (fit.target or fit.model.effect == "network"):
                yield Leak("LK303", hint.node, evaluation.score, evaluation.split)


def target_in_features(evaluations: Evaluations, declared: Declared) -> Iterator[Leak]:
    for evaluation in evaluations.held_out:
        fit = evaluation.score.fit
        if fit is None or fit.target is None or evaluation.score.kind == "predicted":
            continue
        windowed = (bool(_hints(evaluation, "lag")) and fit.features.name is not None) or any(
            h.node for h in _hints(evaluation, "lag") if isinstance(h.node, ir.Subscript)
        )
        aligned = same(fit.features.rows, fit.target.rows) and not windowed
        made_up = not fit.features.columns and all(part.source.kind == "generated" for part in fit.features.rows)
        names = [*(_identity(fit.target) if aligned and not made_up else ()), *declared.outcomes]
        if name := next((name for name in names if _surely_has(fit.features, name)), None):
            node = fit.node
            yield Leak(
                "LK304",
                node,
                evaluation.score,
                evaluation.split,
                column=f"[:, {name.partition(':')[2]}]" if name.startswith("@") else name.lstrip("="),
            )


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
