"""A step before a hand-written loop over folds goes into the loop."""

from __future__ import annotations

from leaklint.fix.code import Code
from leaklint.fix.edits import Editor
from leaklint.fix.knowledge import UnsafeError, require
from leaklint.fix.lineage import kind_of
from leaklint.fix.shapes import called, receiver, root, spelling, variable, walk
from leaklint.fix.steps import (
    Case,
    Step,
    allow_unseen_categories,
    object_escapes,
    readers_of_object,
    remove_fit,
    require_any_sign,
    step_of,
)
from leaklint.syntax import ir


def move_into_loop(case: Case, editor: Editor) -> str:
    code, step = case.code, step_of(case)
    loop, train = _fold_loop(case)
    first = step.statements[0]
    require(code.scope(loop) is code.scope(first) and code.precedes(step.statement, loop), "the loop is elsewhere")
    require(not step.columns and case.leak.code != "LK102", "it cannot be redone as it is")
    require(not any(map(code.escapes, step.outputs)) and not object_escapes(code, step), "it may be used elsewhere")
    inputs = [each for statement in step.statements for each in code.variables_in(statement)]
    own = [*step.statements]
    require(all(code.holds(variable(each), first, loop.body[0], but=own) for each in inputs), "its input changes")
    reads = [read for write in step.outputs for read in code.uses(write)]
    inside = [each for each in reads if code.is_inside(each, loop)]
    require(inside and all(map(code.definition, inside)), "the loop changes the step's result")
    allow_unseen_categories(editor, step)
    outside = [each for each in (*reads, *readers_of_object(code, step)) if not code.is_inside(each, loop)]
    if step.resamples:
        require(not outside, "the resampled rows are used again")
        return _resample_in_loop(code, editor, step, loop, train, inside)
    require_any_sign(case, case.learned.name)
    refits = [
        each for each in readers_of_object(code, step) if called(code.parent.get(code.parent[each])).startswith("fit")
    ]
    require(not refits, "the object is fitted again")

    changes: dict[ir.Node, str] = {}
    source = variable(root(step.data))
    if source == step.output.name:
        raw = editor.fresh(f"{source}_raw")
        editor.insert_before(first, [f"{raw} = {source}"])
        changes = {each: raw for each in inputs if variable(each) == source}
    data = editor.atom(step.data, changes)
    given = [_picked(code, editor, each, train, loop, changes) for each in (step.data, step.target) if each]
    refitted = f"{step.name}.fit({', '.join(given)}).transform({data})"
    editor.insert_before(
        loop.body[0], [editor.text(step.statement, changes | {step.applied: refitted})], above_comments=True
    )
    for read in inside:
        if code.statement(read) is loop:
            require(called(code.parent[read]) == "split", "the loop's header needs the result")
            editor.replace(read, data)
    again = [editor.text(each, changes) for each in step.statements]
    if any(code.position(each) > code.order[loop] for each in outside):
        require(code.block[loop] is code.block[first], "the loop is in another block")
        editor.insert_after(loop, again)
    if all(code.position(each) > code.order[loop] for each in outside):
        remove_fit(editor, step)
    return "Fit the step in each fold"


def _fold_loop(case: Case) -> tuple[ir.For, str]:
    """The loop, and its variable for the positions of the training rows."""
    split = require(case.leak.split, "no split")
    loop = case.code.statement(split.node) if split.node in case.code.parent else None
    if not (isinstance(loop, ir.For) and split.kind == "folds" and called(split.node) == "split"):
        raise UnsafeError("no loop runs over the folds")
    pair = loop.target
    if called(loop.iterable) == "enumerate" and isinstance(pair, ir.Collection):
        pair = pair.items[-1]
    train = variable(pair.items[0]) if isinstance(pair, ir.Collection) and len(pair.items) == 2 else ""
    return loop, require(train, "the fold's rows have no name")


def _picked(code: Code, editor: Editor, node: ir.Expr, rows: str, loop: ir.For, changes: dict[ir.Node, str]) -> str:
    """These rows of a frame or array. Where its kind is unknown, the loop may show how it is indexed."""
    text, kind = editor.atom(node, changes), kind_of(code, node)
    if kind:
        return f"{text}{'.iloc' * (kind == 'frame')}[{rows}]"
    written = {spelling(each) for statement in loop.body for each in walk(statement) if isinstance(each, ir.Subscript)}
    index = next((each for each in (f"[{rows}]", f".iloc[{rows}]") if spelling(node) + each in written), "")
    require(not changes.keys() & set(walk(node)), "the loop indexes the step's result, not its input")
    return text + require(index, "it may be a frame or an array")


def _resample_in_loop(code: Code, editor: Editor, step: Step, loop: ir.For, train: str, reads: list[ir.Expr]) -> str:
    assert step.target is not None
    raw = dict(zip(step.outputs, (step.data, step.target), strict=True))
    parts = {}
    for read in reads:
        write = require(code.definition(read), "the loop changes the step's result")
        editor.replace(read, editor.atom(raw[write]))
        if code.statement(read) is loop:
            continue
        indexer = code.parent[read]
        by_position = isinstance(indexer, ir.Attribute) and indexer.name == "iloc"
        picked = code.parent[indexer] if by_position else indexer
        require(isinstance(picked, ir.Subscript), "the loop uses all the resampled rows")
        require(by_position or kind_of(code, raw[write]) == "array", "its index may not be its positions")
        assert isinstance(picked, ir.Subscript)
        if variable(picked.index) == train:
            kept = next((each for writes in code.writes.values() for each in writes if each.value is picked), None)
            require(write not in parts and kept and code.block[kept.statement] is loop.body, "no variable has the part")
            parts[write] = kept
    features, labels = (require(parts.get(write), "no variable has the part") for write in step.outputs)
    last = max(features.statement, labels.statement, key=code.position)
    early = [
        each for write in (features, labels) for each in code.uses(write) if code.position(each) <= code.order[last]
    ]
    require(not early and receiver(step.call), "a part is used before both are there")
    names = f"{features.name}, {labels.name}"
    editor.insert_after(last, editor.take([step.statement], [f"{names} = {step.name}.{called(step.call)}({names})"]))
    return "Resample the training rows of each fold"
