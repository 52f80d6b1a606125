"""Validation data given to a fit: watched, or used to stop early and keep the best epoch."""

from __future__ import annotations

from collections.abc import Iterator

from leaklint.flow.effects.fitting import SETTINGS, as_features
from leaklint.flow.effects.steps import learns_nothing
from leaklint.flow.iteration import features_and_target
from leaklint.flow.machine import Machine
from leaklint.flow.marks import Predicted, Scored, only
from leaklint.flow.rows import tick
from leaklint.flow.scoring import number, record
from leaklint.flow.trace import Choice
from leaklint.flow.values import NONE, Const, Data, Dict, Either, Estimator, Invocation, Seq, Value

WATCHED = object()


def validation_sets(m: Machine, value: Value | None, call: Invocation) -> list[Data]:
    """The features in `(X, y)`, `[(X, y), …]`, `[(matrix, "name"), …]` or a data set."""
    if value is None:
        return []
    if isinstance(value, Seq) and value.more is None and value.items:
        if all(isinstance(item, Seq) for item in value.items):
            return [table for item in value.items for table in validation_sets(m, item, call)]
        value = value.items[0]
    return [features_and_target(m, value, call.node)[0]]


def watch(m: Machine, model: Estimator, call: Invocation, tables: list[Data]) -> None:
    watched = [Predicted(call.node, model, model.fit, as_features(t, call), t.rows) for t in tables if t.rows]
    marks = record(m, watched, "watched", call.node, call, curve=True)
    if not marks:
        return
    m.heap.store(model, WATCHED, number(marks))
    settings = [*_settings(call), *_settings(model.call), *_entries(model.slots.get(SETTINGS))]
    callbacks = [value for _, value in settings if isinstance(value, Estimator) and _is_stopping(m, value)]
    given = [value for name, value in settings if name in m.catalog.words["stopping-options"]]
    asked = any(value not in (NONE, Const(False), Const(0)) for value in given)
    if callbacks or asked or (model.has("keeps-best") and Const(False) not in given):
        last = max((mark.score for mark in only(Scored, marks)), key=lambda score: score.born)  # the one that decides
        m.trace.choices.append(
            Choice(call.node, "stopping", (last,), call, m.callers, reported=model.effect == "model", model=model)
        )
        if any(callback.has("saves") for callback in callbacks):
            m.trace.saved_models.append(tick())


def _is_stopping(m: Machine, callback: Estimator) -> bool:
    monitor = callback.call.constant("monitor")
    on_training = isinstance(monitor, str) and monitor in m.catalog.words["training-logs"]
    return callback.effect == "stops-early" and not on_training and not learns_nothing(callback.call)


def _settings(call: Invocation) -> Iterator[tuple[object, Value]]:
    for value in call.args:
        yield from _entries(value)
    for name, value in call.keywords.items():
        yield name, value
        yield from _entries(value)


def _entries(value: Value | None) -> Iterator[tuple[object, Value]]:
    if isinstance(value, Dict):
        yield from value.slots.items()
    elif isinstance(value, Seq | Either):
        yield from ((None, member) for member in (value.members() if isinstance(value, Seq) else value.options))
    elif isinstance(value, Estimator) and value.effect == "settings":
        yield from value.call.keywords.items()
