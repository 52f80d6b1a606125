"""Answers leaklint's questions about one finding, by reruns that may leave no trace outside this process."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from . import tables
from .case import Case
from .contract import Message, Refusal
from .repairs import REPAIRS, Repair
from .rerun import Rerun, Wish
from .splitting import Fold

_OUTWARD = frozenset(
    [
        "os.exec",
        "os.mkdir",
        "os.posix_spawn",
        "os.remove",
        "os.rename",
        "os.rmdir",
        "os.system",
        "os.truncate",
        "shutil.rmtree",
        "socket.connect",
        "socket.sendto",
        "sqlite3.connect",
        "subprocess.Popen",
    ]
)


def forbid_side_effects() -> None:
    """For good. The program has had its run, and a rerun must not overwrite its files with what one fold made."""

    def audit(event: str, details: tuple[Any, ...]) -> None:
        writes = event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR) and details[0] != os.devnull
        if writes or event in _OUTWARD:
            raise PermissionError("a rerun may not write files, start programs or use the network")

    sys.dont_write_bytecode = True
    sys.addaudithook(audit)


@contextmanager
def _in_this_process() -> Iterator[None]:
    """joblib's worker processes would be handed the data in temporary files."""
    with ExitStack() as stack:
        if "joblib" in sys.modules:
            stack.enter_context(sys.modules["joblib"].parallel_backend("threading", n_jobs=1))
        yield


class Bench:
    def __init__(self, case: Case) -> None:
        recording, homes = case.recording, case.recording.hooks.index.homes
        assert recording.checkpoint is not None
        goals = [*recording.checkpoint.way, *(homes[site] for site in case.watch.sites if site in homes)]
        needed, self._skipped = recording.dependencies.slice(goals)
        self._names = {name for each in needed for name in each.reads | each.attributes}
        self.case, self._checkpoint = case, recording.checkpoint
        self._leaked_rows: list[Any] = []

    def describe(self) -> Message:
        """Proves that a rerun does what the program did, and says what there is to measure on."""
        case, calls = self.case, self.case.recording.calls
        rerun = self._rerun(Wish(), case.folds[:1])
        recorded = {"fit": case.trained, "predict": case.scored}
        if case.splitting is not None and case.role == "score":
            recorded = {"score": case.splitting.X}
        elif case.trained is None and len(case.folds) == 1 and case.watch.score == "metric":
            recorded, rerun.seen["given"] = (
                {"given": case.truth_and_answer(calls["score"])[1]},
                rerun.answers[0][0]["given"],
            )
        for role, table in recorded.items():
            if table is not None and role in rerun.seen and not tables.are_alike(table, rerun.seen[role]):
                raise Refusal(
                    "a rerun of the lines from the step to the score gave other values than the program did; "
                    "they may draw random numbers without a seed, or keep state that leaklint does not see"
                )
        learned = [each for each in (calls["learns"].everything() if "learns" in calls else ()) if tables.length(each)]
        model, splitting = rerun.model, case.splitting
        return {
            "size": case.rows.size,
            "width": max(map(tables.width, [case.given[0] if case.trained is None else case.trained, *learned[:1]])),
            "folds": case.folds,
            "target": case.target,
            "answer": rerun.answers[0][0],
            "candidates": len(rerun.answers),
            "classifies": hasattr(model, "classes_") or (None if not hasattr(model, "get_params") else False),
            "model": None if model is None else _title(model),
            "splitter": splitting and splitting.name,
            "shuffled": bool(splitting and splitting.is_shuffled),
            "varies": bool(splitting and splitting.can_be_shuffled),
            "groups": self._groups(),
            "times": case.times() if case.watch.repair == "time" else None,
            "relabels": bool(case.labelled),
        }

    def _groups(self) -> Any:
        case = self.case
        if case.watch.repair == "copies":
            return np.unique(tables.row_keys(case.given[0]), return_inverse=True)[1]
        if case.splitting is not None and case.splitting.groups is not None and case.watch.repair != "resampler":
            return tables.codes(tables.numbers(case.splitting.groups)[:, 0])
        column = case.column(case.watch.column) if case.watch.repair == "groups" else None
        return None if column is None else tables.codes(column)

    def arm(self, folds: Message = None, donors: Message = None, **wishes: Any) -> Message:
        """The folds, and each candidate's answer on each. With no folds given, the program's splitter cuts them."""
        wish = Wish(donors=None if donors is None else np.array(donors), **wishes)
        case, repair = self.case, REPAIRS[self.case.watch.repair]
        cut = None if folds is None else [Fold(*map(np.array, each)) for each in folds]
        at_once = case.role == "score" and not (wish.repaired and repair.needs_the_fold)
        reruns: list[Rerun] = []
        while not reruns or (not at_once and len(reruns) < len(cut or ())):
            number = len(reruns)
            try:
                reruns.append(self._rerun(wish, cut if at_once or cut is None else cut[number : number + 1], number))
            except Refusal as refusal:
                if "no observed value" in str(refusal):
                    raise Refusal(f"{refusal} of fold {number + 1}, so nothing can fill it there") from None
                raise
            cut = cut or reruns[0].folds or case.folds
        if not wish.repaired:
            self._leaked_rows = [each.seen.get("predict") for each in reruns]
        by_candidate = zip(*(each.answers for each in reruns))
        return {"folds": cut, "answers": [[answer for part in parts for answer in part] for parts in by_candidate]}

    def _rerun(self, wish: Wish, folds: list[Fold] | None, number: int = 0) -> Rerun:
        kind = REPAIRS[self.case.watch.repair] if wish.repaired else Repair
        leaked_rows = self._leaked_rows[number] if number < len(self._leaked_rows) else None
        rerun = Rerun(self.case, self._skipped, wish, kind(self.case, folds[0] if folds else None, leaked_rows), folds)
        relabelled = {holder.path[1] for holder, _ in self.case.labelled} if wish.donors is not None else set()
        spaces = self._checkpoint.copy(self._names | relabelled)
        if wish.donors is not None:
            self.case.relabel(spaces, wish.donors)
        with _in_this_process():
            rerun.run(spaces)
        return rerun


def _title(model: Any) -> str:
    text = " ".join(repr(model).split())
    return text if len(text) < 160 and " at 0x" not in text else type(model).__name__
