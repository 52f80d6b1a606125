"""Hand-written scaling and filling go after `train_test_split`, with statistics of the training part."""

from __future__ import annotations

from leaklint.fix.code import Code, Write
from leaklint.fix.edits import Editor
from leaklint.fix.holdout import adjoins, split_of
from leaklint.fix.knowledge import APPLIED_TO_POSITIVES, UnsafeError, require
from leaklint.fix.lineage import column_names, filled_keys, key_of, made_from
from leaklint.fix.shapes import called, is_constant, receiver, root, spelling, variable
from leaklint.fix.steps import Case, other_readers, statistics_of
from leaklint.syntax import ir


def move_statistics(case: Case, editor: Editor) -> str:
    code, statistics = case.code, dict(statistics_of(case))
    applied = code.statement(require(case.learned.applied, "it is not applied"))
    learned = {root(subject) for subject in statistics.values()}
    source = variable(next(iter(learned)))
    output, columns, result = _written_by(code, applied, source)
    earlier = [each for each in dict.fromkeys(map(code.statement, statistics)) if each is not applied]
    own = [*earlier, applied]
    loop = _loop_over_columns(code, own, columns)
    moved: list[ir.Stmt] = [loop] if loop else own
    split, array, path = split_of(code, output, columns, moved[-1])
    train, test = split.names(array)
    reads = [read for statement in own for read in code.variables_in(statement)]
    rows = [each for each in reads if variable(each) == source]
    readers = [each for each in other_readers(code, output, [path], columns) if each not in rows]
    require(not readers and not code.escapes(output), "all rows are used again")
    require(columns or len(path) == 1, "the rows reach the split under another name")
    require(all(code.block[each] is code.block[split.statement] for each in moved), "it is in another block")
    require(code.holds(source, own[0], applied if columns else split.call, but=own), "its input changes")
    require(not columns or all(_selects(code, each, columns) for each in rows), "other columns take part")
    is_shifted = any(called(each).endswith("min") for each in statistics)
    require(not (is_shifted and code.words & APPLIED_TO_POSITIVES), "rows could turn negative")

    around = [*moved, *own]
    kept = [write for writes in code.writes.values() for write in writes if write.statement in (*earlier, loop)]
    overwritten = {variable(each) for pair in split.parts.values() for each in pair}
    for write in kept:
        early = [each for each in code.uses(write) if not code.precedes(split.statement, each)]
        require(write.value or write.statement is loop, "a statistic is stored away")
        require(all(code.statement(each) in own for each in early), "a statistic is needed earlier")
        require(code.holds(write.name, moved[0], split.call, but=around), "a statistic's name is taken over")
    for each in [*(each for each in reads if each not in rows), *(code.variables_in(loop.iterable) if loop else ())]:
        is_key = code.statement(each) is loop or (columns and spelling(each) == spelling(columns))
        is_plain = code.import_path(each) or code.definition(each) in kept or isinstance(code.value(each), ir.Constant)
        require(is_key or is_plain, "other values take part")
        is_there = code.holds(variable(each), moved[0], split.call, but=around)
        require(is_there and variable(each) not in overwritten, "its input changes")
    require(all(each in learned for each in rows if code.statement(each) in earlier), "other values take part")
    for each in set(rows) - learned:
        takes_it = (call for call in code.ancestors(each) if isinstance(call, ir.Call))
        require(all(made_from(code, call) for call in takes_it), "more is computed from all the rows")

    def on(part: str, node: ir.Node, names: dict[ir.Node, str]) -> str:
        return editor.text(node, {**dict.fromkeys(rows, part), **({result: part} if result else {}), **names})

    lines = [on(train, each, {}) for each in earlier]
    names: dict[ir.Node, str] = {}
    named: dict[str, str] = {}
    for call in (each for each in statistics if code.statement(each) is applied):
        value = _whole_statistic(code, call)
        if (text := on(train, value, {})) not in named:
            named[text] = editor.fresh(_name_for(code, call, statistics[call]))
            lines.append(f"{named[text]} = {text}")
        names[value] = named[text]
    lines += [on(part, applied, names) for part in (train, test)]
    if loop:
        indent = editor.indent(applied).removeprefix(editor.indent(loop))
        header = f"for {editor.text(loop.target)} in {editor.text(loop.iterable)}:"
        lines = [header, *(indent + each for each in lines)]
    editor.insert_after(split.statement, editor.take(moved, lines, heading=adjoins(code, moved, split)))
    if not columns:
        editor.replace(array, source)
    return "Take the statistic from the training part"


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
    """The loop that does nothing but these statements, for one column in each turn."""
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
