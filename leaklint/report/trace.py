"""The trace in words, for `leaklint trace`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import click

from leaklint.checks.scores import Evaluations, full_history
from leaklint.flow import Trace
from leaklint.flow.marks import Hint, Learned, only
from leaklint.flow.rows import Part, Rows, Side, in_order
from leaklint.flow.trace import Score
from leaklint.flow.values import Data
from leaklint.project.files import shown
from leaklint.report.terminal import printable
from leaklint.report.text import position
from leaklint.syntax import ir

_QUOTE = 70
_SIDES = {
    "holdout": ("training part", "test part"),
    "folds": ("training folds", "test fold"),
    "cut": ("rows before the cut", "rows after the cut"),
    "mask": ("rows that fail the test", "rows that pass the test"),
    "sample": ("sample", "rows outside the sample"),
    "opaque": ("unknown part", "unknown part"),
}
_SCORES = {
    "metric": "scored",
    "watched": "watched as validation data",
    "searched": "scored by a search",
    "predicted": "predicted",
    "escaped": "leave the program",
    "training": "give a training loss",
}
_HINTS = {"lag": "lags or windows", "future": "later rows", "backfill": "back-filling", "repeated": "repeated rows"}


def lines(trace: Trace) -> Iterator[str]:
    """One section for each kind of event. An event that a loop or a second caller repeats is listed once."""
    words = _Words(trace)
    # Cross-validation predicts and scores in one call, which is listed for its score.
    scored = {(score.node, score.rows) for score in trace.scores if score.kind != "predicted"}
    scores = [score for score in trace.scores if score.kind != "predicted" or (score.node, score.rows) not in scored]
    sections = {
        "Sources": [words.entry(source.node) for source in trace.sources if source.node],
        "Splits": [words.entry(s.node, "at random" if s.shuffle else "in order") for s in trace.splits],
        "Fits": [
            words.entry(fit.node, f"{fit.model.name} learns from {words.rows(fit.rows)}", *words.steps(fit.features))
            for fit in trace.fits
        ],
        "Scores": [words.score(score) for score in scores],
        "Choices": [
            words.entry(choice.node, *(f"by the score at {words.at(score.node)}" for score in choice.scores))
            for choice in trace.choices
        ],
        "Calls that were not followed": [words.entry(node, reason) for node, reason in trace.unfollowed],
    }
    for title, entries in sections.items():
        yield click.style(title, bold=True)
        yield from dict.fromkeys(entries or ["  none"])
    if trace.gave_up:
        yield f"The trace is incomplete: {trace.gave_up}."


class _Words:
    def __init__(self, trace: Trace) -> None:
        self._path = trace.path
        self._held_out = Evaluations(trace).by_score

    def at(self, node: ir.Node) -> str:
        place = node.place()
        if place.path != self._path:
            return position(replace(place, path=shown(place.path)))
        return f"line {place.line}" if place.cell is None else f"cell {place.cell}, line {place.line}"

    def entry(self, node: ir.Node, *details: str) -> str:
        code = node.text().partition("\n")[0]
        head = f"  {click.style(self.at(node), fg='blue')}: {printable(code[:_QUOTE])}{'…' * (len(code) > _QUOTE)}"
        return "\n".join([head, *(f"      {printable(detail)}" for detail in dict.fromkeys(details))])

    def rows(self, rows: Rows) -> str:
        return " + ".join(map(self._part, rows)) or "no rows that the code shows"

    def _part(self, part: Part) -> str:
        source = part.source
        kind = "an unknown value" if source.kind in ("unknown", "parameter") else "the rows"
        whole = f"{kind} of {self.at(source.node)}" if source.node else "an expression"
        return " > ".join([whole, *map(self._side, in_order(part.sides))])

    def _side(self, side: Side) -> str:
        return f"{_SIDES[side.split.kind][side.held]} ({self.at(side.split.node)})"

    def steps(self, table: Data) -> list[str]:
        marks = full_history(table)
        steps = [
            f"after {step.name} ({step.use}, {self.at(step.node)}), which learned from {self.rows(step.rows)}"
            for step in only(Learned, marks)
            if step.use
        ]
        hints = [f"with {_HINTS[h.kind]} ({self.at(h.node)})" for h in only(Hint, marks) if h.kind in _HINTS]
        return sorted(steps) + sorted(hints)

    def score(self, score: Score) -> str:
        verdict = "held out" if score in self._held_out else "not a held-out score"
        model = f"by {score.fit.model.name}, fitted at {self.at(score.fit.node)}" if score.fit else "by no known model"
        what = f"{self.rows(score.rows)}: {_SCORES[score.kind]}"
        return self.entry(score.node, what, f"{model}; {verdict}", *self.steps(score.features))
