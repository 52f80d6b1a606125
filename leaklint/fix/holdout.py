"""A step before `train_test_split` goes after it: fitted on the training part, and applied to both."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from leaklint.fix.code import Code, Write
from leaklint.fix.edits import Editor, with_keyword
from leaklint.fix.knowledge import UnsafeError, require
from leaklint.fix.lineage import is_only_shown, kind_of
from leaklint.fix.shapes import argument, called, has_fit, is_spread, receiver, root, spelling, variable, walk
from leaklint.fix.steps import (
    Case,
    Step,
    allow_unseen_categories,
    object_escapes,
    other_readers,
    path_from,
    readers_of_object,
    require_any_sign,
    step_of,
    wrapped_in_frame,
)
from leaklint.syntax import ir

TITLE = "Move the step after the split"


@dataclass(frozen=True)
class HoldOut:
    call: ir.Call
    statement: ir.Assign
    parts: dict[ir.Expr, tuple[ir.Expr, ir.Expr]]  # each array, and the variables for its training and test parts

    def names(self, array: ir.Expr) -> tuple[str, str]:
        train, test = map(variable, self.parts[array])
        require("_" not in (train, test) and train != test, "a part is thrown away")
        return train, test


def hold_outs(code: Code) -> Iterator[HoldOut]:
    for call in code.calls:
        statement = code.parent[call]
        if is_hold_out(code, call) and isinstance(statement, ir.Assign) and len(statement.targets) == 1:
            parts = statement.targets[0].items if isinstance(statement.targets[0], ir.Collection) else ()
            if len(parts) == 2 * len(call.args) and all(map(variable, parts)):
                pairs = zip(parts[::2], parts[1::2], strict=True)
                yield HoldOut(call, statement, dict(zip(call.args, pairs, strict=True)))


def is_hold_out(code: Code, call: ir.Call) -> bool:
    return code.library_name(call) == "train_test_split" and not is_spread(call)


def move_step(case: Case, editor: Editor) -> str:
    code, step = case.code, step_of(case)
    split, array, path = split_of(code, step.output, step.columns, step.statement)
    allow_unseen_categories(editor, step)
    if step.resamples:
        return _move_resampler(code, editor, step, split, array)
    train, test = split.names(array)
    labels = f", {split.names(_labels(code, split, step.target))[0]}" if step.target else ""
    first = step.statements[0]
    holder = step.name if variable(step.holder) else editor.text(step.holder)
    lines = [] if holder == step.name else [f"{step.name} = {holder}"]
    lines += [
        _applied_to(code, editor, step, train, "fit_transform", labels),
        _applied_to(code, editor, step, test, "transform"),
    ]
    readers = other_readers(code, step.output, [path], step.columns)
    is_needed = bool(readers) or code.escapes(step.output)
    require(not (step.columns and len(path) > 1 and is_needed), "the columns are used on their way to the split")
    whole = [editor.text(step.statement, {step.applied: f"{step.name}.transform({editor.text(step.data)})"})]
    inputs = {variable(each) for statement in step.statements for each in code.variables_in(statement)}
    written = {variable(each) for pair in split.parts.values() for each in pair}
    if is_needed:
        require_any_sign(case, case.learned.name)
        require(not written & {step.output.name, variable(root(step.data))}, "the split overwrites the step's input")
        lines += whole
    require(not written & (inputs - {variable(root(step.data)), variable(step.target)}), "the split overwrites a name")
    require(step.is_bare or variable(root(step.data)) not in written, "the split overwrites the step's input")
    changes: dict[ir.Node, str] = {} if step.columns else {array: editor.text(step.data)}
    everyone = [*readers, *readers_of_object(code, step), *(() if step.columns else path[1:])]
    if made := code.written(step.name, first):
        everyone += [each for each in code.uses(made) if code.statement(each) not in step.statements]
    stays_valid = all(code.holds(name, first, split.call, but=step.statements) for name in inputs)
    is_direct = code.block[first] is code.block[split.statement] or not (is_needed or object_escapes(code, step))
    is_hidden = not any("." in name for name in (step.name, step.output.name)) or not code.calls_methods(
        first, split.call
    )
    if stays_valid and is_direct and is_hidden and all(code.precedes(split.statement, each) for each in everyone):
        moved = [*_own_constructor(code, step, split), *step.statements]
        lines = [*(editor.text(each) for each in moved if each not in step.statements), *lines]
        editor.insert_after(split.statement, editor.take(moved, lines, heading=adjoins(code, moved, split)))
        for node, text in changes.items():
            editor.replace(node, text)
    else:
        require(len(path) == 1 or not step.columns, "the split takes a frame that does not exist yet")
        _hoist(code, editor, step, split, changes, lines)
    return TITLE


def _move_resampler(code: Code, editor: Editor, step: Step, split: HoldOut, array: ir.Expr) -> str:
    assert step.target is not None
    others = [each for each in split.parts if each is not array]
    require(len(others) == 1 and code.definition(_plain(others[0])) is step.target_output, "other rows are split too")
    reads = [read for write in step.outputs for read in code.uses(write)]
    raw = {step.output: step.data, step.target_output: step.target}
    changes: dict[ir.Node, str] = {
        read: editor.atom(raw[code.definition(read)])
        for read in reads
        if code.statement(read) is split.statement and code.definition(read)
    }
    require(array in changes, "the rows reach the split under another name")
    readers = [read for read in reads if read not in changes]
    require(not any(map(code.escapes, step.outputs)), "the resampled rows may be used elsewhere")
    require(all(is_only_shown(code, each) or _reads_columns(code, each) for each in readers), "all rows are used again")
    training = f"{split.names(array)[0]}, {split.names(others[0])[0]}"
    call = f"{step.name}.{called(step.applied)}({training})"
    if others[0] not in changes:  # `y.ravel()` is an array, and stays one
        require(kind_of(code, step.target), "the labels may be a list")
    inputs = [step.holder, step.data, step.target]
    is_free = not object_escapes(code, step) and not readers_of_object(code, step)
    # Where the result had the input's name, the input still has the columns that are asked for.
    noticed = [each for each in readers if not (_reads_columns(code, each) and variable(each) == variable(step.data))]
    if (
        is_free
        and not noticed
        and all(code.unchanged(each, step.call, split.call, but=step.statements) for each in inputs)
    ):
        moved = [*_own_constructor(code, step, split), step.statement]
        editor.insert_after(
            split.statement, editor.take(moved, [*map(editor.text, moved[:-1]), f"{training} = {call}"])
        )
        for node, text in changes.items():
            editor.replace(node, text)
    else:
        kept = ", ".join(write.name for write in step.outputs)
        _hoist(code, editor, step, split, changes, [f"{kept} = {call}", f"{training} = {kept}"])
    return "Resample the training part alone"


def adjoins(code: Code, moved: list[ir.Stmt], split: HoldOut) -> bool:
    return code.order[moved[-1]] + 1 == code.order[split.statement]


def split_of(
    code: Code, output: Write, columns: ir.Expr | None, statement: ir.Stmt
) -> tuple[HoldOut, ir.Expr, list[ir.Expr]]:
    for split in hold_outs(code):
        if code.scope(split.call) is code.scope(statement) and code.precedes(statement, split.call):
            for array in split.parts:
                if path := path_from(code, output, columns, array):
                    return split, array, path
    raise UnsafeError("the step's result is not what is split")


def _plain(node: ir.Expr) -> ir.Expr:
    """`y` in `y.values.ravel()`."""
    if called(node) in ("ravel", "to_numpy") or (isinstance(node, ir.Attribute) and node.name == "values"):
        return _plain(node.owner if isinstance(node, ir.Attribute) else receiver(node) or node)
    return node


def _labels(code: Code, split: HoldOut, target: ir.Expr) -> ir.Expr:
    same = (each for each in split.parts if spelling(each) == spelling(target))
    require(code.unchanged(target, target, split.call), "the labels change before the split")
    return require(next(same, None), "the step's labels are not split")


def _reads_columns(code: Code, read: ir.Expr) -> bool:
    match outer := code.parent[read], code.parent.get(outer):
        case (ir.Attribute(name="columns"), _) | (ir.Attribute(name="shape"), ir.Subscript(index=ir.Constant(value=1))):
            return True
    return False


def _applied_to(code: Code, editor: Editor, step: Step, part: str, method: str, labels: str = "") -> str:
    """The step's statement, written for one part."""
    (target,) = step.statement.targets
    if step.columns:
        frame = step.output.name
        nodes = [*walk(step.statement), *walk(step.data)]
        changes: dict[ir.Node, str] = {each: part for each in nodes if variable(each) == frame}
        changes[step.applied] = f"{step.name}.{method}({editor.text(step.data, changes)}{labels})"
        return f"{editor.text(target, changes)} = {editor.text(step.statement.value, changes)}"
    value, changes = step.statement.value, {step.applied: f"{step.name}.{method}({part}{labels})"}
    if frame_call := next((each for each in walk(value) if wrapped_in_frame(code, each)), None):
        assert isinstance(frame_call, ir.Call)
        require(kind_of(code, step.data) == "frame", "the parts would lose their index")
        if index := argument(frame_call, None, "index"):
            require(spelling(index) == f"{variable(root(step.data))}.index", "the frame gets another index")
            changes[index] = f"{part}.index"
        else:
            changes = {frame_call: with_keyword(editor.text(frame_call, changes), f"index={part}.index")}
    return f"{part} = {editor.text(value, changes)}"


def _own_constructor(code: Code, step: Step, split: HoldOut) -> list[ir.Stmt]:
    """The statement just above the step, if all it does is make the step's object."""
    write, first = code.definition(step.holder), step.statements[0]
    if not (write and isinstance(write.statement, ir.Assign) and write.value is write.statement.value):
        return []
    made = write.statement
    is_above = code.order[made] + 1 == code.order[first] and code.block[made] is code.block[split.statement]
    is_beside = is_above and made.place().cell == first.place().cell and not has_fit(made)
    readers = [each for each in code.uses(write) if code.statement(each) not in step.statements]
    is_free = all(code.precedes(split.statement, each) for each in readers) and "Encoder" not in made.text()
    outputs = {variable(each) for pair in split.parts.values() for each in pair}
    is_apart = not outputs & {variable(each) for each in code.variables_in(made)}
    return [made] if is_beside and is_free and is_apart and code.unchanged(made, made, split.call) else []


def _hoist(
    code: Code, editor: Editor, step: Step, split: HoldOut, changes: dict[ir.Node, str], lines: list[str]
) -> None:
    """Code between the step and the split needs the step's result, so the split goes up instead."""
    first = step.statements[0]
    require(code.block[first] is code.block[split.statement], "the split is in another block")
    require(code.order[step.statement] - code.order[first] <= 1, "code stands between the fit and its use")
    changes = changes | {split.call.callee: editor.imported("sklearn.model_selection.train_test_split", first)}
    replaced = {inner for node in changes for inner in walk(node)}
    for read in code.variables_in(split.call):
        own = step.statements if step.columns and read in split.parts else ()
        require(read in replaced or code.holds(variable(read), first, split.call, but=own), "the split is not ready")
    for name in (variable(each) for pair in split.parts.values() for each in pair):
        reads = [each for each in code.reads[name] if code.statement(each) not in (*step.statements, split.statement)]
        early = [
            each
            for each in reads
            if code.order[first] <= code.position(each) < code.order[split.statement]
            or (code.scope(each) is not code.scope(first) and code.shares(name, each, first))
        ]
        is_defined_later = all(code.position(each) > code.order[split.statement] for each in early)
        require(is_defined_later and code.holds(name, first, split.call), "the split's names are still in use")
    text = editor.take([split.statement], [editor.text(split.statement, changes)], heading=True)
    above = [each for each in _own_constructor(code, step, split) if code.unchanged(split.call, each, first)]
    editor.insert_before(next(iter(above), first), text, above_comments=True)
    for statement in step.statements[:-1]:
        editor.remove(statement)
    editor.replace(step.statement, lines[0])
    editor.insert_after(step.statement, lines[1:])
