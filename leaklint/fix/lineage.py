"""What an expression holds: which rows, which columns, and whether as a frame or an array.

The analysis may guess that an unknown call keeps its rows. A rewrite may not, so here only listed operations do.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import Literal

from leaklint.fix.code import Code, Write
from leaklint.fix.functions import argument_for, returned_to
from leaklint.fix.knowledge import FUNCTIONS_KEEPING_ROWS, METHODS_KEEPING_ROWS
from leaklint.fix.shapes import argument, called, is_constant, is_full_slice, receiver, root, variable, walk
from leaklint.syntax import ir

Kind = Literal["frame", "array", None]
_TRANSFORMS = ("transform", "fit_transform", "texts_to_sequences")
_PLOTTING = ("matplotlib", "seaborn", "plotly")
_SIDE_BY_SIDE = ("hstack", "column_stack")
_NOT_ROWS = ("T", "columns", "shape", "dtypes", "size")
_NOT_COLUMNS = (*_NOT_ROWS, "values", "index", "loc", "iloc", "at", "iat", "plot", "style", "axes", "ndim", "empty")
_ONLY_FRAMES_HAVE = ("iloc", "loc", "fillna", "drop", "columns", "median", "mode", "select_dtypes", "head")
_MAKE_ARRAYS = (
    "array",
    "asarray",
    "arange",
    "repeat",
    "where",
    "zeros",
    "ones",
    "loadtxt",
    "genfromtxt",
    "concatenate",
)


def same_rows(code: Code, first: ir.Expr, second: ir.Expr) -> bool:
    """Whether both have the same rows in the same order."""
    origins = {*_origins(code, first, set()), *_origins(code, second, set())}
    return len(origins) == 1


def _origins(code: Code, node: ir.Expr, seen: set[Write]) -> Iterator[Hashable]:
    if sources := made_from(code, node):
        for source in sources:
            yield from _origins(code, source, seen)
    elif node not in code.reads.get(name := variable(node), ()):
        yield node
    else:
        for write in code.reaching(name, node):
            if write is None:
                given = argument_for(code, node)
                yield from _origins(code, given, seen) if given else [(name, code.scope(node))]
            elif write not in seen:
                seen.add(write)
                earlier = write.value or (changed_variable(code, write) if _keeps_rows(code, write) else None)
                sources = returned_to(code, write) or ([earlier] if earlier else [])
                yield from [origin for each in sources for origin in _origins(code, each, seen)] if sources else [write]


def changed_variable(code: Code, write: Write) -> ir.Expr | None:
    return next((each for each in code.variables_in(write.statement) if variable(each) == write.name), None)


def _keeps_rows(code: Code, write: Write) -> bool:
    match write.change:
        case ir.Call() as call:
            return bool(made_from(code, call)) and not code.import_path(call.callee)
        case ir.Subscript(owner=ir.Attribute(name="loc" | "at"), index=index):
            return isinstance(index, ir.Collection)  # a whole row under a new label would be added
    return write.change is not None


def made_from(code: Code, node: ir.Expr) -> list[ir.Expr]:
    """The operands whose rows this expression keeps, all and in order. Empty if that is not certain."""
    match node:
        case ir.Attribute(owner=owner, name=name) if not variable(node) and name not in _NOT_ROWS:
            return [owner]
        case ir.Subscript(owner=owner, index=ir.Collection(kind="tuple", items=(rows, *_))):
            return [owner] if is_full_slice(rows) else []
        case ir.Subscript(owner=owner, index=index) if not _is_indexer(owner) and is_column_key(code, index):
            return [owner]
        case ir.Binary(left=left, right=right, operator=operator) if operator not in ("@", "and", "or"):
            return [right if isinstance(left, ir.Constant) else left]
        case ir.Call():
            return _call_made_from(code, node)
    return []


def _call_made_from(code: Code, call: ir.Call) -> list[ir.Expr]:
    name, owner, first = called(call), receiver(call), argument(call, 0, "X", "data")
    across = is_constant(argument(call, None, "axis"), 1, "columns")
    if code.import_path(call.callee):
        if isinstance(first, ir.Collection) and (name in _SIDE_BY_SIDE or (across and name.startswith("concat"))):
            return list(first.items)
        return [first] if first and name in FUNCTIONS_KEEPING_ROWS else []
    if owner is None:
        return []
    if name in _TRANSFORMS:
        return [first] if first else []
    drops_columns = name == "drop" and (across or (argument(call, None, "columns") and not argument(call, 0, "index")))
    one_column = name == "reshape" and len(call.args) == 2 and is_constant(call.args[1], 1) and _is_column(code, owner)
    flattens = name in ("ravel", "flatten") and _is_column(code, owner)
    return [owner] if name in METHODS_KEEPING_ROWS or drops_columns or one_column or flattens else []


def _is_column(code: Code, node: ir.Expr) -> bool:
    node = code.value(node)
    if isinstance(node, ir.Subscript):
        return len(column_names(code, node.index) or ()) == 1
    return any(_is_column(code, each) for each in made_from(code, node))


def _is_indexer(node: ir.Expr) -> bool:
    return isinstance(node, ir.Attribute) and node.name in ("loc", "iloc", "at", "iat")


def is_column_key(code: Code, node: ir.Expr, depth: int = 0) -> bool:
    """Whether a subscript picks columns by name, and is no mask or list of positions."""
    match node:
        case ir.Constant(value=str()) | ir.Formatted() | ir.Attribute(name="columns" | "feature_names"):
            return True
        case _ if depth > 12:
            return False
        case ir.Collection(items=parts):
            return bool(parts) and all(is_column_key(code, each, depth + 1) for each in parts)
        case ir.Binary(operator="+", left=part) | ir.Subscript(owner=part) | ir.Starred(value=part):
            return is_column_key(code, part, depth + 1)
        case ir.Comprehension(element=ir.Name(), clauses=(clause,)):
            return is_column_key(code, clause.iterable, depth + 1)
        case ir.Call() if called(node) in ("list", "sorted", "array", "tolist", "to_list", "drop", "difference"):
            owner = None if code.import_path(node.callee) else receiver(node)
            return (inner := owner or argument(node, 0)) is not None and is_column_key(code, inner, depth + 1)
        case ir.Attribute(name="values", owner=part):
            return is_column_key(code, part, depth + 1)
    write = code.definition(node)
    if write is None:
        return False
    source = write.statement.iterable if isinstance(write.statement, ir.For) else write.value
    return source is not None and is_column_key(code, source, depth + 1)


def column_names(code: Code, node: ir.Expr | None) -> set[str] | None:
    """The names that a key stands for, or that a loop variable runs through, if the code spells them out."""
    match node and code.value(node):
        case ir.Constant(value=str(name)):
            return {name}
        case ir.Collection(items=items):
            parts = [column_names(code, each) for each in items]
        case ir.Binary(operator="+", left=left, right=right) if isinstance(code.value(left), ir.Collection):
            parts = [column_names(code, left), column_names(code, right)]
        case other if (write := code.definition(other)) and isinstance(write.statement, ir.For):
            return column_names(code, write.statement.iterable)
        case _:
            return None
    return None if None in parts else {name for part in parts for name in part or ()}


def leaves_columns(code: Code, write: Write, names: set[str]) -> bool:
    """Whether a write to a frame leaves these columns as they were."""
    change = write.change.target if isinstance(write.change, ir.Update) else write.change
    if isinstance(change, ir.Call) and isinstance(owner := receiver(change), ir.Subscript | ir.Attribute):
        change = change if variable(owner) else owner
    if isinstance(change, ir.Subscript | ir.Attribute):
        index = change.index if isinstance(change, ir.Subscript) else key_of(code, change)
        key = index.items[-1] if isinstance(index, ir.Collection) and index.kind == "tuple" else index
        return (stored := column_names(code, key)) is not None and not stored & names
    call = change or write.value
    if not isinstance(call, ir.Call) or [variable(each) for each in made_from(code, call)] != [write.name]:
        return False
    # A column that these had taken away could not be read afterwards.
    return called(call) in ("drop", "get_dummies", "copy", "reset_index")


def key_of(code: Code, node: ir.Node) -> ir.Expr | None:
    """The key with which this picks whole columns of a variable. `frame.age` has that of `frame["age"]`."""
    match node:
        case ir.Subscript(owner=owner, index=ir.Collection(kind="tuple", items=(rows, _)) as index):
            table = owner.owner if isinstance(owner, ir.Attribute) and _is_indexer(owner) else owner
            return index if is_full_slice(rows) and variable(table) else None
        case ir.Subscript(owner=owner, index=index) if variable(owner):
            value = code.value(index)
            picks_rows = isinstance(value, ir.Slice | ir.Unary) or _is_mask(value) or called(value).startswith("isn")
            return None if picks_rows else index
        case ir.Attribute(owner=owner, name=name) if variable(owner) and name not in _NOT_COLUMNS:
            outer = code.parent[node]
            is_method = isinstance(outer, ir.Call) and outer.callee is node
            return None if is_method else ir.Constant(node.anchor, node.origin, name)
    return None


def filled_keys(node: ir.Node) -> ir.Expr | None:
    """The keys of `frame.fillna({...})`, as a list."""
    values = argument(node, 0, "value") if isinstance(node, ir.Call) and called(node) == "fillna" else None
    if not (isinstance(values, ir.Dictionary) and variable(receiver(node)) and all(key for key, _ in values.entries)):
        return None
    return ir.Collection(values.anchor, values.origin, "list", tuple(key for key, _ in values.entries if key))


def _is_mask(node: ir.Expr) -> bool:
    return isinstance(node, ir.Binary) and node.operator in ("<", "<=", ">", ">=", "==", "!=", "&", "|")


def ignores_columns(code: Code, read: ir.Expr, names: set[str] | None) -> bool:
    """Whether this use of a frame is the same whatever these columns hold."""
    match outer := code.parent[read]:
        case ir.Attribute(name="shape" | "columns" | "index") | ir.Call(callee=ir.Name(name="len")):
            return True
    picked = column_names(code, key_of(code, outer))
    return bool(names and picked and not picked & names)


def keeps_columns(code: Code, node: ir.Expr, names: set[str] | None) -> ir.Expr | None:
    """The frame that `node` is made from, if it has these columns as they were, and does not depend on them."""
    if called(node) == "copy":
        return receiver(node)
    if not names:
        return None
    if called(node) in ("reset_index", "sample") and isinstance(node, ir.Call):
        return None if argument(node, None, "weights", "axis") else receiver(node)
    if filled := column_names(code, filled_keys(node)):
        return None if filled & names else receiver(node)
    if isinstance(node, ir.Subscript) and variable(node.owner) and _is_mask(node.index):
        return node.owner
    if isinstance(node, ir.Subscript) and isinstance(code.value(node.index), ir.Collection | ir.Binary):
        return node.owner if names <= (column_names(code, node.index) or set()) else None
    if isinstance(node, ir.Call) and called(node) in ("drop", "get_dummies") and (sources := made_from(code, node)):
        others = column_names(code, argument(node, 0 if called(node) == "drop" else None, "columns", "labels"))
        return sources[0] if others is not None and not others & names else None
    return None


def frame_before(code: Code, write: Write, names: set[str] | None) -> ir.Expr | None:
    """The variable that a write changes in place, if these columns come through as they were."""
    call = write.change
    if isinstance(call, ir.Call) and variable(receiver(call)):
        return keeps_columns(code, call, names)
    return changed_variable(code, write) if names and call and leaves_columns(code, write, names) else None


def kind_of(code: Code, node: ir.Expr, depth: int = 0) -> Kind:
    """A series counts as a frame."""
    if depth > 40:
        return None
    if variable(node):
        return _kind_of_variable(code, node, depth + 1)
    path = code.import_path(node.callee) if isinstance(node, ir.Call) else ""
    if path.startswith("pandas.") or (isinstance(node, ir.Subscript) and _is_indexer(node.owner)):
        return "frame"
    if path.startswith("sklearn.datasets."):
        is_plain = (
            isinstance(node, ir.Call)
            and not argument(node, None, "as_frame")
            and not called(node).startswith(("fetch_", "load_files", "load_svm"))
        )
        return "array" if is_plain else None
    if called(node) in ("to_numpy", "toarray") or (isinstance(node, ir.Attribute) and node.name == "values"):
        return "array"
    if path.startswith("numpy.random.") or (path.startswith("numpy.") and called(node) in _MAKE_ARRAYS + _SIDE_BY_SIDE):
        return "array"
    if (owner := receiver(node)) and called(code.value(owner)) in ("default_rng", "RandomState"):
        return "array"
    if called(node) in _TRANSFORMS or path.startswith("sklearn.preprocessing."):
        made = owner and code.value(owner)
        made = code.value(receiver(made) or made) if made and called(made) == "fit" else made
        name = code.library_name(node) or (code.library_name(made) if made else "")
        is_plain = name not in ("", "FunctionTransformer", "Pipeline", "make_pipeline")
        return "array" if is_plain and not code.words & {"set_output", "set_config"} else None
    if called(node) in ("tolist", "todense"):
        return None
    if isinstance(node, ir.Binary):
        kinds = {
            kind_of(code, each, depth + 1) for each in (node.left, node.right) if not isinstance(each, ir.Constant)
        }
        return "frame" if "frame" in kinds else "array" if kinds == {"array"} else None
    sources = made_from(code, node) or ([owner] if owner and called(node) in ("dropna", "sample") else [])
    return kind_of(code, sources[0], depth + 1) if sources else None


def _kind_of_variable(code: Code, read: ir.Expr, depth: int) -> Kind:
    name = variable(read)
    reaching = code.reaching(name, read)
    for other in code.reads[name]:
        parent = code.parent[other]
        if isinstance(parent, ir.Attribute) and parent.name in _ONLY_FRAMES_HAVE:
            is_pandas = "polars" not in code.words and "pyspark" not in code.words
            if is_pandas and code.scope(other) is code.scope(read) and code.reaching(name, other) == reaching:
                return "frame"
    kinds: set[Kind] = set()
    for write in reaching:
        if write is None:
            kinds.update([kind_of(code, each, depth) for each in _arguments_for(code, read)] or [None])
        elif results := returned_to(code, write):
            kinds.update(kind_of(code, each, depth) for each in results)
        elif write.change:
            earlier = changed_variable(code, write)
            if earlier and code.position(earlier) < code.position(read):
                kinds.add(kind_of(code, earlier, depth))
        else:
            value = write.value or (write.statement.value if isinstance(write.statement, ir.Assign) else None)
            if isinstance(value, ir.Call) and not write.value and code.library_name(value) == "train_test_split":
                parts = [
                    variable(each)
                    for each in walk(write.statement)
                    if each not in code.reads[variable(each)] and variable(each)
                ]
                value = argument(value, parts.index(name) // 2)
            kinds.add(kind_of(code, value, depth) if value else None)
    return kinds.pop() if len(kinds) == 1 else None


def _arguments_for(code: Code, read: ir.Expr) -> list[ir.Expr]:
    """What this file passes for the parameter that is read."""
    function = code.scope(read)
    if not isinstance(function, ir.FunctionDef):
        return []
    calls = [each for each in code.calls if called(each) == function.name]
    return [given for each in calls if (given := code.passed(each, function, read))]


def is_only_shown(code: Code, read: ir.Expr) -> bool:
    """Whether the value goes to the screen and nowhere else."""
    statement = code.statement(read)
    if not isinstance(statement, ir.Evaluate) or statement.text().startswith("assert"):
        return False
    if any(called(each).startswith(("fit", "score", "predict", "cross_val", "to_")) for each in walk(statement)):
        return False
    call = statement.value
    if not isinstance(call, ir.Call):
        return True
    library = code.import_path(start := root(call)).partition(".")[0]
    is_own_method = start is read and called(call) not in ("append", "update")
    return is_own_method or called(call) in ("print", "pprint", "display", "info", "Counter") or library in _PLOTTING
