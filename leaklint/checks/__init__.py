"""The rules, each a query on the trace."""

from __future__ import annotations

from collections.abc import Hashable

from leaklint.checks import groups, overlap, steps, target, time, tuning
from leaklint.checks.leak import Declared, Leak
from leaklint.checks.scores import Evaluations
from leaklint.checks.wording import describe
from leaklint.flow import Trace

__all__ = ["Declared", "Leak", "describe", "find_leaks"]

_SUPERVISED, _UNSUPERVISED = ("LK101", "LK102"), ("LK104", "LK105", "LK106")
_QUERIES = (
    steps.learned_from_scored_rows,
    overlap.trained_on_scored_rows,
    tuning.chosen_on_scored_rows,
    groups.group_overlap,
    time.shuffled_time,
    time.future_features,
    target.target_in_features,
)


def find_leaks(trace: Trace, declared: Declared) -> list[Leak]:
    """One leak for each cause, with the first of its gravest consequences."""
    evaluations = Evaluations(trace)
    leaks = [leak for query in _QUERIES for leak in query(evaluations, declared)]
    # The counts that smooth a target encoding are part of it, like the other statistics in a supervised selection.
    supervised = {leak.cause for leak in leaks if leak.code in _SUPERVISED and leak.cause}
    leaks = [leak for leak in leaks if leak.code not in _UNSUPERVISED or leak.cause not in supervised]
    specific = {leak.cause for leak in leaks if leak.code != "LK106" and leak.cause}
    leaks = [leak for leak in leaks if leak.code != "LK106" or leak.cause not in specific]
    shown = [evaluations.with_part_names(_first(group)) for group in _by_cause(leaks, trace)]
    return sorted(shown, key=lambda leak: (leak.position(), leak.code))


def _by_cause(leaks: list[Leak], trace: Trace) -> list[list[Leak]]:
    """Leaks of one code belong together if they share a statement or a cause, even through a third."""
    parents: dict[Hashable, Hashable] = {}

    def root(key: Hashable) -> Hashable:
        while (parent := parents.setdefault(key, key)) != key:
            parents[key], key = parents[parent], parent
        return key

    places = [(leak.code, trace.statement_of.get(leak.node, leak.node)) for leak in leaks]
    for leak, place in zip(leaks, places, strict=True):
        if leak.cause:
            parents[root((leak.code, leak.cause))] = root(place)
    groups: dict[Hashable, list[Leak]] = {}
    for leak, place in zip(leaks, places, strict=True):
        groups.setdefault(root(place), []).append(leak)
    return list(groups.values())


def _first(group: list[Leak]) -> Leak:
    by_node = {leak.node: leak for leak in sorted(group, key=Leak.gravity, reverse=True)}
    return min(by_node.values(), key=lambda leak: (leak.mild, leak.position()))
