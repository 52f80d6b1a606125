"""Hand-written scaling and filling go after `train_test_split`, with statistics of the training part."""

from __future__ import annotations

from dataclasses import dataclass

from leaklint.fix.code import Code, Write
from leaklint.fix.edits import Editor
from leaklint.fix.holdout import HoldOut, adjoins, split_of
from leaklint.fix.knowledge import APPLIED_TO_POSITIVES, UnsafeError, require
from leaklint.fix.lineage import column_names, filled_keys, key_of, made_from
from leaklint.fix.shapes import called, is_constant, receiver, root, spelling, variable
from leaklint.fix.steps import Case, other_readers, statistics_of
from leaklint.syntax import ir


@dataclass(frozen=True)
class _Formula:
    """The statements that take statistics of one table, and the last, which applies them to it."""

    statistics: dict[ir.Call, ir.Expr]  # each with the values that it is taken of
    statements: list[ir.Stmt]
    loop: ir.For | None  # which does nothing else, for one column in each turn
    source: str
    rows: list[ir.Expr]  # the reads of `source`
    output: Write
    columns: ir.Expr | None  # the key, if some columns are replaced
    result: ir.Expr | None  # the variable, if a whole table is

    @property
    def moved(self) -> list[ir.Stmt]:
        return [self.loop] if self.loop else self.statements


def move_statistics(case: Case, editor: Editor) -> str:
    code, formula = case.code, _formula_of(case)
    moved, columns = formula.moved, formula.columns
    split, array, path = split_of(code, formula.output, columns, moved[-1])
    readers = [each for each in other_readers(code, formula.output, [path], columns) if each not in formula.rows]
    require(not readers and not code.escapes(formula.output), "all rows are used again")
    require(columns or len(path) == 1, "the rows reach the split under another name")
    _require_own_rows(code, formula)
    _require_free_to_move(code, formula, split)
    lines = _for_parts(editor, formula, *split.names(array))
    editor.insert_after(split.statement, editor.take(moved, lines, heading=adjoins(code, moved, split)))
    if not columns:
        editor.replace(array, formula.source)
    return "Take the statistic from the training part"


def _formula_of(case: Case) -> _Formula:
    code, statistics = case.code, dict(statistics_of(case))
    is_shifted = any(called(each).endswith("min") for each in statistics)
    require(not (is_shifted and code.words & APPLIED_TO_POSITIVES), "rows could turn negative")
    applied = code.statement(require(case.learned.applied, "it is not applied"))
    source = variable(root(next(iter(statistics.values()))))
    output, columns, result = _written_by(code, applied, source)
    statements = [*(each for each in dict.fromkeys(map(code.statement, statistics)) if each is not applied), applied]
    rows = [read for each in statements for read in code.variables_in(each) if variable(read) == source]
    loop = _loop_over_columns(code, statements, columns)
    return _Formula(statistics, statements, loop, source, rows, output, columns, result)


def _require_own_rows(code: Code, formula: _Formula) -> None:
    """But for the statistics, each row's result must come from that row alone."""
    columns = formula.columns
    require(not columns or all(_selects(code, each, columns) for each in formula.rows), "other columns take part")
    for read in set(formula.rows) - set(map(root, formula.statistics.values())):
        require(code.statement(read) is formula.statements[-1], "other values take part")
        takes_it = (call for call in code.ancestors(read) if isinstance(call, ir.Call))
        require(all(made_from(code, call) for call in takes_it), "more is computed from all the rows")


def _require_free_to_move(code: Code, formula: _Formula, split: HoldOut) -> None:
    """What the statements read has to be there after the split, and what they name may not be needed before."""
    own, loop, first = formula.statements, formula.loop, formula.moved[0]
    around, block = [*formula.moved, *own], code.block[first]
    require(all(code.block[each] is block for each in formula.moved), "it lies in several blocks")
    last_read = own[-1] if formula.columns else split.call
    require(code.holds(formula.source, own[0], last_read, but=own), "its input changes")
    kept = [write for writes in code.writes.values() for write in writes if write.statement in (*own[:-1], loop)]
    for write in kept:
        early = [each for each in code.uses(write) if not code.precedes(split.statement, each)]
        require(write.value or write.statement is loop, "a statistic is stored away")
        require(all(code.statement(each) in own for each in early), "a statistic is needed earlier")
        require(block is code.block[split.statement] or not code.escapes(write), "a statistic is needed elsewhere")
        require(code.holds(write.name, first, split.call, but=around), "a statistic's name is taken over")
    overwritten = {variable(each) for pair in split.parts.values() for each in pair}
    for read in (read for each in around for read in code.variables_in(each) if read not in formula.rows):
        is_key = code.statement(read) is loop or (formula.columns and spelling(read) == spelling(formula.columns))
        is_plain = code.import_path(read) or code.definition(read) in kept or isinstance(code.value(read), ir.Constant)
        require(is_key or is_plain, "other values take part")
        is_there = code.holds(variable(read), first, split.call, but=around)
        require(is_there and variable(read) not in overwritten, "its input changes")


def _for_parts(editor: Editor, formula: _Formula, train: str, test: str) -> list[str]:
    """Each statistic gets a name, since the training part changes when it is applied."""
    code, (*earlier, applied) = editor.code, formula.statements
    tables: list[ir.Node] = [*formula.rows, *([formula.result] if formula.result else [])]
    on_train = dict.fromkeys(tables, train)
    lines = [editor.text(each, on_train) for each in earlier]
    names: dict[ir.Node, str] = {}
    named: dict[str, str] = {}
    for call, subject in formula.statistics.items():
        if code.statement(call) is applied:
            value = _whole_statistic(code, call)
            if (text := editor.text(value, on_train)) not in named:
                named[text] = editor.fresh(_name_for(code, call, subject))
                lines.append(f"{named[text]} = {text}")
            names[value] = named[text]
    lines += [editor.text(applied, dict.fromkeys(tables, part) | names) for part in (train, test)]
    if loop := formula.loop:
        indent = editor.indent(applied).removeprefix(editor.indent(loop))
        return [f"for {editor.text(loop.target)} in {editor.text(loop.iterable)}:", *(indent + each for each in lines)]
    return lines


def _written_by(code: Code, applied: ir.Stmt, source: str) -> tuple[Write, ir.Expr | None, ir.Expr | None]:
    """What the statement writes, the key if that is some columns, and the variable if it is a whole result."""
    match applied:
        case ir.Assign(targets=(target,), value=node):
            while sources := made_from(code, node):
                node = sources[0]
            require(variable(node) == source, "it is not applied to the rows that it was taken of")
        case ir.Update(target=target):
            require(variable(root(target)) == source, "it is not applied to the rows that it was taken of")
        case ir.Evaluate(value=call) if owner := receiver(call):
            target = owner
        case _:
            raise UnsafeError("its result is not kept")
    output = require(code.written(variable(root(target)), applied), "its result is not kept")
    if variable(target) == source and (keys := filled_keys(applied.value)):
        return output, keys, target
    if variable(target):
        require(not output.change or output.name == source, "its result goes elsewhere")
        return output, None, target
    return output, require(key_of(code, target) if output.name == source else None, "its result goes elsewhere"), None


def _loop_over_columns(code: Code, own: list[ir.Stmt], columns: ir.Expr | None) -> ir.For | None:
    loop = code.parent.get(own[0])
    if not (isinstance(loop, ir.For) and variable(columns) and variable(columns) == variable(loop.target)):
        return None
    return loop if list(loop.body) == own and not loop.orelse else None


def _selects(code: Code, read: ir.Expr, columns: ir.Expr) -> bool:
    outer = code.parent[read]
    key = key_of(code, outer) or filled_keys(code.parent.get(outer, outer))
    if key is None:
        return False
    picked, names = column_names(code, key), column_names(code, columns)
    return spelling(key) == spelling(columns) or bool(not variable(key) and picked and names and picked <= names)


def _whole_statistic(code: Code, call: ir.Call) -> ir.Node:
    """With the `[0]` of `mode()[0]`."""
    outer = code.parent[call]
    return outer if isinstance(outer, ir.Subscript) and is_constant(outer.index, 0) else call


def _name_for(code: Code, call: ir.Call, subject: ir.Expr) -> str:
    key = key_of(code, subject)
    column = str(key.value).lower() if isinstance(key, ir.Constant) else ""
    return f"{column if column.isidentifier() else 'train'}_{called(call).removeprefix('nan')}"
