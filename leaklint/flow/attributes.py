"""`owner.name`, read and written."""

from __future__ import annotations

import math

from leaklint.flow import columns, modules
from leaklint.flow.assignment import set_item
from leaklint.flow.effects import inspection
from leaklint.flow.heap import join_all
from leaklint.flow.indexing import get_item
from leaklint.flow.machine import Machine
from leaklint.flow.marks import Learned, Mark
from leaklint.flow.rows import is_guessed
from leaklint.flow.scoring import number, predictions_in, record
from leaklint.flow.selection import length_of
from leaklint.flow.tables import as_data, is_aggregate
from leaklint.flow.values import (
    Class,
    Column,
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
    Scope,
    Seq,
    Store,
    Super,
    Value,
    term_of,
)
from leaklint.syntax import ir

_CONSTANTS = {"newaxis": Const(None), "nan": Const(math.nan), "inf": Const(math.inf)}


def get_attribute(m: Machine, owner: Value, name: str, node: ir.Node) -> Value:
    if isinstance(owner, External):
        return _CONSTANTS.get(name.lower()) or External(f"{owner.path}.{name}")
    if isinstance(owner, Data):
        return _of_table(m, owner, name, node)
    if isinstance(owner, Instance | Class | Super):
        return own_attribute(m, owner, name, node) or _inherited(m, owner, name, node)
    if isinstance(owner, Estimator):
        return inspection.attribute(m, owner, name)
    if isinstance(owner, Scope):
        return modules.member(m, owner, name) or m.unknown(node)
    if isinstance(owner, Either):
        return join_all(get_attribute(m, option, name, node) for option in owner.options)
    if isinstance(owner, Seq):
        if name == "dataset":
            return owner
        return _of_table(m, as_data(owner), name, node)
    if isinstance(owner, Dict):
        return owner.slots.get(name) or Method(owner, name)
    return Data()


def own_attribute(m: Machine, owner: Instance | Class | Super, name: str, node: ir.Node) -> Value | None:
    """An attribute that the project's own code defines."""
    receiver = owner.receiver if isinstance(owner, Super) else owner
    if isinstance(owner, Instance) and name in owner.slots:
        return owner.slots[name]
    kind = receiver.of if isinstance(receiver, Instance) else receiver if isinstance(receiver, Class) else None
    lineage = kind.lineage if kind else []
    if isinstance(owner, Super) and owner.after in lineage:
        lineage = lineage[lineage.index(owner.after) + 1 :]
    found = next((each.slots[name] for each in lineage if name in each.slots), None)
    if not isinstance(found, Function) or found.binding == "static" or kind is None:
        return found
    if found.binding == "class":
        return Partial(found, (kind,))
    if isinstance(receiver, Class):
        return found
    return m.call(found, Invocation(node, [receiver])) if found.binding == "property" else Partial(found, (receiver,))


def _inherited(m: Machine, owner: Instance | Class | Super, name: str, node: ir.Node) -> Value:
    if not isinstance(owner, Instance):
        return Data()
    if owner.model.fit and not isinstance(found := inspection.attribute(m, owner.model, name), Method):
        return found
    owner.slots[name] = m.unknown(node)  # set out of sight, but the same each time that it is read
    return owner.slots[name]


def _of_table(m: Machine, table: Data, name: str, node: ir.Node) -> Value:
    words = m.catalog.words
    if (
        table.stand_in
        and table.stand_in.fit
        and not isinstance(found := inspection.attribute(m, table.stand_in, name), Method)
    ):
        return found
    if name in words["own-losses"] and name not in table.columns and (predicted := predictions_in([table])):
        return number(record(m, predicted, "metric", node))
    if name in words["indexers"]:
        return Indexer(table, positional=name.startswith("i"))
    if name in words["views"] and name not in table.columns:
        if name == "T" and table.rows:
            table = table.map_history(lambda marks: frozenset(mark for mark in marks if not _scaled_transposed(mark)))
            return table.copy(parent=None, kind="" if table.kind == "transposed" else "transposed")
        return table.copy(parent=None, kind="" if table.kind == "opaque" else table.kind)
    if name == "shape":
        width = Data() if table.shape[1] is None else Const(table.shape[1])
        return Seq((length_of(table), width), Data())
    if name == "columns" or (name == "index" and (not table.rows or (is_aggregate(table) and table.history()))):
        return columns.labels_of(table if name == "columns" else table.derive(rows=()))
    if name == "index":
        return table.derive(
            columns={}, rest=Column(frozenset({"#index"})), kind="index", term=hash(("index", table.rows))
        )
    if name in words["descriptions"] and name not in table.columns:
        return Data(term=hash((name, term_of(table))))
    if is_guessed(table.rows) and not table.single and name not in table.columns and not table.history():
        # It may be a frame, or an object that holds settings and frames.
        return get_item(m, table.copy(kind=""), Const(name), node)
    return get_item(m, table, Const(name), node)


def _scaled_transposed(mark: Mark) -> bool:
    """`scale(X.T).T` works row by row."""
    given = mark.fit.given if type(mark) is Learned and mark.fit and mark.use == "scale" else None
    return isinstance(given, ir.Attribute) and given.name == "T"


def set_attribute(m: Machine, owner: Value, name: str, value: Value, node: ir.Node) -> None:
    if isinstance(owner, Store):
        m.heap.store(owner, name, value)
    elif isinstance(owner, Data) and name == "columns":
        m.heap.become(owner, _relabelled(owner, value))
    elif isinstance(owner, Data) and name != "index" and name not in m.catalog.words["descriptions"]:
        set_item(m, owner, Const(name), value, node)


def _relabelled(table: Data, labels: Value) -> Data:
    names = columns.names_in(labels)
    if names and len(names) == 1:
        return table.derive(columns={names[0]: table.merged()}, rest=None)
    return columns.relabel(table) if table.columns or table.dropped else table.derive()
