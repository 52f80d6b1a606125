"""The few places where the words in a name count, all listed in `rules/libraries/words.toml`."""

from __future__ import annotations

import re
from functools import lru_cache

from leaklint.catalog.apis import Catalog

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


@lru_cache(maxsize=4096)
def words_in(name: str) -> frozenset[str]:
    return frozenset(word.lower() for word in _WORD.findall(name))


def mentions(catalog: Catalog, kind: str, name: str) -> bool:
    return not catalog.words[kind].isdisjoint(words_in(name))


def part_named(catalog: Catalog, key: str) -> str | None:
    """The part that a key such as `x_train` names, in an archive or a dict of data sets."""
    words = words_in(key)
    parts = words & catalog.words["parts"]
    holds_data = words - parts <= catalog.words["part-contents"] or not words.isdisjoint("xy")
    return min(parts) if len(parts) == 1 and holds_data else None


def names_entity(catalog: Catalog, column: str) -> bool:
    """Whether it is like `patient` or `customer_id`, and unlike `customer_type`."""
    words = words_in(column)
    if "id" in words and len(words) > 1:
        return not mentions(catalog, "recurring", column)
    return mentions(catalog, "entities", column) and words - catalog.words["entities"] <= catalog.words["identifiers"]
