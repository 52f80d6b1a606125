"""One repeat on real data. The probe reruns the program's own lines; the folds and the scoring are decided here."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from leaklint.measurements import Unmeasurable
from leaklint.runtime import splits
from leaklint.runtime.data import Array, Dataset, Rows
from leaklint.runtime.experiment import Scores
from leaklint.runtime.scoring import Answer, Judge
from leaklint.runtime.splits import Fold

Reply = Any
_THRESHOLDS = np.linspace(0.01, 0.99, 99)


@dataclass(frozen=True, slots=True)
class Reruns:
    """An experiment whose data sets hold no data: a row's `y` is the number of the row whose label it takes."""

    ask: Callable[..., Reply]
    repair: str
    judge: Judge
    asks_model: str | None
    sides: Sequence[Array]  # of a split that is written into the program; labels are permuted within each
    order: Array | None  # of the rows in time
    chooses_threshold: bool = False
    splitter = SimpleNamespace(random_state=0)  # the program's own folds can always be had again

    def run(self, data: Dataset, seed: int, *, reshuffle: bool = True) -> Scores:
        wishes: dict[str, Any] = {"seed": seed, "reshuffle": reshuffle, "ask": self.asks_model}
        wishes["donors"] = self._donors(data.rows.y)

        def arm(*, repaired: bool, folds: Sequence[Sequence[Any]] | None = None) -> Reply:
            listed = None if folds is None else [[np.asarray(side).tolist() for side in fold] for fold in folds]
            return self.ask(folds=listed, repaired=repaired, **wishes)

        first = arm(repaired=self.repair == "stopping")
        if self.repair in ("choice", "stopping"):
            return self._halved(first["answers"], np.random.default_rng(seed))
        folds = [(np.array(train), np.array(test)) for train, test in first["folds"]]
        (leaked,) = first["answers"]
        (honest,) = arm(repaired=True, folds=self._honest_folds(folds, data, seed))["answers"]
        return self._scores(honest, *([self._read(each) for each in replies] for replies in (leaked, honest)))

    def _donors(self, donors: Array) -> Any:
        if (donors == np.arange(len(donors))).all():
            return None
        donors = donors.copy()
        for side in self.sides:
            donors[side] = side[np.argsort(donors[side])]
        return donors.tolist()

    def _honest_folds(self, folds: list[Fold], data: Dataset, seed: int) -> list[Fold] | None:
        if self.repair in ("resampler", "future"):
            return None  # the repair changes the rows, so the program's splitter cuts them anew
        rows = Rows(np.empty((len(data.rows), 0)), data.rows.y)
        if self.order is not None:
            cut = splits.cut(splits.by_time(folds), rows, None, seed)
            return [(self.order[train], self.order[test]) for train, test in cut]
        if self.repair not in ("groups", "copies") or data.groups is None:
            return folds
        groups = np.random.default_rng(seed).permutation(data.groups.max() + 1)[data.groups]
        cut = splits.cut(splits.by_group(folds, groups), rows, groups, seed)
        if self.repair == "copies":
            return [(train, test[np.unique(groups[test], return_index=True)[1]]) for train, test in cut]
        return cut

    def _halved(self, candidates: Sequence[Sequence[Reply]], rng: np.random.Generator) -> Scores:
        """Real data has no fresh rows, so half of the scored rows choose the winner and the others test it."""
        replies = candidates[0]
        answers = (
            self._by_threshold(replies) if self.chooses_threshold else [list(map(self._read, c)) for c in candidates]
        )
        sizes = [len(each.truth) for each in answers[0]]
        orders = [np.arange(size) if self.repair == "stopping" else rng.permutation(size) for size in sizes]
        if any([len(each.truth) for each in candidate] != sizes for candidate in answers):
            raise Unmeasurable("the candidates are not all scored on the same rows")

        def half(candidate: Sequence[Answer], start: int) -> list[Answer]:
            parts = [order[start::2] for order in orders]
            return [Answer(truth[part], given[part]) for (truth, given), part in zip(candidate, parts, strict=True)]

        if self.repair == "stopping":
            return self._scores(replies, half(answers[0], 0), half(answers[0], 1))
        # Each half chooses in turn. Then both arms score the same rows, and an easy half flatters neither.
        winners = [self.judge.best([self.judge.score(half(each, start)) for each in answers]) for start in (0, 1)]
        turns = [
            self._scores(replies, half(answers[winners[start]], start), half(answers[winners[1 - start]], start))
            for start in (0, 1)
        ]
        return Scores(*np.mean(turns, axis=0).tolist())

    def _by_threshold(self, replies: Sequence[Reply]) -> list[list[Answer]]:
        classes = self.judge.classes
        assert classes is not None
        scores = [np.asarray(each["given"], dtype=float).reshape(len(each["truth"]), -1)[:, -1] for each in replies]
        return [
            [
                Answer(self._truth(r["truth"]), classes[(s >= cut).astype(int)])
                for r, s in zip(replies, scores, strict=True)
            ]
            for cut in np.quantile(np.concatenate(scores), _THRESHOLDS)
        ]

    def _scores(self, replies: Sequence[Reply], leaked: Sequence[Answer], honest: Sequence[Answer]) -> Scores:
        judge, guesses = self.judge, []
        for reply, (truth, _) in zip(replies, honest, strict=True):
            guesses.append(judge.guess(self._on_scale(self._truth(reply["trained"]), truth), truth))
        unit = judge.unit(np.concatenate([each.truth for each in honest]))
        return Scores(judge.score(guesses), judge.score(leaked), judge.score(honest), unit)

    def _on_scale(self, trained: Array, truth: Array) -> Array:
        """A program may train on logarithms or codes, and score what they stand for."""
        if self.judge.classes is not None:
            return trained if np.isin(trained, self.judge.classes).all() else truth
        is_same = trained.shape[1:] == truth.shape[1:] and trained.max() >= truth.min() and truth.max() >= trained.min()
        return trained if is_same else truth

    def _truth(self, values: Any) -> Array:
        return plain_labels(values, classifies=self.judge.classes is not None)

    def _read(self, reply: Reply) -> Answer:
        judge, truth, given = self.judge, self._truth(reply["truth"]), np.asarray(reply["given"])
        if judge.classes is None:
            return Answer(truth, given.reshape(truth.shape))
        if reply.get("classes") is not None:
            model = SimpleNamespace(classes_=np.asarray(reply["classes"]), **{reply["method"]: None})
            return judge.read(model, Rows(None, truth), given)
        if judge.metric.needs != "labels":
            scores = given.astype(float)
            return Answer(truth, scores if scores.ndim == 2 else np.column_stack([1 - scores, scores]))
        if given.ndim == 2 or (given.dtype.kind == "f" and (given != given.round()).any()):
            return Answer(truth, judge.classes[given.argmax(axis=1) if given.ndim == 2 else (given > 0.5).astype(int)])
        return Answer(truth, given)


def plain_labels(values: Any, *, classifies: bool) -> Array:
    """One-hot rows become the numbers of their classes."""
    labels = np.asarray(values)
    if not classifies:
        return labels.astype(float)
    if labels.ndim == 2 and (labels.sum(axis=1) != 1).any():
        raise Unmeasurable("the target has several labels for each row")
    return np.asarray(labels.argmax(axis=1)) if labels.ndim == 2 else labels
