"""Operations that keep a table's rows: they learn nothing, but may apply what was learned."""

from __future__ import annotations

from leaklint.flow import operators
from leaklint.flow.columns import maybe, names_in
from leaklint.flow.containers import rows_as_list
from leaklint.flow.effects.arguments import subject
from leaklint.flow.effects.timing import BACKWARDS, backfill
from leaklint.flow.iteration import as_rows
from leaklint.flow.machine import Machine
from leaklint.flow.marks import Hint, is_pending, only
from leaklint.flow.rows import is_guessed
from leaklint.flow.tables import as_data, blur, combine, flatten, history_of
from leaklint.flow.values import NONE, Column, Const, Data, Dict, Invocation, Seq, Value, term_of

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


def keep(m: Machine, call: Invocation) -> Value:
    value = subject(call)
    if isinstance(value, Seq) and (call.has("wraps") or value.bundled):
        return value
    if not isinstance(value, Data | Seq | Dict) or (isinstance(value, Dict) and call.has("wraps")):
        return (
            value if call.has("wraps") or not isinstance(value, Const) else Data(term=hash((call.name, term_of(value))))
        )
    table = as_data(value)
    if call.keywords.get("method") in BACKWARDS:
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
    real = [table for table in tables if table.is_table]
    mixed = combine(
        tables if call.has("applies") else real or tables, "fit" if call.has("applies") else None, call.node
    )
    if call.has("new-names") and mixed.rest is None:
        # The new columns outlive the old ones, which are usually dropped next.
        mixed = flatten(mixed) if mixed.name else mixed.derive(rest=maybe(mixed).merged())
    term = hash((call.name, *map(term_of, call.everything())))
    return (mixed if call.has("plain") else blur(mixed)).copy(term=term)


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


def test_membership(m: Machine, call: Invocation) -> Value:
    table, values = as_data(subject(call)), call.get("values") or NONE

    if table.kind == "labels":
        return Data(marks=history_of(values))
    return operators.binary(m, "in", table, values, call.node)


def compute(m: Machine, call: Invocation) -> Value:
    left, right, *_ = (*call.everything(), Data(), Data())
    return operators.binary(m, _OPERATORS.get(call.name, "+"), left, right, call.node)


HANDLERS = {
    "keeps": keep,
    "mixes": mix,
    "row-wise": mix,
    "builds-frame": build_frame,
    "tests-membership": test_membership,
    "computes": compute,
    "lists": lambda m, call: rows_as_list(as_data(subject(call))),
}
