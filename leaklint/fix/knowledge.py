"""The lists in `rules/fix.toml`, and the refusal that every part of the fixer raises."""

from __future__ import annotations

import tomllib
from importlib import import_module
from pathlib import Path
from typing import TypeVar

_T = TypeVar("_T")
_TABLE = tomllib.loads((Path(import_module("leaklint.rules").__path__[0]) / "fix.toml").read_text(encoding="utf-8"))

ONLY_OWN_ROWS = frozenset(_TABLE["only-own-rows"])
REPEATABLE = frozenset(_TABLE["repeatable"])
RANDOM_FUNCTIONS = frozenset(_TABLE["random-functions"])
TAKES_SPARSE = frozenset(_TABLE["takes-sparse"])
APPLIED_TO_POSITIVES = frozenset(_TABLE["applied-to-positives"])
FITTED_ON_POSITIVES = frozenset(_TABLE["fitted-on-positives"])
STATISTICS = frozenset(_TABLE["statistics"])
METHODS_KEEPING_ROWS = frozenset(_TABLE["methods-keeping-rows"])
FUNCTIONS_KEEPING_ROWS = frozenset(_TABLE["functions-keeping-rows"])
CHANGING_METHODS = frozenset(_TABLE["changing-methods"])
CLASS_OF_FUNCTION: dict[str, str] = _TABLE["classes"]


class UnsafeError(Exception):
    """The code does not show that this rewrite would keep the program's meaning."""


def require(found: _T | None, otherwise: str) -> _T:
    if not found:
        raise UnsafeError(otherwise)
    return found
