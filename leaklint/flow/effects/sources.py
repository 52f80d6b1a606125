"""Where rows come from, and where they leave the program."""

from __future__ import annotations

from collections.abc import Hashable

from leaklint.flow.containers import map_data
from leaklint.flow.effects.fitting import clone
from leaklint.flow.iteration import as_list
from leaklint.flow.machine import Machine
from leaklint.flow.marks import Hint, Predicted, hint
from leaklint.flow.rows import ANY_TURN, Part, Side, Source, Split, sides_of, source_names, tick
from leaklint.flow.scoring import predictions_in, record
from leaklint.flow.selection import on_sides, take
from leaklint.flow.tables import all_data, as_data, history_of
from leaklint.flow.values import (
    NONE,
    RAW,
    Column,
    Const,
    Data,
    Dict,
    Estimator,
    Instance,
    Invocation,
    Method,
    Seq,
    Value,
    term_of,
)
from leaklint.syntax import ir

_LABELS = Column(frozenset({"=target"}), frozenset({"=target"}))


def read(m: Machine, call: Invocation) -> Value:
    path = call.get("path")
    if isinstance(path, Data) and path.single and path.rows and call.has("one-row"):
        return path.derive(columns={}, rest=RAW)
    if call.has("record") and m.loops:
        return Data(m.new_rows(call.node, "read"), rest=RAW, single=m.loops[-1])
    if (stored := m.stored.get(term_of(path))) and not isinstance(stored, Data):
        return clone(stored)
    key = _file_key(m, call)
    if isinstance(stored, Data) or key in m.files:
        table = (stored if isinstance(stored, Data) else m.files[key]).derive()
    else:
        table = Data(m.new_rows(call.node, "read"), rest=RAW)
        table.rows[0].source.call = call
        m.files[key] = table.derive()
    if (subset := call.keywords.get("subset")) and "validation_split" in call.keywords and "seed" in call.keywords:
        table = _subset_of_folder(m, call, table, held=subset == Const("validation"))
    if call.get("dates") or call.has("timed"):
        table.rows[0].source.timed = True
    if call.has("labelled") and (call.has("pair") or call.keywords.get("return_X_y") == Const(True)):
        return Seq((table, table.derive(columns={"target": _LABELS}, rest=None)))
    hints = frozenset() if m.trace.fits else frozenset({Hint("read", call.node)})
    return table.copy(marks=table.marks | hints, kind="opaque" if call.has("parts") else "")


def _file_key(m: Machine, call: Invocation) -> Hashable:
    """Equal for two calls that read the same rows."""
    path = call.get("path")
    if path is None:
        return tick()
    if not isinstance(path, Const) or call.has("parts"):
        return call.node, *map(term_of, call.everything()), tick() if m.loops else 0
    options = sorted((name, value) for name, value in call.keywords.items() if name in m.catalog.words["row-options"])
    # A transform or other object among the arguments changes what the rows look like, and not which they are.
    given = [arg for arg in call.args[1:] if isinstance(arg, Const) or as_data(arg).rows or as_data(arg).term]
    return path.value, *((name, term_of(value)) for name, value in options), *map(term_of, given)


def _subset_of_folder(m: Machine, call: Invocation, table: Data, *, held: bool) -> Data:
    """One side of a split that a reader makes. Two calls agree on the sides only if their seeds do."""
    folder = m.files.setdefault(term_of(call.get("path")), table)
    key = hash((folder.rows, term_of(call.keywords["seed"])))
    return on_sides(folder, [Side(Split(key, call.node, "holdout", key, call=call), held)])


def generate(m: Machine, call: Invocation) -> Value:
    size = call.get("shape")
    sizes = size.items if isinstance(size, Seq) else [size] if size else call.args if call.has("sizes") else []
    sizes = sizes or [call.get("samples") or NONE, call.get("features") or NONE]
    if sizes == [NONE, NONE] and not call.has("pair"):
        return Data()
    known = [each.value if isinstance(each, Const) and isinstance(each.value, int) else None for each in (*sizes, NONE)]
    table = Data(m.new_rows(call.node, "generated"), rest=RAW, shape=(known[0], known[1]))
    table.rows[0].source.call = call
    if len(sizes) == 1:
        table.rest = Column(source_names(table.rows))
    if call.has("pair"):
        return Seq((table, table.derive(columns={"target": _LABELS}, rest=None, shape=(known[0], None))))
    return table


def numbers(m: Machine, call: Invocation) -> Value:
    """`np.arange` and kin: settings to try, or the positions of a table's rows."""
    constants = [arg.value for arg in call.args if isinstance(arg, Const) and isinstance(arg.value, int)]
    if call.has("positions") and len(call.args) == len(constants) <= 3 and constants and constants[2:] != [0]:
        values = range(*constants)
        if len(values[:201]) <= 200:
            return Data(options=tuple(values), shape=(len(values), None))
    if call.has("positions") and len(call.args) == 1:
        return positions(m, call.args[0], call.node)
    return Data(marks=history_of(*call.args))


def positions(m: Machine, length: Value, node: ir.Node) -> Data:
    rows = as_data(length).length_of or (Part(Source(node, "generated")),)
    return Data(rows, rest=Column(frozenset({"#index"})), kind="index")


def save(m: Machine, call: Invocation) -> Value:
    saved = call.everything() if call.has("all") else [call.get("data") or NONE]
    if any(holds_model(value) for value in saved):
        m.trace.saved_models.append(tick())
    table, path = call.get("data"), call.get("path")
    if path is not None and (isinstance(table, Estimator) or (isinstance(table, Data) and table.is_table)):
        # Several objects written to one open file are read back in an order that we do not follow.
        again = not isinstance(path, Const) and term_of(path) in m.stored
        m.stored[term_of(path)] = None if again else clone(table)
    for value in saved:
        escape(m, value, call.node)
    return NONE


def holds_model(value: Value, depth: int = 0) -> bool:
    if isinstance(value, Seq | Dict) and depth < 3:
        members = value.members() if isinstance(value, Seq) else value.slots.values()
        return any(holds_model(member, depth + 1) for member in members)
    if isinstance(value, Data):
        return value.stand_in is not None
    return isinstance(value, Estimator | Instance | Method)


def escape(m: Machine, value: Value, node: ir.Node) -> None:
    """Held-out rows that leave the program will be scored by another."""
    if isinstance(value, Seq):
        for member in value.items:
            escape(m, member, node)
        value = Seq(value.more.items[:1]) if value.bundled and isinstance(value.more, Seq) else value.more or NONE
    for table in all_data([value]):
        held = any(side.held and side.split.kind in ("holdout", "folds", "cut") for side in sides_of(table.rows))
        if held and not table.name and not table.is_target and table.kind != "index" and not predictions_in([table]):
            record(m, [Predicted(node, None, None, table.derive(), table.rows)], "escaped", node)


def bundle(m: Machine, call: Invocation) -> Value:
    """A data set of (input, label) records."""
    data, target = call.get("data"), call.get("target")
    parts = call.args if call.has("variadic") else [part for part in (data, target) if part]
    if len(parts) == 1 and isinstance(data, Seq) and data.more is None:
        parts = list(data.items)
    tables = [as_data(part).copy(single=ANY_TURN) for part in parts] or [m.unknown(call.node)]
    if call.has("windows"):
        tables[0] = tables[0].copy(marks=tables[0].marks | {hint("lag", call.node)})
    return Seq(more=Seq((*tables, Data())[: max(2, len(tables))]), kind="rows", bundled=True)


def batch(m: Machine, call: Invocation) -> Value:
    records: Value = as_list(m, call.get("data") or Data(), call.node)
    index = as_data(call.get("sampler"))
    if index.is_table:
        records = map_data(
            records, lambda t: take(m, t.copy(single=None), index, call.node).copy(single=ANY_TURN) if t.rows else t
        )
    assert isinstance(records, Seq)
    return Seq(more=records.more or as_data(records), kind="rows", bundled=True)


HANDLERS = {
    "reads": read,
    "generates": generate,
    "numbers": numbers,
    "saves": save,
    "bundles": bundle,
    "batches": batch,
    "blank": lambda m, call: Data(),
    "ignores": lambda m, call: Data(),
    "plots": lambda m, call: Data(),
}
