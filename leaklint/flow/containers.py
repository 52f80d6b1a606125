"""Lists and dicts: what they hold, and what happens when the program adds to them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace

from leaklint.flow import budget
from leaklint.flow.heap import join, join_all
from leaklint.flow.machine import Machine
from leaklint.flow.marks import NO_HISTORY, Hint, History, Learned, Predicted, collect, hint, is_pending, only
from leaklint.flow.rows import ANY_TURN, Loop, Part, Rows, covers, is_guessed, same, sides_of, source_names
from leaklint.flow.tables import add_history, as_data, blur, data_in, history_of, on_top
from leaklint.flow.values import ANY_COLUMN, OTHER_KEY, OTHER_VALUE, Column, Const, Data, Dict, Seq, Turn, Value
from leaklint.syntax import ir


def map_data(value: Value, change: Callable[[Data], Value], depth: int = 0) -> Value:
    """The value with each table in it changed."""
    if isinstance(value, Data):
        return change(value)
    if depth >= budget.NESTING:
        return value
    if isinstance(value, Seq):
        items = tuple(map_data(item, change, depth + 1) for item in value.items)
        return replace(value, items=items, more=value.more and map_data(value.more, change, depth + 1))
    if isinstance(value, Dict):
        return Dict(slots={key: map_data(item, change, depth + 1) for key, item in value.slots.items()})
    return value


def rows_as_list(table: Data) -> Seq:
    if table.kind == "labels" and table.rest is None:
        return Seq(tuple(map(Const, table.columns)), marks=table.marks)
    return Seq(more=table.copy(single=table.single or ANY_TURN), kind="rows" if table.rows else "")


def any_member(seq: Seq) -> Value:
    members = seq.members()
    if len(members) > 1 and all(isinstance(member, Const) for member in members):
        return Data(options=tuple(member.value for member in members if isinstance(member, Const)), marks=seq.marks)
    return with_marks(join_all(members), seq.marks) if members else Data(marks=seq.marks)


def with_marks(value: Value, marks: History) -> Value:
    """The value, as something that these marks decided. Rows are not decided that way: only names and numbers are."""
    if not marks:
        return value
    if isinstance(value, Const) and isinstance(value.value, str | int | float) and not isinstance(value.value, bool):
        return Data(marks=marks, options=(value.value,))
    if isinstance(value, Data) and (not value.rows or is_guessed(value.rows)):
        return value.copy(marks=value.marks | marks)
    if isinstance(value, Seq):
        return replace(value, marks=value.marks | marks)
    return value


def pile(first: Value | None, second: Value, depth: int = 0) -> Value:
    """One value for the members of a list that holds both."""
    if first is None or depth > budget.NESTING:
        return second
    if isinstance(first, Data) and isinstance(second, Data) and first.rows and second.rows:
        return on_top([first, second])
    if isinstance(first, Seq) and isinstance(second, Seq) and len(first.items) == len(second.items):
        items = tuple(pile(a, b, depth + 1) for a, b in zip(first.items, second.items, strict=True))
        more = pile(first.more, second.more, depth + 1) if second.more else first.more
        return replace(first, items=items, more=more, marks=first.marks | second.marks)
    return join(first, second)


def concatenated(first: Seq, second: Seq, node: ir.Node) -> Seq:
    more = first.more
    if second.more is not None:
        more = _with_copy_mark(first.more, second.more, node)
        more = pile(first.more, more)
    items = (*first.items, *second.items)[: budget.ITEMS]
    return Seq(
        items,
        more,
        first.marks | second.marks,
        first.kind or second.kind,
        certain=first.certain and second.certain,
        bundled=first.bundled,
    )


def append(m: Machine, seq: Seq, item: Value, node: ir.Node) -> None:
    turns = [loop for loop in m.loops if loop.born > seq.born]
    marks = seq.marks | m.control
    if not turns and len(seq.items) < budget.ITEMS:
        m.heap.become(seq, replace(seq, items=(*seq.items, item), marks=marks))
        return
    if (
        turns
        and turns[0].rows
        and isinstance(item, Data | Seq)
        and not any(t.rows or t.history() or t.kind for t in data_in(item))
    ):
        item = Data(turns[0].rows, rest=Column(frozenset({"?computed"})), single=turns[0])  # one for each row
    item = map_data(item, lambda table: gathered(m, table, turns, node))
    if (
        isinstance(item, Data)
        and item.single in turns
        and isinstance(seq.more, Data)
        and seq.more.single is item.single
        and seq.certain
    ):
        item = _with_copy_mark(seq.more, item, node)
    kinds = {loop.kind for loop in turns}
    kind: Turn = "folds" if "folds" in kinds else "rows" if "rows" in kinds else seq.kind
    m.heap.become(seq, Seq(seq.items, pile(seq.more, item), marks, kind, certain=seq.certain, bundled=seq.bundled))


def gathered(m: Machine, table: Data, turns: Sequence[Loop], node: ir.Node) -> Data:
    """A value of one turn, kept beyond it. What was learned from that turn's own file was learned row by row."""
    if not table.rows:
        return table

    def own(mark: object) -> bool:
        if type(mark) is not Learned:
            return False
        one_of_many = mark.turn in turns and all(
            part.source.loop and not part.source.loop.running for part in mark.rows
        )
        return one_of_many or any(part.source.loop in turns or part.sides & moving for part in mark.rows)

    moving = {side for side in sides_of(table.rows) if side.split.turn in turns and side.split.kind == "cut"}
    classes = [side for side in sides_of(table.rows) if side.split.turn in turns and side.split.by_class]
    if classes and (
        draws := [s for s in sides_of(table.rows) if s.split.kind == "sample" and s.split.born > classes[0].split.born]
    ):
        moving = {*classes, *draws}
        rows = tuple(Part(part.source, part.sides - moving) for part in table.rows)
        balance = Learned(
            draws[0].split.node,
            "resample",
            rows,
            "balance",
            classes[0].split.columns - source_names(rows),
            applied=node,
            callers=m.callers,
        )
        table = table.copy(marks=table.marks | {balance})
    if moving and not only(Predicted, table.history()):  # all the pieces together are the table again
        table = table.copy(rows=tuple(Part(part.source, part.sides - moving) for part in table.rows))

    if any(map(own, table.history())):
        table = table.map_history(lambda marks: frozenset(mark for mark in marks if not own(mark)))
    if table.single and table.single in turns:
        inner = turns[turns.index(table.single) + 1 :]
        pieces = [each for each in only(Hint, table.marks) if each.kind == "piece" and each.loop in (*inner, ANY_TURN)]
        if (inner and pieces) or m.unrolled > table.single.unrolled:
            return table.copy(marks=table.marks | {hint("repeated", node)})
        if any(loop.kind == "other" and loop.size for loop in inner) and not only(Predicted, table.history()):
            return table.copy(marks=table.marks | {copies(m.callers, table.rows, node)})
    return table


def copies(callers: tuple[ir.Node, ...], rows: Rows, node: ir.Node) -> Learned:
    return Learned(node, "resample", rows, "copies", applied=node, callers=callers)


def are_copies(first: Data, second: Data) -> bool:
    """Whether stacking them holds some rows twice."""
    origins = first.merged().origins, second.merged().origins
    if not (first.rows and second.rows) or not (origins[0] == origins[1] or ANY_COLUMN in origins[0] & origins[1]):
        return False
    if only(Predicted, first.history() | second.history()) or not first.merged().origins:
        return False
    if any(hint.kind == "piece" for hint in only(Hint, first.marks | second.marks)):
        return False
    return same(first.rows, second.rows) or covers(first.rows, second.rows) or covers(second.rows, first.rows)


def _with_copy_mark(known: Value | None, added: Value, node: ir.Node) -> Value:
    if isinstance(known, Data) and isinstance(added, Data) and not is_guessed(added.rows) and are_copies(known, added):
        return added.copy(marks=added.marks | {copies((), added.rows, node)})
    return added


def key_of(key: Value) -> Hashable:
    """A dict key that the code shows, or `OTHER_KEY`."""
    if isinstance(key, Const):
        return key.value  # type: ignore[no-any-return]
    if isinstance(key, Seq) and key.more is None and all(isinstance(item, Const) for item in key.items):
        return tuple(map(key_of, key.items))
    return OTHER_KEY


def entries(mapping: Dict) -> tuple[list[tuple[Value, Value]], tuple[Value, Value] | None]:
    """The entries under known keys, and one that stands for all others."""
    slots = mapping.slots
    known = [(Const(key), value) for key, value in slots.items() if key is not OTHER_KEY and key is not OTHER_VALUE]
    other = (slots.get(OTHER_KEY, Data()), slots[OTHER_VALUE]) if OTHER_VALUE in slots else None
    return list(known), other


def look_up(mapping: Dict, key: Value) -> Value | None:
    name = key_of(key)
    if name is not OTHER_KEY:
        return mapping.slots.get(name) or mapping.slots.get(OTHER_VALUE)
    values = [value for slot, value in mapping.slots.items() if slot is not OTHER_KEY]
    if not values:
        return None
    if isinstance(key, Data) and key.rows and (key.single or not is_guessed(key.rows)):
        table = [mapping.slots.get(OTHER_KEY), *values]
        if all(isinstance(value, Const | Data) and not as_data(value).rows for value in values):
            return add_history(blur(key), frozenset(filter(is_pending, history_of(*table))))
    return with_marks(
        any_member(Seq(tuple(values))), history_of(key) if isinstance(key, Data) and not key.rows else NO_HISTORY
    )


def put(m: Machine, mapping: Dict, key: Value, value: Value) -> None:
    name = key_of(key)
    if name is not OTHER_KEY:
        m.heap.store(mapping, name, value)
        return
    if isinstance(value, Data):
        value = value.map_history(collect) if not value.rows else value
    for slot, new in ((OTHER_KEY, with_marks(key, m.control)), (OTHER_VALUE, value)):
        old = mapping.slots.get(slot)
        m.heap.store(mapping, slot, new if old is None else join(new, old))
