"""The rules, each a query on the trace."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from typing import Any

from leaklint.checks import overlap, steps, structure, tuning
from leaklint.checks.leak import Declared, Leak
from leaklint.checks.scores import Evaluations
from leaklint.checks.wording import describe
from leaklint.flow import Trace

__all__ = ["Declared", "Leak", "describe", "find_leaks"]

_QUERIES = (
    steps.learned_from_scored_rows,
    overlap.trained_on_scored_rows,
    tuning.chosen_on_scored_rows,
    structure.group_overlap,
    structure.shuffled_time,
    structure.future_features,
    structure.target_in_features,
)


def find_leaks(trace: Trace, declared: Declared) -> list[Leak]:
    """One leak for each cause and statement, with the first of its gravest consequences."""
    evaluations = Evaluations(trace)
    leaks = (leak for query in _QUERIES for leak in query(evaluations, declared))
    by_node = _best_of_each(leaks, lambda leak: leak.node, Leak.gravity)
    by_cause = _best_of_each(by_node, lambda leak: leak.cause or leak.node, Leak.rank)
    # The counts that smooth a target encoding, and the mean that fills its gaps, are part of it.
    encodings = {leak.cause for leak in by_cause if leak.code == "LK102" and leak.cause}
    by_cause = [leak for leak in by_cause if leak.code == "LK102" or leak.cause not in encodings]
    by_statement = _best_of_each(by_cause, lambda leak: trace.statement_of.get(leak.node, leak.node), Leak.rank)
    return [
        evaluations.with_part_names(leak)
        for leak in sorted(by_statement, key=lambda leak: (leak.position(), leak.code))
    ]


def _best_of_each(leaks: Iterable[Leak], key: Callable[[Leak], Hashable], order: Callable[[Leak], Any]) -> list[Leak]:
    groups: dict[Hashable, list[Leak]] = {}
    for leak in leaks:
        groups.setdefault((leak.code, key(leak)), []).append(leak)
    return [min(group, key=order) for group in groups.values()]
