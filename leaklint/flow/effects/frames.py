"""Operations that add, drop, rename or join columns."""

from __future__ import annotations

from leaklint.flow import columns
from leaklint.flow.assignment import change_in_place
from leaklint.flow.containers import entries
from leaklint.flow.effects.applying import CALLABLES
from leaklint.flow.effects.arguments import subject
from leaklint.flow.indexing import get_item
from leaklint.flow.machine import Machine
from leaklint.flow.marks import Hint, Learned, hint, is_pending, move, only, settle, without_pending
from leaklint.flow.rows import EXPRESSION_ROWS, is_guessed, share_source
from leaklint.flow.selection import take, without
from leaklint.flow.tables import add_history, as_data, blur, side_by_side
from leaklint.flow.values import NONE, RAW, Column, Const, Data, Dict, Invocation, Seq, Value, blend
from leaklint.syntax import ir


def drop(m: Machine, call: Invocation) -> Value:
    table, labels = as_data(subject(call)), call.get("labels")
    if table.kind == "labels" or not table.rows:
        return columns.drop_by(table, labels or call.get("columns"), m.control, call.node)
    if named := call.get("columns"):
        return columns.drop_by(table, named, m.control, call.node)
    removed = as_data(call.get("index") or labels)
    if call.constant("axis") in (1, "columns") or (columns.names_in(labels) and "axis" not in call.keywords):
        several = (
            Seq(tuple(call.args[1:])) if all(map(columns.names_in, call.args[1:])) and len(call.args) > 2 else labels
        )
        return columns.drop_by(table, several, m.control, call.node)
    if removed.is_table:
        return without(table, removed, call.node)
    return (
        table.derive()
        if call.get("index") or (call.has("rows-first") and removed.kind != "labels" and not removed.history())
        else columns.drop_by(table, labels, m.control, call.node)
    )


def pop(m: Machine, call: Invocation) -> Value:
    table, key = as_data(subject(call)), call.get("column")
    popped = columns.select(table, key, call.node)
    m.heap.become(table, columns.drop_by(table, key, m.control, call.node))
    return popped


def _evaluated(m: Machine, table: Data, value: Value, node: ir.Node) -> Data:
    """A new column: a value, a function of the frame, or an expression over its columns."""
    if isinstance(value, CALLABLES):
        value = m.call(value, Invocation(node, [table]))
    new = as_data(value)
    if new.rows == EXPRESSION_ROWS or any(getattr(mark, "rows", None) == EXPRESSION_ROWS for mark in new.history()):

        def bound(column: Column) -> Column:
            read = [columns.column(table, name) if name != "*" else table.merged() for name in sorted(column.origins)]
            history = blend(read).history | move(column.history, EXPRESSION_ROWS, table.rows)
            return Column(blend(read).origins, blend(read).copies if column.copies else frozenset(), history)

        new = new.map_columns(bound, rows=table.rows)
        if any(hint.kind in ("lag", "future") for hint in only(Hint, new.history())):
            for part in table.rows:
                part.source.timed = True
    return new.map_history(lambda marks: settle(marks, "fit", node)) if table.rows else new


def _named_values(call: Invocation) -> list[tuple[Value | None, Value]]:
    positional = [member for arg in call.args[1:] for member in (arg.members() if isinstance(arg, Seq) else (arg,))]
    if call.has("named") and len(positional) >= 2:
        return [(call.args[1], call.args[2])]
    keywords = [(Const(name) if name != "**" else None, value) for name, value in call.keywords.items()]
    return [*((None, value) for value in positional), *keywords]


def assign(m: Machine, call: Invocation) -> Value:
    table = as_data(subject(call))
    for key, value in _named_values(call):
        new = _evaluated(m, table, value, call.node)
        named = new.rest is None and not any(name.startswith("?") for name in new.columns)
        table = columns.assign(table, key or (Seq(tuple(map(Const, new.columns))) if named else None), new)
    return table.derive()


def insert(m: Machine, call: Invocation) -> Value:
    table = as_data(subject(call))
    new = _evaluated(m, table, call.get("value") or NONE, call.node)
    change_in_place(m, table, columns.assign(table, call.get("column"), new))
    return NONE


def _selected(m: Machine, table: Data, value: Value, node: ir.Node) -> Data:
    """One argument of `select`: names, an expression, or a statistic of one."""
    given = as_data(value)
    if given.rows == EXPRESSION_ROWS:
        plain = given.rest == RAW and not given.columns
        return columns.drop(table, given.dropped) if plain else _evaluated(m, table, value, node)
    if any(getattr(mark, "rows", None) == EXPRESSION_ROWS for mark in given.history()):
        return given.map_history(lambda marks: move(marks, EXPRESSION_ROWS, table.rows))
    return columns.select(table, value, node)


def narrow(m: Machine, call: Invocation) -> Value:
    table = as_data(subject(call))
    if call.has("by-type"):
        return columns.maybe(table)
    if not call.has("variadic"):
        return get_item(m, table, call.get("columns") or Data(), call.node)
    if (index := as_data(call.get("columns"))).kind == "index":
        return take(m, table, index, call.node)
    parts = [_selected(m, table, value, call.node) for _, value in _named_values(call)]
    return side_by_side(parts).derive(marks=table.marks.union(*(part.marks for part in parts))) if parts else table


def rename(m: Machine, call: Invocation) -> Value:
    table, mapping = as_data(subject(call)), call.get("columns") or (*call.args, NONE)[1]
    if len(call.args) > 2:
        mapping = Dict(slots=dict.fromkeys(columns.names_in(call.args[1]) or (), call.args[2]))
    if isinstance(mapping, Const) and isinstance(mapping.value, str):
        return table.derive(columns={mapping.value: table.merged()}, rest=None)
    if isinstance(mapping, Dict):
        pairs = [(columns.names_in(old), columns.names_in(new)) for old, new in entries(mapping)[0]]
        return columns.rename(table, {old[0]: new[0] for old, new in pairs if old and new})
    return columns.relabel(table)


def column_expression(m: Machine, call: Invocation) -> Value:
    whole = Data(EXPRESSION_ROWS, rest=RAW)
    names = columns.names_in(
        Seq(tuple(member for arg in call.args for member in (arg.members() if isinstance(arg, Seq) else (arg,))))
    )
    if call.has("negated"):
        return columns.drop(whole, names) if names else columns.maybe(whole)
    if names:
        return columns.pick(whole, names)
    return columns.select(whole, call.args[0], call.node) if call.args else whole


def name_column(m: Machine, call: Invocation) -> Value:
    table, names = as_data(subject(call)), columns.names_in(call.get("name"))
    return table.derive(columns={names[0]: table.merged()}, rest=None) if names else table.derive()


def join(m: Machine, call: Invocation) -> Value:
    parts = [
        member
        for arg in call.args
        for member in (arg.members() if isinstance(arg, Seq) and arg.kind != "rows" else (arg,))
    ]
    return join_columns([as_data(part) for part in parts], call.node)


def join_columns(tables: list[Data], node: ir.Node) -> Data:
    whole = side_by_side(tables).derive() if tables else Data()
    return whole.map_history(lambda marks: settle(marks, "fit", node)) if whole.rows and not whole.single else whole


def merge(m: Machine, call: Invocation) -> Value:
    left, right = as_data(subject(call)), as_data(call.get("other"))
    if not left.rows or (left.single and not is_guessed(left.rows)):
        return side_by_side([left, right]).derive()
    if is_guessed(left.rows) and right.single:
        return right.derive()  # `separator.join(words)`
    if _summarises(left, right):
        left, right = right, left
    keys = frozenset(columns.names_in(call.get("on")) or ())
    added = columns.drop(right, keys)
    if share_source(left.rows, right.rows):
        added = blur(added)  # a row meets other rows of its own table
    hints = set()
    if call.keywords.get("left_index") == Const(True):
        added = added.map_history(without_pending)  # the left table too has one row for each group
    elif _summarises(right, left):
        added = _as_new_columns(added, left, call.node)
        hints.add(hint("group", call.node, keys))
    if call.constant("validate") in ("many_to_one", "m:1", "one_to_many", "1:m"):
        hints.add(hint("repeated", call.node, keys))
    if call.keywords.get("direction") in (Const("forward"), Const("nearest")):
        added = add_history(added, frozenset({hint("future", call.node)}))
    merged = side_by_side([left, added.derive(rows=(), marks=frozenset(only(Learned, added.marks)))])
    return merged.derive(rows=left.rows, single=None, order=left.order, marks=merged.marks | hints)


def _summarises(summary: Data, table: Data) -> bool:
    statistics = [mark for mark in only(Learned, summary.history()) if not mark.use]
    return not share_source(summary.rows, table.rows) and any(
        share_source(mark.rows, table.rows) for mark in statistics
    )


def _as_new_columns(summary: Data, table: Data, node: ir.Node) -> Data:
    """Statistics merged back onto rows. One named like its column gets a suffix, and so outlives that column."""
    history = settle(frozenset(filter(is_pending, summary.history())), "fit", node)
    made = {name: c for name, c in summary.columns.items() if name not in c.origins and name not in table.columns}
    settled = {
        name: Column(frozenset({f"={name}"}), history=settle(c.history, "fit", node)) for name, c in made.items()
    }
    if summary.rest is None and len(made) == len(summary.columns):
        return Data(columns=settled, rest=None)
    return add_history(Data(rest=Column(frozenset({"?merged"})), dropped=table.dropped), history)


HANDLERS = {
    "drops": drop,
    "pops": pop,
    "assigns": assign,
    "inserts": insert,
    "narrows": narrow,
    "renames": rename,
    "column": column_expression,
    "names-column": name_column,
    "joins": join,
    "merges": merge,
}
