"""Outlines a file from its words alone, many times faster than it could be parsed."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator

from leaklint.project.outline import SCRIPT, Outline
from leaklint.source.document import Document
from leaklint.source.magics import RUN_MAGIC
from leaklint.source.statements import STRING

_WORDS_ONLY = bytes(byte if chr(byte).isalnum() or byte == ord("_") or byte > 127 else ord(" ") for byte in range(256))
_STRING_OR_COMMENT = re.compile(rf"{STRING}|#[^\n]*+|\\.", re.DOTALL)
_IMPORT = re.compile(r"import\b(?<!\wimport)[ \t\f]*+(\((?:[\w\s,]++|#[^\n]*+)*+|[\w \t\f.,*]++)")
_FROM = re.compile(r"\bfrom\b([\w \t\f.]++)\Z")
_ALIAS_OR_COMMENT = re.compile(r"\sas\s+\w+|#[^\n]*|[(*]")
_PATH_EDIT = re.compile(r"sys\.path(?:\.append|\.insert|\.extend| *\+?=)[^\n]*")
_QUOTED = re.compile(r"""["']([^"'\n]+)["']""")


def outline_document(document: Document, digest: str, trigger_words: frozenset[bytes]) -> Outline:
    texts = [each.text if each.text.isascii() else unicodedata.normalize("NFKC", each.text) for each in document.cells]
    texts = [text.replace("\\n", "\n") if "get_ipython" in text else text for text in texts]  # code inside strings
    written = "\n".join(cell.text for cell in document.cells)
    code = "\n".join(texts).replace("\\\n", " ")
    scripts = [(run[1] or run[2] or run[3], SCRIPT) for run in RUN_MAGIC.finditer(written)] if "run" in code else []
    hints = ("/".join(_QUOTED.findall(edit)).strip("/") for edit in _PATH_EDIT.findall(written))
    return Outline(
        digest,
        document.size,
        has_trigger=any(_has_trigger(text, trigger_words) for text in texts),
        has_directive="leaklint" in code.lower()
        or any("leaklint" in tag for cell in document.cells for tag in cell.tags),
        imports=tuple(dict.fromkeys([*_imports(code), *scripts])),
        path_hints=tuple(dict.fromkeys(filter(None, hints))),
    )


def _has_trigger(text: str, trigger_words: frozenset[bytes]) -> bool:
    def mentions(text: str) -> bool:
        return not trigger_words.isdisjoint(text.encode().translate(_WORDS_ONLY).split())

    # Most files fail the first test, which is the quicker by far. Prose is full of words such as "fit".
    return mentions(text) and ("get_ipython" in text or mentions(_STRING_OR_COMMENT.sub(_without_prose, text)))


def _without_prose(match: re.Match[str]) -> str:
    text, start = match[0], match.start()
    may_hold_code = "{" in text or text[1:-1].isidentifier() or match.string[start - 1 : start] in ("{", "[", "(")
    return text if may_hold_code and text[0] != "#" else " "


def _imports(code: str) -> Iterator[tuple[str, int]]:
    for match in _IMPORT.finditer(code):
        start = match.start()
        before = code[max(code.rfind("\n", max(start - 1000, 0), start) + 1, start - 1000) : start]
        names = ["".join(name.split()) for name in _ALIAS_OR_COMMENT.sub("", match[1]).split(",")]
        if source := _FROM.search(before):
            dotted = "".join(source[1].split())
            module = dotted.lstrip(".")
            level = len(dotted) - len(module)
            yield module, level
            yield from ((f"{module}.{name}" if module else name, level) for name in names if name)
        else:
            yield from ((name, 0) for name in names if name)
