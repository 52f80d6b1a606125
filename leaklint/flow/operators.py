"""Python's operators, on constants, lists, numbers and tables."""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

from leaklint.flow import budget
from leaklint.flow.columns import drop, names_in
from leaklint.flow.containers import concatenated, copies, key_of
from leaklint.flow.machine import Machine
from leaklint.flow.marks import WEIGHTS, History, Learned, Predicted, Use, only
from leaklint.flow.masks import compare, inverted, on_masks
from leaklint.flow.rows import is_guessed, overlap, share_source, sides_of, source_names, stack
from leaklint.flow.scoring import compare_with_truth
from leaklint.flow.selection import without
from leaklint.flow.tables import as_data, blur, combine, history_of, leader, on_top
from leaklint.flow.values import Column, Const, Data, Dict, Either, Seq, Value, term_of
from leaklint.syntax import ir

_LARGEST_NUMBER, _LARGEST_EXPONENT = 1e30, 100
_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": lambda base, exponent: base**exponent if abs(exponent) <= _LARGEST_EXPONENT else math.inf,
}
_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "is": operator.eq,
    "is not": operator.ne,
    "in": lambda item, within: item in within,
    "not in": lambda item, within: item not in within,
}
_USES: dict[str, Use] = {"-": "scale", "/": "scale", "*": "scale", "//": "scale"}


def truth(value: Value) -> bool | None:
    if isinstance(value, Const):
        return bool(value.value)
    if isinstance(value, Seq):
        return True if value.items and value.certain and not value.marks else None
    return None if isinstance(value, Data | Dict | Either) else True


def binary(m: Machine, op: str, left: Value, right: Value, node: ir.Node) -> Value:
    if isinstance(left, Const) and isinstance(right, Const) and (folded := _fold(op, left.value, right.value)):
        return folded
    if op in _COMPARISONS:
        return compare(m, op, left, right, node)
    if op in ("+", "%") and _is_text(left) and not isinstance(right, Seq):
        if op == "+":
            return formatted([left, right])
        if isinstance(left, Const) and len(pieces := re.split("%[ds]", left.value)) == 2:
            return formatted([Const(pieces[0]), right, Const(pieces[1])])
    if isinstance(left, Seq) or isinstance(right, Seq):
        if (listed := _on_lists(op, left, right, node)) is not None:
            return listed
    elif isinstance(left, Dict) and isinstance(right, Dict):
        return Dict(slots=left.slots | right.slots)
    a, b = as_data(left), as_data(right)
    with_a_number = (not a.rows and not b.rows) or "counter" in (a.kind, b.kind) or a.length_of or b.length_of
    if with_a_number and not any(table.is_table for table in (a, b)):
        return _on_numbers(op, left, right, node)
    if (op == "&" or (op == "*" and a.single and b.single)) and (hits := compare_with_truth(m, a, b, node)):
        return hits
    if op in ("&", "|") and (a.sides or b.sides):
        return on_masks(op, a, b, node)
    if op == "-" and (errors := compare_with_truth(m, a, b, node)):
        return errors
    if op == "@" and a.rows and b.rows and not a.single and (a.kind == "transposed" or share_source(a.rows, b.rows)):
        return summed_product(m, a, b, node)
    if op == "+" and _are_lists_of_rows(a, b):
        return on_top([a, b])
    if op == "-":
        a, b = _without_offsets(a), _without_offsets(b)
    return combine([a, b], _USES.get(op, "fit"), node).copy(term=hash((op, term_of(left), term_of(right))))


def summed_product(m: Machine, a: Data, b: Data, node: ir.Node) -> Data:
    """`X.T @ y` sums over rows: it is a statistic of both."""
    inputs = a.merged().origins | b.merged().origins | source_names(a.rows + b.rows)
    rows = leader([a, b]).rows if sides_of(a.rows) or sides_of(b.rows) else stack([a.rows, b.rows])
    return Data(rest=Column(history=frozenset({Learned(node, None, rows, WEIGHTS, inputs, callers=m.callers)})))


def _is_text(value: Value) -> bool:
    known = (value.value,) if isinstance(value, Const) else as_data(value).options if isinstance(value, Data) else ()
    return bool(known) and isinstance(known[0], str)


def _fold(op: str, left: Any, right: Any) -> Const | None:
    numbers = all(isinstance(operand, int | float) for operand in (left, right))
    joined = op == "+" and isinstance(left, str) and isinstance(right, str) and len(left + right) <= budget.ITEMS
    compute = _COMPARISONS.get(op) or (_ARITHMETIC.get(op) if numbers or joined else None)
    if compute is None:
        return None
    try:
        result = compute(left, right)
    except (TypeError, ArithmeticError):
        return None
    return None if numbers and abs(result) > _LARGEST_NUMBER else Const(result)


def _on_lists(op: str, left: Value, right: Value, node: ir.Node) -> Value | None:
    if op == "*" and isinstance(left, Seq) and not as_data(right).rows:
        member = as_data(left)
        if member.rows and not member.single and not is_guessed(member.rows):
            member = member.derive(marks=member.marks | {copies((), member.rows, node)})
        return Seq(more=member, marks=left.marks)
    if op in ("+", "|"):
        if not all(
            isinstance(side, Seq) or not as_data(side).rows or is_guessed(as_data(side).rows) for side in (left, right)
        ):
            return on_top([as_data(left), as_data(right)])
        first, second = (side if isinstance(side, Seq) else Seq(more=side) for side in (left, right))
        return concatenated(first, second, node)
    if op == "-" and isinstance(left, Seq) and isinstance(right, Seq):
        return difference(left, right, node)
    return None


def difference(names: Seq, removed: Value, node: ir.Node) -> Seq:
    gone = names_in(removed)
    marks = names.marks | history_of(removed)
    more = names.more
    if isinstance(more, Data) and more.kind == "index" and as_data(removed).rows:
        return replace(names, more=without(more, as_data(removed), node).copy(single=more.single))
    if isinstance(more, Data) and more.kind == "labels":
        more = drop(more, gone or ()).copy(single=more.single)
        more = more if gone else more.map_columns(lambda c: c._replace(copies=frozenset()), kind="labels")
    items = tuple(item for item in names.items if key_of(item) not in (gone or ()))
    if gone is None and items:  # any of them may be gone
        return Seq(more=Data(rest=Column(history=history_of(*items))), marks=marks)
    return replace(names, items=items, more=more, marks=marks)


def _on_numbers(op: str, left: Value, right: Value, node: ir.Node) -> Data:
    a, b = as_data(left), as_data(right)
    result = combine([a.derive(rows=()), b.derive(rows=())], None, node) if a.history() or b.history() else Data()
    operands = term_of(left), term_of(right)
    result.term = hash((op, frozenset(operands) if op in ("+", "*") else operands))
    result.single = next((side.single for side in (a, b) if side.single and not side.rows), None)
    result.stride = a.stride or b.stride if op in ("+", "-") else None
    counter = next((side for side in (a, b) if side.kind == "counter"), None)
    if counter and op in ("+", "-"):
        return result.copy(kind="counter", single=counter.single, sides=counter.sides, length_of=counter.length_of)
    if op in ("+", "-") and a.share in (0, 1) and not b.length_of:
        result.length_of = a.length_of
    for length, factor in ((a, right), (b, left)):
        if op == "*" and length.share and isinstance(factor, Const) and isinstance(factor.value, float):
            result.length_of, result.share = length.length_of, length.share * factor.value
    return result


def _are_lists_of_rows(a: Data, b: Data) -> bool:
    """Adding different rows element by element makes no sense, so this `+` joins two lists."""
    real = all(t.rows and not t.single and t.rows[0].source.kind == "read" for t in (a, b))
    return real and not overlap(a.rows, b.rows) and not only(Predicted, a.history() | b.history())


def _without_offsets(table: Data) -> Data:
    """Subtracting a first date or a lowest value only moves the origin."""

    def keep(marks: History) -> History:
        return frozenset(
            k
            for k in marks
            if not (type(k) is Learned and k.use is None and k.name in ("min", "max") and not k.grouped)
        )

    return table if table.rows or not table.history() else table.map_history(keep)


def unary(op: str, operand: Value, node: ir.Node) -> Value:
    if op == "not" and (known := truth(operand)) is not None:
        return Const(not known)
    if isinstance(operand, Const):
        return Const(-operand.value) if op == "-" and isinstance(operand.value, int | float) else operand
    table = as_data(operand)
    if op in ("~", "not"):
        return inverted(table, node)
    negated = op == "-" and table.kind != "negative"
    return table.derive(term=hash((op, term_of(operand))), kind="negative" if negated else "")


def formatted(parts: Sequence[Value]) -> Value:
    """Text put together from parts. A loop variable among them gives one text for each of its values."""
    choices = [(part.value,) if isinstance(part, Const) else as_data(part).options for part in parts]
    if all(isinstance(part, Const) for part in parts):
        return Const("".join(str(options[0]) for options in choices)[: budget.ITEMS])
    rows = [
        part for part in parts if isinstance(part, Data) and part.rows and (part.single or not is_guessed(part.rows))
    ]
    texts = ("".join(map(str, chosen))[: budget.ITEMS] for chosen in product(*choices))
    options = tuple(texts) if math.prod(map(len, choices)) <= budget.NAMES else ()
    return (blur(rows[0]) if rows else Data()).copy(term=hash(tuple(map(term_of, parts))), options=options)
