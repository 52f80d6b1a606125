"""Cross-validation, searches, metrics and picking a winner."""

from __future__ import annotations

from leaklint.flow.effects import fitting, stopping
from leaklint.flow.effects.arguments import is_row_wise, subject
from leaklint.flow.effects.splitting import folds
from leaklint.flow.effects.statistics import reduce
from leaklint.flow.iteration import features_and_target
from leaklint.flow.machine import Machine
from leaklint.flow.marks import Chosen, History, Predicted, Scored, only
from leaklint.flow.rows import Side
from leaklint.flow.scoring import apply_metric, choose, decided, number, predictions_in, record, rivals
from leaklint.flow.selection import on_sides
from leaklint.flow.tables import as_data, history_of
from leaklint.flow.trace import Choice, ScoreKind
from leaklint.flow.values import NONE, Column, Data, Either, Estimator, Instance, Invocation, Seq, Value

BEST, CHOSEN = object(), object()


def _out_of_fold(
    m: Machine, call: Invocation, settings: Invocation, model: Value, table: Data, target: Data | None
) -> list[Predicted]:
    split = folds(m, settings.get("cv"), table, call.get("groups"), call)
    train, test = (on_sides(table.derive(single=None), [Side(split, held)]) for held in (False, True))
    labels = [on_sides(target, [Side(split, False)])] if target else []
    model = fitting.clone(model)
    with m.looping(call.node, "folds"):
        m.call_method(model, "fit", call.with_args(train, *labels))
        predicted = predictions_in([as_data(m.call_method(model, "predict", call.with_args(test)))])
    return predicted or [Predicted(call.node, None, None, test, test.rows)]


def _model_in(call: Invocation) -> Value:
    model = call.get("model")
    return model if isinstance(model, Estimator | Instance | Either | Data) else Estimator("model", call)


def cross_validate(m: Machine, call: Invocation) -> Value:
    table, bundled = features_and_target(m, call.get("data"), call.node)
    target = as_data(call.get("target")) if call.get("target") else bundled
    if not table.rows:
        return Data()
    predicted = _out_of_fold(m, call, call, _model_in(call), table, target)
    if call.has("predicts"):
        return Data(table.rows, rest=Column(history=frozenset(predicted)))
    return number(record(m, predicted, "metric", call.node, call, curve=call.has("curve")))


def search(m: Machine, searcher: Estimator, call: Invocation, table: Data, target: Data | None) -> None:
    model = _model_in(searcher.call)
    if validation := stopping.validation_sets(m, call.get("validation"), call) if searcher.has("validates") else []:
        predicted = [Predicted(call.node, None, None, each, each.rows) for each in validation]
    else:
        predicted = _out_of_fold(m, call, searcher.call, model, table, target)
    chosen = _record_search(
        m, record(m, predicted, "searched", call.node, searcher.call), call, searcher, reported=bool(validation)
    )
    best = fitting.clone(model)
    for estimator in _estimators_in(best):
        estimator.slots[fitting.SETTINGS] = chosen
    m.call_method(best, "fit", call.with_args(table, *([target] if target else [])))
    m.heap.store(searcher, BEST, best)


def _estimators_in(model: Value) -> list[Estimator]:
    if isinstance(model, Either):
        return [each for option in model.options for each in _estimators_in(option)]
    if isinstance(model, Estimator):
        return [model, *(_estimators_in(model.steps[-1][0]) if model.steps else ())]
    return []


def _record_search(m: Machine, marks: History, call: Invocation, searcher: Estimator | None, *, reported: bool) -> Data:
    scores = tuple(sorted((mark.score for mark in only(Scored, marks)), key=lambda score: score.born))
    choice = Choice(call.node, "search", scores, call, m.callers, reported, model=searcher)
    m.trace.choices.append(choice)
    chosen = Data(marks=frozenset({Chosen(choice)}))
    if searcher:
        m.heap.store(searcher, CHOSEN, chosen)
    return chosen


def optimize(m: Machine, call: Invocation, study: Estimator | None = None) -> Value:
    """Run an objective for each trial, and keep the best."""
    objective = call.get("objective") or (study and study.call.get("objective"))
    if objective is None:
        return Data()
    before = len(m.trace.scores)
    with m.looping(call.node, "other"):
        value = m.call(objective, Invocation(call.node, [] if study and study.has("by-keyword") else [Data()]))
    # A score that reaches the result through a log or a library's state is out of sight, so take the last one.
    made = [Scored(score) for score in m.trace.scores[before:] if score.kind in ("metric", "watched")]
    marks = frozenset(only(Scored, history_of(value)) or made[-1:])
    return _record_search(m, marks, call, study, reported=True)


def train(m: Machine, call: Invocation) -> Value:
    """A function that returns a trained model, such as `xgboost.train`."""
    model = Estimator("model", call)
    features, target = features_and_target(m, call.get("data"), call.node)
    fitting.record_fit(m, model, call, fitting.as_features(features, call), target, call.get("data"))
    stopping.watch(m, model, call, stopping.validation_sets(m, call.get("validation"), call))
    return model


def backpropagate(m: Machine, call: Invocation) -> Value:
    """A loss that is differentiated was a training loss: its rows fit each network that it came through."""
    kind: ScoreKind = "training"
    for mark in sorted(only(Scored, history_of(*call.everything())), key=lambda mark: mark.score.born):
        score = mark.score
        if score.model and score.kind != kind:
            score.model.effect = "network"
            fit = fitting.record_fit(m, score.model, call, score.features.derive(single=None), None)
            fit.given = score.given
        score.kind = kind
    return NONE


def metric(m: Machine, call: Invocation) -> Value:
    values = call.everything()
    model = next((value for value in values if isinstance(value, Estimator | Instance | Either)), None)
    tables = [as_data(value) for value in values if isinstance(value, Data | Seq)]
    features = next((value for value in values if as_data(value).rows), None)
    if model and features and not predictions_in(tables):
        inner = Invocation(call.node, [features], written=call.written)
        tables = [as_data(m.call_method(model, "predict", inner))]
    scored = apply_metric(m, call, tables)
    return Seq((scored, scored.derive(), Data())) if call.has("curve") else scored  # the last is the thresholds


def pick_best(m: Machine, call: Invocation) -> Value:
    """`argmax` and `max`: a choice, if they range over the scores of several candidates."""
    table = as_data(subject(call))
    if table.rows and (table.single or is_row_wise(call)):
        return reduce(m, call)
    if not table.rows:
        for mark in only(Chosen, table.history()):
            mark.choice.reported |= mark.choice.kind == "search" and not call.has(
                "position"
            )  # its best score, read off its log
    scores = rivals(table.history(), among_folds=call.has("position"))
    if not call.has("position") and all(
        score.curve and score.call and score.call.api and score.call.api.effect == "scores" for score in scores
    ):
        scores = []  # the top of a ROC curve is a statistic of it, such as KS
    if choice := choose(m, scores, call.node, call, position_only=call.has("position")):
        return Data(marks=decided(table.history(), choice))
    return reduce(m, call)


HANDLERS = {
    "cross-validates": cross_validate,
    "optimizes": optimize,
    "trains": train,
    "backpropagates": backpropagate,
    "scores": metric,
    "chooses": pick_best,
    "clones": lambda m, call: fitting.clone(subject(call)),
}
