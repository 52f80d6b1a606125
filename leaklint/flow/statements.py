"""Runs statements: each arm of a branch, and a loop's body once for all its unknown turns."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from leaklint.flow import budget, methods, modules, operators
from leaklint.flow.assigned import assigned_in, operands_of
from leaklint.flow.assignment import change_in_place, delete_item
from leaklint.flow.containers import with_marks
from leaklint.flow.expressions import bind, deciding, evaluate
from leaklint.flow.functions import define_class, define_function
from leaklint.flow.heap import Writes
from leaklint.flow.iteration import as_list, for_each
from leaklint.flow.machine import Exit, Machine
from leaklint.flow.marks import NO_HISTORY, History, Scored, only
from leaklint.flow.scoring import choose
from leaklint.flow.tables import as_data
from leaklint.flow.values import NONE, Const, Data, Invocation, Scope, Seq, Value
from leaklint.syntax import ir


def run(m: Machine, block: ir.Block, scope: Scope) -> Exit:
    m.statements += len(block)
    if m.statements > budget.STATEMENTS:
        raise budget.BudgetSpentError
    step = None
    for statement in block:
        step = step if _continues(step, statement) else statement
        if not m.callers and not m.loops and m.unrolled == 1:
            m.site_calls.clear()
        outer, m.statement = m.statement, step
        left = _RUNNERS[type(statement)](m, statement, scope)
        m.statement = outer
        # A notebook goes on after a cell that fails, and a stray `return` at the top level is such a cell.
        if left and not (scope.parent is None and block is m.top_level):
            return left
    return None


def _continues(first: ir.Stmt | None, then: ir.Stmt) -> bool:
    """`x -= centre` and then `x /= spread` are one step."""
    if not (
        isinstance(first, ir.Update) and isinstance(then, ir.Update) and (first.operator, then.operator) == ("-", "/")
    ):
        return False
    return assigned_in((first,)) == assigned_in((then,))


def _evaluate(m: Machine, node: ir.Evaluate, scope: Scope) -> None:
    evaluate(m, node.value, scope)


def _assign(m: Machine, node: ir.Assign, scope: Scope) -> None:
    value = evaluate(m, node.value, scope)
    if m.control and not isinstance(value, Seq):
        value = with_marks(value, m.control)
    for target in node.targets:
        bind(m, target, value, scope)


def _update(m: Machine, node: ir.Update, scope: Scope) -> None:
    old, operand = evaluate(m, node.target, scope), evaluate(m, node.value, scope)
    if isinstance(old, Seq) and node.operator in ("+", "|"):
        methods.extend(m, old, operand, Invocation(node, []))
        return
    m.trace.statement_of.setdefault(node, m.statement or node)
    new = operators.binary(m, node.operator, old, operand, node)
    if isinstance(new, Const) and m.loops:
        new = Data()
    is_array = isinstance(node.target, ir.Name) and as_data(old).is_table
    if is_array and isinstance(old, Data) and isinstance(new, Data) and old.rows == new.rows:
        change_in_place(m, old, new)
    else:
        bind(m, node.target, new, scope)


def _if(m: Machine, node: ir.If, scope: Scope) -> Exit:
    arms: list[tuple[ir.Block, History, bool]] = []
    control = NO_HISTORY
    for condition, body in node.arms:
        test = evaluate(m, condition, scope)
        known = operators.truth(test)
        if known and m.loops and _is_first_turn(condition, body):
            known = None
        if known is False:
            continue
        control |= deciding(test)
        if as_data(test).kind == "contest":
            _contest(m, node, condition, as_data(test))
        arms.append((body, control, as_data(test).kind == "nulls"))
        if known:
            break
    else:
        arms.append((node.orelse, control, False))
    if len(arms) == 1:
        return run(m, arms[0][0], scope)
    left = _branch(m, scope, [partial(_run_arm, m, scope, *arm) for arm in arms])
    if any(isinstance(last, ir.Jump) and last.kind == "continue" for body, _, _ in arms for last in body[-1:]):
        m.control |= control  # the rest of the turn depends on the test too
    return left


def _is_first_turn(condition: ir.Expr, body: ir.Block) -> bool:
    """`if best is None: best = …` holds only once, although the one turn that is interpreted is the first."""
    return not assigned_in(body).isdisjoint(operands_of(condition))


def _contest(m: Machine, node: ir.If | ir.While, condition: ir.Expr, test: Data) -> None:
    """A score that is compared with the best so far, or with a rival's, to decide what is kept."""
    if (
        isinstance(condition, ir.Binary)
        and isinstance(condition.right, ir.Constant)
        and not isinstance(condition.left, ir.Binary)
    ):
        return  # a fixed bar, and no rival
    scores = sorted({mark.score for mark in only(Scored, test.history())}, key=lambda score: score.born)
    assigned = assigned_in((node,))
    keeps_best = not assigned.isdisjoint(operands_of(condition))
    between_rivals = assigned and len({score.fit for score in scores}) > 1
    repeated = m.unrolled > 1 or any(loop.kind != "rows" for loop in m.loops)
    if (keeps_best and (repeated or m.callers)) or between_rivals or (repeated and isinstance(condition, ir.Name)):
        choose(m, scores, condition)


def _run_arm(m: Machine, scope: Scope, body: ir.Block, control: History, filling: bool) -> Exit:
    outer, m.filling = m.filling, m.filling or filling
    with m.controlled_by(control):
        left = run(m, body, scope)
    m.filling = outer
    return left


def _branch(m: Machine, scope: Scope, arms: list[Callable[[], Exit]]) -> Exit:
    exits: list[Exit] = []
    writes = [m.heap.attempt(lambda arm=arm: exits.append(arm())) for arm in arms]  # type: ignore[misc]
    kept: list[Writes] = [written for written, left in zip(writes, exits, strict=True) if left is None]
    for written, left in zip(writes, exits, strict=True):
        # An arm that returns takes its variables with it, but not what it did to objects.
        lasting = {place: value for place, value in written.items() if left != "return" or place[0] is not scope}
        if left not in (None, "raise") and lasting:
            kept.append(lasting if None not in exits else {**kept[0], **lasting})
    m.heap.merge(kept)
    if None in exits:
        return None
    return next((left for left in ("continue", "break", "return") if left in exits), "raise")


def _forget_constants(m: Machine, body: ir.Block, scope: Scope) -> None:
    """A counter or flag that the body changes has no one value in a turn that stands for all."""
    for name in assigned_in(body):
        value = scope.slots.get(name)
        if isinstance(value, Const) and isinstance(value.value, int | float):
            m.heap.store(scope, name, Data())


def _for(m: Machine, node: ir.For, scope: Scope) -> Exit:
    depth = len(m.loops)
    returned = False

    def turn(item: Value) -> bool:
        nonlocal returned
        if len(m.loops) > depth:
            _forget_constants(m, node.body, scope)
        bind(m, node.target, item, scope)
        with m.controlled_by(NO_HISTORY):
            left = run(m, node.body, scope)
        returned = left == "return" and len(m.loops) == depth
        return left in (None, "continue")

    for_each(m, as_list(m, evaluate(m, node.iterable, scope), node.iterable), node, turn)
    return "return" if returned else run(m, node.orelse, scope)


def _while(m: Machine, node: ir.While, scope: Scope) -> Exit:
    _forget_constants(m, node.body, scope)
    with m.looping(node, "other"), m.controlled_by(NO_HISTORY):
        test = evaluate(m, node.test, scope)
        if as_data(test).kind == "contest":
            _contest(m, node, node.test, as_data(test))
        if operators.truth(test) is not False:
            run(m, node.body, scope)
    return run(m, node.orelse, scope)


def _with(m: Machine, node: ir.With, scope: Scope) -> Exit:
    for context, target in node.items:
        value = evaluate(m, context, scope)
        if target is not None:
            bind(m, target, value, scope)
    return run(m, node.body, scope)


def _try(m: Machine, node: ir.Try, scope: Scope) -> Exit:
    left = run(m, node.body, scope)
    if node.handlers:
        handlers: list[Callable[[], Exit]] = [partial(run, m, handler, scope) for handler in node.handlers]
        returns = len(scope.returns)
        left = _branch(m, scope, [lambda: left, *handlers])
        # What a handler returns is the special case, like an early return.
        scope.returns[:] = [*scope.returns[returns:], *scope.returns[:returns]]
    return run(m, node.final, scope) or left


def _return(m: Machine, node: ir.Return, scope: Scope) -> Exit:
    value = evaluate(m, node.value, scope) if node.value else NONE
    scope.returns.append(with_marks(value, m.control) if not isinstance(value, Seq) else value)
    return "return"


def _delete(m: Machine, node: ir.Delete, scope: Scope) -> None:
    for target in node.targets:
        if isinstance(target, ir.Subscript):
            delete_item(m, evaluate(m, target.owner, scope), evaluate(m, target.index, scope), target)


def _outer(m: Machine, node: ir.Outer, scope: Scope) -> None:
    for name in node.names:
        holder = scope.module() if node.kind == "global" else scope.parent or scope
        while name not in holder.slots and holder.parent:
            holder = holder.parent
        scope.outer[name] = holder


def _function(m: Machine, node: ir.FunctionDef, scope: Scope) -> None:
    if not any(getattr(decorator, "name", "") in ("setter", "deleter") for decorator in node.decorators):
        m.heap.store(scope, node.name, define_function(m, node, scope))


_RUNNERS: dict[type, Callable[[Machine, Any, Scope], Exit]] = {
    ir.Evaluate: _evaluate,
    ir.Assign: _assign,
    ir.Update: _update,
    ir.Declare: lambda m, node, scope: None,
    ir.Delete: _delete,
    ir.If: _if,
    ir.For: _for,
    ir.While: _while,
    ir.With: _with,
    ir.Try: _try,
    ir.FunctionDef: _function,
    ir.ClassDef: lambda m, node, scope: m.heap.store(scope, node.name, define_class(m, node, scope)),
    ir.Return: _return,
    ir.Jump: lambda m, node, scope: node.kind,
    ir.Import: modules.run_import,
    ir.ImportFrom: modules.run_import_from,
    ir.Outer: _outer,
    ir.Run: modules.run_script,
}
