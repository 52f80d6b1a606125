"""Taking some of a table's rows: by a slice, a mask, positions or a loop counter."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from leaklint.flow.machine import Machine
from leaklint.flow.marks import NO_HISTORY, Hint, History, Learned, Predicted, hint, only
from leaklint.flow.rows import Rows, Side, Split, covers, narrow, overlap, share_source, sides_of
from leaklint.flow.tables import add_history, as_data
from leaklint.flow.values import Const, Data, Span, Value, term_of
from leaklint.syntax import ir


def on_sides(table: Data, sides: Iterable[Side]) -> Data:
    sides = list(sides)
    if len({part.source for part in table.rows}) > 1:
        sides = [
            _across(side) if not side.split.shuffle and side.split.kind in ("cut", "mask") else side for side in sides
        ]
    return with_rows(table, narrow(table.rows, sides))


def _across(side: Side) -> Side:
    return Side(replace(side.split, across=True), side.held)


def with_rows(table: Data, rows: Rows) -> Data:
    """Some rows of a table. Predictions in it are now predictions for those rows."""
    old = table.rows
    taken = table.derive(rows=rows, shape=(None, table.shape[1]), kind=table.kind if table.kind == "index" else "")
    if not any(type(mark) is Predicted for mark in table.history()):
        return taken
    return taken.map_history(
        lambda marks: frozenset(
            mark._replace(rows=rows) if type(mark) is Predicted and mark.rows == old else mark for mark in marks
        )
    )


def length_of(table: Data) -> Value:
    if table.shape[0] is not None:
        return Const(table.shape[0])
    if not table.rows or table.single:
        return Data()
    return Data(length_of=table.rows, share=1, term=hash(("len", table.rows)))


def take(m: Machine, table: Data, key: Value, node: ir.Node) -> Data:
    if isinstance(key, Span):
        return _slice(m, table, key, node)
    if isinstance(key, Const):
        return _by_unknown(table, key, node) if isinstance(key.value, str) else table.derive()
    index = as_data(key)
    if index.kind == "counter":
        return _row_at(table, index, node)
    if index.sides:
        return _with_marks(on_sides(table, index.sides), _filter_marks(index, node))
    if (index.is_table) or index.kind == "index":
        stranger = not (share_source(table.rows, index.rows) or sides_of(index.rows) or index.order or index.single)
        return (
            _by_unknown(table, key, node)
            if stranger and not only(Learned, index.marks)
            else _at_positions(table, index)
        )
    return _by_unknown(table, key, node)


def _with_marks(table: Data, marks: History) -> Data:
    return table.copy(marks=table.marks | marks) if marks else table


def _filter_marks(mask: Data, node: ir.Node) -> History:
    """A fitted detector that decides which rows stay is a step. A hand-set fence around outliers is not."""
    fits = [mark.fit for mark in mask.history() if type(mark) is Predicted and mark.fit and mark.fit.target is None]
    return frozenset(Learned(f.node, "fit", f.rows, f.model.name, fit=f, applied=node, callers=f.callers) for f in fits)


def _by_unknown(table: Data, key: Value, node: ir.Node) -> Data:
    return on_sides(table, [Side(Split(hash(("at", term_of(key))), node, "opaque"), True)])


def _at_positions(table: Data, index: Data) -> Data:
    if share_source(table.rows, index.rows) and (covers(table.rows, index.rows) or len(index.rows) > 1):
        taken = with_rows(table, index.rows)
    else:
        taken = on_sides(table, sides_of(index.rows))
    copied = frozenset(
        mark if share_source(mark.rows, table.rows) else mark._replace(rows=table.rows)
        for mark in index.marks
        if type(mark) is Learned and mark.use == "resample"
    )
    return _with_marks(taken, copied).copy(order=index.order or table.order, single=table.single or index.single)


def _row_at(table: Data, counter: Data, node: ir.Node) -> Data:
    if table.single:
        return _with_marks(table.derive(), frozenset({Hint("piece", node, loop=counter.single)}))
    if covers(table.rows, counter.length_of):
        table = with_rows(table, counter.length_of)  # `range(len(train))` counts through the training rows
    sides = [side for side in counter.sides if side.held or not counter.length_of]
    return on_sides(table, sides).copy(single=counter.single if counter.single and counter.single.running else None)


def _slice(m: Machine, table: Data, span: Span, node: ir.Node) -> Data:
    lower = None if span.lower == Const(0) else span.lower
    bounds = [bound for bound in (lower, span.upper) if bound is not None]
    counters = [bound for bound in bounds if isinstance(bound, Data) and bound.kind == "counter"]
    if table.single and bounds:
        loop = m.loops[-1] if m.loops and not all(isinstance(bound, Const) for bound in bounds) else None
        return _with_marks(table.derive(), frozenset({Hint("piece", node, loop=loop)}))
    if isinstance(lower, Data) and lower.stride and _steps_less_than_width(lower, span.upper):
        counters = [lower, lower]
    if len(counters) == 2 and counters[1].term == hash(("+", frozenset({term_of(counters[0]), term_of(Const(1))}))):
        return _row_at(table, counters[0], node)
    if len(counters) == 2:
        for part in table.rows:
            part.source.timed = True
        return add_history(_row_at(table, counters[0], node), frozenset({hint("lag", node)})).copy(
            single=counters[0].single
        )
    if not bounds and span.step == Const(-1):
        return table.derive(kind="" if table.kind == "reversed" else table.kind or "reversed")
    taken = table
    for bound, held in ((lower, True), (span.upper, False)):
        if bound is not None and not _is_whole_length(bound, table):
            taken = _between_sources(taken, bound, held) or on_sides(taken, [cut(m, table, bound, held, node)])
    return taken.derive(kind=taken.kind if taken.kind == "index" else "")


def _steps_less_than_width(start: Data, end: Value | None) -> bool:
    """`x[i : i + width]`, where `i` advances by something other than `width`."""
    if not isinstance(end, Data) or end.single is not start.single or not end.stride:
        return False
    return end.term != hash(("+", frozenset({term_of(start), start.stride})))


def _is_whole_length(bound: Value, table: Data) -> bool:
    return term_of(bound) == term_of(length_of(table))


def _between_sources(table: Data, bound: Value, held: bool) -> Data | None:
    """`joined[:len(train)]` is `train` again."""
    if not isinstance(bound, Data) or bound.term != hash(("len", bound.length_of)):
        return None
    first = bound.length_of
    if not covers(table.rows, first):
        return None
    if not held:
        return with_rows(table, first)
    if rest := tuple(part for part in table.rows if not overlap((part,), first)):
        return with_rows(table, rest)
    extra = sides_of(first) - sides_of(table.rows)
    return on_sides(table, [side.other() for side in extra]) if len(extra) == 1 else None


def cut(m: Machine, table: Data, bound: Value, held: bool, node: ir.Node) -> Side:
    """One side of the cut at this bound. Positions count from the table's start, so its key has earlier cuts."""
    base = hash(
        (table.order, frozenset(side for side in sides_of(table.rows) if side.held and side.split.kind == "cut"))
    )
    at = None
    if isinstance(bound, Const) and isinstance(bound.value, int) and bound.value > 0:
        at = hash((base, "rows")), float(bound.value)
    elif isinstance(bound, Data) and 0 < bound.share < 1:
        at = hash((base, "share", bound.length_of)), bound.share
    split = Split(hash(("cut", base, term_of(bound))), node, "cut", table.order, bound=at, turn=as_data(bound).single)
    m.taken.add((split.key, held))
    if (split.key, not held) in m.taken and split not in m.trace.splits:
        m.trace.splits.append(split)
    return Side(split, held)


def without(table: Data, removed: Data, node: ir.Node) -> Data:
    """The rows of a table that are not among `removed`."""
    extra = (removed.sides or sides_of(removed.rows)) - sides_of(table.rows)
    if len(extra) == 1:
        return on_sides(table, [side.other() for side in extra])
    key = hash(("not", extra or term_of(removed)))
    sampled = any(side.split.kind == "sample" for side in extra)
    columns = frozenset().union(*(side.split.columns for side in extra if side.split.by_class))
    kept = on_sides(table, [Side(Split(key, node, "mask"), False)])
    # Dropping a random share of one class is undersampling.
    balance = Learned(node, "resample", table.rows, "balance", columns, applied=node)
    return _with_marks(kept, frozenset({balance}) if sampled and columns else NO_HISTORY)
