"""Records scores, and the choices that are made by them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from leaklint.flow.machine import Machine
from leaklint.flow.marks import NO_HISTORY, WEIGHTS, Chosen, History, Learned, Predicted, Scored, only
from leaklint.flow.rows import is_guessed, overlap, sides_of
from leaklint.flow.tables import leader
from leaklint.flow.trace import Choice, Score, ScoreKind
from leaklint.flow.values import Column, Data, Invocation
from leaklint.syntax import ir


def predictions_in(tables: Iterable[Data]) -> list[Predicted]:
    found = {mark for table in tables for mark in only(Predicted, table.history())}
    return sorted(found, key=lambda mark: mark.features.born)


def record(
    m: Machine,
    predicted: Iterable[Predicted],
    kind: ScoreKind,
    node: ir.Node,
    call: Invocation | None = None,
    *,
    curve: bool = False,
) -> History:
    scores = [
        Score(node, kind, each.fit, each.features, each.rows, each.given, call, m.loops, m.callers, curve, each.model)
        for each in predicted
    ]
    m.trace.scores.extend(scores)
    return frozenset(Scored(score, collected=curve) for score in scores)


def number(marks: History) -> Data:
    return Data(rest=Column(history=marks))


def apply_metric(m: Machine, call: Invocation, tables: Sequence[Data]) -> Data:
    predicted = predictions_in(tables)
    with_rows = [table for table in tables if table.is_table]
    if not predicted and len(with_rows) >= 2:
        # The model is out of sight, or is plain arithmetic: what it predicted still shows the rows and their history.
        guess = with_rows[1] if with_rows[0].name or not with_rows[1].name else with_rows[0]
        predicted = [_by_unseen_model(guess, call.node)]
    if with_rows:
        predicted = _for_rows_of(with_rows[0], predicted)
    return number(record(m, predicted, "metric", call.node, call, curve=call.has("curve")))


def _by_unseen_model(guess: Data, node: ir.Node) -> Predicted:
    def without_weights(marks: History) -> History:
        return frozenset(mark for mark in marks if not (type(mark) is Learned and mark.name == WEIGHTS))

    return Predicted(node, None, None, guess.map_history(without_weights), guess.rows)


def _for_rows_of(truth: Data, predicted: list[Predicted]) -> list[Predicted]:
    """A forecast is asked for by its horizon, so only the truth that it meets shows its rows."""

    def placed(mark: Predicted) -> Predicted:
        if not mark.rows:
            return mark._replace(rows=truth.rows, features=truth.derive())
        # A forecast that is fed its own output starts from the last training rows.
        ahead = any(
            side.held and side.split.kind == "cut" and side.other() in sides_of(mark.rows)
            for side in sides_of(truth.rows)
        )
        return mark._replace(rows=truth.rows) if ahead else mark

    return list(map(placed, predicted))


def _guesses_in(table: Data, node: ir.Node) -> list[Predicted]:
    if predicted := predictions_in([table]):
        return predicted
    weights = [mark for mark in only(Learned, table.history()) if mark.name == WEIGHTS and mark.use]
    return [_by_unseen_model(table, node)] if any(not overlap(mark.rows, table.rows) for mark in weights) else []


def compare_with_truth(m: Machine, left: Data, right: Data, node: ir.Node) -> Data | None:
    """`predicted == truth` and `predicted - truth` begin a hand-written metric."""
    for guess, truth in ((left, right), (right, left)):
        if truth.rows and (predicted := _guesses_in(guess, node)) and not _guesses_in(truth, node):
            if truth.rows[0].source.kind == "unknown" and is_guessed(truth.rows) and not truth.single:
                return None
            marks = record(m, _for_rows_of(truth, predicted), "metric", node)
            return Data(leader([guess, truth]).rows, rest=Column(history=marks), single=guess.single)
    return None


def rivals(marks: History, *, among_folds: bool) -> list[Score]:
    """The scores of several candidates, or nothing if these are the scores of one."""
    scores = sorted({mark.score for mark in only(Scored, marks) if mark.collected}, key=lambda score: score.born)
    scores = [score for score in scores if not _is_of_subgroup(score)]
    kinds = {"other", "folds"} if among_folds else {"other"}
    repeated = any(score.curve or any(loop.kind in kinds for loop in score.loops) for score in scores)
    rerun = len({(score.node, score.features.rows) for score in scores}) < len(scores)
    return scores if repeated or rerun or len({score.fit for score in scores}) > 1 else []


def _is_of_subgroup(score: Score) -> bool:
    """Scores on different groups or periods are not those of rival candidates."""
    fitted = score.fit.born if score.fit else 0
    masks = [side.split for side in sides_of(score.rows) if side.split.kind == "mask"]
    return any(
        mask.born > score.features.born > fitted or (mask.turn and score.loops == (mask.turn,)) for mask in masks
    )


def choose(
    m: Machine, scores: Sequence[Score], node: ir.Node, call: Invocation | None = None, *, position_only: bool = False
) -> History:
    if not scores or m.describing:
        return NO_HISTORY
    choice = Choice(
        node,
        "best",
        tuple(scores),
        call,
        m.callers,
        position_only=position_only,
    )
    m.trace.choices.append(choice)
    return frozenset({Chosen(choice)})


def choose_top(m: Machine, marks: History, node: ir.Node) -> History:
    """Taking the first or last of something that was sorted by score picks a winner."""
    ranked = frozenset(mark for mark in only(Scored, marks) if mark.ranked)
    return choose(m, rivals(ranked, among_folds=False), node) if ranked else NO_HISTORY


def decided(marks: History, choice: History) -> History:
    """The winner's own score is no longer one among several."""
    if not choice:
        return marks
    return choice.union(Scored(mark.score) if type(mark) is Scored else mark for mark in marks)


def ranked(marks: History) -> History:
    return frozenset(mark._replace(ranked=True) if type(mark) is Scored and mark.collected else mark for mark in marks)


def note_lookup(found: History, key: History) -> None:
    """Indexing scores by the winner's position reads the winner's score."""
    if only(Scored, found):
        for mark in only(Chosen, key):
            mark.choice.position_only = False
