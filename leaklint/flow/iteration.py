"""What a loop, a comprehension or an unpacking finds in a value."""

from __future__ import annotations

from collections.abc import Callable

from leaklint.flow import budget
from leaklint.flow.containers import any_member, entries, map_data, rows_as_list, with_marks
from leaklint.flow.indexing import opaque_part
from leaklint.flow.machine import Machine
from leaklint.flow.marks import hint
from leaklint.flow.rows import ANY_TURN, Loop
from leaklint.flow.tables import as_data, data_in
from leaklint.flow.values import (
    RAW,
    Column,
    Const,
    Data,
    Dict,
    Either,
    Estimator,
    Instance,
    Invocation,
    Seq,
    Value,
    term_of,
)
from leaklint.syntax import ir


def as_list(m: Machine, value: Value, node: ir.Node) -> Seq:
    if isinstance(value, Seq):
        return value
    if isinstance(value, Dict):
        known, other = entries(value)
        return Seq(tuple(key for key, _ in known), other and other[0])
    if isinstance(value, Either):
        return as_list(m, value.options[0], node)
    if isinstance(value, Instance):
        return _records(m, value, node)
    if isinstance(value, Estimator) and value.effect == "splitter":
        # Before 0.18, scikit-learn's splitters took the labels or their number, and were looped over.
        sized = as_data(value.call.args[0] if value.call.args else None)
        rows = Data(sized.rows or sized.length_of or m.new_rows(node, "generated"))
        return as_list(m, m.call_method(value, "split", Invocation(node, [rows])), node)
    table = as_data(value)
    if table.groups is not None:
        group = table.derive(marks=table.marks | {hint("group", node, table.groups.origins)})
        return Seq(more=Seq((Data(), group)))
    return rows_as_list(table)


def _records(m: Machine, dataset: Instance, node: ir.Node) -> Seq:
    """What a user's data set class gives for each position."""
    if any("__iter__" in owner.slots for owner in dataset.of.lineage):
        found = m.call_method(dataset, "__iter__", Invocation(node, []))
        return found if isinstance(found, Seq) else Seq(more=m.unknown(node))
    records = Seq(kind="rows", bundled=True)
    with m.looping(node, "rows") as loop:
        record = m.call_method(dataset, "__getitem__", Invocation(node, [Data(kind="counter", single=loop)]))
    records.more = map_data(record, lambda table: table.copy(single=ANY_TURN) if table.rows else table)
    return records


def for_each(m: Machine, seq: Seq, node: ir.Node, turn: Callable[[Value], bool]) -> None:
    """Run `turn` for each known item, and once for all the others. It returns False to leave the loop."""
    items, more = seq.items, seq.more
    numbers = len(items) > 1 and all(isinstance(item, Const) and not isinstance(item.value, str) for item in items)
    if numbers or len(items) * m.unrolled > budget.UNROLLED_TURNS:
        items, more = (), any_member(seq)
    outer, m.unrolled = m.unrolled, m.unrolled * max(1, len(items))
    finished = all(turn(with_marks(item, seq.marks)) for item in items)
    m.unrolled = outer
    if more is None and not items:
        more = Data()  # the list may be filled by code that is out of sight
    if finished and more is not None:
        with m.looping(node, seq.kind or "other", seq.size or len(seq.items) or None) as loop:
            member = _in_turn(m, more, loop)
            loop.rows = next(
                (t.rows or t.length_of for t in data_in(member) if t.single is loop and (t.rows or t.length_of)), ()
            )
            turn(with_marks(member, seq.marks))


def _in_turn(m: Machine, member: Value, loop: Loop) -> Value:
    def own(table: Data) -> Data:
        if table.single is None and table.rows:
            return table  # a whole frame, which the loop's body may change in place
        single = loop if table.single and table.single not in m.loops else table.single
        return table.copy(single=single, term=hash((term_of(table), loop.born)))

    return map_data(member, own)


def unpack(m: Machine, value: Value, count: int, node: ir.Node) -> list[Value]:
    if isinstance(value, Either):
        value = value.options[0]
    if isinstance(value, Instance) and value.of.fields:
        value = Seq(tuple(value.slots.get(name, Data()) for name in value.of.fields))
    if isinstance(value, Dict):
        value = as_list(m, value, node)
    if isinstance(value, Seq):
        if len(value.items) == count:
            return [with_marks(item, value.marks) for item in value.items]
        if value.more is None and value.items:
            return [*value.items[:count], *(m.unknown(node) for _ in range(count - len(value.items)))]
        return [any_member(value)] * count
    table = as_data(value)
    if table.kind == "opaque" and not table.single:
        return [opaque_part(table, position, node).copy(kind="opaque") for position in range(count)]
    return [_field(table, position) for position in range(count)]


def _field(record: Data, position: int) -> Data:
    whole = record.merged()
    origins = frozenset({f"#{position}"}) if whole.origins else whole.origins
    kind = record.kind if record.kind == "index" else ""
    return record.derive(columns={}, rest=Column(origins, history=whole.history), kind=kind)


def features_and_target(m: Machine, value: Value | None, node: ir.Node) -> tuple[Data, Data | None]:
    """The inputs in a table, a loader or a data set of (input, label) records."""
    if isinstance(value, Instance):
        value = as_list(m, value, node)
    if isinstance(value, Seq) and isinstance(record := value.more, Seq) and len(record.items) > 1 and value.bundled:
        features, target = (as_data(part) for part in (record.items[0], record.items[-1]))
        return features.derive(single=None), target.derive(single=None)
    return as_rows(m, value, node).derive(), None


def as_rows(m: Machine, value: Value | None, node: ir.Node) -> Data:
    """A value that is used as a table. One that is written out in the code becomes a source when it first is."""
    table = as_data(value)
    if table.rows or table.history() or not isinstance(value, Seq | Dict | Data):
        return table
    if isinstance(value, Data) and value.shape[0] is None:
        return table
    if value not in m.literals:
        m.literals[value] = m.new_rows(node, "generated")
    columns = {name: Column(frozenset({name}), frozenset({name})) for name in table.columns}
    return Data(m.literals[value], columns, None if columns else RAW, shape=table.shape)
