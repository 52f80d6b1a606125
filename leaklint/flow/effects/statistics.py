"""Hand-written statistics, over all rows or for each group."""

from __future__ import annotations

from leaklint.flow import columns
from leaklint.flow.containers import entries
from leaklint.flow.effects.applying import CALLABLES
from leaklint.flow.effects.arguments import is_row_wise, subject, table_or_named_column
from leaklint.flow.machine import Machine
from leaklint.flow.marks import WEIGHTS, Hint, History, Learned, Predicted, Scored, hint, is_pending, only
from leaklint.flow.rows import EXPRESSION_ROWS, is_guessed, share_source, sides_of, source_names, stack
from leaklint.flow.scoring import apply_metric, predictions_in
from leaklint.flow.selection import length_of
from leaklint.flow.tables import all_data, as_data, blur, combine, history_of, is_aggregate, leader
from leaklint.flow.values import Column, Const, Data, Dict, Invocation, Seq, Value, blend, is_spelled, term_of
from leaklint.flow.words import names_entity


def reduce(m: Machine, call: Invocation) -> Value:
    table = table_or_named_column(call)
    if call.has("accumulates"):
        if isinstance(tally := call.args[0], Data) and not tally.rows and table.is_table:
            m.heap.become(tally, summarise(m, table.derive(single=None), call, "count"))
        return Data()
    if table.rows and _is_across_tables(subject(call), table, call):
        return table.derive()
    if table.kind == "window" or (table.rows and (table.single or is_row_wise(call))):
        rowwise = table.derive()
        return rowwise if table.kind == "window" else blur(rowwise).derive(columns={}, rest=blur(rowwise).merged())
    if not table.rows:
        if call.has("by-name") and isinstance(how := call.args[-1], Dict):
            table = columns.select(table, Seq(tuple(key for key, _ in entries(how)[0])), call.node)
        return table.derive(term=hash((call.name, term_of(table))))
    if call.has("by-name"):
        return _aggregate(m, table, call)
    return summarise(m, table, call, call.name)


def _is_across_tables(value: Value, table: Data, call: Invocation) -> bool:
    """A mean over several models' predictions has one value for each row."""
    if call.constant("axis") != 0 and call.name != "sum":
        return False
    if isinstance(value, Seq):
        return all(isinstance(member, Data) and not member.single for member in value.members())
    return call.get("axis") is not None and any(
        mark.fit and mark.fit.target for mark in only(Predicted, table.history())
    )


def summarise(m: Machine, table: Data, call: Invocation, name: str) -> Data:
    keys = table.groups.origins if table.groups is not None else frozenset()
    grouped = table.groups is not None or call.has("per-value")
    silent = (
        table.kind in ("nulls", "index") or bool(only(Scored, table.history())) or (call.has("silent") and not grouped)
    )

    # In a loop, an array that we know nothing of is more likely one record than a whole data set.
    in_loop = (
        call.api is not None
        and call.api.effect != "relates"
        and any(loop.kind != "folds" for loop in m.loops)
        and not table.columns
        and table.parent is None
    )
    silent = silent or (in_loop and all(part.source.kind == "unknown" and not part.sides for part in table.rows))

    def statistic(column: Column) -> Column:
        carried = frozenset(mark for mark in column.history if type(mark) is Scored or is_pending(mark))
        is_output = any(mark.fit and mark.fit.target for mark in only(Predicted, column.history))
        if silent or is_output or (carried and not is_aggregate(table)):
            return Column(history=carried)
        inputs = keys if name in m.catalog.words["counts"] and keys else column.origins | keys
        learned = Learned(
            call.node,
            None,
            table.rows,
            name,
            inputs,
            grouped=grouped,
            callers=m.callers,
            turn=m.loops[-1] if m.loops else None,
        )
        return Column(column.origins if table.groups is not None else frozenset(), history=carried | {learned})

    summary = table.map_columns(statistic, rows=(), marks=frozenset(), order=0, shape=(None, None))
    if table.groups is not None and not table.inside and call.keywords.get("keep_rows") is None:
        # One row for each group: statistics to look up, or a new table to model.
        keys_kept = {
            key: Column(frozenset({key}))
            for key in keys
            if is_spelled(key) and not key.startswith("=") and key not in summary.columns
        }
        return summary.derive(
            rows=m.new_rows(call.node, "groups"),
            columns={**summary.columns, **keys_kept} if not table.name else summary.columns,
        )
    summary = summary.map_columns(lambda column: Column(history=column.history))
    if table.groups is not None and not table.inside:
        return summary.map_columns(
            lambda c: c._replace(origins=frozenset({f"?{hash(call.node)}"})),
            rows=table.rows,
            marks=table.marks | {hint("group", call.node, keys)},
        )
    return summary.copy(term=hash((name, table.rows, table.merged().origins, *map(term_of, call.args[1:]))))


def _aggregate(m: Machine, table: Data, call: Invocation) -> Data:
    """`agg` and `transform`, whose statistics are named in their arguments."""
    how = (*call.args, Const("agg"))[1]
    if isinstance(how, CALLABLES):
        how = Const(getattr(how, "path", "agg").rpartition(".")[2])
    name = how.value if isinstance(how, Const) and isinstance(how.value, str) else "agg"
    outputs = {key: spec.items[0] for key, spec in call.keywords.items() if isinstance(spec, Seq) and spec.items}
    if isinstance(how, Dict):
        table = columns.select(table, Seq(tuple(key for key, _ in entries(how)[0])), call.node)
    elif outputs:
        named = {key: columns.select(table, source, call.node).merged() for key, source in outputs.items()}
        table = table.derive(columns=named, rest=None, groups=table.groups)
    elif expressions := [each for each in all_data(call.args[1:]) if each.history()]:
        marks = [mark for each in expressions for mark in each.history() if type(mark) is Learned]
        table = columns.pick(table, sorted({name for mark in marks for name in mark.inputs}))
    if name in m.catalog.words["running"]:
        return table.derive()
    return summarise(m, table, call, name)


def relate(m: Machine, call: Invocation) -> Value:
    """A correlation, test or cross table: one statistic of several columns."""
    tables = [table for table in map(as_data, call.everything()) if table.rows]
    if len(tables) == 2 and sum(any(mark.fit for mark in predictions_in([table])) for table in tables) == 1:
        return apply_metric(m, call, tables)  # predictions against the truth
    if tables and tables[0].kind == "window":
        return combine(tables, None, call.node)
    if not tables or any(type(mark) is Predicted for table in tables for mark in table.history()) or tables[0].single:
        return Data(marks=frozenset(mark for mark in history_of(*call.everything()) if is_pending(mark)))
    lead = leader(tables)
    named = [
        name for role in ("values", "index", "columns") for name in columns.names_in(call.keywords.get(role)) or ()
    ]
    if len(tables) == 1 and not named:
        return summarise(m, lead, call, call.name)
    inputs = (
        blend(table.merged() for table in tables).origins if not named else columns.pick(lead, named).merged().origins
    )
    rows = stack(table.rows for table in tables) if not any(sides_of(t.rows) for t in tables) else lead.rows
    inputs |= source_names(tuple(part for table in tables for part in table.rows))
    learned = Learned(
        call.node,
        None,
        rows,
        WEIGHTS if call.has("weights") else call.name,
        inputs,
        call.has("supervised"),
        call.has("per-value"),
        callers=m.callers,
    )
    return Data(rest=Column(history=frozenset({learned})))


def distinct(m: Machine, call: Invocation) -> Value:
    table = as_data(subject(call))
    if not table.rows or table.single or is_guessed(table.rows):
        return table.derive()
    return Data(m.new_rows(call.node, "groups"), rest=Column(frozenset({"?distinct"})))


def group(m: Machine, call: Invocation) -> Value:
    table, by = as_data(subject(call)), call.get("by")
    if (
        by is None
        and call.keywords.get("level") == Const(0)
        and any(each.kind == "repeated" for each in only(Hint, table.marks))
    ):
        return table.derive(marks=table.marks.difference(only(Hint, table.marks)), kind="window")  # undoes `explode`
    members = by.members() if isinstance(by, Seq) else call.args[1:] or [by or Data()]
    keys = blend(
        (
            key
            if isinstance(key, Data) and share_source(key.rows, table.rows)
            else columns.select(table, key, call.node)
        ).merged()
        for key in members
    )
    if call.has("over"):
        regrouped = table.map_history(lambda marks: _per_group(marks, keys))
        return regrouped.derive(rows=EXPRESSION_ROWS)
    if any(names_entity(m.catalog, name) for name in keys.origins) and not table.single:
        # Nobody groups by an identifier that is unique.
        m.heap.become(table, table.copy(marks=table.marks | {hint("group", call.node, keys.origins)}))
    return table.derive(groups=keys)


def _per_group(marks: History, keys: Column) -> History:
    return frozenset(
        mark._replace(grouped=True, inputs=mark.inputs | keys.origins)
        if type(mark) is Learned and mark.rows == EXPRESSION_ROWS
        else mark
        for mark in marks
    )


def count(m: Machine, call: Invocation) -> Value:
    return length_of(as_data(subject(call)))


HANDLERS = {"reduces": reduce, "relates": relate, "distinct": distinct, "counts": count, "groups": group}
