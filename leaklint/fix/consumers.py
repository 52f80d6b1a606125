"""The calls that cross-validate on a step's result, where it is made or in a function that it is passed to."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from leaklint.fix.code import Code
from leaklint.fix.functions import calls_of
from leaklint.fix.knowledge import require
from leaklint.fix.searches import Search, search_fitted_by
from leaklint.fix.shapes import argument, called, receiver, root, variable, walk
from leaklint.fix.steps import DENSE, Case, Step, path_from, wrapped_in_frame
from leaklint.flow.values import Invocation
from leaklint.syntax import ir

_CROSS_VALIDATES = (
    "cross_val_score",
    "cross_val_predict",
    "cross_validate",
    "learning_curve",
    "permutation_test_score",
    "validation_curve",
)


@dataclass(frozen=True)
class Feed:
    """A call that is handed the step's result: the consumer itself, or a call of the function that it stands in."""

    call: ir.Call
    data: ir.Expr
    target: ir.Expr | None
    path: list[ir.Expr]
    wrappers: list[ir.Node]  # what happens to the result on its way


@dataclass(frozen=True)
class Consumer:
    call: ir.Call
    settings: ir.Call  # the same call, or the one that makes the search
    invocations: list[Invocation]  # each time that `settings` is called
    model: ir.Expr
    data: ir.Expr
    target: ir.Expr | None
    search: Search | None
    feeds: list[Feed]
    function: ir.FunctionDef | None  # whose parameter `data` is


def consumers_of(case: Case, step: Step) -> list[Consumer]:
    code, found = case.code, list(_candidates(case, step))
    taken = {root(node) for each in found for node in (each.data, each.target) if node}
    for each in found:
        for node in (each.data, each.target)[: 1 + step.resamples] if each.function else ():
            assert node is not None
            reads = [read for read in code.reads[variable(node)] if code.shares(variable(node), read, node)]
            require(set(reads) <= taken, "the function does more with the rows than cross-validate")
    return require(found, "the step's result is not what is cross-validated")


def _candidates(case: Case, step: Step) -> Iterator[Consumer]:
    code = case.code
    invocations: dict[ir.Node, list[Invocation]] = {}
    for invocation in filter(
        None, [each.call for each in case.trace.splits] + [each.call for each in case.trace.scores]
    ):
        invocations.setdefault(invocation.node, []).append(invocation)
    for call in code.calls:
        search = search_fitted_by(code, call)
        if not search and code.library_name(call) not in _CROSS_VALIDATES:
            continue
        settings, offset = (search.constructor, 0) if search else (call, 1)
        model, data = argument(settings, 0, "estimator"), argument(call, offset, "X")
        if not (model and data and settings in invocations):
            continue
        target, function = argument(call, offset + 1, "y"), code.function_of(data)
        feeds = [_feed(code, step, call, data, target)]
        if function and target and code.function_of(target) is function and not step.columns:
            sites = calls_of(code, function)
            feeds = [
                _feed(code, step, each, *(code.passed(each, function, node) for node in (data, target)))
                for each in sites
            ]
        if feeds and all(feeds):
            fed = [each for each in feeds if each]
            yield Consumer(call, settings, invocations[settings], model, data, target, search, fed, function)


def _feed(code: Code, step: Step, call: ir.Call, data: ir.Expr | None, target: ir.Expr | None) -> Feed | None:
    wrappers = [each for each in walk(step.statement.value) if step.applied in set(walk(each)) - {each}]
    node = data
    while data and node and node not in wrappers:
        if path := path_from(code, step.output, step.columns, node):
            return Feed(call, data, target, path if node is data else [*code.variables_in(data)[:1], *path], wrappers)
        if step.columns or step.resamples or (node := code.value(node)) in wrappers:
            break
        wrappers.append(node)
        node = receiver(node) if called(node) in DENSE else wrapped_in_frame(code, node)
    return None
