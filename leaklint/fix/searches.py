"""Keeps a search's parameters, and all that reads its results, in step with the pipeline that it now tunes."""

from __future__ import annotations

import re
from dataclasses import dataclass

from leaklint.fix.code import Code
from leaklint.fix.edits import Editor
from leaklint.fix.knowledge import RANDOM_FUNCTIONS, REPEATABLE, UnsafeError, require
from leaklint.fix.lineage import is_only_shown
from leaklint.fix.shapes import argument, called, is_constant, receiver, variable, walk
from leaklint.fix.steps import Step, parts_of
from leaklint.flow.values import Const, External
from leaklint.syntax import ir

MODEL = "model"
_PREFIX = f"{MODEL}__"
_SEARCHES = ("GridSearchCV", "RandomizedSearchCV", "HalvingGridSearchCV", "HalvingRandomSearchCV")
_PREDICTS = ("predict", "predict_proba", "predict_log_proba", "decision_function", "score")
_AS_BEFORE = ("best_score_", "best_index_", "classes_", "n_splits_", "refit_time_", "scorer_", "scoring", "cv")
_PARAMETER_COLUMN = re.compile(r"""["'.]param_(?!grid|dist)""")


@dataclass(frozen=True)
class Search:
    constructor: ir.Call
    fit: ir.Call


def search_fitted_by(code: Code, call: ir.Call) -> Search | None:
    owner = receiver(call) if called(call) == "fit" else None
    constructor = owner and code.value(owner)
    is_search = isinstance(constructor, ir.Call) and code.library_name(constructor) in _SEARCHES
    return Search(constructor, call) if is_search and isinstance(constructor, ir.Call) else None


def adapt_search(code: Code, editor: Editor, step: Step, search: Search, *, is_new: bool) -> list[ir.Stmt]:
    """Returns the statements that only prepared rows for the search's predictions, and are no longer needed."""
    if is_new:
        grid = argument(search.constructor, 1, "param_grid", "param_distributions")
        _prefix(code, editor, require(grid, "no parameters"))
    require(not isinstance(code.value(argument(search.constructor, None, "refit") or search.fit), ir.Lambda), "refit")
    unprepared: list[ir.Expr] = []
    reads_results = False
    for node in _mentions(code, search.constructor, search):
        outer = code.parent[node]
        if not isinstance(outer, ir.Attribute):
            require(is_only_shown(code, node), "the search is passed on")
        elif outer.name == "best_params_" and is_new:
            _unprefix(code, editor, outer)
        elif outer.name == "cv_results_":
            reads_results = True
        elif outer.name == "best_estimator_":
            _pick_model(code, editor, step, outer, is_new=is_new)
        elif outer.name in _PREDICTS and not step.resamples:
            unprepared += _predict(code, editor, step, search, outer, is_new=is_new)
        else:
            require(outer.name in (*_AS_BEFORE, *_PREDICTS, "best_params_"), "the search is used in another way")
    if is_new and reads_results:
        require(not _names_parameters(code, search), "parameters are read from the results by name")
    writes = dict.fromkeys(write for read in unprepared if (write := code.definition(read)))
    return [
        write.statement
        for write in writes
        if set(code.uses(write)) <= set(unprepared)
        and not code.escapes(write)
        and write.statement is not step.statement
        if isinstance(write.statement, ir.Assign) and write.statement.value is write.value
        if called(write.value) == "transform"
    ]


def _mentions(code: Code, node: ir.Expr, search: Search) -> list[ir.Expr]:
    """Every expression whose value is the search, but for those that only name or fit it."""
    outer = code.parent[node]
    if outer is search.fit.callee:
        return _mentions(code, search.fit, search)
    if isinstance(outer, ir.Assign) and outer.value is node:
        found = []
        for target in outer.targets:
            write = require(code.written(variable(target), outer), "the search is stored away")
            require(not code.escapes(write), "the search may be used elsewhere")
            for read in code.uses(write):
                require(code.definition(read), "the name may stand for another search")
                found += _mentions(code, read, search)
        return found
    return [] if isinstance(outer, ir.Evaluate) else [node]


def _prefix(code: Code, editor: Editor, grid: ir.Expr) -> None:
    write = code.definition(grid)
    if write and write.value and code.uses(write) == [grid] and not code.escapes(write) and _is_spelt_out(write.value):
        grid = write.value
    if not _is_spelt_out(grid):
        require(not isinstance(code.value(grid), ir.Collection | ir.Comprehension), "a list of grids is shared")
        require(isinstance(code.value(grid), ir.Dictionary) or called(code.value(grid)) == "dict", "unknown parameters")
        editor.replace(grid, f'{{"{_PREFIX}" + name: values for name, values in {editor.atom(grid)}.items()}}')
    elif isinstance(grid, ir.Collection):
        for each in grid.items:
            _prefix(code, editor, each)
    elif isinstance(grid, ir.Dictionary):
        for key, _ in grid.entries:
            prefix_key(editor, require(key, "no key"))
    else:
        editor.prefix_keywords(grid, _PREFIX)


def _is_spelt_out(grid: ir.Expr) -> bool:
    match grid:
        case ir.Collection(items=items):
            return all(map(_is_spelt_out, items))
        case ir.Dictionary(entries=entries):
            return all(isinstance(key, ir.Constant) for key, _ in entries)
        case ir.Call(callee=ir.Name(name="dict"), args=(), keywords=keywords):
            return all(name for name, _ in keywords)
    return False


def prefix_key(editor: Editor, key: ir.Expr) -> None:
    text = editor.text(key)
    require(re.fullmatch(r"""(["'])\w+\1""", text), "the key is no plain name")
    editor.replace(key, text[0] + _PREFIX + text[1:])


def _unprefix(code: Code, editor: Editor, best: ir.Attribute) -> None:
    outer = code.parent[best]
    if isinstance(outer, ir.Subscript) and isinstance(outer.index, ir.Constant):
        prefix_key(editor, outer.index)
    elif not (
        is_only_shown(code, best) and isinstance(outer, ir.Formatted | ir.Evaluate | ir.Call | ir.Collection)
    ) or (isinstance(outer, ir.Call) and (None, best) in outer.keywords):
        require(not any(isinstance(each, ir.Formatted) for each in code.ancestors(best)), "it stands in an f-string")
        editor.surround(best, f'{{name.removeprefix("{_PREFIX}"): value for name, value in ', ".items()}")


def rename_columns(code: Code, editor: Editor, prefixed: list[Search]) -> None:
    """`param_C` in `cv_results_` is now `param_model__C`."""
    read = [each.owner for each in code.parent if isinstance(each, ir.Attribute) and each.name == "cv_results_"]
    ours = {node for search in prefixed for node in _mentions(code, search.constructor, search)}
    if not ours.intersection(read):
        return
    columns = [
        each for each in code.parent if isinstance(each, ir.Constant) and re.fullmatch(r"param_\w+", str(each.value))
    ]
    columns = [each for each in columns if _PARAMETER_COLUMN.match(editor.text(each))]
    require(len(columns) == len(_PARAMETER_COLUMN.findall(code.text)), "a column's name is put together")
    require(not columns or ours.issuperset(read), "the columns may be those of another search")
    for each in columns:
        editor.replace(each, editor.text(each).replace("param_", f"param_{_PREFIX}", 1))


def _names_parameters(code: Code, search: Search) -> bool:
    """Whether anything but a grid may name a parameter, as a key of the `params` in `cv_results_`."""
    if "params" not in code.words:
        return False
    grid = code.value(argument(search.constructor, 1, "param_grid", "param_distributions") or search.fit)
    names = {str(each.value) for each in walk(grid) if isinstance(each, ir.Constant) and isinstance(each.value, str)}
    names.update(name for each in walk(grid) if isinstance(each, ir.Call) for name, _ in each.keywords if name)
    for node, outer in code.parent.items():
        name = node.value if isinstance(node, ir.Constant) else node.name if isinstance(node, ir.Attribute) else None
        is_best = isinstance(outer, ir.Subscript) and getattr(outer.owner, "name", "") == "best_params_"
        if isinstance(name, str) and name in names and not is_best and grid not in code.ancestors(node):
            return True
    spread = (value for call in code.calls for name, value in call.keywords if name is None)
    return not _is_spelt_out(grid) or any(getattr(each, "name", "") != "best_params_" for each in spread)


def _pick_model(code: Code, editor: Editor, step: Step, best: ir.Attribute, *, is_new: bool) -> None:
    """What follows expects the model alone, and gives it rows that the step outside has prepared."""
    outer = code.parent[best]
    if is_only_shown(code, best) and (isinstance(outer, ir.Formatted | ir.Evaluate) or called(outer) == "print"):
        return
    if not (is_new and step.resamples):
        _require_repeatable(step)
    if is_new:
        editor.surround(best, "", "[-1]")
    elif isinstance(outer, ir.Subscript):
        require(is_constant(outer.index, -1), "steps are picked by position")
    else:
        editor.surround(best, "", "[1:]")


def _predict(
    code: Code, editor: Editor, step: Step, search: Search, method: ir.Attribute, *, is_new: bool
) -> list[ir.Expr]:
    """The search now prepares rows itself. Returns the argument, if it is replaced by the rows as they were."""
    call = code.parent[method]
    given = argument(call, 0, "X") if isinstance(call, ir.Call) else None
    if given is None:
        raise UnsafeError("the search's method is passed on")
    prepared = code.value(given)
    is_prepared = called(prepared) == "transform" or prepared is step.applied
    if is_prepared and isinstance(prepared, ir.Call) and prepared.args and not step.columns:
        raw, is_same_step = prepared.args[0], variable(receiver(prepared)) == step.name
        first = step.statements[0]
        is_same_step = is_same_step and code.holds(step.name, first, prepared, but=[first])
        is_quoted = any(isinstance(each, ir.Formatted) for each in code.ancestors(given)) and not variable(raw)
        if is_same_step and code.unchanged(raw, prepared, given) and not is_quoted:
            editor.replace(given, editor.text(raw))
            return [given]
    _require_repeatable(step)
    model = ".best_estimator_[-1]" if is_new else ".best_estimator_[1:]"
    if method.name == "score" and (scoring := argument(search.constructor, None, "scoring")):
        assert isinstance(call, ir.Call)
        is_single = not argument(search.constructor, None, "refit") or isinstance(code.value(scoring), ir.Constant)
        require(is_single and variable(method.owner) and len(call.args) == 2, "the search has several scores")
        editor.replace(method, f"{editor.text(method.owner)}.scorer_")
        editor.surround(given, f"{editor.text(method.owner)}{model}, ")
    else:
        editor.surround(method.owner, "", model)
    return []


def _require_repeatable(step: Step) -> None:
    """The step outside and its copy in the refitted pipeline have to come out the same."""
    require(not step.columns, "the pipeline puts the columns in another order")
    for part in parts_of(step.estimator):
        seed = part.call.keywords.get("random_state")
        functions = [each.path.rpartition(".")[2] for each in part.call.everything() if isinstance(each, External)]
        is_seeded = isinstance(seed, Const) and isinstance(seed.value, int)
        require(is_seeded or part.name in REPEATABLE, "the step is random")
        require(not RANDOM_FUNCTIONS.intersection(functions), "the step is random")
