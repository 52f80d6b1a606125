"""`owner[key] = value`, and `del owner[key]`."""

from __future__ import annotations

from dataclasses import replace

from leaklint.flow import columns
from leaklint.flow.containers import any_member, are_copies, copies, gathered, pile, put
from leaklint.flow.indexing import is_everything, is_tuple, selects_rows
from leaklint.flow.machine import Machine
from leaklint.flow.marks import NO_HISTORY, Learned, Predicted, collect, only, settle, without_pending
from leaklint.flow.rows import Part, in_order, is_guessed, sides_of
from leaklint.flow.tables import add_history, applied, as_data, history_of, is_aggregate
from leaklint.flow.values import Column, Const, Data, Dict, Indexer, Instance, Invocation, Seq, Value
from leaklint.syntax import ir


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
    new = as_data(value)
    rows, names = _rows_and_names(table, key, new, node, by_row=by_row)
    partly = rows is not None and not is_everything(rows)
    index = as_data(rows)
    turns = [loop for loop in m.loops if loop.born > table.born]
    if is_aggregate(new) and not is_aggregate(table) and table.rows:
        new = new.map_history(without_pending)  # it is matched by index, so the table too has one row for each group
    if partly:
        new = gathered(m, new, turns, node)
    if names is None and new.single in turns and table.filled_in is new.single and are_copies(table, new):
        table = table.derive(marks=table.marks | {copies(m.callers, table.rows, node)})
    if not table.rows:
        new = _for_blank_table(table, new.map_history(collect) if partly or turns else new, index)
    if table.rows or new.rows:
        new = _with_uses(m, table, new, index, node, partly=partly)
    return columns.assign(table, names, new, partly=partly).copy(filled_in=new.single if names is None else None)


def _rows_and_names(
    table: Data, key: Value, new: Data, node: ir.Node, *, by_row: bool
) -> tuple[Value | None, Value | None]:
    if isinstance(key, Seq) and is_tuple(node) and len(key.items) > 1:
        return key.items[0], key.items[1]
    is_position = isinstance(key, Const) and not isinstance(key.value, str)
    follows_the_loop = as_data(key).single and not as_data(key).rows and new.single and not table.columns
    return (key, None) if by_row or is_position or follows_the_loop or selects_rows(key) else (None, key)


def _for_blank_table(table: Data, new: Data, index: Data) -> Data:
    """An array of zeros that is filled part by part has the rows of all the parts."""
    if is_guessed(new.rows) and table.history():
        return new.derive(rows=())
    this_turn = index.sides or frozenset(in_order(sides_of(index.rows))[-1:])
    return new.derive(rows=tuple(Part(part.source, part.sides - this_turn) for part in new.rows))


def _with_uses(m: Machine, table: Data, new: Data, index: Data, node: ir.Node, *, partly: bool) -> Data:
    """The written value, with each statistic in it given the use that the rows it is written to show."""
    at_gaps = index.kind == "nulls" or any(side.held and side.split.gaps for side in sides_of(index.rows))
    classes = frozenset().union(*(side.split.columns for side in index.sides if side.split.by_class))
    filling = at_gaps or classes or m.filling
    if new.rows or partly or filling:  # one number in every row tells a model nothing, until it meets another column
        new = applied(new.derive(rows=table.rows or new.rows), "impute" if filling else "fit", node).derive(
            rows=new.rows
        )
    if at_gaps:
        new = filled_with(new, node)
    if at_gaps and classes:
        by_class = Learned(node, "encode", table.rows, "class", classes, grouped=True, applied=node, callers=m.callers)
        new = add_history(new, frozenset({by_class}))
    elif index.sides and not at_gaps:
        new = add_history(new, frozenset(only(Learned, index.history())) - table.history())
    return new.derive(marks=NO_HISTORY) if partly and table.rows and new.rows != table.rows else new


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
