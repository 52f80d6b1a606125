"""Sends each call to the project's code, a built-in, a library effect, or the guess for what is unknown."""

from __future__ import annotations

from collections.abc import Callable

from leaklint.catalog.apis import Api
from leaklint.flow import budget, builtins, functions, methods
from leaklint.flow.assignment import change_in_place
from leaklint.flow.attributes import get_attribute, own_attribute, set_attribute
from leaklint.flow.effects import HANDLERS, estimators, evaluation, fitting, rowwise
from leaklint.flow.heap import join_all
from leaklint.flow.iteration import features_and_target
from leaklint.flow.machine import Machine
from leaklint.flow.rows import is_guessed, tick
from leaklint.flow.scoring import predictions_in
from leaklint.flow.tables import all_data, as_data
from leaklint.flow.trace import Fit
from leaklint.flow.unseen import guess
from leaklint.flow.values import (
    NONE,
    Class,
    Const,
    Data,
    Dict,
    Either,
    Estimator,
    External,
    Function,
    Indexer,
    Instance,
    Invocation,
    Method,
    Partial,
    Seq,
    Super,
    Value,
)
from leaklint.flow.words import mentions


def _with_receiver(receiver: Value, name: str, call: Invocation) -> Invocation:
    return Invocation(
        call.node, [receiver, *call.args], call.keywords, None, name, call.written, call.spread, call.outer
    )


def call_value(m: Machine, callee: Value, call: Invocation) -> Value:
    if isinstance(callee, External):
        return _call_external(m, callee.path, call)
    if isinstance(callee, Function):
        if reason := functions.why_not_followed(m, callee, call):
            return guess(m, call, reason)
        return functions.call_function(m, callee, call)
    if isinstance(callee, Partial):
        inner = Invocation(call.node, [*callee.args, *call.args], callee.keywords | call.keywords, written=call.written)
        return call_value(m, callee.callee, inner)
    if isinstance(callee, Class):
        return functions.instantiate(m, callee, call)
    if isinstance(callee, Method):
        return call_method(m, callee.receiver, callee.name, call)
    if isinstance(callee, Instance):
        return call_method(m, callee, "__call__", call)
    if isinstance(callee, Either):
        return _each(m, callee, lambda option: call_value(m, option, call))
    if isinstance(callee, Estimator):
        return estimators.call_object(m, callee, call)
    if isinstance(callee, Data) and any((table.is_table) or table.single for table in all_data(call.everything())):
        return estimators.call_object(m, _stand_in(callee, call), call)
    return guess(m, call, "the callee is not known")


def _each(m: Machine, either: Either, act: Callable[[Value], Value]) -> Value:
    """Act on every object that it may be, with fewer of them the deeper such choices are nested."""
    options = either.options[: max(1, budget.UNROLLED_TURNS * 4 // m.unrolled)]
    outer, m.unrolled = m.unrolled, m.unrolled * len(options)
    results = [act(option) for option in options]
    m.unrolled = outer
    return join_all(results)


def _call_external(m: Machine, path: str, call: Invocation) -> Value:
    call.name = path.rpartition(".")[2]
    if builtin := builtins.FUNCTIONS.get(path):
        return builtin(m, call)
    if path in ("getattr", "setattr") and len(call.args) >= 2 and isinstance(key := call.args[1], Const):
        if path == "getattr":
            return get_attribute(m, call.args[0], str(key.value), call.node)
        set_attribute(m, call.args[0], str(key.value), call.args[-1], call.node)
        return NONE
    api = m.catalog.resolve(path)
    if api is None:
        return guess(m, call, f"`{path}` is in no table")
    if api.name == "*" and api.effect == "mixes" and mentions(m.catalog, "metrics", call.name):
        return guess(m, call, None)
    return _apply(m, api, call)


def _apply(m: Machine, api: Api, call: Invocation) -> Value:
    call.api = api
    if api.is_class:
        return estimators.construct(m, call)
    if "namespace" in api.traits:  # a random generator, whose methods are the functions beside it
        return External(api.path.rpartition(".")[0])
    result = HANDLERS[api.effect](m, call)
    in_place = call.keywords.get("inplace") == Const(True)
    if in_place and call.args and isinstance(table := call.args[0], Data) and isinstance(result, Data):
        change_in_place(m, table, result)
        return NONE
    return result


def call_method(m: Machine, receiver: Value, name: str, call: Invocation) -> Value:
    if isinstance(receiver, Data):
        return _call_on_table(m, receiver, name, call)
    if isinstance(receiver, Estimator):
        return estimators.call_method(m, receiver, name, _with_receiver(receiver, name, call))
    if isinstance(receiver, Instance | Super):
        return _call_on_instance(m, receiver, name, call)
    if isinstance(receiver, Either):
        return _each(m, receiver, lambda option: call_method(m, option, name, call))
    if isinstance(receiver, Const):
        return (
            methods.string_method(m, receiver.value, name, call)
            if isinstance(receiver.value, str) and hasattr(str, name)
            else guess(m, call, None)
        )
    if isinstance(receiver, Seq | Dict | Indexer):
        return _call_on_container(m, receiver, name, call)
    return call_value(m, get_attribute(m, receiver, name, call.node), call)


def _call_on_container(m: Machine, receiver: Seq | Dict | Indexer, name: str, call: Invocation) -> Value:
    result = None
    if isinstance(receiver, Seq):
        result = methods.list_method(m, receiver, name, call)
        if result is None and receiver.bundled:
            api = m.catalog.data_methods.get(name)
            return (
                _apply(m, api, _with_receiver(receiver, name, call))
                if api and api.effect in ("filters", "splits", "bundles")
                else receiver
            )
    elif isinstance(receiver, Dict):
        result = methods.dict_method(m, receiver, name, call)
        if result is None and all(isinstance(part, Data) and part.rows for part in receiver.slots.values()):
            return Dict(slots={key: call_method(m, part, name, call) for key, part in receiver.slots.items()})
    return result or _call_on_table(m, as_data(receiver), name, call)


def _stand_in(value: Data, call: Invocation) -> Estimator:
    if value.stand_in is None:
        value.stand_in = Estimator("unseen", Invocation(call.node, [], name="model"), born=value.born)
    return value.stand_in


def _call_on_table(m: Machine, table: Data, name: str, call: Invocation) -> Value:
    api = m.catalog.data_methods.get(name)
    as_object = m.catalog.object_method("", name)
    may_be_object = table.stand_in or not table.rows or is_guessed(table.rows) or table.kind == "opaque"
    if as_object and (may_be_object or api is None):
        takes_rows = any(each.rows for each in all_data(call.everything())) or any(
            isinstance(a, Instance) for a in call.args
        )
        if as_object.effect in ("same", "reset", "save") and not (api and table.stand_in is None):
            estimators.call_method(m, _stand_in(table, call), name, _with_receiver(table, name, call))
            return table
        if (takes_rows or table.stand_in or as_object.effect == "optimize") and not (table.single and api):
            return estimators.call_method(m, _stand_in(table, call), name, _with_receiver(table, name, call))
    if table.stand_in and table.stand_in.fit and api is None:
        return estimators.call_method(m, table.stand_in, name, _with_receiver(table, name, call))
    call = _with_receiver(table, name, call)
    if api is not None:
        return _apply(m, api, call)
    return guess(m, call, None) if is_guessed(table.rows) else rowwise.mix(m, call)


def _call_on_instance(m: Machine, receiver: Instance | Super, name: str, call: Invocation) -> Value:
    instance = receiver.receiver if isinstance(receiver, Super) else receiver
    if not isinstance(instance, Instance):
        return Data()
    model = instance.model
    if name in ("__call__", "forward", "call") and model.effect == "network":
        if mentions(m.catalog, "metrics", instance.of.node.name) and predictions_in(all_data(call.everything())):
            return evaluation.metric(m, call)
        return estimators.call_object(m, model, call)
    api = m.catalog.object_method(model.api.package if model.api else "", name)
    own = own_attribute(m, receiver, name, call.node)
    if (
        model.effect == "network"
        and model.fit
        and isinstance(own, Estimator | Instance)
        and not mentions(m.catalog, "metrics", name)
    ):
        return estimators.call_object(m, model, call)  # a layer of it, trained with it
    if own is not None:
        fits, choices = len(m.trace.fits), len(m.trace.choices)
        result = call_value(m, own, call)
        if name == "fit":
            for choice in m.trace.choices[choices:]:  # tuning inside an estimator reports nothing by itself
                choice.reported, choice.born = False, tick()
        return _as_model(m, instance, api, _with_receiver(instance, name, call), result, m.trace.fits[fits:])
    if name == "fit_transform" and own_attribute(m, instance, "transform", call.node):
        call_method(m, instance, "fit", call)
        return call_method(m, instance, "transform", Invocation(call.node, call.args[:1], written=call.written))
    if api is None or (model.api is None and api.effect not in ("score", "same", "save")):
        return guess(m, call, None) if name != "__init__" else NONE
    if api.effect == "score" and own_attribute(m, instance, "predict", call.node):
        return evaluation.metric(m, _with_receiver(instance, name, call))
    result = estimators.call_method(m, model, name, _with_receiver(instance, name, call))
    return instance if result is model else result


def _as_model(
    m: Machine, instance: Instance, api: Api | None, call: Invocation, result: Value, fits: list[Fit]
) -> Value:
    """A class that learns by its own arithmetic is a model all the same."""
    if api is None or not any("predict" in each.slots for each in instance.of.lineage):
        return result
    call.api = api
    if api.effect in ("fit", "same") and not any(fit.model.effect in fitting.MODELS for fit in fits):
        call.api = m.catalog.object_method("", "fit")
        features, _ = features_and_target(m, call.get("data"), call.node)
        if features.is_table:
            target = as_data(call.get("target")) if call.get("target") else None
            fitting.record_fit(m, instance.model, call, fitting.as_features(features, call), target, call.get("data"))
    elif api.effect == "predict" and instance.model.fit and not predictions_in(all_data([result])):
        return estimators.predict(m, instance.model, call)
    return result
