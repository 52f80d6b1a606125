"""The step stays where it is, and learns from the training rows alone. All that reads its result runs as before."""

from __future__ import annotations

from collections.abc import Sequence

from leaklint.fix.code import Code
from leaklint.fix.edits import Editor
from leaklint.fix.holdout import hold_outs, is_hold_out
from leaklint.fix.knowledge import UnsafeError, require
from leaklint.fix.lineage import column_names, is_only_shown, kind_of, leaves_columns, made_from, same_rows
from leaklint.fix.shapes import argument, called, has_fit, is_constant, receiver, root, spelling, variable, walk
from leaklint.fix.steps import (
    Case,
    Fitting,
    allow_unseen_categories,
    fitting_of,
    parts_of,
    require_any_sign,
    statistics_of,
    step_of,
)
from leaklint.flow.marks import Hint, only
from leaklint.flow.values import Const
from leaklint.syntax import ir

_THEN = {"fit_transform": "transform", "fit_predict": "predict"}
_STACKS = ("concat", "concatenate", "vstack", "row_stack")
_PURE = ("", "int", "len", "round", "floor", "ceil", "astype", "to_numpy", "copy", "ravel", "map", "replace")
_REMARK = "# The training rows of the split below: keep the two calls alike."


def narrow_fit(case: Case, editor: Editor, *, by_position: bool = True) -> str:
    code, fitting = case.code, fitting_of(case)
    method = called(fitting.call)
    require(case.leak.code != "LK102" and method in ("fit", "fit_on_texts", *_THEN), "it changes or encodes its rows")
    require(not has_fit(fitting.data), "its input is fitted in the same statement")
    for part in parts_of(fitting.estimator):
        require_any_sign(case, part.name)
    if fitting.estimator.effect == "model" and method == "fit":
        _require_only_inspected(code, fitting)
    allow_unseen_categories(editor, fitting)
    given = [fitting.data, fitting.target] if fitting.target else [fitting.data]
    narrowed = _training_parts(case, editor, given, by_position=by_position)
    if method in _THEN:
        fitted = f"{editor.text(fitting.holder)}.fit({', '.join(narrowed)})"
        editor.replace(fitting.call, f"{fitted}.{_THEN[method]}({editor.text(fitting.data)})")
    else:
        for node, text in zip(given, narrowed, strict=True):
            editor.replace(node, text)
    return "Fit the step on the training rows"


def narrow_resampler(case: Case, editor: Editor) -> str:
    """For all rows resampled after the split, to fit a model on."""
    code, step = case.code, step_of(case)
    given = [step.data, require((step.resamples and step.target) or None, "it is no resampler")]
    for read in (read for write in step.outputs for read in code.uses(write)):
        require(called(code.parent[read]) == "fit" or is_only_shown(code, read), "the resampled rows are used further")
    require(not any(map(code.escapes, step.outputs)), "the resampled rows may be used elsewhere")
    for node in given:
        editor.replace(
            node, require(_existing_part(editor, require(case.leak.split, "no split").node, node), "no part")
        )
    return "Resample the training part alone"


def narrow_statistics(case: Case, editor: Editor, *, by_position: bool = True) -> str:
    require(case.leak.code in ("LK104", "LK105", "LK106"), "the statistic is of the target")
    statistics = statistics_of(case)
    for call, _ in statistics:
        require_any_sign(case, called(call))
    subjects = [subject for _, subject in statistics]
    for node, text in zip(subjects, _training_parts(case, editor, subjects, by_position=by_position), strict=True):
        editor.replace(node, text)
    return "Take the statistic from the training part"


def _require_only_inspected(code: Code, fitting: Fitting) -> None:
    """A model that ranks features may lose some rows. One whose predictions count may not."""
    write = code.definition(fitting.holder) or next(
        (each for writes in code.writes.values() for each in writes if each.value is fitting.call), None
    )
    for read in code.uses(require(write, "the model has no name")):
        outer = code.parent[read]
        is_inspected = isinstance(outer, ir.Attribute) and not outer.name.startswith(("predict", "score"))
        require(is_inspected or called(outer) in ("SelectFromModel", "plot_importance"), "the model is used further")


def _training_parts(case: Case, editor: Editor, given: Sequence[ir.Expr], *, by_position: bool) -> list[str]:
    """An expression for the training rows of each of these. A repeated split divides their positions, or them."""
    code, split = case.code, require(case.leak.split, "the test rows come from elsewhere")
    require(split.node in code.parent and code.scope(split.node) is code.scope(given[0]), "the split is elsewhere")
    if isinstance(split.node, ir.Call) and (share := argument(split.node, None, "validation_split")):
        # Keras holds out the last rows.
        require(split.node.args and same_rows(code, given[0], split.node.args[0]), "rows change on the way")
        at = code.statement(given[0])
        kept = f"1 - {_as_of(code, editor, share, split.node, at)}"
        return _first_rows(editor, given, f"int({_count(code, editor, given[0], at)} * ({kept}))")
    if split.kind == "cut":
        return _before_cut(case, editor, split.node, given)
    call = split.node
    if not (isinstance(call, ir.Call) and is_hold_out(code, call) and split.call):
        raise UnsafeError("the rows are not divided by `train_test_split`")
    existing = [_existing_part(editor, call, each) for each in given]
    if all(existing):
        return existing
    seed = split.call.get("seed")
    is_seeded = isinstance(seed, Const) and isinstance(seed.value, int)
    require(is_seeded or is_constant(argument(call, None, "shuffle"), False), "the split cannot be repeated")
    aligned = [each for each in given if any(same_rows(code, each, array) for array in call.args)]
    # Labels that a fit takes beside its input have the input's rows.
    require(aligned[:1] == given[:1] and (len(aligned) == len(given) or case.learned.fit), "rows change on the way")
    return _repeat_split(code, editor, call, given, by_position=by_position)


def _existing_part(editor: Editor, call: ir.Node, given: ir.Expr) -> str:
    """The same expression for the variable that an earlier split has left the training rows in, if there is one."""
    code = editor.code
    split = next((each for each in hold_outs(code) if each.call is call), None)
    if split is None or not code.precedes(split.statement, given):
        return ""
    node = given
    while True:
        stacked = argument(node, 0) if isinstance(node, ir.Call) and called(node) in _STACKS else None
        for array, pair in split.parts.items():
            train = variable(pair[0])
            is_whole = spelling(array) == spelling(node) and code.unchanged(array, call, given)
            is_joined = isinstance(stacked, ir.Collection) and {*map(variable, stacked.items)} == {*map(variable, pair)}
            if (is_whole or is_joined) and train != "_" and code.holds(train, call, given, but=[split.statement]):
                return editor.text(given, {node: train})
        sources = [stacked] if variable(stacked) and stacked else made_from(code, node)
        if len(sources) != 1 or isinstance(node, ir.Binary):
            return ""
        (node,) = sources


def _repeat_split(
    code: Code, editor: Editor, call: ir.Call, given: Sequence[ir.Expr], *, by_position: bool
) -> list[str]:
    at = code.statement(given[0])
    require(all(code.precedes(at, each) or code.statement(each) is at for each in given), "they lie in other blocks")
    at = _outside_loops(code, at, call, given) if by_position else at
    options = "".join(f", {name}={_as_of(code, editor, value, call, at)}" for name, value in call.keywords)
    function = editor.imported("sklearn.model_selection.train_test_split", at)
    remark = [_REMARK.replace("below", "above" if code.position(call) < code.order[at] else "below")]
    kinds = [kind_of(code, each) for each in given]
    if by_position:
        require(all(kinds), "it may be a frame or an array")
        numpy, count = editor.imported("numpy", at, "np"), _count(code, editor, given[0], at)
        rows = _shared_rows(code, editor, at, f"{function}({numpy}.arange({count}){options})", given[0], remark)
        return [
            f"{editor.atom(each)}{'.iloc' * (kind == 'frame')}[{rows}]" for each, kind in zip(given, kinds, strict=True)
        ]
    require(all(code.unchanged(each, at, each) for each in given), "the input is not ready")
    texts = list(dict.fromkeys(editor.text(each) for each in given))
    names = {editor.text(each): "" for each in given}
    for each in given:
        names[editor.text(each)] = names[editor.text(each)] or editor.fresh(f"{variable(root(each)) or 'rows'}_fit")
    targets = ", ".join(f"{name}, {_discard(code, editor)}" for name in names.values())
    editor.insert_before(at, [*remark, f"{targets} = {function}({', '.join(texts)}{options})"], above_comments=True)
    return [names[editor.text(each)] for each in given]


def _outside_loops(code: Code, at: ir.Stmt, call: ir.Call, given: Sequence[ir.Expr]) -> ir.Stmt:
    """Positions of rows hold for a whole loop over columns."""
    outer = code.parent.get(at)
    if isinstance(outer, ir.For) and outer not in code.loops(call) and all(kind_of(code, each) for each in given):
        name = variable(root(given[0]))
        inside = [each for each in code.writes[name] if code.is_inside(each.statement, outer)]
        if name and all(isinstance(each.change, ir.Subscript) for each in inside):
            return outer
    return at


def _count(code: Code, editor: Editor, node: ir.Expr, at: ir.Stmt) -> str:
    """Text for the number of rows. A sparse matrix has no `len`."""
    while not variable(node) and (sources := made_from(code, node)) and kind_of(code, sources[0]) == "frame":
        node = sources[0]
    if at is not code.statement(node):
        require(all(code.is_bound(variable(each), at, each) for each in code.variables_in(node)), "it is not ready")
    return f"{editor.atom(node)}.shape[0]" if kind_of(code, node) == "array" else f"len({editor.text(node)})"


def _discard(code: Code, editor: Editor) -> str:
    return editor.fresh("_held_out") if code.reads["_"] else "_"


def _shared_rows(code: Code, editor: Editor, at: ir.Stmt, split: str, given: ir.Expr, remark: list[str]) -> str:
    """One such split serves all the steps on these rows, so one that stands further down moves up."""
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
    editor.insert_before(at, [*remark, f"{name}, {_discard(code, editor)} = {split}"], above_comments=True)
    return name


def _before_cut(case: Case, editor: Editor, cut: ir.Node, given: Sequence[ir.Expr]) -> list[str]:
    code = case.code
    match cut:
        case ir.Subscript(owner=owner, index=index) if not (isinstance(owner, ir.Attribute) and owner.name == "loc"):
            rows = index.items[0] if isinstance(index, ir.Collection) else index
        case _:
            raise UnsafeError("the cut is not by position")
    if not (isinstance(rows, ir.Slice) and (rows.lower is None) != (rows.upper is None) and rows.step is None):
        raise UnsafeError("the cut is not in two")
    table = owner.owner if isinstance(owner, ir.Attribute) and owner.name == "iloc" else owner
    windows = any(each.kind == "lag" for each in only(Hint, case.leak.score.features.history()))
    require(windows or same_rows(code, given[0], table), "rows change on the way")
    at = code.statement(given[0])
    require(all(code.precedes(at, each) or code.statement(each) is at for each in given), "they lie in other blocks")
    bound = require(rows.lower or rows.upper, "no bound")
    if same_rows(code, given[0], table):
        end = _as_of(code, editor, bound, cut, at, given[0])
    else:
        end = f"int({_count(code, editor, given[0], at)} * {_share(code, bound)})"
    return _first_rows(editor, given, end)


def _first_rows(editor: Editor, given: Sequence[ir.Expr], end: str) -> list[str]:
    return [f"{editor.atom(each)}{'.iloc' * (kind_of(editor.code, each) == 'frame')}[:{end}]" for each in given]


def _share(code: Code, bound: ir.Expr) -> float:
    """The 0.8 of `int(len(X) * 0.8)`. The first such share of a series lies within that share of its windows."""
    match code.value(bound):
        case ir.Call(callee=ir.Name(name="int"), args=(ir.Binary(operator="*", left=left, right=right),)):
            for share, count in ((left, right), (right, left)):
                number, counted = code.value(share), spelling(code.value(count))
                is_count = counted.startswith("len(") or counted.endswith(".shape[0]")
                if isinstance(number, ir.Constant) and isinstance(number.value, float) and is_count:
                    return number.value
    raise UnsafeError("the cut is no share of the windows")


def _as_of(code: Code, editor: Editor, node: ir.Expr, used: ir.Node, at: ir.Stmt, table: ir.Expr | None = None) -> str:
    """Text that gives at one statement what an expression gives where it is `used`."""
    start, end = sorted([at, code.statement(used)], key=code.position)
    encoder = receiver(node) if called(node) == "fit_transform" else None
    if isinstance(node, ir.Call) and encoder and code.library_name(code.value(encoder)) == "LabelEncoder":
        node = require(argument(node, 0), "no labels")  # it keeps the order of the classes
    require(all(called(each) in _PURE for each in walk(node)), "the split's settings call a function")
    changes: dict[ir.Node, str] = {}
    for read in code.variables_in(node):
        if code.holds(variable(read), start, end) and code.is_bound(variable(read), at, read):
            continue
        outer = code.parent[read]
        counts = called(outer) == "len" or (isinstance(outer, ir.Attribute) and outer.name == "shape")
        if counts and table and same_rows(code, read, table):
            is_rows = called(outer) == "len" or spelling(code.parent[outer]).endswith(".shape[0]")
            changes[read] = require(is_rows and variable(root(table)), "the cut depends on the columns") or ""
        elif not _is_same_column(code, read, start, end):
            write = require(code.definition(read), "a setting of the split is not known yet")
            value = require(write.value if start is at else None, "a setting of the split has changed")
            text = _as_of(code, editor, value, write.statement, at, table)
            changes[read] = f"({text})" if isinstance(value, ir.Binary | ir.Conditional) and read is not node else text
    return editor.text(node, changes)


def _is_same_column(code: Code, read: ir.Expr, start: ir.Stmt, end: ir.Stmt) -> bool:
    outer = code.parent[read]
    names = column_names(code, outer.index) if isinstance(outer, ir.Subscript) else None
    names = {outer.name} if isinstance(outer, ir.Attribute) and outer.name not in ("values", "iloc", "loc") else names
    if not names or None in code.reaching(variable(read), start) - code.reaching(variable(read), end):
        return False
    return all(
        leaves_columns(code, write, names) or _only_fills(code, write.change or write.value, write.name)
        for write in code.writes_between(variable(read), start, end)
    )


def _only_fills(code: Code, node: ir.Node | None, name: str) -> bool:
    """Labels that a split is stratified by are taken to have no gaps."""
    return called(node) == "fillna" and variable(receiver(node)) == name
