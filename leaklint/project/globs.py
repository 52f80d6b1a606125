"""Patterns in the syntax of `.gitignore`, anchored to a folder."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec


@dataclass(frozen=True, slots=True)
class Globs:
    folder: str
    patterns: tuple[str, ...]

    def verdict(self, path: str, *, is_folder: bool = False) -> bool | None:
        """True if the patterns match the absolute `path`, False if a `!` pattern takes it back, None if silent."""
        prefix = os.path.join(self.folder, "")
        if not self.patterns or not path.startswith(prefix):
            return None
        return compile_patterns(self.patterns).check_file(path[len(prefix) :] + ("/" if is_folder else "")).include


def matches(layers: Sequence[Globs], path: str, *, is_folder: bool = False) -> bool:
    """Whether `path` is matched, where the last layer that has something to say decides."""
    verdicts = (layer.verdict(path, is_folder=is_folder) for layer in reversed(layers))
    return next((verdict for verdict in verdicts if verdict is not None), False)


@lru_cache(maxsize=256)
def compile_patterns(patterns: tuple[str, ...]) -> GitIgnoreSpec:
    """Raises ValueError for a pattern that git would not accept."""
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines(patterns)
