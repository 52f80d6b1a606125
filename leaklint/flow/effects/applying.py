"""Operations that run the program's own functions over rows, columns or groups."""

from __future__ import annotations

from leaklint.flow.effects.arguments import subject
from leaklint.flow.machine import Machine
from leaklint.flow.marks import Hint, is_pending, settle
from leaklint.flow.rows import ANY_TURN, is_guessed, share_source
from leaklint.flow.tables import add_history, as_data, blur, history_of, side_by_side
from leaklint.flow.values import (
    Column,
    Const,
    Data,
    Dict,
    External,
    Function,
    Instance,
    Invocation,
    Method,
    Partial,
    Seq,
    Value,
)

CALLABLES = Function | Partial | External | Method | Instance


def apply(m: Machine, call: Invocation) -> Value:
    table, function = as_data(subject(call)), call.get("function")
    if isinstance(function, Const | Seq) or (isinstance(function, Dict) and call.has("by-name")):
        return m.call_method(table, "agg", Invocation(call.node, [function], {"keep_rows": Const(True)}))
    if not isinstance(function, CALLABLES):
        return _mapped(table, function)
    by_row = call.constant("axis") in (1, "columns") or call.has("by-row")
    one_column = table.name is not None or _is_one_column(table)
    by_element = table.groups is None and table.kind != "window" and (by_row or one_column or not call.has("by-name"))
    tests = m.null_tests
    result = _run(m, function, table, call, by_element=by_element)
    keeps_rows = share_source(result.rows, table.rows)
    if not table.rows:
        return table.derive(marks=table.marks | result.history())
    if not by_element and keeps_rows:
        return result.derive(single=table.single)
    if not by_element and call.name != "transform" and table.kind != "window":
        return result if table.groups is None else result.derive(rows=m.new_rows(call.node, "groups"))
    if m.null_tests > tests:
        result = result.map_history(lambda marks: settle(marks, "impute", call.node))
    if not keeps_rows:
        whole = table.derive(columns={}, rest=Column(frozenset({f"?{hash(call.node)}"}))) if by_row else table
        return add_history(blur(whole), frozenset(mark for mark in result.history() if type(mark) is not Hint)).derive()
    changed = result.derive(rows=table.rows, single=table.single)
    if call.has("adds-columns"):
        return side_by_side([table, changed])
    followed = isinstance(function, Function) and by_row
    return add_history(changed if followed else blur(changed), result.marks - table.marks)


def _mapped(table: Data, mapping: Value | None) -> Data:
    looked_up = frozenset(filter(is_pending, history_of(mapping)))
    if not table.rows:
        return table.derive(marks=table.marks | looked_up)
    return add_history(table if isinstance(mapping, Dict) else blur(table), looked_up).derive()


def _run(m: Machine, function: Value, table: Data, call: Invocation, *, by_element: bool) -> Data:
    """The function's result for one element, or for one whole column, group or window."""
    extra = call.keywords.get("args")
    options = {name: value for name, value in call.keywords.items() if name not in m.catalog.words["apply-options"]}
    with m.looping(call.node, "rows") as loop:
        if by_element:
            argument = table.derive(single=table.single or loop)
        else:
            argument = table.derive(groups=table.groups, kind="window" if table.kind == "window" else "", inside=True)
        arguments = [argument, *(extra.items if isinstance(extra, Seq) else ())]
        return as_data(m.call(function, Invocation(call.node, arguments, options)))


def _is_one_column(table: Data) -> bool:
    """Whether it may be a column whose name the code does not show."""
    return not table.columns and "*" not in table.merged().origins


def pipe(m: Machine, call: Invocation) -> Value:
    table, function, *rest = (*call.args, Data()) if len(call.args) < 2 else call.args
    return m.call(function, Invocation(call.node, [table, *rest], call.keywords, written=call.written))


def walk(m: Machine, call: Invocation) -> Value:
    table = as_data(subject(call))
    row = table.derive(single=table.single or ANY_TURN)
    if not table.rows or is_guessed(table.rows) or call.has("columns"):
        return Seq(more=Seq((row.derive(kind="labels" if table.rows else "", rows=()), table.derive())))
    index = row.derive(columns={}, rest=Column(frozenset({"#index"})), kind="index")
    return Seq(more=Seq((index, row)) if call.has("indexed") else row, kind="rows")


HANDLERS = {"applies": apply, "pipes": pipe, "walks": walk}
