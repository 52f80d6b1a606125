"""How handlers read the arguments that most of them share."""

from __future__ import annotations

from leaklint.flow import columns
from leaklint.flow.rows import EXPRESSION_ROWS
from leaklint.flow.tables import as_data
from leaklint.flow.values import Column, Const, Data, Invocation, Seq, Value


def subject(call: Invocation) -> Value:
    return call.get("data") or (call.args[0] if call.args else Data())


_ALL_ROWS = (None, 0, "index", "rows", "vertical", "vertical_relaxed", "diagonal", "diagonal_relaxed")


def is_row_wise(call: Invocation) -> bool:
    axis = call.get("axis")
    if isinstance(axis, Seq):
        return Const(0) not in axis.items
    return isinstance(axis, Const) and axis.value not in _ALL_ROWS


def table_or_named_column(call: Invocation) -> Data:
    if isinstance(subject(call), Const) and call.has("of-column"):
        return columns.pick(Data(EXPRESSION_ROWS, rest=Column(frozenset("*"))), columns.names_in(subject(call)) or [])
    return as_data(subject(call))
