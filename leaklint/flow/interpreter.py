"""Runs a file from the top, then each function and class of it that nothing called."""

from __future__ import annotations

from functools import partial

from leaklint.catalog.apis import Catalog
from leaklint.flow import budget, calls, expressions, modules, statements
from leaklint.flow.effects.sources import escape
from leaklint.flow.machine import Exit, Machine
from leaklint.flow.rows import tick
from leaklint.flow.trace import Trace
from leaklint.flow.values import Class, Function, Instance, Invocation, Scope, Value
from leaklint.syntax import ir


class Interpreter(Machine):
    def call(self, callee: Value, call: Invocation) -> Value:
        return calls.call_value(self, callee, call)

    def call_method(self, receiver: Value, name: str, call: Invocation) -> Value:
        return calls.call_method(self, receiver, name, call)

    def run(self, block: ir.Block, scope: Scope) -> Exit:
        return statements.run(self, block, scope)

    def evaluate(self, node: ir.Expr, scope: Scope) -> Value:
        return expressions.evaluate(self, node, scope)


def interpret(module: ir.Module, importer: ir.Importer, catalog: Catalog) -> Trace:
    m = Interpreter(module.path, importer, catalog)
    m.top_level = module.body
    try:
        modules.load(m, module, "__main__")
        _run_uncalled(m, module.path)
    except budget.BudgetSpentError:
        m.trace.gave_up = f"following it takes more than {budget.STATEMENTS:,} statements"
    return m.trace


def _run_uncalled(m: Machine, path: str) -> None:
    """Callers usually stand below what they call, so the last comes first. A real call replaces a made-up one."""
    entries: dict[ir.Node, tuple[int, int]] = {}
    while m.defined:
        node, definition = m.defined.popitem()
        if node.anchor.path == path and node not in m.called and node not in entries:
            began = tick()
            m.site_calls.clear()
            m.heap.attempt(partial(_enter, m, definition))
            entries[node] = began, tick()
    for node, (began, ended) in entries.items():
        if m.called.get(node, 0) > ended:
            m.trace.forget(began, ended)


def _enter(m: Machine, definition: Function | Class) -> None:
    node = definition.node
    result = m.call(definition, Invocation(node, []))
    if isinstance(definition, Function) or not isinstance(result, Instance):
        escape(m, result, node)
        return
    began = m.called[node]
    methods = [(name, each) for name, each in definition.slots.items() if isinstance(each, Function)]
    for name, method in methods:
        if not str(name).startswith("_") and method.binding != "property" and m.called.get(method.node, 0) < began:
            escape(m, m.call_method(result, str(name), Invocation(method.node, [])), method.node)
