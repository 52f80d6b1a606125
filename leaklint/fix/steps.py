"""The step behind a finding, as the source spells it: a library's object, or statistics taken by hand."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from leaklint.checks import Leak
from leaklint.fix.code import Code, Write
from leaklint.fix.edits import Editor
from leaklint.fix.knowledge import (
    APPLIED_TO_POSITIVES,
    CHANGING_METHODS,
    FITTED_ON_POSITIVES,
    FUNCTIONS_KEEPING_ROWS,
    METHODS_KEEPING_ROWS,
    ONLY_OWN_ROWS,
    STATISTICS,
    UnsafeError,
    require,
)
from leaklint.fix.lineage import column_names, frame_before, ignores_columns, keeps_columns, key_of
from leaklint.fix.shapes import argument, called, has_fit, is_spread, receiver, root, spelling, variable, walk
from leaklint.flow import Trace
from leaklint.flow.marks import Learned, only
from leaklint.flow.values import Const, Data, Dict, Either, Estimator, Seq, Value
from leaklint.syntax import ir

RESAMPLES = ("fit_resample", "fit_sample")
DENSE = ("toarray", "todense")
_PURE = (METHODS_KEEPING_ROWS | FUNCTIONS_KEEPING_ROWS) - CHANGING_METHODS | {
    *(
        "drop",
        "dropna",
        "reshape",
        "ravel",
        "flatten",
        "list",
        "concat",
        "concatenate",
        "hstack",
        "vstack",
        "row_stack",
    ),
    *("transform", "column_stack"),
}
_FOLLOW_THE_INTERFACE = ("sklearn", "imblearn", "category_encoders", "feature_engine", "umap")


@dataclass(frozen=True)
class Case:
    """One finding, and what is known about its file."""

    code: Code
    leak: Leak
    trace: Trace

    @property
    def learned(self) -> Learned:
        return require(self.leak.step, "the finding is not about a step")


@dataclass(frozen=True)
class Fitting:
    """A call that fits a library's object."""

    call: ir.Call
    holder: ir.Expr  # the object: a variable, or the call that makes it
    estimator: Estimator
    data: ir.Expr
    target: ir.Expr | None


@dataclass(frozen=True)
class Step(Fitting):
    """A named object that is fitted on some rows and applied to the same, with the result kept in a variable."""

    name: str
    applied: ir.Call
    statements: tuple[ir.Stmt, ...]  # that which fits it, if that is another, and `statement`
    statement: ir.Assign
    output: Write
    target_output: Write | None  # of a resampler
    columns: ir.Expr | None  # the key, if it replaces some columns of its input

    @property
    def resamples(self) -> bool:
        return self.target_output is not None

    @property
    def outputs(self) -> tuple[Write, ...]:
        return (self.output, self.target_output) if self.target_output else (self.output,)

    @property
    def is_bare(self) -> bool:
        """Its result is kept as it comes."""
        return self.statement.value is self.applied


def fitting_of(case: Case) -> Fitting:
    fit = require(case.learned.fit, "the step is written by hand")
    invocation, call = fit.call.outer or fit.call, case.leak.node
    estimator = invocation.args[0] if invocation.args else None
    if not (isinstance(call, ir.Call) and called(call).startswith("fit") and isinstance(estimator, Estimator)):
        raise UnsafeError("the step is fitted by other code")
    data, target = require(argument(call, 0, "X", "raw_documents"), "no input"), argument(call, 1, "y")
    given = len(call.args) + len(call.keywords)
    require(not is_spread(call) and given == 1 + (target is not None), "the fit takes more than rows and labels")
    inputs = [node for node in (data, target) if node and not has_fit(node)]
    calls = {called(each) for node in inputs for each in walk(node) if isinstance(each, ir.Call)}
    require(calls <= _PURE, "its input cannot be evaluated twice")
    for part in parts_of(estimator):
        require(part.name not in ONLY_OWN_ROWS, "the step cannot be applied to other rows")
        require(not {"copy", "prefit", "memory"} & part.call.keywords.keys(), "the step shares its state")
        require(not isinstance(part.call.keywords.get("sampling_strategy"), Dict), "it asks for numbers of rows")
        require(not _needs_most_rows(part, fit.features), "fewer rows would be too few for its components")
    if any(part.name == "MinMaxScaler" for part in parts_of(estimator)):
        require(not case.code.words & APPLIED_TO_POSITIVES, "rows could turn negative")
    return Fitting(call, require(receiver(call), "no object"), estimator, data, target)


def step_of(case: Case) -> Step:
    code, fitting = case.code, fitting_of(case)
    api = fitting.estimator.api
    require(api and api.package in _FOLLOW_THE_INTERFACE, "the step may not behave as scikit-learn's do")
    require(not has_fit(fitting.data), "its input is fitted in the same statement")
    name, applied = _application(code, fitting)
    statement = _assignment(code, applied)
    statements = tuple(dict.fromkeys([code.statement(fitting.call), statement]))
    (target,), target_output, columns = statement.targets, None, None
    if called(applied) in RESAMPLES:
        pair = target.items if isinstance(target, ir.Collection) else ()
        require(len(pair) == 2 and all(map(variable, pair)) and fitting.target, "its result is not unpacked")
        target, target_output = pair[0], code.written(variable(pair[1]), statement)
    elif not variable(target):
        columns = require(_replaced_columns(code, target, fitting.data), "its result goes to other columns")
    output = require(code.written(variable(root(target)), statement), "its result is not kept")
    fields = fitting.call, fitting.holder, fitting.estimator, fitting.data, fitting.target
    return Step(*fields, name, applied, statements, statement, output, target_output, columns)


def _application(code: Code, fitting: Fitting) -> tuple[str, ir.Call]:
    """The object's variable, and the call that applies it to the rows that it was fitted on."""
    call, name = fitting.call, variable(fitting.holder)
    if called(call) in ("fit_transform", *RESAMPLES):
        return require(name, "the step has no name"), call
    require(called(call) == "fit", "it is not applied with `transform`")
    statement = code.statement(call)
    if isinstance(statement, ir.Assign) and statement.value is call and len(statement.targets) == 1:
        require(name in ("", variable(statement.targets[0])), "the step has two names")
        name = variable(statement.targets[0])
    else:
        is_chained = called(code.parent.get(code.parent[call])) == "transform"
        require(is_chained or isinstance(code.parent[call], ir.Evaluate), "the fitted step is passed on")
    matching = (
        each
        for each in code.calls
        if called(each) == "transform" and len(each.args) == 1 and spelling(each.args[0]) == spelling(fitting.data)
        if receiver(each) is call or (variable(receiver(each)) == name and code.precedes(statement, each))
    )
    applied = require(name and next(matching, None), "it is not applied to the rows that it was fitted on")
    assert isinstance(applied, ir.Call)
    require(code.block[code.statement(applied)] is code.block[statement], "it is applied in another block")
    require(code.unchanged(applied, call, applied, but=[statement]), "its input changes before it is applied")
    refits = (each for each in code.calls if called(each).startswith("fit") and variable(receiver(each)) == name)
    require(not any(code.position(call) < code.position(each) <= code.position(applied) for each in refits), "refitted")
    return name, applied


def _assignment(code: Code, applied: ir.Call) -> ir.Assign:
    """The statement that keeps the call's result, as it is or as a frame, a dense array or a flat column."""
    node: ir.Node = applied
    while not isinstance(outer := code.parent[node], ir.Stmt):
        if isinstance(outer, ir.Attribute) and outer.name in (*DENSE, "astype", "ravel", "flatten"):
            outer = code.parent[outer]
        else:
            is_array = isinstance(outer, ir.Call) and code.import_path(outer.callee) in ("numpy.array", "numpy.asarray")
            require(is_array or wrapped_in_frame(code, outer) is node, "its result is used at once")
        node = outer
    statement = outer if isinstance(outer, ir.Assign) and outer.value is node and len(outer.targets) == 1 else None
    return require(statement, "its result is not kept")


def wrapped_in_frame(code: Code, node: ir.Node) -> ir.Expr | None:
    if isinstance(node, ir.Call) and code.import_path(node.callee) == "pandas.DataFrame" and len(node.args) <= 1:
        return argument(node, 0, "data")
    return None


def _replaced_columns(code: Code, target: ir.Expr, data: ir.Expr) -> ir.Expr | None:
    """The key in `frame[key] = f(frame[key])`."""

    def bare(node: ir.Expr) -> str:
        return spelling(node).replace("[", "").replace("]", "")

    return key_of(code, target) if isinstance(target, ir.Subscript) and bare(data).startswith(bare(target)) else None


def parts_of(value: Value | None) -> Iterator[Estimator]:
    """A library's object and all that it is made of."""
    pending, seen = [value], set()
    while pending:
        if id(each := pending.pop()) in seen:
            continue
        seen.add(id(each))
        if isinstance(each, Estimator):
            yield each
            pending += [*each.call.everything(), *(step for step, _ in each.steps)]
        elif isinstance(each, Seq | Either):
            pending += each.members() if isinstance(each, Seq) else each.options


def _needs_most_rows(estimator: Estimator, features: Data) -> bool:
    rows = features.shape[0]
    wanted = estimator.call.keywords.get("n_components", next(iter(estimator.call.args), None))
    is_count = isinstance(wanted, Const) and isinstance(wanted.value, int) and estimator.effect == "learns"
    return bool(rows and is_count and isinstance(wanted, Const) and 2 * wanted.value > rows)


def require_any_sign(case: Case, name: str) -> None:
    """For a rewrite that applies a range from the training rows to all rows, which other code may then fit on."""
    if name in ("MinMaxScaler", "min", "amin", "nanmin"):
        require(not case.code.words & (FITTED_ON_POSITIVES | APPLIED_TO_POSITIVES), "rows could turn negative")


def allow_unseen_categories(editor: Editor, fitting: Fitting) -> None:
    """An encoder inside the step will now meet rows that it was not fitted on."""
    for part in parts_of(fitting.estimator):
        if part.name.endswith(("OneHotEncoder", "OrdinalEncoder")) and "handle_unknown" not in part.call.keywords:
            call = part.call.node
            is_known = part.api is not None and part.api.path == "sklearn.preprocessing.OneHotEncoder"
            require(is_known and call in editor.code.parent, "an encoder would fail on a new category")
            assert isinstance(call, ir.Call)
            editor.add_keyword(call, 'handle_unknown="ignore"')


def remove_fit(editor: Editor, step: Step) -> None:
    """Takes the step's statements out, but for the making of its object."""
    if not variable(step.holder):
        editor.replace(step.call, editor.text(step.holder))
    for statement in step.statements[0 if variable(step.holder) else 1 :]:
        editor.remove(statement)


def readers_of_object(code: Code, step: Step) -> list[ir.Expr]:
    """Other places where the step's object may be seen as this fit leaves it."""
    first = step.statements[0]
    made = code.written(step.name, first)
    objects = {made} if made else code.reaching(step.name, first)
    reads = [
        read
        for read in code.reads[step.name]
        if code.statement(read) not in step.statements and objects & code.reaching(step.name, read)
        if code.position(read) > code.position(first)
        or code.scope(read) is not code.scope(first)
        or code.loops(read) & code.loops(first)
    ]
    return [read for read in reads if not _is_only_copied(code, read)]


def _is_only_copied(code: Code, read: ir.Expr) -> bool:
    """Cross-validation fits copies of a pipeline's steps."""
    outer = code.parent[read]
    is_step = (
        isinstance(outer, ir.Collection) or called(outer) == "make_pipeline" or called(outer).endswith("_make_pipeline")
    )
    copiers = ("cross_val", "GridSearch", "RandomizedSearch")
    return is_step and any(called(each).startswith(copiers) for each in code.ancestors(read))


def object_escapes(code: Code, step: Step) -> bool:
    """Whether the fitted object may be seen under another name."""
    first = step.statements[0]
    writes = [code.written(step.name, first)] if code.written(step.name, first) else code.reaching(step.name, first)
    return any(
        write is None
        or code.escapes(write)
        or not isinstance(write.value or write.change, ir.Call)
        or any(
            not isinstance(code.parent[read], ir.Attribute) and not _is_only_copied(code, read)
            for read in code.uses(write)
            if code.position(read) < code.position(first)
        )
        for write in writes
    )


def path_from(code: Code, output: Write, columns: ir.Expr | None, given: ir.Expr) -> list[ir.Expr] | None:
    """The reads that lead from `given` back to a step's result, through other names and selections of columns."""
    names, path, pending = column_names(code, columns), list[ir.Expr](), [given]
    is_reached = False
    for node in pending:
        if not variable(node):
            earlier = [keeps_columns(code, node, names) if columns else None]
        elif node in path:
            continue
        else:
            path.append(node)
            writes = code.reaching(variable(node), node) if node in code.reads[variable(node)] else frozenset([None])
            if output in writes:
                is_reached = True
                # A loop over the columns may take no turn, and then there is nothing to move.
                is_looped = columns and code.loops(output.statement) - code.loops(node)
                first = code.order[output.statement]
                writes -= {each for each in writes if is_looped and each and code.order[each.statement] < first}
            is_ambiguous = not columns and len(writes) > 1
            earlier = [
                None if each is None or is_ambiguous else each.value or frame_before(code, each, names)
                for each in writes
                if each is not output or is_ambiguous
            ]
        if None in earlier:
            return None
        pending += filter(None, earlier)
    return path if is_reached else None


def other_readers(code: Code, output: Write, paths: list[list[ir.Expr]], columns: ir.Expr | None) -> list[ir.Expr]:
    """The reads off these paths that would notice if the step were taken away."""
    on_path = {read for path in paths for read in path}
    reaching = (write for path in paths for read in path for write in code.reaching(variable(read), read) if write)
    writes = [each for each in dict.fromkeys(reaching) if code.order[each.statement] >= code.order[output.statement]]
    readers = []
    for write in writes:
        for read in (each for each in code.uses(write) if each not in on_path):
            if not (columns and ignores_columns(code, read, column_names(code, columns))):
                readers.append(read)
            elif (later := code.written(write.name, code.statement(read))) and later.change and later not in writes:
                writes.append(later)  # the columns outlast a change to others
    return readers


def statistics_of(case: Case) -> list[tuple[ir.Call, ir.Expr]]:
    """Each call of a hand-written step, such as a mean and a spread, with the values that it is taken of."""
    learned, code = case.learned, case.code
    require(learned.fit is None and learned.applied in code.parent | code.block, "it is no hand-written step here")
    assert learned.applied is not None
    applied = code.statement(learned.applied)
    marks = [
        mark
        for mark in only(Learned, case.leak.score.features.history())
        if mark.fit is None and mark.rows == learned.rows and mark.applied and mark.applied.anchor is applied.anchor
        if code.statement(mark.applied) is applied
    ]
    nodes = {learned.node, *(mark.node for mark in marks)}
    tables = {variable(root(statistic(code, node)[1])) for node in nodes}
    # The trace keeps one of two equal statistics, and both have to change.
    spelt = {spelling(node) for node in nodes}
    defining = (
        write.statement
        for each in code.variables_in(applied)
        if (write := code.definition(each)) and write.value and variable(each) not in tables
    )
    for statement in {applied, *defining, *map(code.statement, nodes)}:
        nodes.update(each for each in walk(statement) if called(each) in STATISTICS and spelling(each) in spelt)
    require(len(tables) == 1, "the statistics come from several tables")
    ordered = sorted(nodes, key=lambda node: (code.position(node), node.place().line, node.place().column))
    return [statistic(code, node) for node in ordered]


def statistic(code: Code, node: ir.Node) -> tuple[ir.Call, ir.Expr]:
    require(node in code.parent and called(node) in STATISTICS, "it is no plain statistic")
    assert isinstance(node, ir.Call)
    is_function = code.import_path(node.callee) or isinstance(node.callee, ir.Name)
    subject = require(argument(node, 0) if is_function else receiver(node), "it has no input")
    if called(subject) == "dropna":
        subject = require(receiver(subject), "it has no input")
    require(root(subject) in code.reads[variable(root(subject))], "its input is no variable")
    return node, subject
