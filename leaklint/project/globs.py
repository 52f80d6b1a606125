"""Patterns in the syntax of `.gitignore`, anchored to a folder."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec


class Globs:
    def __init__(self, folder: str, patterns: Iterable[str]) -> None:
        self._prefix = os.path.join(folder, "")
        self._patterns = [(_longest_literal(pattern), pattern) for pattern in patterns]

    def verdict(self, path: str, *, is_folder: bool = False) -> bool | None:
        """True if the patterns match the absolute `path`, False if a `!` pattern takes it back, None if silent."""
        if not path.startswith(self._prefix):
            return None
        name = path[len(self._prefix) :] + ("/" if is_folder else "")
        # Compiling all of a stock .gitignore would be a fifth of a cached run, and few of its lines can match.
        possible = tuple([pattern for literal, pattern in self._patterns if literal in name])
        return _compile(possible).check_file(name).include if possible else None


def matches(layers: Sequence[Globs], path: str, *, is_folder: bool = False) -> bool:
    """Whether `path` is matched, where the last layer that has something to say decides."""
    verdicts = (layer.verdict(path, is_folder=is_folder) for layer in reversed(layers))
    return next((verdict for verdict in verdicts if verdict is not None), False)


def validated(patterns: tuple[str, ...]) -> tuple[str, ...]:
    """Raises ValueError for a pattern that git would pass over."""
    for pattern in patterns:
        if not _is_valid(pattern):
            raise ValueError(f"`{pattern}` is not a pattern in the syntax of .gitignore")
    return patterns


def _longest_literal(pattern: str) -> str:
    return max(re.findall(r"[^*?/!\\\s]+", pattern.partition("[")[0]), key=len, default="")


@lru_cache(maxsize=1024)
def _compile(patterns: tuple[str, ...]) -> GitIgnoreSpec:
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines(filter(_is_valid, patterns))


@cache
def _is_valid(pattern: str) -> bool:
    from pathspec import GitIgnoreSpec

    try:
        GitIgnoreSpec.from_lines([pattern])
    except (ValueError, re.error):
        return False
    return True
