"""Says a split's settings, such as its seed and labels, in the terms of the place where a step stands."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence

import libcst as cst

from leaklint.fix.code import Code, Write
from leaklint.fix.edits import Editor
from leaklint.fix.functions import argument_for, returned_to
from leaklint.fix.knowledge import require
from leaklint.fix.lineage import changed_variable, column_names, key_of, leaves_columns, made_from, same_rows
from leaklint.fix.shapes import argument, called, receiver, root, spelling, variable, walk
from leaklint.syntax import ir

_PURE = ("", "int", "len", "round", "floor", "ceil", "astype", "to_numpy", "copy", "ravel", "map", "replace")
# A column that these had taken away could not be read afterwards, and labels are taken to have no gaps.
_KEEP_LABELS = ("drop", "get_dummies", "copy", "reset_index", "fillna")
_OPERATIONS = (cst.BinaryOperation, cst.BooleanOperation, cst.Comparison, cst.IfExp, cst.UnaryOperation)
_UNKNOWN = "a setting of the split is not known yet"


def as_of(code: Code, editor: Editor, node: ir.Expr, used: ir.Node, at: ir.Stmt, table: ir.Expr | None = None) -> str:
    """Text that gives at one statement what an expression gives where it is `used`."""
    encoder = receiver(node) if called(node) == "fit_transform" else None
    if isinstance(node, ir.Call) and encoder and code.library_name(code.value(encoder)) == "LabelEncoder":
        node = require(argument(node, 0), "no labels")  # it keeps the order of the classes
    require(all(called(each) in _PURE for each in walk(node)), "the split's settings call a function")
    changes: dict[ir.Node, str] = {}
    for read in (each for each in code.variables_in(node) if not _means_the_same(code, each, used, at)):
        outer = code.parent[read]
        counts = called(outer) == "len" or (isinstance(outer, ir.Attribute) and outer.name == "shape")
        names = column_names(code, key := key_of(code, outer))
        if counts and table and same_rows(code, read, table):
            is_rows = called(outer) == "len" or spelling(code.parent[outer]).endswith(".shape[0]")
            changes[read] = require(is_rows and variable(root(table)), "the cut depends on the columns") or ""
        elif key and names and isinstance(code.value(key), ir.Constant):
            texts = set(_labels_as_of(code, editor, read, names.pop(), at, set()))
            changes[outer] = require(len(texts) == 1 and texts.pop(), _UNKNOWN) or ""
        else:
            changes[read] = _spelt_out(code, editor, read, at, table)
    return editor.text(
        node, {each: text if each is node else _as_operand(code, each, text) for each, text in changes.items()}
    )


def _means_the_same(code: Code, read: ir.Expr, used: ir.Node, at: ir.Stmt) -> bool:
    name, function = variable(read), code.scope(at)
    if function is code.scope(used):
        start, end = sorted([at, code.statement(used)], key=code.position)
        return code.holds(name, start, end) and code.is_bound(name, at, read)
    writes = [each.statement for each in code.writes[name]]
    if "." in name:
        classes = {code.scope(code.scope(each) or each) for each in (*writes, read, at)}
        return len(classes) == 1 and all(getattr(code.scope(each), "name", "") == "__init__" for each in writes)
    is_global = len(writes) == 1 and code.precedes(writes[0], function or at) and code.shares(name, read, at)
    return is_global or name in _PURE


def _spelt_out(code: Code, editor: Editor, read: ir.Expr, at: ir.Stmt, table: ir.Expr | None) -> str:
    """What the variable was given, in its place."""
    write, *others = code.reaching(variable(read), read) or [None]
    sources = _given(code, write, write.value) if write else [argument_for(code, read)]
    value = require(sources[0] if len(sources) == 1 and not others else None, _UNKNOWN)
    require(value is not read and not (write and code.is_inside(read, write.statement)), _UNKNOWN)
    return as_of(code, editor, value, value, at, table)


def _given(code: Code, write: Write, otherwise: ir.Expr | None) -> Sequence[ir.Expr | None]:
    return results if (results := returned_to(code, write)) else [otherwise]


def _as_operand(code: Code, replaced: ir.Node, text: str) -> str:
    is_operand = isinstance(code.parent[replaced], ir.Binary | ir.Unary | ir.Attribute | ir.Subscript)
    return f"({text})" if is_operand and isinstance(cst.parse_expression(f"({text})"), _OPERATIONS) else text


def _labels_as_of(
    code: Code, editor: Editor, frame: ir.Expr | None, column: str, at: ir.Stmt, seen: set[Write]
) -> Iterator[str]:
    """Follows a column back from frame to frame, until one that is there at the statement."""
    frame = require(frame, _UNKNOWN)
    if not (name := variable(frame)):
        sources = made_from(code, frame) if called(frame) in _KEEP_LABELS or key_of(code, frame) else []
        yield from _labels_as_of(code, editor, next(iter(sources), None), column, at, seen)
        return
    there = code.reaching(name, at) if code.scope(frame) is code.scope(at) else frozenset()
    for write in code.reaching(name, frame):
        if write in there and (write is None or code.position(write.statement) < code.order[at]):
            yield f"{name}[{json.dumps(column, ensure_ascii=False)}]"
        elif write is None:
            yield from _labels_as_of(code, editor, argument_for(code, frame), column, at, seen)
        elif write in seen:
            continue
        elif recoded := _recoded(code, write, column):
            require(code.definition(frame) and not code.loops(recoded), _UNKNOWN)
            keys = (key_of(code, code.parent[each]) for each in code.variables_in(recoded) if variable(each) == name)
            require(all(column_names(code, each) == {column} for each in keys), "the labels come from other columns")
            yield as_of(code, editor, recoded, recoded, at)
        else:
            seen.add(write)
            fills_all = called(write.change) == "fillna" and variable(receiver(write.change))
            is_kept = fills_all or leaves_columns(code, write, {column})
            earlier = changed_variable(code, write) if write.change and is_kept else write.value
            for each in _given(code, write, earlier):
                yield from _labels_as_of(code, editor, each, column, at, seen)


def _recoded(code: Code, write: Write, column: str) -> ir.Expr | None:
    """The value in `frame[column] = value`."""
    key = key_of(code, write.change) if write.change else None
    is_stored = isinstance(key, ir.Constant) and key.value == column
    statement = write.statement
    return (
        statement.value
        if is_stored and isinstance(statement, ir.Assign) and statement.targets == (write.change,)
        else None
    )
