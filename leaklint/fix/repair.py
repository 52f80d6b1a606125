"""Tries rewrites on a finding, and keeps one only if the analysis of the new text bears it out."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

from leaklint.checks import Leak
from leaklint.core import Analysis, analyse
from leaklint.findings import Finding, Place
from leaklint.fix import by_hand, folds, holdout, narrowing, pipelines, preparing, recognising, refits, repeating
from leaklint.fix.code import Code
from leaklint.fix.edits import Editor, differences
from leaklint.fix.knowledge import UnsafeError
from leaklint.fix.steps import Case
from leaklint.project.baseline import Baselines
from leaklint.project.files import Content
from leaklint.project.importer import Programs
from leaklint.project.settings import SettingsFinder
from leaklint.project.sources import Sources
from leaklint.run import combine
from leaklint.source.document import Document, is_notebook
from leaklint.stack import with_deep_stack

Rewrite = Callable[[Case, Editor], str]

_BEFORE_SPLIT: tuple[Rewrite, ...] = (
    pipelines.make_pipeline,
    holdout.move_step,
    by_hand.move_statistics,
    folds.move_into_loop,
    preparing.name_anonymous_step,
    preparing.name_result,
    preparing.separate_assignments,
    preparing.use_class,
    preparing.name_parts,
    preparing.separate_choices,
    narrowing.narrow_fit,
    narrowing.narrow_resampler,
    narrowing.narrow_statistics,
    partial(narrowing.narrow_fit, by_position=False),
    partial(narrowing.narrow_statistics, by_position=False),
    recognising.use_library_step,
    repeating.draw_seed,
)
REWRITES: dict[str, tuple[Rewrite, ...]] = {
    **dict.fromkeys(("LK101", "LK102", "LK103", "LK104", "LK105", "LK106"), _BEFORE_SPLIT),
    "LK202": (refits.reuse_fit, refits.reuse_statistics, preparing.use_class),
}
# A step can reach several scores, each of which takes a rewrite. This bounds the analyses spent on one finding.
_TRIALS = 16
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Fix:
    title: str
    edits: Sequence[tuple[Place, str]]


@dataclass(eq=False)
class _Draft:
    """One text of the file."""

    document: Document
    analysis: Analysis
    reported: list[Finding]  # what `check` would show
    importers_words: frozenset[str]
    titles: tuple[str, ...] = ()

    @cached_property
    def code(self) -> Code:
        programs = self.analysis.programs
        modules = {Path(each.removesuffix("__init__.py")).stem for each in programs if each != self.document.path}
        return Code(programs[self.document.path], modules, self.importers_words)

    @property
    def gaps(self) -> int:
        return len(self.analysis.programs[self.document.path].gaps)

    def leaks(self, code: str | None = None) -> list[tuple[Leak, Finding]]:
        """The reported findings in this file that some rewrite is for, from the top."""
        shown = {_spot(each) for each in self.reported if each.path == self.document.path and each.code in REWRITES}
        return [pair for pair in self.analysis.leaks if _spot(pair[1]) in shown and code in (None, pair[1].code)]

    def has_gained_on(self, other: _Draft) -> bool:
        pairs = (self.analysis.findings, other.analysis.findings), (self.reported, other.reported)
        return any(_tally(ours) - _tally(theirs) for ours, theirs in pairs)


@dataclass
class Fixer:
    """Repairs one file. `importers_words` are the words of the files that import it, whose names have to stay."""

    path: str
    finder: SettingsFinder
    baselines: Baselines | None
    importers_words: frozenset[str] = frozenset()
    overlay: Mapping[str, Content] = field(default_factory=dict)
    programs: Programs = field(default_factory=Programs)

    def fix_all(self, document: Document) -> Document:
        return with_deep_stack(lambda: self._fix_all(document))

    def fix_one(self, document: Document, finding: Finding) -> Fix | None:
        return with_deep_stack(lambda: self._fix_one(document, finding))

    def _fix_all(self, document: Document) -> Document:
        """From the bottom up: each step of a chain then lands in front of those that followed it."""
        draft, progressed = self._draft(document), True
        while progressed:
            progressed = False
            for index in reversed(range(len(draft.leaks()))):
                if index < len(leaks := draft.leaks()) and (fixed := self._repair(draft, leaks[index][1])):
                    draft, progressed = fixed, True
        return draft.document

    def _fix_one(self, document: Document, finding: Finding) -> Fix | None:
        draft = self._draft(document)
        own = next((each for _, each in draft.leaks() if _spot(each) == _spot(finding)), None)
        fixed = own and self._repair(draft, own)
        return Fix(fixed.titles[0], differences(document, fixed.document)) if fixed else None

    def _repair(self, start: _Draft, finding: Finding) -> _Draft | None:
        if start.gaps and not is_notebook(self.path):
            return None  # the script does not run; in a notebook, the other cells do
        before = [each for _, each in start.leaks(finding.code)]
        rank, trials = before.index(finding), iter(range(_TRIALS))

        def search(draft: _Draft) -> _Draft | None:
            for rewritten, _ in zip(self._rewrites(draft, draft.leaks(finding.code)[rank][0]), trials, strict=False):
                left = len(rewritten.leaks(finding.code))
                if left < len(before) and rewritten.titles and not rewritten.has_gained_on(start):
                    return rewritten
                if left == len(before) and (found := search(rewritten)):
                    return found
            return None

        start.titles = ()
        return search(start)

    def _rewrites(self, draft: _Draft, leak: Leak) -> Iterator[_Draft]:
        assert draft.analysis.trace is not None
        if leak.node not in draft.code.parent:
            return
        case, seen = Case(draft.code, leak, draft.analysis.trace), set[Document]()
        for rewrite in REWRITES[leak.code]:
            editor = Editor(draft.code)
            try:
                title = rewrite(case, editor)
                document = editor.result()
            except UnsafeError as refusal:
                _log.debug("%s:%s %s", leak.code, leak.node.place().line, refusal)
                continue
            if document in seen:
                continue
            seen.add(document)
            rewritten = self._draft(document)
            rewritten.titles = (*draft.titles, title) if title else draft.titles
            if self.path in rewritten.analysis.programs and rewritten.gaps <= draft.gaps:
                yield rewritten

    def _draft(self, document: Document) -> _Draft:
        overlay = {**self.overlay, self.path: document}
        settings = self.finder.for_file(self.path)
        analysis = analyse(self.path, settings=settings, overlay=overlay, programs=self.programs, filtered=False)
        reported = combine([analysis.verdict], self.finder)
        if self.baselines:
            reported = self.baselines.new(reported, Sources(overlay))
        return _Draft(document, analysis, reported, self.importers_words)


def _spot(finding: Finding) -> tuple[object, ...]:
    return finding.path, finding.cell, finding.line, finding.column, finding.code


def _tally(findings: Sequence[Finding]) -> Counter[tuple[str, str, str]]:
    return Counter((each.path, each.code, each.severity) for each in findings)
