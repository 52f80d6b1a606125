"""Rewrites that repair nothing, and leave a step in the form that the others start from."""

from __future__ import annotations

import re

from leaklint.fix.code import WORD
from leaklint.fix.edits import Editor
from leaklint.fix.holdout import is_hold_out
from leaklint.fix.knowledge import CLASS_OF_FUNCTION, UnsafeError, require
from leaklint.fix.lineage import column_names, key_of
from leaklint.fix.shapes import argument, called, has_fit, receiver, root, variable
from leaklint.fix.steps import RESAMPLES, Case, fitting_of
from leaklint.syntax import ir

_ROLES = ("Scaler", "Imputer", "Vectorizer", "Encoder", "Sampler", "Transformer")


def name_anonymous_step(case: Case, editor: Editor) -> str:
    fitting = fitting_of(case)
    is_chained = isinstance(case.code.parent[fitting.call], ir.Attribute)
    require(called(fitting.call) in ("fit_transform", *RESAMPLES) or is_chained, "its fit gives it a name")
    name_step(editor, fitting.call, fitting.estimator.name)
    return ""


def name_step(editor: Editor, call: ir.Call, class_name: str) -> str:
    holder = receiver(call)
    if not isinstance(holder, ir.Call):
        raise UnsafeError("the step is not made on the spot")
    columns = column_names(editor.code, key_of(editor.code, call.args[0])) if call.args else None
    column = columns.pop().lower() if columns and len(columns) == 1 else ""
    name = editor.fresh(f"{column}_" * column.isidentifier() + _variable_for(class_name))
    editor.insert_before(_plain_statement(editor, call), [f"{name} = {editor.text(holder)}"])
    editor.replace(holder, name)
    return name


def name_result(case: Case, editor: Editor) -> str:
    """A step that is applied inside another call gets a statement of its own."""
    code, fitting = case.code, fitting_of(case)
    call = fitting.data if has_fit(fitting.data) else fitting.call
    require(called(call) == "fit_transform" and isinstance(code.parent[call], ir.Call), "its result has a name")
    assert isinstance(call, ir.Call)
    outer = called(code.parent[call])
    require(outer.startswith(("fit", "cross_val")) or outer == "train_test_split", "it is not split or fitted on")
    source = variable(root(call.args[0])) if call.args and not has_fit(call.args[0]) else ""
    name = editor.fresh(f"{source or 'X'}_prepared")
    editor.insert_before(_plain_statement(editor, call), [f"{name} = {editor.text(call)}"])
    editor.replace(call, name)
    return ""


def separate_assignments(case: Case, editor: Editor) -> str:
    """`a, b = step.fit_transform(a), step.transform(b)` becomes two statements."""
    code = case.code
    match statement := code.statement(case.leak.node):
        case ir.Assign(targets=(ir.Collection(items=targets),), value=ir.Collection(items=values)):
            require(len(targets) == len(values) and all(map(variable, targets)), "it is no plain pair")
        case _:
            raise UnsafeError("the statement makes one assignment")
    for index, value in enumerate(values):
        read = {variable(each) for each in code.variables_in(value)}
        require(
            not read & set(map(variable, targets[:index])) and "\n" not in editor.text(value),
            "they depend on each other",
        )
    first, *others = (
        f"{editor.text(target)} = {editor.text(value)}" for target, value in zip(targets, values, strict=True)
    )
    require("#" not in editor.text(statement), "a comment stands inside")
    editor.replace(statement, first)
    editor.insert_after(statement, others)
    return ""


def name_parts(case: Case, editor: Editor) -> str:
    """`return train_test_split(X, y)` leaves no place for a step after the split."""
    code, call = case.code, require(case.leak.split, "no split").node
    statement = code.parent.get(call)
    if not (isinstance(statement, ir.Return) and isinstance(call, ir.Call) and is_hold_out(code, call)):
        raise UnsafeError("the split is not returned")
    arrays = [require(variable(root(each)), "it has no name").removeprefix("self.").split("_")[0] for each in call.args]
    names = [f"{array}_{part}" for array in arrays for part in ("train", "test")]
    scope = require(code.scope(call), "no function")
    require(len(set(names)) == len(names) and not set(names) & set(WORD.findall(editor.text(scope))), "a name is taken")
    editor.insert_before(statement, [f"{', '.join(names)} = {editor.text(call)}"])
    editor.replace(call, ", ".join(names))
    return ""


def separate_choices(case: Case, editor: Editor) -> str:
    """`cross_val_score(model, a if test else b, y)` becomes a call for each."""
    code, call = case.code, case.leak.score.node
    require(call in code.parent and code.library_name(call).startswith("cross_val"), "it is no cross-validation")
    assert isinstance(call, ir.Call)
    choice, statement = argument(call, 1, "X"), code.parent[call]
    if not (isinstance(choice, ir.Conditional) and isinstance(statement, ir.Assign)):
        raise UnsafeError("the rows are not chosen in the call")
    require("\n" not in editor.text(choice), "the choice takes several lines")
    indent = editor.indent(statement)
    level = "\t" if "\t" in indent else "    "
    first, second = (editor.text(statement, {choice: editor.text(each)}) for each in (choice.body, choice.orelse))
    lines = [f"if {editor.text(choice.test)}:", level + first, "else:", level + second]
    editor.replace(statement, f"\n{indent}".join(lines))
    return ""


def use_class(case: Case, editor: Editor) -> str:
    """`scale(X)` keeps nothing that could be applied to other rows."""
    code, call = case.code, case.leak.node
    if not (isinstance(call, ir.Call) and code.library_name(call) in CLASS_OF_FUNCTION):
        raise UnsafeError("it is no scaling function")
    require(len(call.args) == 1 and not call.keywords, "the function has settings")
    calls = [call]
    if case.leak.code == "LK202":
        calls += [
            each for each in code.calls if code.library_name(each) == code.library_name(call) and each is not call
        ]
    for each in calls:
        # The function also takes one column, and the class does not. A whole input to a model is never one.
        write = next((write for writes in code.writes.values() for write in writes if write.value is each), None)
        readers = [called(code.parent[read]) for read in (code.uses(write) if write else [each])]
        whole = ("fit", "predict", "score", "cross_val", "train_test_split")
        is_features = any(name.startswith(whole) for name in readers) and not variable(each.args[0]).lower().startswith(
            "y"
        )
        require(is_features and len(each.args) == 1 and not each.keywords, "its input may be one column")
        scaler = editor.imported(
            f"sklearn.preprocessing.{CLASS_OF_FUNCTION[code.library_name(call)]}", min(calls, key=code.position)
        )
        editor.replace(each.callee, f"{scaler}().fit_transform")
    return ""


def _plain_statement(editor: Editor, node: ir.Expr) -> ir.Stmt:
    """The statement of an expression that it evaluates exactly once."""
    statement = editor.code.statement(node)
    lazy = (ir.Lambda, ir.Comprehension, ir.Conditional, ir.Formatted)
    require(not any(isinstance(each, lazy) for each in editor.code.ancestors(node)), "it may run any number of times")
    require(isinstance(statement, ir.Assign | ir.Evaluate | ir.Return), "it stands in a header")
    return statement


def _variable_for(class_name: str) -> str:
    if class_name.startswith(("Select", "RFE", "Variance")):
        return "selector"
    role = next((each for each in _ROLES if class_name.endswith(each)), class_name)
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", role).lower().removeprefix("make_")
