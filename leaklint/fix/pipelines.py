"""A step before cross-validation or a search becomes part of a pipeline, which is given the rows as they were."""

from __future__ import annotations

from leaklint.fix.code import Code, Write
from leaklint.fix.consumers import Consumer, Feed, consumers_of
from leaklint.fix.edits import Editor
from leaklint.fix.knowledge import TAKES_SPARSE, require
from leaklint.fix.lineage import column_names, is_column_key
from leaklint.fix.searches import MODEL, Search, adapt_search, prefix_key, rename_columns
from leaklint.fix.shapes import argument, called, has_fit, is_constant, is_spread, root, spelling, variable, walk
from leaklint.fix.steps import (
    DENSE,
    Case,
    Step,
    allow_unseen_categories,
    object_escapes,
    other_readers,
    parts_of,
    path_from,
    readers_of_object,
    remove_fit,
    step_of,
    wrapped_in_frame,
)
from leaklint.flow.columns import names_in
from leaklint.flow.marks import Learned, only
from leaklint.flow.values import Const, Either, Estimator, Function, Instance
from leaklint.syntax import ir

_NEED_THE_BARE_MODEL = ("params", "fit_params", "return_estimator", "exploit_incremental_learning", "resource")


def make_pipeline(case: Case, editor: Editor) -> str:
    code, step = case.code, step_of(case)
    consumers = consumers_of(case, step)
    feeds = list({feed.data: feed for each in consumers for feed in each.feeds}.values())
    allow_unseen_categories(editor, step)
    names = _pass_step_on(editor, step, consumers)
    gone, prefixed = list[ir.Stmt](), list[Search]()
    for consumer in consumers:
        _require_plain_call(code, step, consumer)
        for feed in consumer.feeds:
            _require_same_input(code, step, consumer, feed)
        is_new = _wrap(case, editor, step, consumer, names.get(consumer.function, step.name))
        if consumer.search:
            gone += adapt_search(code, editor, step, consumer.search, is_new=is_new)
            prefixed += [consumer.search] * is_new
    rename_columns(code, editor, prefixed)

    paths = [each.path for each in feeds]
    labels = [each.target for each in feeds if step.resamples and each.target]
    aliases = _idle_aliases(code, [*paths, *(_path_to_labels(code, step, each) for each in labels)])
    if step.columns:
        readers = other_readers(code, step.output, paths, step.columns)
    else:
        replaced = {path[0] for path in paths} | {root(each) for each in labels}
        reads = [read for write in step.outputs for read in code.uses(write)]
        readers = [read for read in reads if read not in replaced and code.statement(read) not in aliases]
        readers = _after_predictions(code, editor, step, consumers, readers)
    readers += [each for each in readers_of_object(code, step) if code.statement(each) not in gone]
    stays = bool(readers) or object_escapes(code, step) or any(map(code.escapes, step.outputs))
    require(not (stays and step.columns and any(len(path) > 1 for path in paths)), "the columns are used on the way")

    given = [root(step.data) if step.columns else step.data, *([step.target] if step.resamples and step.target else [])]
    raw = [_raw(code, editor, step, each, feeds, stays=stays, aliases=aliases) for each in given]
    for feed in feeds:
        if stays or not step.columns:
            editor.replace(feed.path[0] if step.columns else feed.data, raw[0])
        if step.resamples and feed.target:
            editor.replace(root(feed.target), raw[1])
    for statement in dict.fromkeys((*gone, *(() if step.columns else aliases))):
        editor.remove(statement)
    if not stays:
        remove_fit(editor, step)
    return "Put the step in a pipeline"


def _pass_step_on(editor: Editor, step: Step, consumers: list[Consumer]) -> dict[ir.FunctionDef | None, str]:
    """A function that cross-validates gets the step as one more argument. Returns its name in each."""
    code, names = editor.code, dict[ir.FunctionDef | None, str]()
    for function, feeds in {each.function: each.feeds for each in consumers if each.function}.items():
        name = step.name.removeprefix("self.")
        mentions = (*code.reads[name], *(each.statement for each in code.writes[name]))
        if any(code.is_inside(each, function) for each in mentions) or name in (
            each.name for each in function.parameters
        ):
            name = editor.fresh(name)
        editor.add_parameter(function, name)
        for feed in feeds:
            editor.add_keyword(feed.call, f"{name}={step.name}")
        names[function] = name
    return names


def _require_plain_call(code: Code, step: Step, consumer: Consumer) -> None:
    """Nothing may be meant for the bare model, or be counted by rows that a resampler no longer adds."""
    call = consumer.call
    keywords = {name for each in (call, consumer.settings) for name, _ in each.keywords}
    require(not is_spread(call) and not is_spread(consumer.settings), "arguments are spread")
    require(not keywords & set(_NEED_THE_BARE_MODEL), "an argument is meant for the model itself")
    require(not consumer.search or {name for name, _ in call.keywords} <= {"X", "y", "groups"}, "the fit takes more")
    scorers = [each.keywords.get("scoring") for each in consumer.invocations]
    require(
        not any(isinstance(each, Function | Instance) for each in scorers),
        "a scorer of the program's own is given the model",
    )
    require(not consumer.function or code.is_inside(consumer.settings, consumer.function), "the search is made outside")
    if step.resamples:
        for folds in (each.keywords.get("cv", Const(None)) for each in consumer.invocations):
            is_splitter = isinstance(folds, Estimator) and folds.name != "PredefinedSplit"
            require(is_splitter or isinstance(folds, Const), "the folds count on the rows")
        require(
            "groups" not in keywords and len(call.args) <= (2 if consumer.search else 3), "groups count on the rows"
        )


def _require_same_input(code: Code, step: Step, consumer: Consumer, feed: Feed) -> None:
    """The model must get from the pipeline what it got before."""
    first, at = step.statements[0], feed.call if consumer.function else consumer.settings
    made = [first] if code.written(step.name, first) else []
    if code.position(at) > code.order[first] or code.scope(at) is not code.scope(first):
        require(code.holds(step.name, first, at, but=made), "the step's name is taken over")
    else:
        is_there = not made and code.is_bound(step.name, at, step.holder)
        require(is_there and code.holds(step.name, at, first), "the search is made before the step")

    given = [each.keywords.get("estimator") or next(iter(each.args), None) for each in consumer.invocations]
    parts = [part for each in given for part in parts_of(each)]
    if feed.wrappers or step.columns:
        require(all(isinstance(each, Estimator | Either) for each in given), "the model is not known")
    for wrapper in feed.wrappers:
        if called(wrapper) in DENSE:
            models = [each for each in parts if each.effect != "pipeline"]
            require(all(each.name in TAKES_SPARSE for each in models), "the model may need a dense array")
        is_plain = isinstance(wrapper, ir.Call) and len(wrapper.args) + len(wrapper.keywords) == 1
        require(is_plain or called(wrapper) not in ("array", "asarray"), "the result is converted")
        is_kept = called(wrapper) not in ("ravel", "flatten", "astype") or "astype(float" in spelling(wrapper)
        require(is_kept or (step.columns and called(wrapper) != "astype"), "the result is converted")
    if step.columns or any(wrapped_in_frame(code, each) for each in feed.wrappers):
        require(all(_takes_any_table(each, step) for each in parts), "the model may need the frame")

    if step.resamples:
        require(feed.target and _path_to_labels(code, step, feed.target), "other labels are scored")
    elif step.target:
        target = require(feed.target, "no labels are scored")
        is_same = spelling(target) == spelling(step.target) or code.value(target) is code.value(step.target)
        require(is_same and code.unchanged(step.target, first, feed.call), "the step has other labels")


def _takes_any_table(estimator: Estimator, step: Step) -> bool:
    """Whether it minds neither the names nor the order of its columns, or picks them by name from a frame."""
    if estimator.effect == "columns":
        return bool(step.columns) and all(names_in(keys) for _, keys in estimator.steps)
    is_listed = estimator.api is not None and estimator.api.package in ("sklearn", "imblearn", "xgboost", "lightgbm")
    by_column = any("categor" in name or "monoton" in name for name in estimator.call.keywords)
    return is_listed and not by_column and estimator.effect != "wraps-function"


def _path_to_labels(code: Code, step: Step, target: ir.Expr) -> list[ir.Expr]:
    assert step.target_output is not None
    is_plain = all(
        called(each) in ("", "ravel", "to_numpy") and not isinstance(each, ir.Subscript) for each in walk(target)
    )
    return (is_plain and path_from(code, step.target_output, None, root(target))) or []


def _wrap(case: Case, editor: Editor, step: Step, consumer: Consumer, name: str) -> bool:
    """Puts the step in front of the model. Returns whether that took a new pipeline."""
    code, model, at = case.code, consumer.model, consumer.settings
    is_tuned = consumer.search is not None or called(at) == "validation_curve"
    history = only(Learned, case.leak.score.fit.features.history()) if case.leak.score.fit else []
    resamples = step.resamples or any(each.use == "resample" and each.fit for each in history)
    text = name
    if step.columns:
        key = step.data.index if isinstance(step.data, ir.Subscript) and variable(step.data.owner) else None
        require(key and is_column_key(code, key) and not isinstance(code.value(key), ir.Constant), "no list of columns")
        assert key is not None
        require(code.unchanged(key, step.call, at) and not code.loops(step.call) - code.loops(at), "the columns change")
        if not is_tuned and (neighbour := _beside(code, model, key)):
            editor.surround(neighbour, f"({text}, {editor.text(key)}), ")
            return False
        transformer = editor.imported("sklearn.compose.make_column_transformer", at)
        text = f'{transformer}(({text}, {editor.text(key)}), remainder="passthrough"'
        is_followed = code.library_name(model) in ("make_pipeline", "Pipeline")
        text += ', verbose_feature_names_out=False).set_output(transform="pandas")' if is_followed else ")"
    library = code.import_path(model.callee).partition(".")[0] if isinstance(model, ir.Call) else ""
    takes_step = library == "imblearn" or (library == "sklearn" and not step.resamples)
    require(not (resamples and step.estimator.effect == "pipeline"), "imbalanced-learn takes no nested pipeline")
    if isinstance(model, ir.Call) and takes_step and model.args and not is_spread(model):
        steps = model.args[0]
        require(all(variable(each) != name for each in walk(model)), "one object would be two steps")
        if code.library_name(model) == "make_pipeline" and not is_tuned:
            editor.surround(steps, f"{text}, ")
            return False
        if code.library_name(model) == "Pipeline" and isinstance(steps, ir.Collection) and steps.items:
            require(f'("{_label(step)}",' not in spelling(steps), "the step's name is taken")
            editor.surround(steps.items[0], f'("{_label(step)}", {text}), ')
            return False
    module = "imblearn.pipeline" if resamples and code.writes_import("imblearn", at) else "sklearn.pipeline"
    module = "imblearn.pipeline" if step.resamples else module
    if is_tuned:
        pipeline = editor.imported(f"{module}.Pipeline", at)
        editor.surround(model, f'{pipeline}([("{_label(step)}", {text}), ("{MODEL}", ', ")])")
    else:
        editor.surround(model, f"{editor.imported(f'{module}.make_pipeline', at)}({text}, ", ")")
    if called(at) == "validation_curve":
        prefix_key(editor, require(argument(at, None, "param_name"), "no parameter is named"))
    return True


def _beside(code: Code, model: ir.Expr, key: ir.Expr) -> ir.Expr | None:
    """The first entry of a column transformer that starts the pipeline, and lets these columns pass."""
    first = argument(model, 0) if isinstance(model, ir.Call) and code.library_name(model) == "make_pipeline" else None
    if not (isinstance(first, ir.Call) and code.library_name(first) == "make_column_transformer" and first.args):
        return None
    names = column_names(code, key)
    taken = [column_names(code, each.items[-1]) if isinstance(each, ir.Collection) else None for each in first.args]
    is_apart = names and all(each and not each & names for each in taken)
    return first.args[0] if is_apart and is_constant(argument(first, None, "remainder"), "passthrough") else None


def _label(step: Step) -> str:
    label = step.name.removeprefix("self.").strip("_").replace("__", "_")
    return "step" if label in (MODEL, "", "steps", "memory", "verbose") else label


def _idle_aliases(code: Code, paths: list[list[ir.Expr]]) -> list[ir.Stmt]:
    """Statements like `X_raw = X` that only lead to the calls that are being changed."""
    heads = {path[0] for path in paths}
    idle: dict[Write, None] = {}
    for path in paths:
        write = code.definition(path[0])
        if write and len(path) == 2 and write.value is path[1] and set(code.uses(write)) <= heads:
            idle[write] = None
    return [
        each.statement
        for each in idle
        if code.parent[each.value or each.statement] is each.statement and not code.escapes(each)
    ]


def _after_predictions(
    code: Code, editor: Editor, step: Step, consumers: list[Consumer], readers: list[ir.Expr]
) -> list[ir.Expr]:
    """Predictions are now for the rows as they were, and have to be scored against those labels."""
    if not (step.resamples and step.target and any(called(each.call) == "cross_val_predict" for each in consumers)):
        return readers
    require(not any(each.function for each in consumers), "the predictions are scored elsewhere")
    for read in readers:
        outer = code.parent[read]
        is_metric = isinstance(outer, ir.Call) and code.import_path(outer.callee).startswith("sklearn.metrics.")
        require(is_metric and code.definition(read) is step.target_output, "the resampled rows are used again")
        require(code.unchanged(step.target, step.call, read, but=step.statements), "the labels change")
        editor.replace(read, editor.text(step.target))
    require(not object_escapes(code, step) and not readers_of_object(code, step), "the resampler is used again")
    require(not any(map(code.escapes, step.outputs)), "the resampled rows may be used again")
    return []


def _raw(
    code: Code,
    editor: Editor,
    step: Step,
    node: ir.Expr,
    feeds: list[Feed],
    *,
    stays: bool,
    aliases: list[ir.Stmt],
) -> str:
    """Text for an input of the step, as it was. If that is overwritten before it is needed, it gets a name."""
    first = step.statements[0]
    if all(code.unchanged(node, first, each.call, but=() if stays else step.statements) for each in feeds):
        return editor.text(node)
    if step.columns and not stays:
        return editor.text(node)
    require(not has_fit(node), "its input is fitted in the same statement")
    for read in code.variables_in(node):
        later = [write for each in feeds for write in code.writes_between(variable(read), first, each.call)]
        changed = [each for each in later if each.change and code.reaching(each.name, each.statement) != {step.output}]
        require(step.columns or not changed, "its input is changed in place")
    wanted = f"{variable(root(node)) or 'X'}_raw"
    is_vacated = (
        not step.columns and any(code.written(wanted, each) for each in aliases) and len(code.writes[wanted]) == 1
    )
    name = wanted if is_vacated else editor.fresh(wanted)
    editor.insert_before(first, [f"{name} = {editor.atom(node)}{'.copy()' * bool(step.columns)}"])
    return name
