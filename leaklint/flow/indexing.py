"""`owner[key]`, read and written."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from leaklint.flow import columns, selection
from leaklint.flow.containers import any_member, are_copies, copies, gathered, look_up, map_data, pile, put, with_marks
from leaklint.flow.heap import join_all
from leaklint.flow.machine import Machine
from leaklint.flow.marks import NO_HISTORY, Learned, Predicted, Use, collect, is_pending, only, settle, without_pending
from leaklint.flow.rows import Part, Side, Split, in_order, is_guessed, share_source, sides_of
from leaklint.flow.scoring import choose_top, compare_with_truth, decided, note_lookup
from leaklint.flow.tables import add_history, all_data, applied, as_data, blur, history_of, is_aggregate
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
    if isinstance(key, Seq) and key.kind == "" and key.more is None and len(key.items) > 1 and _is_tuple(node):
        rows, *others = key.items
        picked = table
        for other in others:
            if not _is_everything(other):
                picked = _columns_at(picked, other, node)
                break
        return picked.derive() if _is_everything(rows) else selection.take(m, picked, rows, node)
    if table.kind == "opaque" and isinstance(key, Const) and isinstance(key.value, int):
        return opaque_part(table, key.value, node)
    if isinstance(key, Const) and isinstance(key.value, str) and key.value not in table.columns:
        if not table.single and (part := part_named(m.catalog, key.value)):
            return opaque_part(table, part, node).copy(term=hash((term_of(table), key.value)))
    if isinstance(key, Const) and not isinstance(key.value, str):
        if table.kind == "index" or not isinstance(key.value, int):
            return table.copy()
        return table.derive() if by_row else _columns_at(table, key, node)
    if by_row or _selects_rows(key):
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


def _is_tuple(node: ir.Node) -> bool:
    return isinstance(node, ir.Subscript) and isinstance(node.index, ir.Collection) and node.index.kind == "tuple"


def _is_everything(key: Value) -> bool:
    if isinstance(key, Span):
        return key.lower in (None, Const(0)) and key.upper is None
    return isinstance(key, Const) and key.value in (None, Ellipsis)


def _selects_rows(key: Value) -> bool:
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
    parts = key.items if isinstance(key, Seq) and key.items and _is_tuple(node) else (key,)
    first, frame = parts[0], summary
    if (isinstance(first, Const) and first.value in (0, -1)) or (isinstance(first, Span) and first.upper == Const(1)):
        if choice := choose_top(m, summary.history(), node):
            summary = summary.map_history(lambda marks: decided(marks, choice) if marks else marks)
    keys = all_data(parts)
    if len(keys) == 2 and (counted := compare_with_truth(m, keys[0], keys[1], node)):
        return counted  # a confusion matrix, kept by hand
    if real := next((index for index in keys if index.rows and not is_guessed(index.rows)), None):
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


def set_item(m: Machine, owner: Value, key: Value, value: Value, node: ir.Node) -> None:
    if isinstance(owner, Data | Indexer):
        table = as_data(owner)
        change_in_place(m, table, _written(m, table, key, value, node, by_row=isinstance(owner, Indexer)))
    elif isinstance(owner, Dict):
        put(m, owner, key, value)
    elif isinstance(owner, Seq):
        if isinstance(key, Const) and isinstance(key.value, int) and 0 <= key.value < len(owner.items):
            new = replace(owner, items=(*owner.items[: key.value], value, *owner.items[key.value + 1 :]))
        else:
            new = replace(owner, more=pile(owner.more, value))
        m.heap.become(owner, new)
    elif isinstance(owner, Instance):
        m.call_method(owner, "__setitem__", Invocation(node, [key, value]))


def change_in_place(m: Machine, table: Data, new: Data) -> None:
    """Change a table, and the frame that it is a column of."""
    parent = table.parent
    m.heap.become(table, new.copy(parent=parent, term=0, stand_in=table.stand_in))
    if parent:
        frame, key = parent
        change_in_place(m, frame, columns.assign(frame, key, new.derive(marks=NO_HISTORY)))


def _written(m: Machine, table: Data, key: Value, value: Value, node: ir.Node, *, by_row: bool) -> Data:
    rows: Value | None = None
    names: Value | None = key
    if isinstance(key, Seq) and _is_tuple(node) and len(key.items) > 1:
        rows, names = key.items[0], key.items[1]
    elif (
        by_row
        or _selects_rows(key)
        or (as_data(key).single and as_data(value).single and not as_data(key).rows and not table.columns)
        or (isinstance(key, Const) and not isinstance(key.value, str))
    ):
        rows, names = key, None
    partly = rows is not None and not _is_everything(rows)
    index = as_data(rows)
    turns = [loop for loop in m.loops if loop.born > table.born]
    new = as_data(value)
    if is_aggregate(new) and not is_aggregate(table) and table.rows:
        new = new.map_history(without_pending)  # it is matched by index, so the table too has one row for each group
    if partly:
        new = gathered(m, new, turns, node)
    if names is None and new.single in turns and table.filled_in is new.single and are_copies(table, new):
        table = table.derive(marks=table.marks | {copies(m.callers, table.rows, node)})
    if not table.rows:
        new = new.map_history(collect) if partly or turns else new
        if is_guessed(new.rows) and table.history():
            new = new.derive(rows=())
        if not new.rows:
            return columns.assign(table, names, new, partly=partly)
        this_turn = index.sides or frozenset(in_order(sides_of(index.rows))[-1:])
        new = new.derive(rows=tuple(Part(part.source, part.sides - this_turn) for part in new.rows))
    at_gaps = index.kind == "nulls" or any(side.held and side.split.gaps for side in sides_of(index.rows))
    filling = at_gaps or any(side.split.by_class for side in index.sides) or bool(m.filling)
    use: Use = "impute" if filling else "fit"
    if new.rows or partly or filling:  # one number in every row tells a model nothing, until it meets another column
        new = applied(new.derive(rows=table.rows or new.rows), use, node).derive(rows=new.rows)
    if at_gaps:
        new = filled_with(new, node)
        if by_class := [side.split.columns for side in index.sides if side.split.by_class]:
            mark = Learned(
                node,
                "encode",
                table.rows,
                "class",
                frozenset().union(*by_class),
                grouped=True,
                applied=node,
                callers=m.callers,
            )
            new = add_history(new, frozenset({mark}))
    elif index.sides:
        new = add_history(new, frozenset(only(Learned, index.history())) - table.history())
    if partly and new.rows != table.rows and table.rows:
        new = new.derive(marks=NO_HISTORY)
    return columns.assign(table, names, new, partly=partly).copy(filled_in=new.single if names is None else None)


def filled_with(filler: Data, node: ir.Node) -> Data:
    """What gaps are filled with. A model whose predictions fill them is an imputer."""

    def as_imputer(mark: Predicted) -> Learned | None:
        fit = mark.fit
        if fit is None:
            return None
        return Learned(fit.node, "impute", fit.rows, fit.model.name, fit=fit, applied=node, callers=fit.callers)

    filler = filler.map_history(
        lambda marks: frozenset(filter(None, (as_imputer(k) if type(k) is Predicted else k for k in marks)))
    )
    if drawn := [mark._replace(use="impute") for mark in only(Learned, filler.marks) if mark.use == "resample"]:
        filler = add_history(filler, frozenset(drawn))  # gaps filled with values drawn from other rows
    return filler.map_columns(
        lambda c: Column(history=settle(c.history, "impute", node)),
        marks=settle(frozenset(only(Learned, filler.marks)), "impute", node) if not filler.rows else NO_HISTORY,
    )


def delete_item(m: Machine, owner: Value, key: Value, node: ir.Node) -> None:
    if isinstance(owner, Data):
        m.heap.become(owner, columns.drop_by(owner, key, m.control, node))
    elif isinstance(owner, Dict) and isinstance(key, Const):
        m.heap.remove(owner, key.value)
    elif isinstance(owner, Seq):
        m.heap.become(owner, Seq(more=any_member(owner), marks=owner.marks | history_of(key), kind=owner.kind))
