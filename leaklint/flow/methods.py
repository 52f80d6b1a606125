"""The methods of lists, dicts and strings."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from leaklint.flow import operators
from leaklint.flow.builtins import sort, to_list, update_dict
from leaklint.flow.containers import any_member, append, concatenated, entries, gathered, key_of, look_up, map_data, put
from leaklint.flow.effects import rowwise
from leaklint.flow.heap import join
from leaklint.flow.iteration import as_list
from leaklint.flow.machine import Machine
from leaklint.flow.tables import as_data, history_of
from leaklint.flow.values import NONE, Const, Data, Dict, Invocation, Seq, Value


def list_method(m: Machine, seq: Seq, name: str, call: Invocation) -> Value | None:
    """None if lists have no such method: the list then stands for an array."""
    value = call.args[-1] if call.args else NONE
    if name in ("append", "add", "insert", "appendleft"):
        append(m, seq, value, call.node)
    elif name in ("extend", "update"):
        extend(m, seq, value, call)
    elif name in ("remove", "discard"):
        m.heap.become(
            seq, replace(operators.difference(seq, value, call.node), marks=seq.marks | m.control | history_of(value))
        )
    elif name == "sort":
        m.heap.become(seq, sort(m, Invocation(call.node, [seq], call.keywords)))
    elif name == "pop":
        last = seq.items[-1] if seq.items and not call.args and seq.more is None else any_member(seq)
        m.heap.become(seq, Seq(more=any_member(seq), marks=seq.marks | history_of(*call.args), kind=seq.kind))
        return last
    elif name == "difference":
        return operators.difference(seq, value, call.node)
    elif name in ("union", "intersection"):
        return concatenated(seq, as_list(m, value, call.node), call.node)
    elif name == "index":
        return Data(marks=history_of(*call.args) if not as_data(value).rows else frozenset())
    elif name == "copy":
        return to_list(m, Invocation(call.node, [seq]))
    elif name not in ("reverse", "clear"):
        return None
    return NONE


def extend(m: Machine, seq: Seq, more: Value, call: Invocation) -> None:
    turns = [loop for loop in m.loops if loop.born > seq.born]
    added = as_list(m, map_data(more, lambda table: gathered(m, table, turns, call.node)), call.node)
    if turns and added.items:
        for item in added.items:
            append(m, seq, item, call.node)
        added = replace(added, items=())
    m.heap.become(seq, concatenated(seq, replace(added, marks=added.marks | m.control), call.node))


def dict_method(m: Machine, mapping: Dict, name: str, call: Invocation) -> Value | None:
    known, other = entries(mapping)
    key, default, *_ = (*call.args, NONE, NONE)
    if name in ("keys", "values", "items"):
        view: Callable[[tuple[Value, Value]], Value] = Seq if name == "items" else lambda pair: pair[name == "values"]
        return Seq(tuple(map(view, known)), other and view(other))
    if name in ("get", "pop", "setdefault"):
        found = look_up(mapping, key)
        if name == "pop" and isinstance(key, Const):
            m.heap.remove(mapping, key_of(key))
        if name == "setdefault" and found is None:
            put(m, mapping, key, default)
        return default if found is None else found if isinstance(key, Const) and other is None else join(found, default)
    if name == "update":
        update_dict(m, mapping, call.args, call)
        return NONE
    return Dict(slots=dict(mapping.slots)) if name == "copy" else None


def string_method(m: Machine, text: str, name: str, call: Invocation) -> Value:
    plain = [arg.value for arg in call.args if isinstance(arg, Const) and isinstance(arg.value, str)]
    if len(plain) == len(call.args) <= 1 and not call.keywords:
        if name in ("lower", "upper", "strip") and not plain:
            return Const(getattr(text, name)())
        if name in ("startswith", "endswith") and plain:
            return Const(getattr(text, name)(plain[0]))
        if name == "split" and plain != [""]:
            return Seq(tuple(map(Const, text.split(plain[0] if plain else None))))
    if name == "format" and len(pieces := text.split("{}")) == len(call.args) + 1:
        return operators.formatted(
            [part for pair in zip(map(Const, pieces), (*call.args, Const("")), strict=True) for part in pair]
        )
    if name == "find" and len(plain) == len(call.args) == 1:
        return Const(text.find(plain[0]))
    mixed = as_data(rowwise.mix(m, call))
    return mixed.copy(term=hash((text, name, mixed.term)))
