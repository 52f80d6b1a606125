"""Library splits: hold-out parts and folds."""

from __future__ import annotations

from itertools import pairwise

from leaklint.flow.containers import map_data
from leaklint.flow.effects.sources import positions
from leaklint.flow.iteration import as_list, as_rows
from leaklint.flow.machine import Machine
from leaklint.flow.marks import Hint, Learned, only
from leaklint.flow.rows import ANY_TURN, Side, Split, sides_of, tick
from leaklint.flow.selection import on_sides, take
from leaklint.flow.tables import all_data, as_data
from leaklint.flow.values import (
    Column,
    Const,
    Data,
    Dict,
    Either,
    Estimator,
    Instance,
    Invocation,
    Seq,
    Span,
    Value,
    term_of,
)


def _first_table(values: list[Value]) -> Data:
    return next((table for table in all_data(values) if table.rows), Data())


def _random_key(table: Data, seed: Value | None, *settings: object) -> int:
    """Equal rows, settings and seed give the same split. Without a seed, no two are the same."""
    resampled = frozenset(mark.node for mark in only(Learned, table.marks) if mark.use == "resample")
    return hash((table.rows, table.order, resampled, term_of(seed), *settings)) if seed else tick()


def _side_of(value: Value, sides: list[Side]) -> Value:
    return map_data(value, lambda table: on_sides(table, sides) if table.rows else table)


def _splittable(m: Machine, value: Value, call: Invocation) -> Value:
    """An argument of a split, as rows: a table, a list of records, or positions."""
    if isinstance(value, Instance):
        return as_list(m, value, call.node)
    if isinstance(value, Seq) and isinstance(value.more, Data) and value.more.kind == "counter":
        return positions(m, value.more, call.node)
    if isinstance(value, Seq) and value.more is not None and _first_table([value]).rows:
        return value
    table = as_rows(m, value, call.node)
    return (
        table.copy(single=None)
        if table.rows
        else table.derive(rows=m.new_rows(call.node, "unknown"), kind="index" if table.options else "")
    )


def hold_out(m: Machine, call: Invocation) -> Value:
    values = [_splittable(m, arg, call) for arg in call.args]
    values = values[:1] if call.has("named-parts") else values
    table = _first_table(values)
    shuffled = call.constant("shuffle", not call.has("ordered")) is not False
    size = [(name, term_of(call.keywords[name])) for name in ("test_size", "train_size") if name in call.keywords]
    share = call.constant("size")
    if size and isinstance(share, float):
        size = [("test_size", repr(round(share if size[0][0] == "test_size" else 1 - share, 9)))]
    seed = call.get("seed") if shuffled else Const(0)
    stratified = call.get("stratify") is not None
    key = _random_key(table, seed, tuple(size) or (("test_size", "0.25"),), stratified, shuffled)
    # With one seed, a smaller test part lies inside a larger one: the two are cuts of one order.
    order = _random_key(table, seed, stratified, key if stratified else 0) if shuffled else table.order
    split = Split(key, call.node, "holdout", order, call=call)
    m.trace.splits.append(split)
    parts = [_side_of(value, [Side(split, held)]) for value in values for held in (False, True)]
    if call.has("named-parts"):
        return Dict(slots=dict(zip(("train", "test"), parts, strict=False)))
    if len(values) > 1:
        parts[-2:] = [map_data(part, lambda labels: labels.copy(is_target=True)) for part in parts[-2:]]
    return Seq(tuple(parts))


def partition(m: Machine, call: Invocation) -> Value:
    """A split into any number of parts, each of which is held out from those before it."""
    source, sizes = call.get("data") or Data(), call.get("sizes")
    value = _splittable(m, source, call)
    table = _first_table([value])
    if call.has("ordered"):
        if table.single:
            return Seq(more=table.derive(marks=table.marks | {Hint("piece", call.node, loop=ANY_TURN)}))
        if not isinstance(sizes, Seq) or sizes.more is not None:
            return Seq(more=take(m, table, Data(), call.node))
        bounds = [None, *sizes.items, None]
        return Seq(tuple(take(m, table, Span(low, high, None), call.node) for low, high in pairwise(bounds)))
    count = len(sizes.items) if isinstance(sizes, Seq) and sizes.more is None else 2
    order = _random_key(table, call.get("seed"), term_of(sizes))
    splits = [Split(hash((order, position)), call.node, "holdout", order, call=call) for position in range(count - 1)]
    m.trace.splits.extend(splits[:1])
    sides = [
        [
            *(Side(split, True) for split in splits[:position]),
            *(Side(split, False) for split in splits[position : position + 1]),
        ]
        for position in range(count)
    ]
    return Seq(tuple(_side_of(value, each) for each in sides))


def folds(m: Machine, cv: Value | None, table: Data, groups: Value | None, call: Invocation) -> Split:
    """The split that stands for every fold of a cross-validation."""
    if isinstance(cv, Either):
        cv = cv.options[0]
    if isinstance(cv, Seq) and (
        known := [s.split for t in all_data([cv]) for s in sides_of(t.rows) - sides_of(table.rows)]
    ):
        return known[0]
    splitter = cv if isinstance(cv, Estimator) else None
    settings = splitter.call if splitter else call if call.has("random") else Invocation(call.node, [])
    shuffled = settings.constant("shuffle", settings.has("random")) is True
    seed = settings.get("seed") if shuffled else Const(0)
    key = _random_key(table, seed, splitter.name if splitter else term_of(cv), term_of(settings.get("folds")))
    unseen = isinstance(cv, Instance | Seq) or (isinstance(cv, Data) and bool(cv.rows))
    columns = as_data(groups).merged().origins or frozenset("?") if groups and not unseen else frozenset()
    order = 0 if settings.has("ordered") else key if shuffled else table.order
    by_hand = unseen or settings.has("predefined")
    split = Split(
        key, call.node, "folds", 0 if by_hand else order, columns, across=by_hand, call=call, splitter=splitter
    )
    m.trace.splits.append(split)
    return split


def fold_indices(m: Machine, splitter: Value, call: Invocation) -> Seq:
    table = _first_table([call.get("data") or Data(), call.get("target") or Data()])
    if not table.rows:
        table = m.unknown(call.node)
    split = folds(m, splitter, table, call.get("groups"), call)
    index = Data(table.rows, rest=Column(frozenset({"#index"})), kind="index")
    pair = Seq(tuple(on_sides(index, [Side(split, held)]) for held in (False, True)))
    size = splitter.call.constant("folds") if isinstance(splitter, Estimator) else None
    return Seq(more=pair, kind="folds", size=size if isinstance(size, int) else None)


HANDLERS = {"splits": hold_out, "partitions": partition}
