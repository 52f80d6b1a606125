"""Operations over time: dates, lags, windows and filling from other rows."""

from __future__ import annotations

from leaklint.flow.effects.arguments import is_row_wise, subject, table_or_named_column
from leaklint.flow.machine import Machine
from leaklint.flow.marks import Hint, hint
from leaklint.flow.tables import add_history, as_data
from leaklint.flow.values import Column, Const, Data, Invocation, Value, term_of


def _over_time(table: Data, call: Invocation, *, future: bool) -> Data:
    """A column computed from other rows of the same column, which makes it a column of its own."""
    for part in table.rows:
        part.source.timed = True
    if not table.rows or table.single:
        return table.derive()
    evidence = frozenset({hint("future" if future != (table.kind == "reversed") else "lag", call.node)})
    own = f"@{hash(call.node)}"
    moved = table.map_columns(
        lambda c: Column(frozenset(name + own for name in c.origins), frozenset(), c.history | evidence)
    )
    if table.groups is not None:
        moved.marks |= {hint("group", call.node, table.groups.origins)}
    return moved


def window(m: Machine, call: Invocation) -> Value:
    moved = _over_time(as_data(subject(call)), call, future=call.constant("center", call.has("centred")) is True)
    return moved.copy(kind="" if call.has("reduced") else "window")


def shift(m: Machine, call: Invocation) -> Value:
    table, periods = table_or_named_column(call), call.get("periods")
    if is_row_wise(call):
        return table.derive()
    if isinstance(periods, Const) and isinstance(periods.value, int):
        backwards = periods.value < 0
    else:
        steps = as_data(periods)
        backwards = steps.kind == "negative" or any(isinstance(step, int) and step < 0 for step in steps.options)
    if (
        not backwards
        and isinstance(periods, Const)
        and any(type(k) is Hint and k.kind == "future" for k in table.history())
    ):
        # Shifting a centred window or a lead back again may well undo it.
        table = table.map_history(
            lambda marks: frozenset(k for k in marks if not (type(k) is Hint and k.kind == "future"))
        )
    return _over_time(table, call, future=backwards != call.has("ahead"))


BACKWARDS = (Const("bfill"), Const("backfill"), Const("backward"))


def dates(m: Machine, call: Invocation) -> Value:
    table = as_data(subject(call))
    for part in table.rows:
        part.source.timed = True
    return table.derive(term=hash(("date", term_of(subject(call)))), kind="window" if call.has("window") else "")


def backfill(m: Machine, call: Invocation) -> Value:
    table = as_data(subject(call))
    if call.has("forward") or call.keywords.get("method") in (Const("pad"), Const("ffill")):
        return table.derive(kind="carried")
    if table.kind == "carried":
        return table.derive()  # after a forward fill, only the gaps before the first value are left
    return add_history(table, frozenset({hint("backfill", call.node)})).derive()


HANDLERS = {"dates": dates, "backfills": backfill, "windows": window, "shifts": shift}
