"""Operations that stack, copy, draw or reorder rows."""

from __future__ import annotations

from itertools import pairwise

from leaklint.flow.columns import names_in, pick, select
from leaklint.flow.containers import are_copies, copies, map_data
from leaklint.flow.effects.arguments import is_row_wise, subject
from leaklint.flow.effects.frames import join_columns
from leaklint.flow.effects.sources import positions
from leaklint.flow.iteration import as_list
from leaklint.flow.machine import Machine
from leaklint.flow.marks import Learned, collect, hint
from leaklint.flow.operators import binary
from leaklint.flow.rows import (
    Part,
    Rows,
    Side,
    Split,
    in_order,
    is_guessed,
    share_source,
    sides_of,
    source_names,
    stack,
    tick,
)
from leaklint.flow.scoring import choose_top, decided, ranked
from leaklint.flow.selection import on_sides, take
from leaklint.flow.tables import as_data, history_of, is_aggregate, on_top
from leaklint.flow.values import NONE, Column, Const, Data, Dict, Invocation, Seq, Span, Value, term_of
from leaklint.syntax import ir


def concatenate(m: Machine, call: Invocation) -> Value:
    parts = call.get("parts")
    if call.has("pairwise"):
        tables = [as_data(part) for part in call.everything()[:2]]
        first = call.args[0] if call.args else None
        if (
            isinstance(first, Data)
            and call.written
            and (call.has("in-place") or is_guessed(first.rows))
            and tables[-1].rows
        ):
            # It is a list after all, which the code did not show until now.
            m.heap.become(
                first,
                stacked(m, tables[1:] if is_guessed(first.rows) and not call.has("in-place") else tables, call.node),
            )
            return first
    elif isinstance(parts, Seq):
        tables = [
            as_data(part) if part is not parts.more else as_data(Seq(more=part, born=parts.born))
            for part in parts.members()
        ]
    else:
        tables = [as_data(part) for part in (parts.slots.values() if isinstance(parts, Dict) else [parts])]
    if not tables:
        return Data()
    turn = next((table.single for table in tables if table.single), None)
    within_one_row = turn and all(table.single or (not table.rows and table.born > turn.born) for table in tables)
    if is_row_wise(call) or within_one_row:
        return join_columns(tables, call.node)
    return stacked(m, tables, call.node)


def stacked(m: Machine, tables: list[Data], node: ir.Node) -> Data:
    whole = on_top(tables).derive(kind="index" if tables[0].kind == "index" else "", single=None)
    if not whole.rows:
        return whole.map_history(collect)
    real = [table for table in tables if table.rows and not table.single]
    if classes := _balanced_on(real):
        rows = _before_division(whole.rows, classes)
        draws = in_order(
            side for table in real for side in sides_of(table.rows) - sides_of(rows) if side.split.kind == "sample"
        )
        at = draws[0].split.node if draws else node
        balance = Learned(at, "resample", rows, "balance", classes, applied=node, callers=m.callers)
        drawn = any(type(mark) is Learned and mark.use == "resample" for mark in whole.marks)
        marks = frozenset(
            k._replace(rows=rows) if type(k) is Learned and k.use == "resample" else k for k in whole.marks
        )
        return whole.copy(rows=rows, marks=marks if drawn else marks | {balance})
    if any(are_copies(first, second) for first, second in pairwise(real)) and not is_guessed(whole.rows):
        known = any(type(mark) is Learned and mark.use == "resample" for mark in whole.marks)
        return whole if known else whole.copy(marks=whole.marks | {copies(m.callers, whole.rows, node)})
    return whole


def _balanced_on(tables: list[Data]) -> frozenset[str]:
    """The column by whose values the parts were taken, if some part was then drawn from or cut short."""
    if len(tables) < 2:
        return frozenset()
    shared = frozenset.intersection(*(sides_of(table.rows) for table in tables))
    own = [sides_of(table.rows) - shared for table in tables]
    classes = frozenset.intersection(
        *(frozenset().union(*(s.split.columns for s in sides if s.split.by_class)) for sides in own)
    )
    classes -= source_names(tables[0].rows)
    drawn = any(side.split.kind == "sample" for sides in own for side in sides)
    shortened = sum(any(side.split.kind == "cut" for side in sides) for sides in own)
    copied = any(type(mark) is Learned and mark.use == "resample" for table in tables for mark in table.marks)
    return classes if drawn or copied or 0 < shortened < len(tables) else frozenset()


def _before_division(rows: Rows, classes: frozenset[str]) -> Rows:
    shared = sides_of(rows)
    return stack([(Part(part.source, shared),) for part in rows])


def repeat(m: Machine, call: Invocation) -> Value:
    table = as_data(subject(call))
    if not table.rows and not table.history():
        rows = m.new_rows(call.node, "generated")  # labels, written out by hand
        rows[0].source.call = call
        return Data(rows, rest=Column(source_names(rows)))
    if not table.rows or table.single or is_row_wise(call) or is_guessed(table.rows):
        return table.derive(shape=(None, None))
    if table.rows[0].source.kind == "generated" and table.kind != "index" and not sides_of(table.rows):
        return expand(m, call).derive(shape=(None, table.shape[1]))  # made-up data, with several rows for each subject
    marks = table.marks | {copies(m.callers, table.rows, call.node)}
    return table.derive(marks=marks, kind=table.kind if table.kind == "index" else "", shape=(None, table.shape[1]))


def expand(m: Machine, call: Invocation) -> Data:
    table = as_data(subject(call))
    return table.derive(marks=table.marks | {hint("repeated", call.node)})


def _random_order(table: Data, call: Invocation) -> int:
    seed = call.get("seed")
    return hash(("shuffle", table.rows, table.order, term_of(seed))) if seed else tick()


def sample(m: Machine, call: Invocation) -> Value:
    source = subject(call)
    table = as_data(source)
    if not table.rows and (table.length_of or isinstance(source, Const)) and call.get("size"):
        table = positions(m, source, call.node)
    if not table.rows or table.single:
        return table.derive()
    if call.has("variadic") and len(call.args) > 1:
        return Seq(tuple(_drawn(m, as_data(arg), call, _random_order(table, call)) for arg in call.args))
    return _drawn(m, table, call, _random_order(table, call))


def _drawn(m: Machine, table: Data, call: Invocation, order: int) -> Data:
    kind = table.kind if table.kind == "index" else ""
    if call.constant("replace", call.has("replaces")) is True:
        return table.derive(
            marks=table.marks | {copies(m.callers, table.rows, call.node)},
            order=order,
            kind=kind,
            shape=(None, table.shape[1]),
        )
    if table.groups is not None and call.get("share") is None:
        balance = Learned(
            call.node, "resample", table.rows, "balance", table.groups.origins, applied=call.node, callers=m.callers
        )
        return table.derive(marks=table.marks | {balance})
    if call.constant("share") == 1:
        return table.derive(order=order, kind=kind)
    key = hash((order, term_of(call.get("size")), term_of(call.get("share"))))
    drawn = on_sides(table, [Side(Split(key, call.node, "sample", order, call=call), False)])
    matched = as_data(call.get("size")).length_of
    if matched and not share_source(matched, table.rows):  # as many rows as another class's file has
        drawn.marks |= {copies(m.callers, table.rows, call.node)}
    return drawn


def shuffle(m: Machine, call: Invocation) -> Value:
    values = call.args if call.has("variadic") else [subject(call)]
    if values and not as_data(values[0]).rows and not isinstance(values[0], Seq) and not call.has("in-place"):
        values = [positions(m, values[0], call.node)]
    order = _random_order(as_data(values[0]), call) if values else 0
    shuffled = [map_data(value, lambda table: table.copy(order=order, term=0)) for value in values]
    if call.has("in-place"):
        for old, new in zip(values, shuffled, strict=True):
            if isinstance(old, Data | Seq) and isinstance(new, Data | Seq):
                m.heap.become(old, new)
        return NONE
    return shuffled[0] if len(shuffled) == 1 else Seq(tuple(shuffled))


def _from_offset(m: Machine, table: Data, call: Invocation) -> Data:
    if table.name or table.single or not table.rows:
        return table.derive()  # `column.str.slice(0, 3)` cuts text
    start, size = call.get("start") or Const(0), call.get("size")
    end = size if size is None or start == Const(0) else binary(m, "+", start, size, call.node)
    return take(m, table, Span(start, end, None), call.node)


def head(m: Machine, call: Invocation) -> Value:
    table, size = as_data(subject(call)), call.get("size") or Const(5)
    if call.has("from-offset"):
        return _from_offset(m, table, call)
    if not table.rows or is_aggregate(table):
        marks = ranked(table.history()) if call.has("sorts") else table.history()
        choice = choose_top(m, marks, call.node) if call.get("size") else frozenset()
        return table.map_history(lambda old: decided(old, choice) if old else old).derive()
    last = (
        Data(term=hash(("-", term_of(size))))
        if not isinstance(size, Const) or not isinstance(size.value, int)
        else Const(-size.value)
    )
    return take(m, table, Span(last, None, None) if call.has("last") else Span(None, size, None), call.node)


def filter_rows(m: Machine, call: Invocation) -> Value:
    source, condition = subject(call), call.get("condition")
    if call.has("or-columns") and isinstance(condition, Seq | Data | None) and not as_data(condition).rows:
        return select(as_data(source), condition, call.node)
    if condition is None:
        return as_data(source).derive()
    if isinstance(source, Data) and not source.rows:
        return source.derive(marks=source.marks | history_of(condition))
    records = source if isinstance(source, Data) else as_list(m, source, call.node)
    return map_data(
        records, lambda t: take(m, t.copy(single=None), condition, call.node).copy(single=t.single) if t.rows else t
    )


def sort(m: Machine, call: Invocation) -> Value:
    table = as_data(subject(call))
    if not table.rows or is_aggregate(table):
        by = call.keywords.get("by") or (*call.args, NONE)[1]
        deciding = pick(table, names).history() if (names := names_in(by)) else table.history()
        return table.derive(marks=table.marks | ranked(deciding))
    return table.derive(
        order=0, kind="index" if call.has("positions") and not table.single and not is_row_wise(call) else ""
    )


HANDLERS = {
    "stacks": concatenate,
    "repeats": repeat,
    "expands": expand,
    "samples": sample,
    "shuffles": shuffle,
    "heads": head,
    "filters": filter_rows,
    "sorts": sort,
}
