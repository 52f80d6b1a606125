"""LK302 and LK303: time that runs backwards, in a split or in a feature."""

from __future__ import annotations

from collections.abc import Iterator

from leaklint.checks.leak import Declared, Leak
from leaklint.checks.scores import Evaluations
from leaklint.checks.structure import ignores_order, is_declared, is_inner, row_split
from leaklint.flow.marks import Hint, only


def shuffled_time(evaluations: Evaluations, declared: Declared) -> Iterator[Leak]:
    for evaluation in evaluations.held_out:
        if (split := row_split(evaluation)) is None:
            continue
        fit = evaluation.score.fit
        ahead = (
            [hint for hint in only(Hint, fit.target.history()) if hint.kind == "future"] if fit and fit.target else []
        )
        hints = evaluation.hints("lag", "future") or sorted(ahead, key=lambda hint: hint.born)
        evidence = next((hint.node for hint in hints if split.shuffle and hint.born < split.born), None)
        if evidence or (is_declared(evaluation, declared.times) and (split.shuffle or ignores_order(split))):
            inner = is_inner(evaluations, evaluation)
            yield Leak("LK302", split.node, evaluation.score, split, evidence=evidence, mild=inner)


def future_features(evaluations: Evaluations, declared: Declared) -> Iterator[Leak]:
    for evaluation in evaluations.held_out:
        timed = any(part.source.timed for part in evaluation.rows) or is_declared(evaluation, declared.times)
        for hint in evaluation.hints("future", "backfill"):
            # A model that takes one frame finds its target in it, and that may well lie ahead.
            if timed and (fit := evaluation.score.fit) and (fit.target or fit.model.effect == "network"):
                yield Leak("LK303", hint.node, evaluation.score, evaluation.split)
