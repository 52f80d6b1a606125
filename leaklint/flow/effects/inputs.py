"""What a model reads from the table that it is given, where its constructor has a say in that."""

from __future__ import annotations

import re

from leaklint.flow import columns
from leaklint.flow.effects import fitting
from leaklint.flow.machine import Machine
from leaklint.flow.marks import Learned, only
from leaklint.flow.tables import add_history, history_of
from leaklint.flow.values import Const, Data, Estimator, Invocation, Seq, Value
from leaklint.syntax import ir

LAYERS = object()

# A column in a formula is quoted in `Q("…")`, or is a name that is not a function, module or keyword.
_TERM = re.compile(r"""Q\(["'](.+?)["']\)|(?<![\w."'])([^\W\d]\w*)\b(?!\s*[(.=])""")


def named_by(model: Estimator, table: Data, node: ir.Node) -> tuple[Data, Data | None] | None:
    """The features and the target, for a model that takes one table and is told the names of their columns."""
    if formula := model.call.get("formula"):
        return _by_formula(formula, table, node)
    if not model.has("label-column"):
        return None
    label, vector = str(model.call.constant("label", "label")), str(model.call.constant("features", "features"))
    if vector in table.columns:
        return columns.pick(table, [vector]), columns.pick(table, [label])
    return columns.maybe(columns.drop(table, [label])), columns.pick(table, [label])


def _by_formula(formula: Value, table: Data, node: ir.Node) -> tuple[Data, Data | None]:
    """The features and the target that `y ~ a + log(b)` names."""
    if not isinstance(formula, Const):
        return columns.select(table, formula, node), None
    left, _, right = str(formula.value).partition("~")
    target, features = ([quoted or bare for quoted, bare in _TERM.findall(side)] for side in (left, right))
    return columns.pick(table, features) if features else columns.maybe(table), columns.pick(table, target)


def added_layers(model: Estimator) -> tuple[Value, ...]:
    added = model.slots.get(LAYERS)
    return added.members() if isinstance(added, Seq) else ()


def with_adapted_layers(m: Machine, model: Estimator, call: Invocation, features: Data) -> Data:
    """The features after a network's preprocessing layers, be they listed in it or wired into its outputs."""
    if model.effect != "network" or not model.has("layered"):
        return features
    given = [*model.call.everything(), Seq(added_layers(model))]
    for layer in (layer for layers in given if isinstance(layers, Seq) for layer in layers.members()):
        if isinstance(layer, Estimator) and layer.effect in ("scales", "learns"):
            features = fitting.transform(m, layer, call, features)
    return add_history(features, frozenset(mark for mark in only(Learned, history_of(*given)) if mark.fit and mark.use))
