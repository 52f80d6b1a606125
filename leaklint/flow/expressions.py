"""Evaluates expressions, and binds assignment targets."""

from __future__ import annotations

import builtins as python_builtins
from collections.abc import Callable
from typing import Any

from leaklint.flow import budget, calls, operators
from leaklint.flow.assignment import set_item
from leaklint.flow.attributes import get_attribute, set_attribute
from leaklint.flow.columns import drop
from leaklint.flow.containers import append, concatenated, put, with_marks
from leaklint.flow.effects.frames import join_columns
from leaklint.flow.effects.sampling import stacked
from leaklint.flow.functions import define_function
from leaklint.flow.heap import join
from leaklint.flow.indexing import get_item
from leaklint.flow.iteration import as_list, for_each, unpack
from leaklint.flow.machine import Machine
from leaklint.flow.marks import NO_HISTORY, Chosen, History, Scored, is_pending
from leaklint.flow.scoring import compare_with_truth
from leaklint.flow.selection import on_sides
from leaklint.flow.tables import as_data, blur, combine
from leaklint.flow.values import (
    NONE,
    OTHER_VALUE,
    Const,
    Data,
    Dict,
    External,
    Invocation,
    Scope,
    Seq,
    Span,
    Super,
    Value,
)
from leaklint.syntax import ir

_BUILTINS = frozenset(vars(python_builtins)) | {"display", "xrange"}


def evaluate(m: Machine, node: ir.Expr, scope: Scope) -> Value:
    return _EVALUATORS[type(node)](m, node, scope)


def _name(m: Machine, node: ir.Name, scope: Scope) -> Value:
    name = node.name
    holder: Scope | None = scope
    while holder is not None:
        if (found := holder.slots.get(name)) is not None:
            return found
        holder = holder.parent
    module = scope.module()
    if name in _BUILTINS:
        return External(name)
    # A notebook often relies on imports that were made in another, and a class's name says where it is from.
    distinctive = (name[:1].isupper() and not name.isupper()) or "_" in name.strip("_")
    packages = m.catalog.packages if distinctive else module.starred
    if path := m.catalog.aliases.get(name) or m.catalog.guess(name, module.starred) or m.catalog.guess(name, packages):
        return External(path)
    module.slots[name] = m.unknown(node)
    module.slots[name].born = 0  # type: ignore[attr-defined]
    return module.slots[name]


def _call(m: Machine, node: ir.Call, scope: Scope) -> Value:
    m.trace.statement_of.setdefault(node, m.statement or node)
    callee = node.callee
    if isinstance(callee, ir.Name) and callee.name == "super":
        return _super(scope)
    name = callee.name if isinstance(callee, ir.Attribute) else None
    target = evaluate(m, callee.owner if isinstance(callee, ir.Attribute) else callee, scope)
    describing = m.describing
    if isinstance(target, External):
        target, name = External(f"{target.path}.{name}") if name else target, None
        api = m.catalog.resolve(target.path)
        m.describing = describing or (api is not None and api.effect == "plots")
    elif name and (api := m.catalog.data_methods.get(name)) and isinstance(target, Data):
        m.describing = describing or api.effect == "plots"
    call = _invocation(m, node, scope)
    m.describing = describing
    if name is None:
        call.name = getattr(callee, "name", "")
        return calls.call_value(m, target, call)
    assert isinstance(callee, ir.Attribute)
    call.written.append((target, callee.owner))
    call.name = name
    return calls.call_method(m, target, name, call)


def _invocation(m: Machine, node: ir.Call, scope: Scope) -> Invocation:
    call = Invocation(node, [])
    for arg in node.args:
        if isinstance(arg, ir.Starred):
            seq = as_list(m, evaluate(m, arg.value, scope), arg)
            call.args += seq.members()
            call.spread = seq.more is not None
        else:
            call.args.append(value := evaluate(m, arg, scope))
            call.written.append((value, arg))
    for name, arg in node.keywords:
        value = evaluate(m, arg, scope)
        if name is None and isinstance(value, Dict):
            call.keywords |= {key: each for key, each in value.slots.items() if isinstance(key, str)}
            if OTHER_VALUE in value.slots:
                call.keywords["**"] = value.slots[OTHER_VALUE]
        else:
            call.keywords[name or "**"] = value
            call.written.append((value, arg))
    return call


def _super(scope: Scope) -> Value:
    holder: Scope | None = scope
    while holder and not holder.method_of:
        holder = holder.parent
    return Super(*holder.method_of) if holder and holder.method_of else Data()


def _subscript(m: Machine, node: ir.Subscript, scope: Scope) -> Value:
    owner, key = evaluate(m, node.owner, scope), evaluate(m, node.index, scope)
    if isinstance(owner, External) and (api := m.catalog.resolve(owner.path)) and "subscripted" in api.traits:
        tables = [as_data(part) for part in (key.members() if isinstance(key, Seq) and key.members() else [key])]
        return join_columns(tables, node) if api.effect == "joins" else stacked(m, tables, node)
    return get_item(m, owner, key, node)


def _slice(m: Machine, node: ir.Slice, scope: Scope) -> Value:
    bounds = [evaluate(m, bound, scope) if bound else NONE for bound in (node.lower, node.upper, node.step)]
    return Span(*(None if bound == NONE else bound for bound in bounds))


def _binary(m: Machine, node: ir.Binary, scope: Scope) -> Value:
    m.trace.statement_of.setdefault(node, m.statement or node)
    left = evaluate(m, node.left, scope)
    if node.operator not in ("and", "or"):
        outer, m.describing = m.describing, m.describing or node.operator == "/"
        right = evaluate(m, node.right, scope)
        m.describing = outer
        return operators.binary(m, node.operator, left, right, node)
    known = operators.truth(left)
    if known is not None and known == (node.operator == "or") and not (known and m.loops):
        return left
    right = evaluate(m, node.right, scope)
    if known is not None:
        return right if known != (node.operator == "or") or as_data(right).kind == "contest" else left
    if not isinstance(left, Data) or not isinstance(right, Data):
        return right if node.operator == "and" and right == Const(False) else join(left, right)
    if node.operator == "and" and left.single and (hits := compare_with_truth(m, left, right, node)):
        return hits
    kinds = {left.kind, right.kind}
    if kinds == {"excludes"} and node.operator == "and":
        return left.copy(options=left.options + right.options)
    kind = next((kind for kind in ("contest", "nulls") if kind in kinds), "")
    return combine([left, right], None, node).copy(kind=kind)


def deciding(test: Value) -> History:
    """What a condition passes on to the names and numbers that depend on it."""
    if not isinstance(test, Data) or (test.is_table):
        return NO_HISTORY
    return frozenset(mark for mark in test.history() if type(mark) in (Scored, Chosen) or is_pending(mark))


def _conditional(m: Machine, node: ir.Conditional, scope: Scope) -> Value:
    test = evaluate(m, node.test, scope)
    if (known := operators.truth(test)) is not None:
        return evaluate(m, node.body if known else node.orelse, scope)
    result = join(evaluate(m, node.body, scope), evaluate(m, node.orelse, scope))
    if isinstance(test, Data) and test.single and test.rows and isinstance(result, Data):
        # A row's value that depends on a test of that row is a function of the row.
        return combine([result, test], "impute" if test.kind == "nulls" else "fit", node)
    return with_marks(result, deciding(test))


def _collection(m: Machine, node: ir.Collection, scope: Scope) -> Value:
    if not any(isinstance(item, ir.Starred) for item in node.items):
        return Seq(tuple([evaluate(m, item, scope) for item in node.items[: budget.ITEMS]]))
    whole = Seq()
    for item in node.items:
        value = evaluate(m, item, scope)
        whole = concatenated(whole, as_list(m, value, item) if isinstance(item, ir.Starred) else Seq((value,)), node)
    return whole


def _dictionary(m: Machine, node: ir.Dictionary, scope: Scope) -> Value:
    made = Dict()
    for key, entry in node.entries:
        value = evaluate(m, entry, scope)
        if key is None and isinstance(value, Dict):
            made.slots |= value.slots
        else:
            put(m, made, evaluate(m, key, scope) if key else Data(), value)
    return made


def _comprehension(m: Machine, node: ir.Comprehension, scope: Scope) -> Value:
    inner = Scope(scope.path, scope)
    made: Seq | Dict = Dict() if node.key else Seq()

    def emit(tests: list[Data]) -> None:
        value = evaluate(m, node.element, inner)
        if isinstance(made, Dict) and node.key:
            put(m, made, evaluate(m, node.key, inner), value)
        elif isinstance(made, Seq):
            append(m, made, _filtered(value, tests), node)
            made.certain = made.certain and not tests

    def clause(position: int, tests: list[Data]) -> None:
        if position == len(node.clauses):
            with m.controlled_by(NO_HISTORY.union(*map(deciding, tests))):
                emit(tests)
            return
        current = node.clauses[position]

        def turn(item: Value) -> bool:
            bind(m, current.target, item, inner)
            results = [evaluate(m, condition, inner) for condition in current.conditions]
            if False not in map(operators.truth, results):
                clause(position + 1, [*tests, *(as_data(test) for test in results if operators.truth(test) is None)])
            return True

        for_each(m, as_list(m, evaluate(m, current.iterable, inner), node), node, turn)

    clause(0, [])
    return made


def _filtered(element: Value, tests: list[Data]) -> Value:
    if isinstance(element, Const) and any(test.kind != "present" for test in tests):
        return Data(kind="labels")  # it may or may not be in the list
    if not isinstance(element, Data):
        return element
    for test in tests:
        if element.kind == "labels":
            kept = drop(element, test.options) if test.kind == "excludes" else blur(element)
            element = kept.copy(kind="labels", single=element.single)
        elif (
            test.sides
            and element.rows
            and test.single is element.single
            and len(tests) == 1
            and (test.name or element.kind == "index")
        ):
            element = on_sides(element, test.sides)
    return element


def _formatted(m: Machine, node: ir.Formatted, scope: Scope) -> Value:
    return operators.formatted([evaluate(m, part, scope) for part in node.parts])


def _walrus(m: Machine, node: ir.Walrus, scope: Scope) -> Value:
    value = evaluate(m, node.value, scope)
    m.heap.store(scope.outer.get(node.name, scope), node.name, value)
    return value


def _yield(m: Machine, node: ir.Yield, scope: Scope) -> Value:
    value = evaluate(m, node.value, scope) if node.value else NONE
    scope.yields = scope.yields or Seq(born=scope.born, bundled=True)
    for member in as_list(m, value, node).members() if node.delegates else (value,):
        append(m, scope.yields, member, node)
    return Data()


def bind(m: Machine, target: ir.Expr, value: Value, scope: Scope) -> None:
    if isinstance(target, ir.Name):
        m.heap.store(scope.outer.get(target.name, scope), target.name, value)
        if isinstance(value, Data) and value.rows and value.kind != "index" and not value.single:
            for side in value.rows[0].sides:
                m.trace.part_names.setdefault((side.split.node, side.held), target)
    elif isinstance(target, ir.Collection):
        _bind_each(m, target, value, scope)
    elif isinstance(target, ir.Subscript):
        set_item(m, evaluate(m, target.owner, scope), evaluate(m, target.index, scope), value, target)
    elif isinstance(target, ir.Attribute):
        set_attribute(m, evaluate(m, target.owner, scope), target.name, value, target)
    elif isinstance(target, ir.Starred):
        bind(m, target.value, value, scope)


def _bind_each(m: Machine, target: ir.Collection, value: Value, scope: Scope) -> None:
    star = next((i for i, item in enumerate(target.items) if isinstance(item, ir.Starred)), None)
    if star is not None and isinstance(value, Seq) and value.more is None:
        end = max(star, len(value.items) - (len(target.items) - star - 1))
        value = Seq((*value.items[:star], Seq(value.items[star:end]), *value.items[end:]))
    for item, part in zip(target.items, unpack(m, value, len(target.items), target), strict=True):
        bind(m, item, part, scope)


_EVALUATORS: dict[type, Callable[[Machine, Any, Scope], Value]] = {
    ir.Name: _name,
    ir.Constant: lambda m, node, scope: Const(node.value),
    ir.Opaque: lambda m, node, scope: m.unknown(node),
    ir.Attribute: lambda m, node, scope: get_attribute(m, evaluate(m, node.owner, scope), node.name, node),
    ir.Call: _call,
    ir.Subscript: _subscript,
    ir.Slice: _slice,
    ir.Starred: lambda m, node, scope: evaluate(m, node.value, scope),
    ir.Binary: _binary,
    ir.Unary: lambda m, node, scope: operators.unary(node.operator, evaluate(m, node.operand, scope), node),
    ir.Conditional: _conditional,
    ir.Collection: _collection,
    ir.Dictionary: _dictionary,
    ir.Comprehension: _comprehension,
    ir.Formatted: _formatted,
    ir.Walrus: _walrus,
    ir.Yield: _yield,
    ir.Lambda: define_function,
}
