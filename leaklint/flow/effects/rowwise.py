"""Operations that keep a table's rows: they learn nothing, but may apply what was learned."""

from __future__ import annotations

from leaklint.flow import operators
from leaklint.flow.columns import maybe, names_in
from leaklint.flow.containers import entries, rows_as_list
from leaklint.flow.indexing import filled_with
from leaklint.flow.iteration import as_rows
from leaklint.flow.machine import Machine
from leaklint.flow.marks import Hint, Learned, Use, is_pending, only, settle
from leaklint.flow.rows import ANY_TURN, EXPRESSION_ROWS, Side, Split, is_guessed, share_source
from leaklint.flow.selection import on_sides
from leaklint.flow.tables import add_history, all_data, as_data, blur, combine, flatten, history_of, side_by_side
from leaklint.flow.values import (
    NONE,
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
    term_of,
)

CALLABLES = Function | Partial | External | Method | Instance
_BACKWARDS = (Const("bfill"), Const("backfill"), Const("backward"))
_OPERATORS = {
    **dict.fromkeys(("sub", "subtract", "rsub"), "-"),
    **dict.fromkeys(("div", "divide", "truediv", "true_divide", "rdiv"), "/"),
    **dict.fromkeys(("mul", "multiply"), "*"),
    **dict.fromkeys(("eq", "equal", "array_equal"), "=="),
    **dict.fromkeys(("ne", "not_equal"), "!="),
    "lt": "<",
    "le": "<=",
    "gt": ">",
    "ge": ">=",
    "logical_and": "&",
    "logical_or": "|",
    "dot": "@",
    "matmul": "@",
}


def subject(call: Invocation) -> Value:
    return call.get("data") or (call.args[0] if call.args else Data())


def keep(m: Machine, call: Invocation) -> Value:
    value = subject(call)
    if isinstance(value, Seq) and (call.has("wraps") or value.bundled):
        return value
    if not isinstance(value, Data | Seq | Dict) or (isinstance(value, Dict) and call.has("wraps")):
        return (
            value if call.has("wraps") or not isinstance(value, Const) else Data(term=hash((call.name, term_of(value))))
        )
    table = as_data(value)
    if call.keywords.get("method") in _BACKWARDS:
        return backfill(m, call)
    if call.has("dedupes") and (len(call.args) > 1 or "subset" in call.keywords):
        table = table.copy(marks=table.marks.difference(only(Hint, table.marks)))
    kept = table.copy(parent=None, kind="" if table.kind == "opaque" else table.kind)
    return (
        kept
        if call.has("wraps") or not table.rows
        else kept.copy(shape=table.shape if call.has("shape") else (table.shape[0], None))
    )


def mix(m: Machine, call: Invocation) -> Value:
    """Some row-wise function of the arguments. Statistics among them only set its options."""
    tables = [as_data(value) for value in call.everything() if isinstance(value, Data | Seq | Dict)]
    real = [table for table in tables if table.rows and not is_guessed(table.rows)]
    mixed = combine(
        tables if call.has("applies") else real or tables, "fit" if call.has("applies") else None, call.node
    )
    if call.has("new-names") and mixed.rest is None:
        # The new columns outlive the old ones, which are usually dropped next.
        mixed = flatten(mixed) if mixed.name else mixed.derive(rest=maybe(mixed).merged())
    term = hash((call.name, *map(term_of, call.everything())))
    return (mixed if call.has("plain") else blur(mixed)).copy(term=term)


def dates(m: Machine, call: Invocation) -> Value:
    table = as_data(subject(call))
    for part in table.rows:
        part.source.timed = True
    return table.derive(term=hash(("date", term_of(subject(call)))), kind="window" if call.has("window") else "")


def build_frame(m: Machine, call: Invocation) -> Value:
    table, labels = as_data(call.get("data")), call.get("columns") or call.keywords.get("index")
    if _is_written_out(source := call.get("data")) and not history_of(labels):
        table = as_rows(m, source, call.node)
    if not table.rows or (is_guessed(table.rows) and any(map(is_pending, history_of(labels)))):
        return table.derive(rows=(), marks=table.marks | history_of(labels))
    names = names_in(call.get("columns"))
    if names and not (table.columns.keys() >= set(names)):
        whole = table.merged()
        own = {name: frozenset({name}) for name in names}
        named = {name: Column(own[name], frozenset({f"={name}"}), whole.history) for name in names}
        return table.derive(columns=named if len(names) > 1 else {names[0]: whole}, rest=None)
    if table.name and call.get("columns") and not names:
        return table.derive(columns={}, rest=table.merged()._replace(copies=frozenset()))
    return table.derive()


def _is_written_out(source: Value | None) -> bool:
    """A small data set typed into the code, by column or by row."""
    members = source.slots.values() if isinstance(source, Dict) else source.items if isinstance(source, Seq) else ()
    lists = [member for member in members if isinstance(member, Seq)]
    grown = all(each.more is not None for each in lists)
    return len(lists) == len(members) > 1 and (
        grown
        or any(isinstance(item, Const) and not isinstance(item.value, str) for each in lists for item in each.items)
    )


def test_null(m: Machine, call: Invocation) -> Value:
    m.null_tests += 1
    table = as_data(subject(call))
    origins = table.merged().origins
    side = Side(Split(hash(("null", origins)), call.node, "mask", columns=origins, gaps=True), not call.has("negated"))
    bare = table.map_columns(lambda column: Column(column.origins))
    return bare.derive(kind="nulls", sides=frozenset({side}) if table.rows else frozenset())


def test_membership(m: Machine, call: Invocation) -> Value:
    table, values = as_data(subject(call)), call.get("values") or NONE

    if table.kind == "labels":
        return Data(marks=history_of(values))
    return operators.binary(m, "in", table, values, call.node)


def compute(m: Machine, call: Invocation) -> Value:
    left, right, *_ = (*call.everything(), Data(), Data())
    return operators.binary(m, _OPERATORS.get(call.name, "+"), left, right, call.node)


def fill(m: Machine, call: Invocation) -> Value:
    table, value, method = as_data(subject(call)), call.get("value"), call.constant("method")
    if call.get("method") in _BACKWARDS:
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


def backfill(m: Machine, call: Invocation) -> Value:
    table = as_data(subject(call))
    if call.has("forward") or call.keywords.get("method") in (Const("pad"), Const("ffill")):
        return table.derive(kind="carried")
    if table.kind == "carried":
        return table.derive()  # after a forward fill, only the gaps before the first value are left
    return add_history(table, frozenset({Hint("backfill", call.node)})).derive()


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


def apply(m: Machine, call: Invocation) -> Value:
    table, function = as_data(subject(call)), call.get("function")
    extra = call.keywords.get("args")
    options = {name: value for name, value in call.keywords.items() if name not in m.catalog.words["apply-options"]}
    if isinstance(function, Const | Seq) or (isinstance(function, Dict) and call.has("by-name")):
        return m.call_method(table, "agg", Invocation(call.node, [function], {"keep_rows": Const(True)}))
    if not isinstance(function, CALLABLES):
        looked_up = frozenset(filter(is_pending, history_of(function)))
        if not table.rows:
            return table.derive(marks=table.marks | looked_up)
        return add_history(table if isinstance(function, Dict) else blur(table), looked_up).derive()
    by_row = call.constant("axis") in (1, "columns") or call.has("by-row")
    by_element = (
        table.groups is None
        and table.kind != "window"
        and (by_row or table.name is not None or not call.has("by-name") or _is_one_column(table))
    )
    tests = m.null_tests
    with m.looping(call.node, "rows") as loop:
        argument = (
            table.derive(single=table.single or loop)
            if by_element
            else table.derive(groups=table.groups, kind=table.kind if table.kind == "window" else "", inside=True)
        )
        result = as_data(
            m.call(
                function, Invocation(call.node, [argument, *(extra.items if isinstance(extra, Seq) else ())], options)
            )
        )
    if not table.rows:
        return table.derive(marks=table.marks | result.history())
    if not by_element and result.rows and share_source(result.rows, table.rows):
        return result.derive(single=table.single)
    if not by_element and call.name != "transform" and table.kind != "window":
        return result if table.groups is None else result.derive(rows=m.new_rows(call.node, "groups"))
    if m.null_tests > tests:
        result = result.map_history(lambda marks: settle(marks, "impute", call.node))
    if result.rows and share_source(result.rows, table.rows):
        changed = result.derive(rows=table.rows, single=table.single)
        if call.has("adds-columns"):
            return side_by_side([table, changed])
        return add_history(
            changed if isinstance(function, Function) and by_row else blur(changed), result.marks - table.marks
        )
    whole = table if not by_row else table.derive(columns={}, rest=Column(frozenset({f"?{hash(call.node)}"})))
    return add_history(blur(whole), frozenset(mark for mark in result.history() if type(mark) is not Hint)).derive()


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


HANDLERS = {
    "keeps": keep,
    "mixes": mix,
    "row-wise": mix,
    "dates": dates,
    "builds-frame": build_frame,
    "tests-null": test_null,
    "tests-membership": test_membership,
    "computes": compute,
    "fills": fill,
    "backfills": backfill,
    "caps": cap,
    "replaces": replace,
    "where": where,
    "positions": lambda m, call: positions_of(m, as_data(subject(call))),
    "applies": apply,
    "pipes": pipe,
    "walks": walk,
    "lists": lambda m, call: rows_as_list(as_data(subject(call))),
}
