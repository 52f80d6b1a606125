"""The last resort: `train_test_split` is called once more, to name the training rows where a step needs them."""

from __future__ import annotations

from collections.abc import Sequence

from leaklint.fix.code import Code
from leaklint.fix.edits import Editor
from leaklint.fix.functions import only_call
from leaklint.fix.holdout import hold_outs, is_hold_out
from leaklint.fix.knowledge import UnsafeError, require
from leaklint.fix.lineage import kind_of, made_from, same_rows
from leaklint.fix.settings import as_of
from leaklint.fix.shapes import argument, is_constant, root, variable
from leaklint.fix.steps import Case
from leaklint.flow.marks import Learned, only
from leaklint.flow.values import Const
from leaklint.syntax import ir

_DRAWS_SEED = "numpy.random.randint"


def draw_seed(case: Case, editor: Editor) -> str:
    """A split without a seed gets one that is drawn in each run: it stays random, and can be repeated."""
    code, call = case.code, require(case.leak.split, "no split").node
    if not (isinstance(call, ir.Call) and call in code.parent and is_hold_out(code, call)):
        raise UnsafeError("the rows are not divided by `train_test_split`")
    require(not argument(call, None, "random_state", "shuffle"), "it needs no seed")
    steps = [each.node for each in only(Learned, case.leak.score.features.history()) if each.node in code.parent]
    block = code.block[code.statement(call)]
    above = (each for each in block if any(code.is_inside(step, each) for step in steps))
    first = require(next(above, None), "the split is in another block")
    require(code.precedes(first, call), "the split comes first")
    name = editor.fresh("split_seed")
    drawn = f"{name} = {editor.imported('numpy', first, 'np')}.random.randint(2**31)"
    editor.insert_before(first, [drawn], above_comments=True)
    editor.add_keyword(call, f"random_state={name}")
    return ""


def is_repeatable(case: Case, call: ir.Call) -> bool:
    split, written = case.leak.split, argument(call, None, "random_state")
    seed = split.call.get("seed") if split and split.call else None
    drawn = case.code.value(written) if written and variable(written) else None
    is_drawn = isinstance(drawn, ir.Call) and case.code.import_path(drawn.callee) == _DRAWS_SEED
    is_fixed = isinstance(seed, Const) and isinstance(seed.value, int)
    return is_fixed or is_drawn or is_constant(argument(call, None, "shuffle"), False)


def repeat_split(
    code: Code, editor: Editor, call: ir.Call, given: Sequence[ir.Expr], *, by_position: bool
) -> list[str]:
    at = code.statement(given[0])
    require(all(code.precedes(at, each) or code.statement(each) is at for each in given), "they lie in other blocks")
    if by_position:
        kinds = [require(kind_of(code, each), "it may be a frame or an array") for each in given]
        rows = _passed_rows(code, editor, call, given[0]) or _rows_at(
            code, editor, call, given[0], _outside_loops(code, at, call, given)
        )
        return [
            f"{editor.atom(each)}{'.iloc' * (kind == 'frame')}[{rows}]" for each, kind in zip(given, kinds, strict=True)
        ]
    require(all(code.unchanged(each, at, each) for each in given), "the input is not ready")
    texts = list(dict.fromkeys(editor.text(each) for each in given))
    names = {editor.text(each): "" for each in given}
    for each in given:
        names[editor.text(each)] = names[editor.text(each)] or editor.fresh(f"{variable(root(each)) or 'rows'}_fit")
    targets = ", ".join(f"{name}, {_discard(code, editor)}" for name in names.values())
    repeated = f"{targets} = {_call_at(code, editor, call, ', '.join(texts), at)}"
    editor.insert_before(at, [_remark(code, call, at), repeated], above_comments=True)
    return [names[editor.text(each)] for each in given]


def _call_at(code: Code, editor: Editor, call: ir.Call, arrays: str, at: ir.Stmt) -> str:
    options = "".join(f", {name}={as_of(code, editor, value, call, at)}" for name, value in call.keywords)
    return f"{editor.imported('sklearn.model_selection.train_test_split', at)}({arrays}{options})"


def _remark(code: Code, call: ir.Call, at: ir.Stmt) -> str:
    scope, where = code.scope(call), "above" if code.position(call) < code.order[at] else "below"
    if isinstance(scope, ir.FunctionDef) and scope is not code.scope(at):
        where = f"in `{scope.name}`"
    return f"# The training rows of the split {where}: keep the two calls alike."


def _passed_rows(code: Code, editor: Editor, call: ir.Call, given: ir.Expr) -> str:
    """A function that is handed all rows by the code that splits them is told which are for training."""
    function = code.scope(given)
    site = only_call(code, function)
    if not (site and isinstance(function, ir.FunctionDef) and code.scope(site) is code.scope(call)):
        return ""
    table = next((each for each in site.args if variable(each) and same_rows(code, each, given)), None)
    if table is None:
        return ""
    rows = _rows_at(code, editor, call, table, code.statement(site))
    if variable(argument(site, None, rows)) != rows:
        is_free = not any(code.is_inside(each, function) for each in code.reads[rows])
        require(is_free and rows not in (each.name for each in function.parameters), "the name is taken")
        editor.add_parameter(function, rows)
        editor.add_keyword(site, f"{rows}={rows}")
    return rows


def _outside_loops(code: Code, at: ir.Stmt, call: ir.Call, given: Sequence[ir.Expr]) -> ir.Stmt:
    """Positions of rows hold for a whole loop over columns."""
    outer = next((each for each in code.ancestors(at) if not isinstance(each, ir.If)), None)
    if isinstance(outer, ir.For) and outer not in code.loops(call) and all(kind_of(code, each) for each in given):
        name = variable(root(given[0]))
        inside = [each for each in code.writes[name] if code.is_inside(each.statement, outer)]
        if name and all(isinstance(each.change, ir.Subscript) for each in inside):
            return outer
    return at


def row_count(code: Code, editor: Editor, node: ir.Expr, at: ir.Stmt) -> str:
    """Text for the number of rows. A sparse matrix has no `len`."""
    while not variable(node) and (sources := made_from(code, node)) and kind_of(code, sources[0]) == "frame":
        node = sources[0]
    if at is not code.statement(node):
        require(all(code.is_bound(variable(each), at, each) for each in code.variables_in(node)), "it is not ready")
    return f"{editor.atom(node)}.shape[0]" if kind_of(code, node) == "array" else f"len({editor.text(node)})"


def _discard(code: Code, editor: Editor) -> str:
    return editor.fresh("_held_out") if code.reads["_"] else "_"


def _rows_at(code: Code, editor: Editor, call: ir.Call, given: ir.Expr, at: ir.Stmt) -> str:
    """A variable for the positions. One serves all the steps on these rows, so one further down moves up."""
    positions = f"{editor.imported('numpy', at, 'np')}.arange({row_count(code, editor, given, at)})"
    split = _call_at(code, editor, call, positions, at)
    for other in hold_outs(code):
        (array, (train, _)), *more = other.parts.items()
        counted = next(
            (each for each in code.variables_in(array) if not code.import_path(each) and variable(each) != "len"), None
        )
        if more or not counted or editor.text(other.call) != split or code.scope(other.call) is not code.scope(at):
            continue
        name = variable(train)
        if len(code.writes[name]) == 1 and same_rows(code, counted, given):
            is_above = code.precedes(other.statement, at)
            start, end = (other.statement, at) if is_above else (at, other.statement)
            seeds = [value for keyword, value in other.call.keywords if keyword != "stratify"]
            if not all(code.unchanged(each, start, end) for each in seeds):
                continue
            if not is_above:
                require(code.precedes(at, other.statement), "the same split is repeated in another block")
                moved = editor.take([other.statement], [editor.text(other.statement)], heading=True)
                editor.insert_before(at, moved, above_comments=True)
            return name
    name = editor.fresh("train_rows")
    editor.insert_before(
        at, [_remark(code, call, at), f"{name}, {_discard(code, editor)} = {split}"], above_comments=True
    )
    return name
