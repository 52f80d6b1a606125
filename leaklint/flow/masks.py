"""Comparisons, and the masks that they make."""

from __future__ import annotations

from leaklint.flow.columns import names_in
from leaklint.flow.containers import key_of
from leaklint.flow.machine import Machine
from leaklint.flow.marks import Chosen, Scored, is_pending, only
from leaklint.flow.rows import Side, Split, is_guessed, share_source, sides_of, source_names
from leaklint.flow.scoring import compare_with_truth
from leaklint.flow.tables import as_data, combine, history_of
from leaklint.flow.values import NONE, OTHER_KEY, OTHER_VALUE, Const, Data, Dict, Seq, Value, term_of
from leaklint.syntax import ir

# Each comparison as a test and a side of it, so that `a < b` and `a >= b` divide rows alike.
_MASKS = {
    "==": ("==", True),
    "!=": ("==", False),
    "<": (">=", False),
    ">=": (">=", True),
    ">": (">", True),
    "<=": (">", False),
}


_MIRRORED = {"<": ">", ">": "<", "<=": ">=", ">=": "<="}


def compare(m: Machine, op: str, left: Value, right: Value, node: ir.Node) -> Value:
    if NONE in (left, right) and op in ("is", "is not", "==", "!="):
        other = right if left == NONE else left
        known = not isinstance(other, Data) or (
            not is_guessed(other.rows) and (other.rows or other.options or other.history())
        )
        return Const(op in ("is not", "!=")) if known else Data()
    if op in ("is", "is not"):
        return Data()
    if isinstance(left, Data) and left.kind == "labels" and op in ("!=", "not in", "==", "in"):
        names = names_in(right)
        excludes = names and op in ("!=", "not in")
        return Data(marks=history_of(right), options=tuple(names or ()), kind="excludes" if excludes else "")
    if op in ("in", "not in"):
        return _membership(op, left, right, node)
    a, b = as_data(left), as_data(right)
    if op in ("==", "!=") and (hits := compare_with_truth(m, a, b, node)):
        return hits
    result = combine([a, b], "fit", node)
    if op not in ("==", "!=") and only(Scored, result.history()) and not (result.is_table):
        return result.copy(kind="contest")
    if not result.rows:
        return result
    if result.rows != a.rows:
        a, left, right, op = b, right, left, _MIRRORED.get(op, op)
    test, held = _MASKS[op]
    tested = a.merged()
    drawn = a.rows[0].source.kind == "generated" and tested.origins == source_names(a.rows)
    key = hash(
        (test, tested.origins if (a.name and tested.copies) or a.kind == "index" else term_of(left), term_of(right))
    )
    split = Split(key, node, "mask", key if drawn else 0, tested.origins | source_names(a.rows), by_class=test == "==")
    split.turn = m.loops[-1] if m.loops and (b.single or (b.options and not b.rows)) and not a.single else None
    if test != "==" and a.name and isinstance(right, Const) and type(right.value) is int:
        split.bound = hash(tested.origins), right.value + (test == ">")
    return result.copy(sides=frozenset({Side(split, held)}), term=hash((key, held)))


def _membership(op: str, item: Value, within: Value, node: ir.Node) -> Value:
    if isinstance(item, Const):
        if (
            isinstance(within, Seq)
            and within.certain
            and within.items
            and not within.marks
            and all(isinstance(member, Const) for member in within.members())
        ):
            return Const((item in within.items) == (op == "in"))
        if isinstance(within, Dict) and OTHER_VALUE not in within.slots and key_of(item) is not OTHER_KEY:
            return Const((key_of(item) in within.slots) == (op == "in"))
        if as_data(within).kind == "labels" and op == "in":
            return Data(marks=history_of(within), kind="present")
    tested, among = as_data(item), as_data(within)
    if (
        among.kind == "index"
        and share_source(tested.rows, among.rows)
        and (sides := sides_of(among.rows) - sides_of(tested.rows))
    ):
        found = tested.derive(sides=sides, kind=tested.kind)
        return found if op == "in" else inverted(found, node)
    learned = frozenset(mark for mark in history_of(within) if type(mark) in (Scored, Chosen) or is_pending(mark))
    if tested.is_table:
        side = Side(Split(hash(("in", term_of(within))), node, "mask", columns=tested.merged().origins), op == "in")
        return combine([tested, Data(marks=learned)], "fit", node).copy(sides=frozenset({side}))
    return Data(marks=learned)


def on_masks(op: str, a: Data, b: Data, node: ir.Node) -> Data:
    both = combine([a, b], "fit", node)
    kind = "nulls" if "nulls" in (a.kind, b.kind) else ""
    if op == "&":
        return both.copy(sides=a.sides | b.sides, kind=kind)
    neither = Split(hash(("|", a.sides, b.sides)), node, "mask", columns=both.merged().origins)
    return both.copy(sides=frozenset({Side(neither, True)}), kind=kind)


def inverted(mask: Data, node: ir.Node) -> Data:
    sides = frozenset(side.other() for side in mask.sides)
    if len(sides) > 1 or (not sides and mask.is_table):
        sides = frozenset({Side(Split(hash(("at", term_of(mask))), node, "mask"), False)})
    kind = mask.kind if mask.kind in ("nulls", "contest") else ""
    return mask.derive(sides=sides, term=hash(("~", term_of(mask))), kind=kind)
