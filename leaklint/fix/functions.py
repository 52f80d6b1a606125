"""Follows values into and out of the functions of one file, where all their calls are in sight."""

from __future__ import annotations

from leaklint.fix.code import Code, Write
from leaklint.fix.shapes import called, is_spread, variable
from leaklint.syntax import ir


def calls_of(code: Code, function: ir.FunctionDef) -> list[ir.Call]:
    """All the calls of a function or method. Empty if other code may call it too."""
    calls = [each for each in code.calls if called(each) == function.name]
    is_closed = len(code.writes[function.name]) == 1 and not code.is_read_elsewhere(function.name)
    is_plain = not function.decorators and all(each.kind in ("positional", "keyword") for each in function.parameters)
    is_method = isinstance(code.scope(function), ir.ClassDef)
    are_plain = all(isinstance(each.callee, ir.Attribute) == is_method and not is_spread(each) for each in calls)
    are_own = not is_method or all(_is_instance(code, each, function) for each in calls)
    return (
        calls if is_closed and is_plain and are_plain and are_own and code.mentions[function.name] == len(calls) else []
    )


def _is_instance(code: Code, call: ir.Call, method: ir.FunctionDef) -> bool:
    assert isinstance(call.callee, ir.Attribute)
    owner = call.callee.owner
    return variable(owner) == "self" or called(code.value(owner)) == getattr(code.scope(method), "name", None)


def only_call(code: Code, function: ir.Stmt | None) -> ir.Call | None:
    """The one call of a function, if it is not recursive."""
    found: list[ir.Call] = []
    while isinstance(function, ir.FunctionDef) and len(calls := calls_of(code, function)) == 1:
        if calls[0] in found:
            return None
        found += calls
        function = code.scope(calls[0])
    return next(iter(found), None)


def argument_for(code: Code, read: ir.Expr) -> ir.Expr | None:
    """What this parameter holds on entry, in a function that is called in one place."""
    function = code.scope(read)
    if not (isinstance(function, ir.FunctionDef) and (call := only_call(code, function))):
        return None
    default = next((each.default for each in function.parameters if each.name == variable(read)), None)
    return code.passed(call, function, read) or default


def returned_to(code: Code, write: Write) -> list[ir.Expr]:
    """The expressions whose value a variable gets from a function that is called only there."""
    statement = write.statement
    if write.change or not (isinstance(statement, ir.Assign) and len(statement.targets) == 1):
        return []
    function = next((each.statement for each in code.writes[called(statement.value)]), None)
    if only_call(code, function) is not statement.value:
        return []
    values = [each.value for each in code.order if isinstance(each, ir.Return) and code.scope(each) is function]
    # A function that gives up with `None` leads to no split.
    results = [each for each in values if each and not _is_nothing(each)]
    (target,) = statement.targets
    if not isinstance(target, ir.Collection):
        return results
    names = [variable(each) for each in target.items]
    tuples = [each.items for each in results if isinstance(each, ir.Collection) and len(each.items) == len(names)]
    is_unpacked = len(tuples) == len(results) and all(names)
    return [items[names.index(write.name)] for items in tuples] if is_unpacked else []


def _is_nothing(node: ir.Expr) -> bool:
    if isinstance(node, ir.Collection):
        return all(map(_is_nothing, node.items))
    return isinstance(node, ir.Constant) and node.value is None
