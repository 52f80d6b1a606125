"""Changes to variables and objects, and how the arms of a branch are undone and merged."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import reduce

from leaklint.flow import budget
from leaklint.flow.marks import Learned, only
from leaklint.flow.rows import is_guessed, same, share_source, tick
from leaklint.flow.tables import named_part
from leaklint.flow.values import (
    NONE,
    Column,
    Const,
    Data,
    Dict,
    Either,
    External,
    Fitted,
    Method,
    Seq,
    Store,
    Value,
    blend,
)

Owner = Store | Data | Seq
Writes = dict[tuple[Owner, Hashable], Value | None]


class Heap:
    """Every write goes through here, so that an arm of a branch costs only what it changes."""

    def __init__(self) -> None:
        self._undo: Writes = {}
        self._arm_began = 0

    def store(self, owner: Store, key: Hashable, value: Value) -> None:
        if owner.born < self._arm_began:
            self._undo.setdefault((owner, key), owner.slots.get(key))
        owner.slots[key] = value

    def remove(self, owner: Store, key: Hashable) -> None:
        self._write(owner, key, None)

    def become(self, owner: Data | Seq, new: Data | Seq) -> None:
        """Change a frame or list in place, as seen through all its aliases."""
        self._write(owner, None, new)

    def attempt(self, arm: Callable[[], object]) -> Writes:
        """Run an arm, undo it, and return what it wrote."""
        outer = self._undo, self._arm_began
        self._undo, self._arm_began = {}, tick()
        arm()
        writes = {place: _read(*place) for place in self._undo}
        for (owner, key), old in self._undo.items():
            _put(owner, key, old)
        self._undo, self._arm_began = outer
        return writes

    @contextmanager
    def for_good(self) -> Iterator[None]:
        """Writes that outlast the arm around them, as a module's do when it is first imported."""
        outer, self._arm_began = self._arm_began, 0
        yield
        self._arm_began = outer

    def merge(self, arms: Sequence[Writes]) -> None:
        """Leave the state that any of these arms could have left."""
        written: dict[tuple[Owner, Hashable], list[tuple[int, Value | None]]] = {}
        for number, arm in enumerate(arms):
            for place, value in arm.items():
                written.setdefault(place, []).append((number, value))
        for place, versions in written.items():
            values = [value for _, value in versions]
            if len(versions) < len(arms):
                untouched = next((i for i, (number, _) in enumerate(versions) if number != i), len(versions))
                values.insert(untouched, _read(*place))
            present = [value for value in values if value is not None]
            self._write(*place, join_all(present) if present else None)

    def _write(self, owner: Owner, key: Hashable, value: Value | None) -> None:
        if owner.born < self._arm_began and (owner, key) not in self._undo:
            self._undo[owner, key] = _read(owner, key)
        _put(owner, key, value)


def _read(owner: Owner, key: Hashable) -> Value | None:
    if isinstance(owner, Store):
        return owner.slots.get(key)
    return owner.copy() if isinstance(owner, Data) else replace(owner)


def _put(owner: Owner, key: Hashable, value: Value | None) -> None:
    if not isinstance(owner, Store):
        owner.__dict__ = {**value.__dict__, "born": owner.born}
    elif value is None:
        owner.slots.pop(key, None)
    else:
        owner.slots[key] = value


def join_all(values: Iterable[Value]) -> Value:
    return reduce(join, values)


def join(first: Value, second: Value, depth: int = 0) -> Value:
    """One value for two alternatives.

    Where they differ in their rows the first wins. Taking the first for every variable keeps to one real path
    through the program, and so never pairs rows that no run would pair.
    """
    if first is second or first == second or depth > budget.NESTING:
        return first
    if isinstance(first, Const) and isinstance(second, Const):
        return Data(options=(first.value, second.value))
    if isinstance(first, Data) and isinstance(second, Data):
        return _join_data(first, second)
    if isinstance(first, Seq) and isinstance(second, Seq):
        return _join_seqs(first, second, depth + 1)
    if isinstance(first, Dict) and isinstance(second, Dict):
        shared = {
            key: join(value, second.slots[key], depth + 1) for key, value in first.slots.items() if key in second.slots
        }
        return Dict(slots=first.slots | second.slots | shared)
    if isinstance(first, Fitted):
        return first
    for one, other in ((first, second), (second, first)):
        if isinstance(other, Const):
            return _join_constant(one, other)
    for one, other in ((first, second), (second, first)):
        if isinstance(other, Data):
            empty = isinstance(one, External | Method) or (isinstance(one, Seq) and not one.members())
            return other if empty and (other.history() or (other.is_table)) else one
    if isinstance(first, Seq | Dict) or isinstance(second, Seq | Dict):
        return first
    options = [
        option for value in (first, second) for option in (value.options if isinstance(value, Either) else (value,))
    ]
    return Either(tuple(dict.fromkeys(options))[: budget.ALTERNATIVES])


def _join_constant(value: Value, constant: Const) -> Value:
    if isinstance(value, Data) and value.options and constant != NONE:
        return value.derive(options=(*value.options, constant.value)[: budget.ITEMS])
    return value


def _join_data(first: Data, second: Data) -> Data:
    if first.rows and second.rows and not same(first.rows, second.rows):
        unknown = is_guessed(first.rows) and not share_source(first.rows, second.rows)
        if unknown and not is_guessed(second.rows) and not _has_steps(first):
            return second
        if not share_source(first.rows, second.rows) and _has_steps(second) and not _has_steps(first):
            return second  # the other arm only loads a stored copy of this one's work
        # Its rows stay the first's, but a step that only one arm applies to the whole table is still a step.
        return first.copy(marks=first.marks | second.marks) if share_source(first.rows, second.rows) else first
    if not first.rows and second.rows:
        first, second = second, first
    dropped = first.dropped | second.dropped
    columns = {
        name: _join_columns(_column_of(first, name), _column_of(second, name))
        for name in {**first.columns, **second.columns}
        if name not in dropped
    }
    rests = [rest for rest in (first.rest, second.rest) if rest is not None]
    if first.name and not second.rows:
        columns, rests = {first.name: blend([first.merged(), second.merged()])}, []
    return first.copy(
        columns=columns,
        rest=blend(rests)._replace(
            copies=frozenset.intersection(*(rest.copies for rest in rests if rest.origins), rests[0].copies)
        )
        if rests
        else None,
        dropped=dropped,
        marks=first.marks | second.marks,
        options=(*first.options, *second.options)[: budget.ITEMS] if first.options and second.options else (),
        term=first.term if first.term == second.term else 0,
    )


def _has_steps(table: Data) -> bool:
    return any(mark.use for mark in only(Learned, table.history()))


def _column_of(table: Data, name: str) -> Column | None:
    if name in table.columns or table.rest is None:
        return table.columns.get(name)
    return Column(history=named_part(table.rest, name).history)


def _join_columns(first: Column | None, second: Column | None) -> Column:
    return first if first and first is second else blend(column for column in (first, second) if column)


def _join_seqs(first: Seq, second: Seq, depth: int) -> Seq:
    certain = (
        first.certain
        and second.certain
        and len(first.items) == len(second.items)
        and bool(first.more) == bool(second.more)
    )
    longer = first if len(first.items) >= len(second.items) else second
    pairs = [join(a, b, depth) for a, b in zip(first.items, second.items, strict=False)]
    if all(isinstance(item, Const) for item in (*first.items, *second.items)) and len(first.items) != len(second.items):
        items = tuple({repr(item): item for item in (*first.items, *second.items)}.values())  # lists of column names
    else:
        items = (*pairs, *longer.items[len(pairs) :])
    more = join(first.more, second.more, depth) if first.more and second.more else first.more or second.more
    return Seq(
        items, more, first.marks | second.marks, first.kind or second.kind, certain=certain, bundled=first.bundled
    )
