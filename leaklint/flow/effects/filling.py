"""Operations that fill gaps, cap values or replace them."""

from __future__ import annotations

from leaklint.flow.assignment import filled_with
from leaklint.flow.containers import entries
from leaklint.flow.effects.arguments import subject
from leaklint.flow.effects.timing import BACKWARDS, backfill
from leaklint.flow.machine import Machine
from leaklint.flow.marks import Learned, Use, is_pending, settle
from leaklint.flow.rows import EXPRESSION_ROWS, Side, Split, is_guessed
from leaklint.flow.selection import on_sides
from leaklint.flow.tables import add_history, all_data, as_data, combine, history_of
from leaklint.flow.values import Column, Data, Dict, Invocation, Value


def test_null(m: Machine, call: Invocation) -> Value:
    m.null_tests += 1
    table = as_data(subject(call))
    origins = table.merged().origins
    side = Side(Split(hash(("null", origins)), call.node, "mask", columns=origins, gaps=True), not call.has("negated"))
    bare = table.map_columns(lambda column: Column(column.origins))
    return bare.derive(kind="nulls", sides=frozenset({side}) if table.rows else frozenset())


def fill(m: Machine, call: Invocation) -> Value:
    table, value, method = as_data(subject(call)), call.get("value"), call.constant("method")
    if call.get("method") in BACKWARDS:
        return backfill(m, call)
    if method in ("ffill", "pad", "forward"):
        return table.derive(kind="carried")
    if method in m.catalog.words["statistics"]:
        value = Data(
            rest=Column(
                history=frozenset(
                    {Learned(call.node, None, table.rows, method, table.merged().origins, callers=m.callers)}
                )
            )
        )
    if not table.rows:
        return table.derive(marks=table.marks | history_of(value))
    return _filled(table, as_data(value), call)


def _filled(table: Data, filler: Data, call: Invocation) -> Data:
    filler = filled_with(filler, call.node)
    if table.name and table.name not in filler.columns:
        return add_history(table, filler.history())
    return combine([table, filler.derive(rows=())], "impute", call.node)


def cap(m: Machine, call: Invocation) -> Value:
    table = as_data(subject(call))
    bounds = [bound for bound in all_data(call.everything()) if bound is not table]
    return combine([table, *bounds], "fit", call.node)


def replace(m: Machine, call: Invocation) -> Value:
    table, old, new = as_data(subject(call)), call.get("old"), call.get("new")
    if not table.rows or (is_guessed(table.rows) and table.single):
        return table.derive(marks=table.marks | history_of(old, new))
    if new is None and isinstance(old, Dict) and any(map(is_pending, history_of(old))):
        known, other = entries(old)
        if other is None and not any(isinstance(value, Dict) for _, value in known):
            return _filled(table, Data(marks=history_of(old)), call)
    found = add_history(table, settle(frozenset(filter(is_pending, history_of(old))), "fit", call.node))
    return _filled(found, as_data(new), call)


def where(m: Machine, call: Invocation) -> Value:
    condition = as_data(call.get("condition"))
    branches = [value for value in (call.get("data"), call.get("other")) if value is not None]
    if not branches:
        return positions_of(m, condition)
    if condition.rows == EXPRESSION_ROWS and len(branches) == 1 and branches[0] is call.args[0]:
        return on_sides(as_data(branches[0]), condition.sides)  # in Spark it is another name for `filter`
    use: Use = "impute" if condition.kind == "nulls" or any(side.split.by_class for side in condition.sides) else "fit"
    return combine([*map(as_data, branches), condition], use, call.node)


def positions_of(m: Machine, mask: Data) -> Value:
    if not mask.rows:
        return mask.derive()
    return on_sides(mask, mask.sides).derive(columns={}, rest=Column(frozenset({"#index"})), kind="index")


HANDLERS = {
    "tests-null": test_null,
    "fills": fill,
    "caps": cap,
    "replaces": replace,
    "where": where,
    "positions": lambda m, call: positions_of(m, as_data(subject(call))),
}
