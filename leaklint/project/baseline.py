"""A baseline: the findings that a project already had, so that only new ones are reported."""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from leaklint.findings import Finding
from leaklint.project.settings import SettingsError, SettingsFinder
from leaklint.project.sources import Sources

VERSION = 1


class Entry(NamedTuple):
    """One finding. Its path is relative to the baseline's folder, so the working folder does not matter."""

    path: str
    code: str
    severity: str
    statement: str
    context: str


def write_baseline(file: Path, findings: Sequence[Finding], sources: Sources) -> None:
    # One entry a line keeps diffs and merges small.
    rows = ",".join(f"\n    {json.dumps(entry._asdict())}" for entry in sorted(_entries(file, findings, sources)))
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(f'{{\n  "version": {VERSION},\n  "findings": [{rows}\n  ]\n}}\n', encoding="utf-8", newline="\n")


class Baseline:
    def __init__(self, file: Path) -> None:
        self._file = file
        try:
            self._known = _parse(file.read_bytes())
        except (OSError, ValueError, RecursionError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise SettingsError(f"{file}: cannot use this baseline: {cause}. `--write-baseline` makes one.") from error

    def new(self, findings: Sequence[Finding], sources: Sources) -> list[Finding]:
        """The findings that the baseline does not account for. Each of its entries accounts for one at most."""
        known = Counter(self._known)
        unmatched = dict(enumerate(_entries(self._file, findings, sources)))
        # Exact matches go first, so that of two copies of a statement it is the new one that is reported.
        for key in (_exact, _loose):
            spare = Counter(map(key, known.elements()))
            for index, entry in list(unmatched.items()):
                if spare[key(entry)]:
                    spare[key(entry)] -= 1
                    known[entry] -= 1
                    del unmatched[index]
        return [findings[index] for index in unmatched]


class Baselines:
    """The baseline of each file, as its settings name it. Those of `checked` are read at once, to fail early."""

    def __init__(self, finder: SettingsFinder, checked: Iterable[str | Path] = ()) -> None:
        self._finder = finder
        self._load = cache(Baseline)
        for path in checked:
            self._of(path)

    def new(self, findings: Sequence[Finding], sources: Sources) -> list[Finding]:
        groups: dict[Baseline | None, list[Finding]] = {}
        for finding in findings:
            groups.setdefault(self._of(finding.path), []).append(finding)
        kept = {each for known, group in groups.items() for each in (known.new(group, sources) if known else group)}
        return [finding for finding in findings if finding in kept]

    def _of(self, path: str | Path) -> Baseline | None:
        file = self._finder.for_file(path).baseline
        return self._load(file) if file else None


def _exact(entry: Entry) -> tuple[object, ...]:
    return entry


def _loose(entry: Entry) -> tuple[object, ...]:
    """A note that has come to spoil the final score is a new leak, though its statement is old."""
    return entry.path, entry.code, entry.statement, entry.severity == "note"


def _entries(file: Path, findings: Sequence[Finding], sources: Sources) -> list[Entry]:
    from leaklint.project.fingerprint import identify

    folder = os.path.realpath(file.parent)
    return [
        Entry(
            Path(os.path.relpath(os.path.realpath(each.path), folder)).as_posix(), each.code, each.severity, *identity
        )
        for each, identity in zip(findings, identify(findings, sources), strict=True)
    ]


def _parse(content: bytes) -> list[Entry]:
    try:
        document = json.loads(content)
    except ValueError as error:
        raise ValueError(f"it is not JSON ({error})") from error
    if not isinstance(document, dict) or "version" not in document or not isinstance(document.get("findings"), list):
        raise ValueError("it has no `version` and list of `findings`")
    if document["version"] != VERSION:
        raise ValueError(f"it has version {document['version']!r}, and this leaklint reads version {VERSION}")
    for number, row in enumerate(document["findings"], 1):
        for field in Entry._fields:
            if not isinstance(row, dict) or not isinstance(row.get(field), str):
                raise ValueError(f"finding {number} has no `{field}`")
    return [Entry(*(row[field] for field in Entry._fields)) for row in document["findings"]]
