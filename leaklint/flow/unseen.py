"""What is assumed of a call into code that is out of sight."""

from __future__ import annotations

from leaklint.flow.effects import evaluation, fitting
from leaklint.flow.machine import Machine
from leaklint.flow.marks import is_pending, without_pending
from leaklint.flow.rows import is_guessed, overlap, sides_of
from leaklint.flow.scoring import predictions_in
from leaklint.flow.tables import as_data, blur, combine, flatten, history_of
from leaklint.flow.values import Data, Dict, Estimator, Invocation, Seq, Value
from leaklint.flow.words import mentions


def guess(m: Machine, call: Invocation, reason: str | None) -> Value:
    """A call into code that is out of sight. Its result is taken to be made of the rows that went in."""
    tables = [as_data(value) for value in call.everything() if isinstance(value, Data | Seq | Dict)]
    real = [table for table in tables if table.rows and (table.single or not is_guessed(table.rows))]
    if real and reason:
        m.trace.unfollowed.append((call.node, reason))
    if _looks_like_a_score(m, call, real):
        return evaluation.metric(m, call)
    stand_in = Estimator(_effect_by_name(m, call.name), call) if call.name[:1].isupper() else None
    if not real:
        guessed = [table for table in tables if table.rows and table.history()]
        marks = history_of(*(table for table in tables if not table.rows))
        if any(map(is_pending, marks)) and not guessed and not stand_in:
            return Data(marks=marks)
        if not guessed:
            return m.unknown(call.node).copy(kind="opaque", stand_in=stand_in, marks=without_pending(marks))
        real = guessed
    if not all(overlap(real[0].rows, table.rows) or not sides_of(table.rows) for table in real[1:]):
        return m.unknown(call.node).copy(kind="opaque", stand_in=stand_in)  # which rows went where is not known
    return flatten(blur(combine(real, None, call.node))).copy(kind="opaque", stand_in=stand_in, shape=(None, None))


def _looks_like_a_score(m: Machine, call: Invocation, tables: list[Data]) -> bool:
    models = [
        value
        for value in call.everything()
        if isinstance(value, Estimator) and value.effect in fitting.MODELS and value.fit
    ]
    guesses = [table for table in tables if any(mark.fit for mark in predictions_in([table]))]
    if len(tables) < 2 or not (models or 0 < len(guesses) < len(tables)):
        return False
    held_out = any(side.held and side.split.kind in ("holdout", "folds") for side in sides_of(tables[0].rows))
    return held_out or mentions(m.catalog, "metrics", call.name)


def _effect_by_name(m: Machine, name: str) -> str:
    """A class in no table that is fitted and then transforms learns from its rows. Its name may say what."""
    effects = ("row-wise", "encodes-target", "selects", "imputes", "scales")
    return next((effect for effect in effects if mentions(m.catalog, effect, name)), "unknown")
