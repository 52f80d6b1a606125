"""Library objects: building them, and their methods."""

from __future__ import annotations

from collections.abc import Callable

from leaklint.flow.effects import evaluation, fitting, inputs, stopping
from leaklint.flow.effects.inspection import summary
from leaklint.flow.effects.splitting import fold_indices
from leaklint.flow.effects.steps import STEP_USES
from leaklint.flow.iteration import as_rows, features_and_target
from leaklint.flow.machine import Machine
from leaklint.flow.rows import Side, Split, tick
from leaklint.flow.scoring import apply_metric, number, predictions_in, record
from leaklint.flow.selection import on_sides
from leaklint.flow.tables import add_history, all_data, as_data, blur, combine
from leaklint.flow.values import FITTED, NONE, Const, Data, Dict, Estimator, Fitted, Invocation, Seq, Value, term_of

_TALLY = object()


def construct(m: Machine, call: Invocation) -> Estimator:
    assert call.api is not None
    built = Estimator(call.api.effect, call)
    if built.effect in ("pipeline", "columns"):
        listed = call.get("steps")
        specs = (
            call.args if call.has("variadic") else listed.members() if isinstance(listed, Seq) else [listed or Data()]
        )
        for spec in specs:
            parts = list(spec.items) if isinstance(spec, Seq) and spec.items else [spec]
            name = parts.pop(0) if len(parts) > 1 and not call.has("variadic") else NONE
            built.steps += ((parts[0], parts[1] if len(parts) > 1 else None),)
            label = name.value if isinstance(name, Const) and name.value else getattr(parts[0], "name", "") or ""
            built.slots["step", label if name != NONE else str(label).lower()] = parts[0]
    return built


def call_method(m: Machine, estimator: Estimator, name: str, call: Invocation) -> Value:
    """`call.args` starts with the estimator."""
    call.api = m.catalog.object_method(estimator.api.package if estimator.api else "", name)
    if call.api is not None:
        return _METHODS[call.api.effect](m, estimator, call)
    tables = [table for table in all_data(call.everything()[1:]) if table.rows]
    if tables and not any(table.kind == "opaque" or table.rows[0].source.kind == "unknown" for table in tables):
        return blur(combine(tables, None, call.node))
    return summary(estimator, names_only=True)


def _inputs(m: Machine, estimator: Estimator, call: Invocation) -> tuple[Data, Data | None, Value | None]:
    given = call.get("data") or estimator.call.get("data")
    if given is None and estimator.api is None:  # a class in no table may name its arguments as it likes
        given = next((value for value in call.keywords.values() if as_data(value).rows), None)
    features, bundled = features_and_target(m, given, call.node)
    if named := inputs.named_by(estimator, features, call.node):
        return *named, given
    target = call.get("target") or (estimator.call.get("target") if call.get("data") is None else None)
    return features, as_data(target).derive() if target else bundled, given


def fit(m: Machine, estimator: Estimator, call: Invocation) -> Value:
    if estimator.effect == "wraps-model" and (inner := call.get("model") or estimator.call.get("model")):
        model = getattr(inner, "model", None) or getattr(inner, "stand_in", None) or inner
        if isinstance(model, Estimator) and estimator.has("trains-it"):
            estimator.slots["model"] = model
    features, target, given = _inputs(m, estimator, call)
    if estimator.effect == "search":
        evaluation.search(m, estimator, call, features, target)
    elif estimator.effect == "pipeline" and estimator.steps:
        features, target = _fit_leading_steps(m, estimator, call, features, target)
        last = call.with_args(features, *([target] if target else []))
        last.keywords = {name.rpartition("__")[2]: value for name, value in call.keywords.items() if "__" in name}
        if not isinstance(estimator.steps[-1][0], Const):
            m.call_method(estimator.steps[-1][0], "fit", last)
    elif estimator.effect == "columns":
        fit_transform(m, estimator, call)
    else:
        _fit_one(m, estimator, call, features, target, given)
    return estimator


def _fit_one(
    m: Machine, model: Estimator, call: Invocation, features: Data, target: Data | None, given: Value | None
) -> None:
    validation = call.get("validation") or model.call.get("validation")
    watched = stopping.validation_sets(m, validation, call)
    if (share := call.get("validation_share")) and share != Const(0) and not watched:
        split = Split(hash(("tail", features.rows, term_of(share))), call.node, "holdout", features.order, call=call)
        m.trace.splits.append(split)
        features, watched = on_sides(features, [Side(split, False)]), [on_sides(features, [Side(split, True)])]
    features = inputs.with_adapted_layers(m, model, call, fitting.as_features(features, call))
    trained = model.slots.get("model")
    fitted = fitting.record_fit(m, trained if isinstance(trained, Estimator) else model, call, features, target, given)
    m.heap.store(model, FITTED, Fitted(fitted))
    stopping.watch(m, model, call, watched)


def _fit_leading_steps(
    m: Machine, pipeline: Estimator, call: Invocation, table: Data, target: Data | None
) -> tuple[Data, Data | None]:
    for step, _ in pipeline.steps[:-1]:
        table = _fit_and_apply(m, step, call, table, target)
    return table, target


def _fit_and_apply(m: Machine, step: Value, call: Invocation, table: Data, target: Data | None) -> Data:
    result = fitting.fit_step(m, step, call, table, target, then="fit_transform")
    return as_data(result.items[0] if isinstance(result, Seq) and result.items else result)


def fit_transform(m: Machine, step: Estimator, call: Invocation) -> Value:
    table, target, given = _inputs(m, step, call)
    if step.effect == "pipeline":
        for inner, _ in step.steps:
            table = _fit_and_apply(m, inner, call, table, target)
        return Seq((table, target or Data())) if call.has("resamples") else table
    if step.effect == "columns":
        return fitting.by_columns(step, call, table, lambda inner, part: _fit_and_apply(m, inner, call, part, target))
    fitted = fitting.record_fit(m, step, call, fitting.as_features(table, call), target, given)
    if step.effect == "resamples" or call.has("resamples"):
        marks = table.marks | {fitting.learned_by(fitted, "resample", call)}
        return Seq((table.derive(marks=marks, shape=(None, table.shape[1])), (target or Data()).derive()))
    return table.derive() if table.single else fitting.transform(m, step, call, table)


def transform(m: Machine, step: Estimator, call: Invocation) -> Value:
    last = step.steps[-1][0] if step.effect == "pipeline" and step.steps else step
    if isinstance(last, Estimator) and last.has("transform-predicts"):
        return predict(m, step, call)
    if step.effect == "search" and (best := step.slots.get(evaluation.BEST)):
        return m.call_method(best, "transform", call.with_args(*call.args[1:]))
    given = call.get("data")
    if isinstance(given, Seq) and given.bundled:
        return given
    return fitting.transform(m, step, call, as_rows(m, given, call.node))


def predict(m: Machine, model: Estimator, call: Invocation) -> Data:
    given = call.get("data") or model.call.get("validation")
    if isinstance(given, Data) and given.kind == "index":
        given = None  # the date from which to forecast
    features, _ = features_and_target(m, given, call.node)
    if named := inputs.named_by(model, features, call.node):
        features, _ = named
    if model.effect == "search" and (best := model.slots.get(evaluation.BEST)):
        return as_data(m.call_method(best, "predict", call.with_args(features)))
    if model.effect == "pipeline" and model.steps:
        for step, _ in model.steps[:-1]:
            features = fitting.through(m, step, call, features)
        return as_data(m.call_method(model.steps[-1][0], "predict", call.with_args(features)))
    predicted = fitting.predict(m, model, call, fitting.as_features(features, call), given)
    record(m, predictions_in([predicted]), "predicted", call.node, call)
    return predicted


def fit_predict(m: Machine, model: Estimator, call: Invocation) -> Value:
    fit(m, model, call)
    return predict(m, model, call)


def score(m: Machine, model: Estimator, call: Invocation) -> Value:
    if model.effect == "loss":
        return _tally(m, model, call, all_data(call.args[1:]))
    predicted = predictions_in([predict(m, model, call)])
    if any(mark.fit for mark in predictions_in([as_data(call.get("target"))])):
        return Data()  # scored against predictions, for want of labels
    return number(record(m, predicted, "metric", call.node, call))


def _tally(m: Machine, metric: Estimator, call: Invocation, tables: list[Data]) -> Value:
    """A metric object remembers what it was last given, and reports it when called with nothing."""
    if tables:
        m.heap.store(metric, _TALLY, apply_metric(m, call, tables))
    return metric.slots.get(_TALLY, Data())


def call_object(m: Machine, estimator: Estimator, call: Invocation) -> Value:
    """`net(inputs)` or `loss(outputs, labels)`."""
    tables = all_data(call.everything())
    guesses = [table for table in tables if predictions_in([table])]
    truths = [table for table in tables if table.rows and table not in guesses]
    if estimator.effect == "loss" or (estimator.effect in ("unknown", "unseen") and guesses and truths):
        return _tally(m, estimator, call, tables)
    if estimator.effect in STEP_USES or estimator.effect == "row-wise":
        return fitting.transform(m, estimator, call, combine(tables, None, call.node))
    inputs = combine([table for table in tables if table.rows], None, call.node)
    if not inputs.rows:
        return Data()
    predicted = fitting.predict(m, estimator, call, inputs, call.args[0] if call.args else None)
    if estimator.fit:
        record(m, predictions_in([predicted]), "predicted", call.node, call)
    # A network's output keeps the predictions of the networks before it, since one loss trains them all.
    return add_history(predicted, frozenset(predictions_in(guesses)))


def reset(m: Machine, model: Estimator, call: Invocation) -> Value:
    m.heap.store(model, fitting.RESET, Const(tick()))
    return model


def configure(m: Machine, model: Estimator, call: Invocation) -> Value:
    if call.has("layered"):
        m.heap.store(model, inputs.LAYERS, Seq((*inputs.added_layers(model), *call.args[1:])))
    if call.has("settings"):
        known = model.slots.get(fitting.SETTINGS)
        m.heap.store(
            model,
            fitting.SETTINGS,
            Dict(slots=dict([*(known.slots.items() if isinstance(known, Dict) else ()), *call.keywords.items()])),
        )
    return model


def save(m: Machine, model: Estimator, call: Invocation) -> Value:
    m.trace.saved_models.append(tick())
    return model


_METHODS: dict[str, Callable[[Machine, Estimator, Invocation], Value]] = {
    "fit": fit,
    "transform": transform,
    "fit-transform": fit_transform,
    "fit-predict": fit_predict,
    "predict": lambda m, model, call: (
        Seq(more=predict(m, model, call)) if call.has("staged") else predict(m, model, call)
    ),
    "score": score,
    "split": fold_indices,
    "optimize": lambda m, study, call: evaluation.optimize(m, call, study),
    "explains": lambda m, model, call: summary(model),
    "reset": reset,
    "same": configure,
    "save": save,
    "undo": lambda m, step, call: as_data(call.get("data")).derive(),
}
