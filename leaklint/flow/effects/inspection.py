"""What a fitted object tells of itself: its attributes, logs and winners."""

from __future__ import annotations

from leaklint.flow.effects import evaluation, fitting, stopping
from leaklint.flow.machine import Machine
from leaklint.flow.marks import Chosen, Scored, only
from leaklint.flow.tables import history_of
from leaklint.flow.values import OTHER_VALUE, Column, Data, Dict, Estimator, Method, Seq, Value


def attribute(m: Machine, estimator: Estimator, name: str) -> Value:
    words = m.catalog.words
    if name in estimator.slots:
        return estimator.slots[name]
    if chosen := estimator.slots.get(evaluation.CHOSEN):
        if name in words["winner"]:
            return estimator.slots.get(evaluation.BEST, Data())
        if name in words["best-score"]:
            for mark in only(Chosen, history_of(chosen)):
                mark.choice.reported = True
        if name.startswith("best") or name.endswith("_"):
            return chosen
    if name in words["steps"]:
        return Seq(tuple(Seq((Data(), step)) for step, _ in estimator.steps)) if name == "steps" else estimator
    if name in words["logs"] or (name in words["best-score"] and stopping.WATCHED in estimator.slots):
        watched = estimator.slots.get(stopping.WATCHED, Data())
        if name in words["best-score"]:
            scores = {mark.score for mark in only(Scored, history_of(watched))}
            for choice in m.trace.choices:
                choice.reported |= not scores.isdisjoint(choice.scores)
            return Data()
        return Dict(slots={**dict.fromkeys(words["training-logs"], Data()), OTHER_VALUE: watched})
    if name in words["fitted-rows"] and (fitted := estimator.fit):
        made = Column(history=fitted.features.history() | {fitting.learned_by(fitted, "fit")})
        return fitted.features.derive(columns={}, rest=made)
    if name == "estimators_":
        return Seq(more=estimator)
    if name in words["unlearned"]:
        return Data()
    return summary(estimator) if name.endswith("_") or name in words["learned"] else Method(estimator, name)


def summary(estimator: Estimator, *, names_only: bool = False) -> Data:
    """What a fitted object tells of itself: coefficients, importances, a mask of columns."""
    if estimator.steps:
        inner = [step for step, _ in estimator.steps if isinstance(step, Estimator) and step.effect == "selects"]
        return Data(marks=history_of(*(summary(step) for step in inner)))
    fitted = fitting.selector_fit(estimator)
    rescales = estimator.effect in ("scales", "imputes", "encodes-target")
    if fitted is None or estimator.effect in ("row-wise", "unseen") or (names_only and rescales):
        return Data()
    return Data(rest=Column(history=frozenset({fitting.learned_by(fitted, None)})))
