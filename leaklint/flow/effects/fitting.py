"""Fitting steps and models, and applying them."""

from __future__ import annotations

from collections.abc import Callable

from leaklint.flow import columns
from leaklint.flow.effects.steps import STEP_USES, learns_nothing
from leaklint.flow.machine import Machine
from leaklint.flow.marks import Chosen, History, Learned, Mark, Predicted, Use, hint, is_pending, only, settle
from leaklint.flow.rows import overlap
from leaklint.flow.tables import add_history, as_data, blur, flatten, history_of, is_aggregate, side_by_side
from leaklint.flow.trace import Fit
from leaklint.flow.values import (
    FITTED,
    Column,
    Const,
    Data,
    Either,
    Estimator,
    Fitted,
    Instance,
    Invocation,
    Method,
    Value,
)

RESET, SETTINGS = object(), object()
MODELS = ("model", "network", "unknown", "unseen", "wraps-model")


def clone(value: Value, depth: int = 0) -> Value:
    """A copy that can be fitted without changing the original."""
    if isinstance(value, Either):
        return Either(tuple(clone(option, depth + 1) for option in value.options))
    if isinstance(value, Instance):
        return Instance(
            value.of,
            _clone_estimator(value.model, depth),
            slots={name: clone(v, depth + 1) if isinstance(v, Estimator) else v for name, v in value.slots.items()},
        )
    if isinstance(value, Data):
        return value.copy(stand_in=value.stand_in and _clone_estimator(value.stand_in, depth), parent=None)
    return _clone_estimator(value, depth) if isinstance(value, Estimator) else value


def _clone_estimator(estimator: Estimator, depth: int) -> Estimator:
    clones = {id(step): clone(step, depth + 1) if depth < 8 else step for step, _ in estimator.steps}
    slots = {key: clones.get(id(value), value) for key, value in estimator.slots.items() if key is not RESET}
    return Estimator(
        estimator.effect, estimator.call, tuple((clones[id(step)], keys) for step, keys in estimator.steps), slots=slots
    )


def as_features(table: Data, call: Invocation) -> Data:
    """A table as a model's input. Predictions in it are now features, made by a fitted step."""

    def flatten_predictions(marks: History) -> History:
        found: set[Mark] = set(marks)
        for mark in only(Predicted, marks):
            found.remove(mark)
            found.update(k for k in mark.features.history() if type(k) is not Predicted)
            if (
                (fit := mark.fit)
                and overlap(fit.rows, mark.rows)
                and not any(loop.kind == "folds" for loop in fit.loops)
            ):
                use: Use = "fit" if fit.target is None else "encode"
                inputs = fit.target.merged().origins if fit.target else frozenset()
                found.add(
                    Learned(
                        fit.node,
                        use,
                        fit.rows,
                        fit.model.name,
                        inputs,
                        grouped=True,
                        fit=fit,
                        applied=mark.node,
                        callers=fit.callers,
                    )
                )
        constants = {mark for mark in only(Learned, found) if not mark.use and not mark.grouped and not mark.fit}
        return settle(frozenset(found - constants), "fit", call.node)

    unsettled = any(type(mark) is Predicted or is_pending(mark) for mark in table.history())
    return table.map_history(flatten_predictions) if unsettled and not is_aggregate(table) else table.derive()


def record_fit(
    m: Machine, model: Estimator, call: Invocation, features: Data, target: Data | None, given: Value | None = None
) -> Fit:
    reset = model.slots.get(RESET)
    fresh_at = reset.value if isinstance(reset, Const) else model.born
    earlier = model.fit
    trains_on = (
        model.effect == "network" or call.has("incremental") or model.call.keywords.get("warm_start") == Const(True)
    )
    if earlier and not (trains_on and earlier.born > fresh_at and len(earlier.chain()) < 32):
        earlier = None
    settings = frozenset(only(Chosen, history_of(*model.call.everything(), model.slots.get(SETTINGS))))
    fit = Fit(
        call,
        model,
        features,
        target,
        call.expression(given),
        m.loops,
        m.callers,
        earlier,
        fresh_at if trains_on else 0,
        settings,
    )
    m.heap.store(model, FITTED, Fitted(fit))
    m.trace.fits.append(fit)
    return fit


def learned_by(fit: Fit, use: Use | None, applied: Invocation | None = None) -> Learned:
    model = fit.model
    supervised = model.effect in ("selects", "encodes-target") or (
        model.effect in MODELS and model.effect != "unknown" and fit.target is not None
    )
    if model.has("supervised-if-target"):
        supervised = fit.target is not None
    inputs = fit.features.merged().origins
    return Learned(
        fit.node,
        use,
        fit.rows,
        model.name,
        inputs,
        supervised,
        fit=fit,
        applied=applied.node if applied else None,
        callers=fit.callers,
    )


def fit_step(m: Machine, step: Value, call: Invocation, table: Data, target: Data | None, *, then: str) -> Value:
    """Fit something inside a pipeline, which may be a user's own class."""
    if isinstance(step, Const):
        return table
    return m.call_method(step, then, call.with_args(table, *([target] if target else [])))


def transform(m: Machine, step: Estimator, call: Invocation, table: Data) -> Data:
    """The table after a fitted step."""
    if (read := step.call.get("inputs")) and (written := step.call.get("outputs")):
        return columns.assign(table, written, _transformed(m, step, call, columns.select(table, read, call.node)))
    return _transformed(m, step, call, table)


def _transformed(m: Machine, step: Estimator, call: Invocation, table: Data) -> Data:
    if step.effect == "pipeline":
        for inner, _ in step.steps:
            table = through(m, inner, call, table)
        return table
    if step.effect == "columns":
        return by_columns(step, call, table, lambda inner, part: through(m, inner, call, part))
    if step.effect == "wraps-function":
        function = step.call.get("function")
        return as_data(m.call(function, call.with_args(table.derive()))) if function else table.derive()
    if step.has("windows"):
        return table.derive(marks=table.marks | {hint("lag", call.node)})
    fit = step.fit or _prefit(step)
    if fit is None or step.effect in ("row-wise", "unseen") or learns_nothing(step.call):
        return table.derive() if step.api else blur(table)
    use = STEP_USES.get(step.effect) or ("select" if step.effect == "model" and fit.target else "fit")
    if step.has("selects-columns"):
        use = "select"
    marks = frozenset({learned_by(fit, use, call)})
    if use == "select":
        kept = columns.maybe(table) if step.effect != "model" and not step.has("projects") else flatten(blur(table))
        return kept.derive(marks=kept.marks | marks)
    if use in ("scale", "impute", "encode") or step.has("keeps-columns"):
        return add_history(table, marks).derive()
    return add_history(flatten(table), marks)


def _prefit(step: Estimator) -> Fit | None:
    inner = next((arg for arg in step.call.everything() if isinstance(arg, Estimator)), None)
    return inner.fit if inner and step.effect == "selects" else None


def selector_fit(step: Estimator) -> Fit | None:
    return step.fit or _prefit(step)


def through(m: Machine, step: Value, call: Invocation, table: Data) -> Data:
    if isinstance(step, Const) or (isinstance(step, Estimator) and step.effect == "resamples"):
        return table
    return as_data(m.call_method(step, "transform", call.with_args(table)))


def by_columns(union: Estimator, call: Invocation, table: Data, apply: Callable[[Value, Data], Data]) -> Data:
    """Each step on its own columns, and the results side by side."""
    parts = [
        apply(step, columns.select(table, keys, call.node).copy(marks=table.marks) if keys else table)
        for step, keys in union.steps
        if step != Const("drop")
    ]
    if union.call.constant("remainder", "drop") != "drop":
        parts.append(columns.drop(table, (name for _, keys in union.steps for name in columns.names_in(keys) or ())))
    whole = side_by_side(parts) if parts else table
    return whole.derive(rows=table.rows)


def predict(m: Machine, model: Estimator, call: Invocation, features: Data, given: Value | None = None) -> Data:
    mark = Predicted(
        call.node, model, model.fit or _fit_of_same_layers(m, model), features, features.rows, call.expression(given)
    )
    return Data(features.rows, rest=Column(history=frozenset({mark})), order=features.order, single=features.single)


def _fit_of_same_layers(m: Machine, part: Estimator) -> Fit | None:
    """A network that is built on another's input shares its trained layers, as an autoencoder's encoder does."""
    start = next(iter(part.call.everything()), None) if part.effect == "network" else None
    if isinstance(start, Method) and isinstance(start.receiver, Estimator):
        return start.receiver.fit
    if not isinstance(start, Data):
        return None
    return next(
        (
            fit
            for fit in reversed(m.trace.fits)
            if fit.model.effect == "network" and start in fit.model.call.everything()[:1]
        ),
        None,
    )
