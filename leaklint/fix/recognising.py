"""Scaling and filling that were written by hand, in terms of the library's step that a pipeline can hold."""

from __future__ import annotations

from leaklint.fix.code import Code
from leaklint.fix.edits import Editor
from leaklint.fix.knowledge import UnsafeError, require
from leaklint.fix.lineage import column_names, key_of, kind_of
from leaklint.fix.shapes import argument, called, is_constant, receiver, root, spelling, variable
from leaklint.fix.steps import Case, statistics_of
from leaklint.syntax import ir

_STEPS = {
    "((X-mean)/std)": ("sklearn.preprocessing.StandardScaler", ""),
    "(X-mean)": ("sklearn.preprocessing.StandardScaler", "with_std=False"),
    "((X-min)/(max-min))": ("sklearn.preprocessing.MinMaxScaler", ""),
    "X.fillna(mean)": ("sklearn.impute.SimpleImputer", 'strategy="mean"'),
    "X.fillna(median)": ("sklearn.impute.SimpleImputer", 'strategy="median"'),
}


def use_library_step(case: Case, editor: Editor) -> str:
    code, statistics = case.code, dict(statistics_of(case))
    require(case.leak.split and case.leak.split.kind == "folds", "a hold-out split needs no pipeline")
    statement = code.statement(require(case.learned.applied, "it is not applied"))
    if not (isinstance(statement, ir.Assign) and len(statement.targets) == 1):
        raise UnsafeError("its result is not kept")
    (target,), table = statement.targets, next(iter(statistics.values()))
    is_column = isinstance(table, ir.Subscript) and isinstance(key_of(code, table), ir.Constant)
    is_column = is_column and column_names(code, key_of(code, table)) is not None
    require(spelling(target) == spelling(table) if is_column else variable(target), "it makes no table or column")
    kind = require(kind_of(code, table) if is_column or variable(table) else None, "it may be a frame or an array")
    for call, subject in statistics.items():
        is_function = subject is not receiver(call)
        axis = argument(call, int(is_function), "axis")
        by_column = is_constant(axis, 0) if axis else kind == "frame" and not is_function
        is_plain = len(call.args) + len(call.keywords) == is_function + bool(axis)
        require(by_column and is_plain and spelling(subject) == spelling(table), "it is no statistic of each column")
        require(code.holds(variable(root(table)), call, statement), "the table changes before the statistic is applied")
    reads: list[ir.Expr] = []
    formula = _formula(code, statement.value, spelling(table), set(statistics), reads)
    path, settings = require(_STEPS.get(formula), "no step of the library does this")
    step, data = f"{editor.imported(path, statement)}({settings})", editor.text(table)
    if isinstance(table, ir.Subscript):
        data = f"{editor.text(table.owner)}[[{editor.text(table.index)}]]"
        editor.replace(target, data)
    elif kind == "frame":
        step += '.set_output(transform="pandas")'
    editor.replace(statement.value, f"{step}.fit_transform({data})")
    for earlier in dict.fromkeys(write.statement for read in reads if (write := code.definition(read))):
        writes = [write for name in list(code.writes) if (write := code.written(name, earlier))]
        if all(set(code.uses(each)) <= set(reads) and not code.escapes(each) for each in writes):
            editor.remove(earlier)
    return ""


def _formula(code: Code, node: ir.Expr, table: str, statistics: set[ir.Call], reads: list[ir.Expr]) -> str:
    """The expression as `_STEPS` spells it. The variables that it goes through are added to `reads`."""

    def spelt(part: ir.Expr) -> str:
        return _formula(code, part, table, statistics, reads)

    if spelling(node) == table:
        return "X"
    if (write := code.definition(node)) and write.value and node not in reads:
        reads.append(node)
        return spelt(write.value)
    match node:
        case ir.Binary(operator=operator, left=left, right=right):
            return f"({spelt(left)}{operator}{spelt(right)})"
        case ir.Call() if node in statistics:
            return called(node)
        case ir.Call(callee=ir.Attribute(owner=owner, name="fillna"), args=(value,), keywords=()):
            return f"{spelt(owner)}.fillna({spelt(value)})"
    return "?"
