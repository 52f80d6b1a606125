"""The rules, each a query on the trace."""

from __future__ import annotations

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
    """One leak for each cause, with the first of its gravest consequences."""
    evaluations = Evaluations(trace)
    by_cause: dict[object, Leak] = {}
    for leak in (leak for query in _QUERIES for leak in query(evaluations, declared)):
        known = by_cause.setdefault((leak.code, leak.cause or leak.node), leak)
        if leak.rank() < known.rank():
            by_cause[leak.code, leak.cause or leak.node] = leak
    by_line: dict[tuple[str, int, int, str], Leak] = {}
    for leak in sorted(by_cause.values(), key=Leak.rank):
        place = leak.node.place()
        by_line.setdefault((place.path, place.cell or 0, place.line, leak.code), leak)
    return [evaluations.with_part_names(by_line[key]) for key in sorted(by_line)]
