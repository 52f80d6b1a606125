"""The step stays where it is, and learns from the training rows alone. All that reads its result runs as before."""

from __future__ import annotations

from collections.abc import Sequence

from leaklint.fix.code import Code
from leaklint.fix.edits import Editor
from leaklint.fix.functions import only_call
from leaklint.fix.holdout import hold_outs, is_hold_out
from leaklint.fix.knowledge import UnsafeError, require
from leaklint.fix.lineage import is_only_shown, kind_of, made_from, same_rows
from leaklint.fix.repeating import is_repeatable, repeat_split, row_count
from leaklint.fix.settings import as_of
from leaklint.fix.shapes import argument, called, has_fit, spelling, variable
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
from leaklint.flow.rows import sides_of
from leaklint.syntax import ir

_THEN = {"fit_transform": "transform", "fit_predict": "predict"}
_STACKS = ("concat", "concatenate", "vstack", "row_stack")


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
    require(split.node in code.parent, "the split is in another file")
    is_near = code.scope(split.node) is code.scope(given[0])
    site = only_call(code, code.scope(given[0]))
    is_private = code.scope(given[0]) is None or (site and code.loops(site) <= code.loops(split.node))
    require(
        is_near or (is_private and split.kind == "holdout" and called(split.node) != "fit"), "the split is elsewhere"
    )
    if isinstance(split.node, ir.Call) and (share := argument(split.node, None, "validation_split")):
        # Keras holds out the last rows.
        require(split.node.args and same_rows(code, given[0], split.node.args[0]), "rows change on the way")
        at = code.statement(given[0])
        kept = f"1 - {as_of(code, editor, share, split.node, at)}"
        return _first_rows(editor, given, f"int({row_count(code, editor, given[0], at)} * ({kept}))")
    if split.kind == "cut":
        # Of several cuts, the one that ends the training rows counts.
        sides = sides_of(case.leak.score.fit.rows) if case.leak.score.fit else frozenset()
        ends = [each.split.node for each in sides if each.split.kind == "cut" and not each.held]
        is_one = len(ends) == 1 and ends[0] in code.parent and code.scope(ends[0]) is code.scope(split.node)
        return _before_cut(case, editor, ends[0] if is_one else split.node, given)
    call = split.node
    if not (isinstance(call, ir.Call) and is_hold_out(code, call) and split.call):
        raise UnsafeError("the rows are not divided by `train_test_split`")
    existing = [_existing_part(editor, call, each) for each in given]
    if is_near and all(existing):
        return existing
    require(is_repeatable(case, call), "the split cannot be repeated")
    aligned = [each for each in given if any(same_rows(code, each, array) for array in call.args)]
    # Labels that a fit takes beside its input have the input's rows.
    require(aligned[:1] == given[:1] and (len(aligned) == len(given) or case.learned.fit), "rows change on the way")
    return repeat_split(code, editor, call, given, by_position=by_position)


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
        end = as_of(code, editor, bound, cut, at, given[0])
    else:
        end = f"int({row_count(code, editor, given[0], at)} * {_share(code, bound)})"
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
