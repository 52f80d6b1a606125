"""LK301: rows that belong together, split without regard to that."""

from __future__ import annotations

from collections.abc import Iterator

from leaklint.catalog.apis import load_catalog
from leaklint.checks.leak import Declared, Leak
from leaklint.checks.scores import Evaluation, Evaluations
from leaklint.checks.structure import ignores_order, is_declared, is_inner, row_split
from leaklint.flow.marks import Learned, only
from leaklint.flow.rows import Split
from leaklint.flow.values import is_spelled
from leaklint.flow.words import names_entity
from leaklint.syntax import ir

_Evidence = tuple[ir.Node | None, str | None]  # where the code shows the groups, and their column


def group_overlap(evaluations: Evaluations, declared: Declared) -> Iterator[Leak]:
    for evaluation in evaluations.held_out:
        split = row_split(evaluation)
        if split and (found := _group_evidence(evaluation, split, declared)):
            inner = is_inner(evaluations, evaluation)
            yield Leak("LK301", split.node, evaluation.score, split, evidence=found[0], column=found[1], mild=inner)


def _group_evidence(evaluation: Evaluation, split: Split, declared: Declared) -> _Evidence | None:
    if split.kind == "folds" and split.columns:
        return None, _spelled(split.columns)  # groups were given to a splitter that ignores them
    if is_declared(evaluation, declared.groups) and (split.shuffle or ignores_order(split)):
        table = evaluation.score.features
        shown = table.dropped | table.columns.keys() | table.merged().origins
        return None, next((name for name in declared.groups if name in shown), declared.groups[0])
    if not split.shuffle and not (split.splitter and split.splitter.has("each-row")):
        return None
    copied_at = {step.node for step in only(Learned, evaluation.history) if step.use == "resample"}
    for hint in evaluation.hints("repeated", "group"):
        if hint.node in copied_at or hint.born > split.born:
            continue  # copies are LK103, and rows that multiply after the split stay on their side
        entities = frozenset(name for name in hint.columns if names_entity(load_catalog(), name))
        if entities or (hint.kind == "repeated" and not hint.columns):
            return hint.node, _spelled(entities)
    return None


def _spelled(columns: frozenset[str]) -> str | None:
    return min((name.lstrip("=") for name in columns if is_spelled(name)), default=None)
