"""Imports: the project's own modules are interpreted, and all others are looked up in the tables."""

from __future__ import annotations

from leaklint.flow.machine import Machine
from leaklint.flow.values import Const, External, Scope, Value
from leaklint.syntax import ir


def load(m: Machine, module: ir.Module, name: str) -> Scope:
    if module not in m.modules:
        scope = m.modules[module] = Scope(module.path, name=name, slots={"__name__": Const(name)}, born=0)
        with m.heap.for_good():
            outer = m.loops, m.control, m.unrolled
            m.loops, m.control, m.unrolled = (), frozenset(), 1
            m.run(module.body, scope)
            m.loops, m.control, m.unrolled = outer
    return m.modules[module]


def _find(m: Machine, name: str, level: int, importer: str) -> Scope | None:
    module = m.importer.find(name, level, importer)
    if module is None:
        return None
    scope = load(m, module, name or "__package__")
    scope.found_as = scope.found_as or (name, level, importer)
    return scope


def member(m: Machine, scope: Scope, name: str) -> Value | None:
    """A module's variable, or the module of that name in its package."""
    if name in scope.slots:
        return scope.slots[name]
    if scope.found_as:
        package, level, importer = scope.found_as
        if found := _find(m, f"{package}.{name}".lstrip("."), level, importer):
            return found
    path = m.catalog.guess(name, scope.starred)
    return External(path) if path else None


def run_import(m: Machine, node: ir.Import, scope: Scope) -> None:
    name = node.module if node.alias else node.module.partition(".")[0]
    m.heap.store(scope, node.alias or name, _find(m, name, 0, scope.path) or External(name))


def run_import_from(m: Machine, node: ir.ImportFrom, scope: Scope) -> None:
    found = _find(m, node.module, node.level, scope.path)
    for name, alias in node.names:
        if name != "*":
            value = (
                member(m, found, name)
                if found
                else _find(m, f"{node.module}.{name}".lstrip("."), node.level, scope.path)
            )
            m.heap.store(scope, alias, value or External(f"{node.module}.{name}".lstrip(".")))
        elif found is None:
            scope.module().starred.append(node.module.partition(".")[0])
        elif found is not scope:
            scope.module().starred.extend(set(found.starred).difference(scope.module().starred))
            for key, value in list(found.slots.items()):
                if not str(key).startswith("_"):
                    m.heap.store(scope, key, value)


def run_script(m: Machine, node: ir.Run, scope: Scope) -> None:
    module = m.importer.find_script(node.path, scope.path)
    if module is not None and (done := load(m, module, "__main__")) is not scope:
        for key, value in list(done.slots.items()):
            m.heap.store(scope, key, value)
