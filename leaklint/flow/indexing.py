"""Reading `owner[key]`."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from leaklint.flow import columns, selection
from leaklint.flow.containers import any_member, look_up, map_data, put, with_marks
from leaklint.flow.heap import join_all
from leaklint.flow.machine import Machine
from leaklint.flow.marks import NO_HISTORY, is_pending
from leaklint.flow.rows import Side, Split, is_guessed, share_source
from leaklint.flow.scoring import choose_top, compare_with_truth, decided, note_lookup
from leaklint.flow.tables import add_history, all_data, as_data, blur, history_of, is_aggregate
from leaklint.flow.values import (
    Column,
    Const,
    Data,
    Dict,
    Either,
    Estimator,
    Indexer,
    Instance,
    Invocation,
    Seq,
    Span,
    Value,
    term_of,
)
from leaklint.flow.words import part_named
from leaklint.syntax import ir


def get_item(m: Machine, owner: Value, key: Value, node: ir.Node) -> Value:
    if isinstance(owner, Data):
        return _from_table(m, owner, key, node, by_row=False)
    if isinstance(owner, Indexer):
        return _from_table(m, owner.data, key, node, by_row=True)
    if isinstance(owner, Seq):
        return _from_list(m, owner, key, node)
    if isinstance(owner, Dict):
        found = look_up(owner, key)
        if isinstance(key, Data) and key.marks:
            note_lookup(history_of(owner), key.marks)
        if found is None and owner.factory:
            found = m.call(owner.factory, Invocation(node, []))
            if isinstance(found, Seq):
                found.born = owner.born  # it outlives the turn that first asks for it
            put(m, owner, key, found)

        return found or m.unknown(node)
    if isinstance(owner, Instance):
        return m.call_method(owner, "__getitem__", Invocation(node, [key]))
    if isinstance(owner, Estimator):
        return _step(owner, key)
    if isinstance(owner, Either):
        return join_all(get_item(m, option, key, node) for option in owner.options)
    return Data(term=hash((term_of(owner), term_of(key)))) if isinstance(owner, Const) else m.unknown(node)


def _step(pipeline: Estimator, key: Value) -> Value:
    steps = [step for step, _ in pipeline.steps]
    if isinstance(key, Const) and isinstance(key.value, int) and -len(steps) <= key.value < len(steps):
        return steps[key.value]
    if isinstance(key, Span) and isinstance(key.upper, Const) and isinstance(key.upper.value, int):
        return Estimator(pipeline.effect, pipeline.call, pipeline.steps[: key.upper.value])
    if isinstance(key, Const) and (named := pipeline.slots.get(("step", key.value))):
        return named
    return join_all(steps) if steps else Data()


def _from_list(m: Machine, seq: Seq, key: Value, node: ir.Node) -> Value:
    if isinstance(key, Span):
        bounds: list[Any] = [
            bound.value if isinstance(bound, Const) else bound for bound in (key.lower, key.upper, key.step)
        ]
        if seq.more is None and all(bound is None or isinstance(bound, int) for bound in bounds) and bounds[2] != 0:
            return Seq(seq.items[bounds[0] : bounds[1] : bounds[2]], marks=seq.marks)
        marks = seq.marks | history_of(key.lower, key.upper)
        if seq.kind != "rows":
            return Seq(more=any_member(seq), marks=marks, kind=seq.kind)
    elif isinstance(key, Const) and isinstance(key.value, int):
        known = 0 <= key.value < len(seq.items) or (seq.more is None and -len(seq.items) <= key.value < 0)
        choice = choose_top(m, seq.marks, node) if key.value in (0, -1) else NO_HISTORY
        member = seq.items[key.value] if known else seq.more or any_member(seq)
        return with_marks(member, decided(seq.marks, choice))
    elif isinstance(key, Seq) or (isinstance(key, Data) and not key.single and (key.sides or key.kind == "index")):
        return _from_table(m, as_data(seq), key, node, by_row=False)
    elif seq.kind != "rows" or not isinstance(key, Data):
        note_lookup(history_of(seq), history_of(key))
        return with_marks(any_member(seq), history_of(key) if not as_data(key).rows else NO_HISTORY)

    def taken(table: Data) -> Data:
        if not table.rows:
            return table
        part = selection.take(m, table.copy(single=None), key, node)
        return part.copy(single=part.single or table.single)

    member = map_data(seq.more or any_member(seq), taken)
    if isinstance(key, Span):
        sliced = replace(seq, items=(), more=member)
        return member if isinstance(member, Data) and member.single in m.loops else sliced
    return member


def _from_table(m: Machine, table: Data, key: Value, node: ir.Node, *, by_row: bool) -> Value:
    if not table.rows:
        return _from_summary(m, table, key, node)
    if is_aggregate(table) and any(map(is_pending, table.history())):
        keys = [
            each for each in all_data([key]) if each.rows and not each.sides and not share_source(each.rows, table.rows)
        ]
        if keys and not is_guessed(keys[0].rows):
            return _looked_up(table, keys[0])
    if isinstance(key, Seq) and key.kind == "" and key.more is None and len(key.items) > 1 and is_tuple(node):
        rows, *others = key.items
        picked = table
        for other in others:
            if not is_everything(other):
                picked = _columns_at(picked, other, node)
                break
        return picked.derive() if is_everything(rows) else selection.take(m, picked, rows, node)
    if table.kind == "opaque" and isinstance(key, Const) and isinstance(key.value, int):
        return opaque_part(table, key.value, node)
    name = key.value if isinstance(key, Const) and isinstance(key.value, str) else None
    if name and name not in table.columns and not table.single and (part := part_named(m.catalog, name)):
        return opaque_part(table, part, node).copy(term=hash((term_of(table), name)))
    if isinstance(key, Const) and not isinstance(key.value, str):
        if table.kind == "index" or not isinstance(key.value, int):
            return table.copy()
        return table.derive() if by_row else _columns_at(table, key, node)
    if by_row or selects_rows(key):
        return selection.take(m, table, key, node)
    picked = columns.select(table, key, node)
    return picked.copy(parent=(table, key), term=hash((term_of(table), term_of(key))), kind=_kept_kind(table))


def _kept_kind(table: Data) -> str:
    return table.kind if table.kind in ("window", "nulls") else ""


def _columns_at(table: Data, key: Value, node: ir.Node) -> Data:
    if not isinstance(key, Span):
        return columns.select(table, key, node)
    picked = columns.by_positions(table, key)
    return picked.copy(marks=picked.marks | columns.selection_marks(history_of(key.lower, key.upper), node))


def is_tuple(node: ir.Node) -> bool:
    return isinstance(node, ir.Subscript) and isinstance(node.index, ir.Collection) and node.index.kind == "tuple"


def is_everything(key: Value) -> bool:
    if isinstance(key, Span):
        return key.lower in (None, Const(0)) and key.upper is None
    return isinstance(key, Const) and key.value in (None, Ellipsis)


def selects_rows(key: Value) -> bool:
    if isinstance(key, Span):
        return True
    index = as_data(key)
    if index.kind in ("counter", "index") or index.sides:
        return True
    return (
        not isinstance(key, Seq)
        and bool(index.rows)
        and not is_guessed(index.rows)
        and not index.single
        and not any(map(is_pending, index.history()))
    )


def _from_summary(m: Machine, summary: Data, key: Value, node: ir.Node) -> Value:
    parts = key.items if isinstance(key, Seq) and key.items and is_tuple(node) else (key,)
    first, frame = parts[0], summary
    takes_an_end = first in (Const(0), Const(-1)) or (isinstance(first, Span) and first.upper == Const(1))
    if takes_an_end and (choice := choose_top(m, summary.history(), node)):
        summary = summary.map_history(lambda marks: decided(marks, choice) if marks else marks)
    keys = all_data(parts)
    if len(keys) == 2 and (counted := compare_with_truth(m, keys[0], keys[1], node)):
        return counted  # a confusion matrix, kept by hand
    if real := next((index for index in keys if index.is_table), None):
        return _looked_up(summary, real)
    for part in parts:
        if summary.kind != "labels" and (names := columns.names_in(part)):
            summary = columns.pick(summary, names)
    parent = (frame, key) if columns.names_in(key) else None
    term = hash((term_of(frame), term_of(key) if not isinstance(key, Span) else 0))
    decided_by = history_of(
        *parts, *(bound for part in parts if isinstance(part, Span) for bound in (part.lower, part.upper))
    )
    if summary.kind == "labels" and as_data(key).kind == "excludes":
        return columns.drop(summary, as_data(key).options)
    if summary.kind == "labels":
        some = Data(
            rest=Column(), dropped=summary.dropped, marks=summary.history() | decided_by, kind="labels", term=term
        )
        return some.copy(single=next((index.single for index in keys), None))
    note_lookup(summary.merged().history, decided_by)
    turn = next((index.single for index in keys if index.kind == "counter"), summary.single)
    return summary.derive(marks=summary.marks | decided_by, term=term, parent=parent, single=turn)


def _looked_up(summary: Data, key: Data) -> Data:
    return add_history(blur(key), summary.history())


def opaque_part(whole: Data, name: object, node: ir.Node) -> Data:
    """One of the things that an unseen function returned. No two of them are known to share rows."""
    split = Split(hash(("part", term_of(whole) if whole.kind == "opaque" else whole.rows, name)), node, "opaque")
    return selection.on_sides(whole, [Side(split, True)]).copy(stand_in=None)
