"""What was learned again from the test rows is taken from the training rows instead."""

from __future__ import annotations

from leaklint.fix.code import Code
from leaklint.fix.edits import Editor
from leaklint.fix.holdout import hold_outs
from leaklint.fix.knowledge import UnsafeError, require
from leaklint.fix.lineage import column_names, leaves_columns
from leaklint.fix.preparing import name_step
from leaklint.fix.shapes import called, receiver, root, spelling, variable
from leaklint.fix.steps import Case, Fitting, allow_unseen_categories, fitting_of, statistic, statistics_of
from leaklint.flow.marks import Learned, only
from leaklint.flow.rows import overlap
from leaklint.flow.trace import Fit
from leaklint.syntax import ir


def reuse_fit(case: Case, editor: Editor) -> str:
    code, fitting = case.code, fitting_of(case)
    call, own = fitting.call, require(case.learned.fit, "no fit")
    require(called(call) in ("fit", "fit_transform", "fit_predict"), "it is no plain fit")
    at_call = [each for each in case.trace.fits if each.node is call]
    require(not any(overlap(each.rows, mark.rows) for each in at_call for mark in _on_training_rows(case)), "shared")
    earlier = [mark.fit for mark in _on_training_rows(case) if mark.fit and mark.fit.born < own.born]
    alike = [each for each in earlier if each.node in code.parent and _reads_alike(each, own, fitting)]
    trained = require(max(alike, key=lambda each: each.born, default=None), "the training rows have no such step")
    since = [each for each in case.trace.fits if each.model is trained.model and trained.born < each.born < own.born]
    require(not since and code.loops(trained.node) <= code.loops(call), "the step has been fitted on other rows since")
    allow_unseen_categories(editor, fitting)
    if trained.model is own.model:
        name = editor.text(fitting.holder)
    else:
        name = _training_object(code, editor, trained, fitting)
    statement = code.statement(call)
    if called(call) != "fit":
        editor.replace(call, f"{name}.{called(call).removeprefix('fit_')}({editor.text(fitting.data)})")
    elif isinstance(code.parent[call], ir.Evaluate) or spelling(statement) == f"{name}={spelling(call)}":
        require(name == variable(fitting.holder) or isinstance(statement, ir.Assign), "another object is applied")
        editor.remove(statement)
    else:
        editor.replace(call, name)
    return "Apply the step as it was fitted on the training rows"


def _on_training_rows(case: Case) -> list[Learned]:
    """Steps of the finding's kind that the scored model's training rows went through."""
    model, learned = require(case.leak.score.fit, "no model is in sight"), case.learned
    marks = only(Learned, model.features.history())
    return [
        each for each in marks if not overlap(each.rows, learned.rows) and (each.fit is None) == (learned.fit is None)
    ]


def _reads_alike(trained: Fit, own: Fit, fitting: Fitting) -> bool:
    call = trained.node
    if trained.model.name != own.model.name or not isinstance(call, ir.Call) or not call.args:
        return False
    ours, theirs = (spelling(each).removeprefix(spelling(root(each))) for each in (fitting.data, call.args[0]))
    return ours == theirs and trained.features.merged().origins == own.features.merged().origins


def _training_object(code: Code, editor: Editor, trained: Fit, fitting: Fitting) -> str:
    """The name of the object that the training rows were given to. The test rows' own object goes."""
    assert isinstance(trained.node, ir.Call)
    first, holder = code.statement(trained.node), receiver(trained.node)
    require(code.scope(first) is code.scope(fitting.call), "the training rows' step is in another function")
    require(code.precedes(first, fitting.call) or first is code.statement(fitting.call), "it may not have been fitted")
    dropped = []
    if variable(fitting.holder):
        write = require(code.definition(fitting.holder), "the object may be one of several")
        is_made = isinstance(write.statement, ir.Assign) and isinstance(write.statement.value, ir.Call)
        is_taken_over = write.name == variable(holder)
        is_unused = code.uses(write) == [fitting.holder] and not code.escapes(write)
        require(is_made and (is_taken_over or is_unused), "the second object is used again")
        editor.remove(write.statement)
        dropped.append(write.statement)
    name = variable(holder)
    if not name and called(trained.node) == "fit" and isinstance(first, ir.Assign) and first.value is trained.node:
        name = variable(first.targets[0])
        dropped.append(first)
    if not name:
        return name_step(editor, trained.node, trained.model.name)
    require(code.holds(name, first, fitting.call, but=dropped), "the name stands for another object by then")
    return name


def reuse_statistics(case: Case, editor: Editor) -> str:
    code = case.code
    candidates = [
        statistic(code, node) for node in {mark.node for mark in _on_training_rows(case)} if _is_plain(code, node)
    ]
    candidates.sort(key=lambda pair: (code.position(pair[0]), pair[0].place().column))
    hoisted: dict[str, str] = {}
    for call, subject in statistics_of(case):
        table = root(subject)
        shape = _shape(editor, call, table)
        alike = [(other, root(its)) for other, its in candidates if _shape(editor, other, root(its)) == shape]
        if not alike:
            require(case.learned.use == "impute", "the training rows are not scaled like this")
            editor.replace(table, _training_part(code, table, subject))
        elif shape in hoisted:
            editor.replace(call, hoisted[shape])
        else:
            require(len({code.statement(other) for other, _ in alike}) == 1, "the training rows have several")
            hoisted[shape] = _training_value(case, editor, call, alike)
            editor.replace(call, hoisted[shape])
    return "Take the statistic from the training part"


def _is_plain(code: Code, node: ir.Node) -> bool:
    try:
        statistic(code, node)
    except UnsafeError:
        return False
    return True


def _shape(editor: Editor, call: ir.Call, table: ir.Expr) -> str:
    return "".join(editor.text(call, {table: "?"}).split()).replace("'", '"')


def _training_value(case: Case, editor: Editor, call: ir.Call, alike: list[tuple[ir.Call, ir.Expr]]) -> str:
    """Text for the same statistic of the training rows, as they were when it was taken of them."""
    code, (other, table) = case.code, alike[0]
    first = code.statement(other)
    require(code.scope(first) is code.scope(call), "the training rows are in another function")
    if code.position(call) <= code.order[first]:
        require(code.unchanged(other, call, first) and code.is_bound(variable(table), call, table), "not ready yet")
        return editor.text(other)
    if not code.precedes(first, call):  # two loops over the columns; filling a column leaves its centre as it was
        loop = require(code.parent.get(first), "no loop")
        is_centre = case.learned.use == "impute" and called(call) in ("mean", "median", "mode")
        is_loop = isinstance(loop, ir.For) and code.precedes(loop, call)
        require(
            is_loop and is_centre and code.holds(variable(table), first, call, but=[first]), "the rows have changed"
        )
        return editor.text(other)
    kept = next((each for writes in code.writes.values() for each in writes if each.value is other), None)
    if kept and code.holds(kept.name, first, call, but=[first]):
        return kept.name
    if code.unchanged(other, first, call):
        return editor.text(other)
    settings = [each for each in code.variables_in(other) if each is not table]
    require(all(code.holds(variable(each), first, call) for each in settings), "it is of other columns")
    name = editor.fresh(f"train_{called(other)}")
    editor.insert_before(first, [f"{name} = {editor.text(other)}"])
    for each, _ in alike:
        editor.replace(each, name)
    return name


def _training_part(code: Code, table: ir.Expr, subject: ir.Expr) -> str:
    """The other half of the split that made this test part, if both still hold what they held then."""
    names = column_names(code, subject.index) if isinstance(subject, ir.Subscript) else None
    for split in hold_outs(code):
        for pair in split.parts.values():
            train, test = map(variable, pair)
            if (
                test == variable(table)
                and code.scope(split.call) is code.scope(table)
                and code.precedes(split.statement, table)
            ):
                writes = [each for name in (train, test) for each in code.writes_between(name, split.call, table)]
                changes = [each for each in writes if each.statement is not split.statement]
                if all(names and leaves_columns(code, each, names) for each in changes):
                    return train
    raise UnsafeError("the training part is not at hand")
