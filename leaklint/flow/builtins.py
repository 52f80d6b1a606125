"""Python's built-in functions, and those of the standard library that handle lists, dicts and functions."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from pathlib import PurePosixPath

from leaklint.flow import budget, operators
from leaklint.flow.containers import any_member, append, map_data, put, rows_as_list, with_marks
from leaklint.flow.effects import evaluation, rowwise, statistics
from leaklint.flow.effects.fitting import clone
from leaklint.flow.effects.sources import positions
from leaklint.flow.iteration import as_list, for_each, unpack
from leaklint.flow.machine import Machine
from leaklint.flow.marks import Scored, collect, is_pending, only
from leaklint.flow.rows import ANY_TURN, tick
from leaklint.flow.scoring import choose, decided, ranked, rivals
from leaklint.flow.selection import cut, length_of
from leaklint.flow.tables import all_data, as_data, combine, history_of
from leaklint.flow.values import NONE, Const, Data, Dict, Instance, Invocation, Partial, Seq, Span, Turn, Value, term_of
from leaklint.syntax import ir

Builtin = Callable[[Machine, Invocation], Value]


def _first(call: Invocation) -> Value:
    return call.args[0] if call.args else Seq()


def _len(m: Machine, call: Invocation) -> Value:
    value = _first(call)
    if isinstance(value, Seq) and value.more is None and value.items and value.certain and not value.marks:
        return Const(len(value.items))
    if isinstance(value, Instance):
        value = as_list(m, value, call.node)
    if isinstance(value, Seq) and value.kind != "rows":
        return Data(term=hash(("len", value.born)))
    return length_of(
        next((table.copy(single=None) for table in all_data([value]) if table.rows), Data())
        if isinstance(value, Seq)
        else as_data(value)
    )


def _range(m: Machine, call: Invocation) -> Value:
    start, stop, step = (
        (Const(0), *call.args, Const(1)) if len(call.args) == 1 else (*call.args, Const(1), Const(1), Const(1))[:3]
    )
    if as_data(start).kind == as_data(stop).kind == "counter":
        return Span(start, stop, None)  # the positions of a window
    known = [bound.value for bound in (start, stop, step) if isinstance(bound, Const) and isinstance(bound.value, int)]
    values = range(*known)[: budget.ITEMS] if len(known) == 3 and known[2] else range(0)
    length = as_data(stop).length_of
    kind: Turn = "rows" if length else ""
    if step != Const(1):
        return Seq(
            more=Data(options=tuple(values), single=ANY_TURN, stride=term_of(step)), kind=kind, size=len(values) or None
        )
    bounds = [(bound, held) for bound, held in ((start, True), (stop, False)) if bound != Const(0)]
    sides = frozenset(
        cut(m, Data(), bound, held, call.node)
        for bound, held in bounds
        if held or not length or as_data(stop).share not in (0, 1)
    )
    counter = Data(
        kind="counter",
        single=ANY_TURN,
        sides=sides,
        length_of=length if as_data(stop).share in (0, 1) else (),
        options=tuple(values),
    )
    return Seq(more=counter, kind=kind, size=len(values) or None)


def _enumerate(m: Machine, call: Invocation) -> Value:
    seq = as_list(m, _first(call), call.node)
    start = (*call.args, call.keywords.get("start", Const(0)))[1] if call.args else NONE
    items = tuple(Seq((operators.binary(m, "+", start, Const(i), call.node), item)) for i, item in enumerate(seq.items))
    more = seq.more and Seq((Data(kind="counter", single=ANY_TURN), seq.more))
    return replace(seq, items=items, more=more, bundled=False)


def _zip(m: Machine, call: Invocation) -> Value:
    seqs = [as_list(m, arg, call.node) for arg in call.args]
    marks = frozenset().union(*(seq.marks for seq in seqs))
    if (
        call.name == "zip"
        and len(call.args) == 1
        and isinstance(record := seqs[0], Seq)
        and call.spread
        and record.items
    ):
        return Seq(tuple(Seq(more=item, kind="rows") for item in record.items))
    if call.name == "zip" and (lengths := [len(seq.items) for seq in seqs if seq.more is None and seq.items]):
        rows = [
            tuple(seq.items[i] if i < len(seq.items) else any_member(seq) for seq in seqs) for i in range(min(lengths))
        ]
        return Seq(tuple(map(Seq, rows)), marks=marks)
    kind: Turn = next((seq.kind for seq in seqs if seq.kind), "")
    return Seq(more=Seq(tuple(map(any_member, seqs))), marks=marks, kind=kind)


def to_list(m: Machine, call: Invocation) -> Value:
    seq = as_list(m, _first(call), call.node)
    if isinstance(seq.more, Data) and seq.more.kind == "counter" and seq.more.length_of and not seq.more.sides:
        return rows_as_list(positions(m, seq.more, call.node))
    return replace(seq, born=tick())


def _set(m: Machine, call: Invocation) -> Value:
    value = _first(call)
    if isinstance(value, Data) and value.rows and value.kind != "index":
        return statistics.distinct(m, call)
    return to_list(m, call)


def _mapped(m: Machine, function: Value, seq: Seq, call: Invocation) -> Seq:
    results = Seq()

    def turn(item: Value) -> bool:
        append(m, results, m.call(function, Invocation(call.node, [item])), call.node)
        return True

    for_each(m, seq, call.node, turn)
    return results


def _keys_for(m: Machine, seq: Seq, call: Invocation) -> Seq:
    """What `sorted`, `min` and `max` compare."""
    key = call.keywords.get("key")
    return seq if key is None else _mapped(m, key, seq, call)


def sort(m: Machine, call: Invocation) -> Seq:
    seq = as_list(m, _first(call), call.node)
    deciding = as_data(_keys_for(m, seq, call))
    by_rows = deciding.is_table
    marks = frozenset(filter(is_pending, deciding.history())) if by_rows else ranked(deciding.history())
    if seq.kind == "rows" or (not marks and seq.more is None):
        return replace(seq, marks=seq.marks | marks)
    return Seq(more=any_member(seq), marks=seq.marks | marks)


def _extreme(m: Machine, call: Invocation) -> Value:
    if len(call.args) > 1:
        tables = [as_data(arg) for arg in call.args]
        marks = history_of(*call.args)
        running = any(loop.kind == "other" for loop in m.loops) and sum(bool(t.history()) for t in tables) >= 1
        literal = any(isinstance(node, ir.Constant) for _, node in call.written)
        scores = [mark.score for mark in only(Scored, marks)] if running else rivals(collect(marks), among_folds=False)
        scores = [] if literal else sorted(scores, key=lambda score: score.born)
        result = combine(tables, "fit", call.node)
        return result.copy(
            marks=result.marks | choose(m, scores, call.node, call), term=hash((call.name, *map(term_of, call.args)))
        )
    if "key" not in call.keywords and not isinstance(_first(call), Dict):
        best = evaluation.pick_best(m, call)
        seq = _first(call)
        return (
            with_marks(any_member(seq), history_of(best))
            if isinstance(seq, Seq) and isinstance(any_member(seq), Seq)
            else best
        )
    seq = as_list(m, _first(call), call.node)
    marks = as_data(_keys_for(m, seq, call)).history()
    is_name = not only(Scored, history_of(seq))
    choice = choose(m, rivals(marks, among_folds=True), call.node, call, position_only=is_name)
    return with_marks(any_member(seq), decided(marks, choice))


def _map(m: Machine, call: Invocation) -> Value:
    if len(call.args) < 2:
        return Data()
    return _mapped(m, call.args[0], as_list(m, call.args[1], call.node), call)


def _reduce(m: Machine, call: Invocation) -> Value:
    function, members, *results = (*call.args, Seq(), Seq())[:2] if len(call.args) < 2 else call.args

    def turn(item: Value) -> bool:
        results.append(m.call(function, Invocation(call.node, [results[-1], item])) if results else item)
        return True

    for_each(m, as_list(m, members, call.node), call.node, turn)
    return results[-1] if results else Data()


def _filter(m: Machine, call: Invocation) -> Value:
    seq = as_list(m, call.args[-1], call.node) if call.args else Seq()
    tests = as_data(_map(m, call))
    return Seq(more=any_member(seq), marks=seq.marks | frozenset(filter(is_pending, tests.history())), kind=seq.kind)


def _dict(m: Machine, call: Invocation) -> Value:
    made = Dict()
    update_dict(m, made, call.args, call)
    return made


def update_dict(m: Machine, mapping: Dict, sources: list[Value], call: Invocation) -> None:
    for source in sources:
        if isinstance(source, Dict):
            for key, value in source.slots.items():
                m.heap.store(mapping, key, value)
        elif isinstance(source, Seq):
            for pair in source.members():
                key, value = unpack(m, pair, 2, call.node)
                put(m, mapping, with_marks(key, source.marks), value)
        else:
            put(m, mapping, Data(), source)
    for name, value in call.keywords.items():
        put(m, mapping, Const(name) if name != "**" else Data(), value)


def _number(m: Machine, call: Invocation) -> Value:
    value = _first(call)
    if not isinstance(value, Const):
        return as_data(value).copy(parent=None)
    if call.name == "str":
        return Const(str(value.value))
    if call.name == "int" and isinstance(value.value, float) and abs(value.value) < 1e30:
        return Const(int(value.value))
    return value if call.name == type(value.value).__name__ else Data(term=hash((call.name, term_of(value))))


def _path(m: Machine, call: Invocation) -> Value:
    parts = [arg.value for arg in call.args if isinstance(arg, Const) and isinstance(arg.value, str)]
    if len(parts) == len(call.args) and sum(map(len, parts)) < budget.ITEMS:
        return Const(str(PurePosixPath(*parts)))
    return rowwise.mix(m, call)


def _deep_copy(m: Machine, call: Invocation) -> Value:
    value = _first(call)
    return map_data(value, Data.copy) if isinstance(value, Seq | Dict) else clone(value)


def _next(m: Machine, call: Invocation) -> Value:
    seq = as_list(m, _first(call), call.node)
    return seq.items[0] if seq.items else any_member(seq)


def _slice(m: Machine, call: Invocation) -> Value:
    bounds = [NONE, *call.args, NONE] if len(call.args) == 1 else [*call.args, NONE, NONE, NONE]
    return Span(*(None if bound == NONE else bound for bound in bounds[:3]))


def _partial(m: Machine, call: Invocation) -> Value:
    return Partial(_first(call), tuple(call.args[1:]), call.keywords)


FUNCTIONS: dict[str, Builtin] = {
    "len": _len,
    **dict.fromkeys(("range", "xrange", "tqdm.trange"), _range),
    "enumerate": _enumerate,
    **dict.fromkeys(("zip", "itertools.product"), _zip),
    **dict.fromkeys(("list", "tuple", "iter", "reversed", "collections.deque"), to_list),
    **dict.fromkeys(("set", "frozenset"), _set),
    "sorted": sort,
    **dict.fromkeys(("min", "max"), _extreme),
    "sum": lambda m, call: statistics.reduce(m, call),
    "map": _map,
    "filter": _filter,
    **dict.fromkeys(("dict", "collections.OrderedDict"), _dict),
    "collections.defaultdict": lambda m, call: Dict(factory=_first(call) if call.args else None),
    **dict.fromkeys(("int", "float", "str", "abs", "round", "bool"), _number),
    **dict.fromkeys(("any", "all"), lambda m, call: Data(marks=frozenset(filter(is_pending, history_of(*call.args))))),
    **dict.fromkeys(("os.path.join", "pathlib.Path"), _path),
    **dict.fromkeys(("copy.copy", "copy.deepcopy"), _deep_copy),
    "next": _next,
    "functools.reduce": _reduce,
    "open": lambda m, call: m.unknown(call.node, "read").copy(term=hash(("open", term_of(_first(call))))),
    "slice": _slice,
    "functools.partial": _partial,
    **dict.fromkeys(
        ("print", "display", "isinstance", "hasattr", "type", "callable", "id", "repr", "format"),
        lambda m, call: Data(),
    ),
}
