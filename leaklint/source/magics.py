"""Turns IPython's additions into plain Python, line for line, so that positions stay the user's."""

from __future__ import annotations

import re
from typing import NamedTuple

from leaklint.source.document import Cell
from leaklint.source.statements import next_statement

# Names that stand in the masked code for what Python cannot say. Lowering turns them into IR nodes.
OPAQUE = "__leaklint_opaque__"
RUN = "__leaklint_run__"

_PYTHON_CELLS = frozenset({"time", "timeit", "capture", "prun", "debug", "memit", "python", "python3", "pyspark"})
_BARE_COMMANDS = "pip3?|conda|mamba|apt(?:-get)?|cd|ls|pwd|mkdir|rm|cp|mv|cat|run|matplotlib|load_ext|env"
_TARGETS = r"[\w.,*()\[\] \t]+?"
_BARE = rf"(?:{_BARE_COMMANDS})[ \t]++(?!(?:if|in|is|and|or|not)\b)(?:[\w\"'~$]|[-./]\S)"
_HELP = r"\?|[\w.*]++\?\??[ \t]*$"
_MAGIC = re.compile(rf"[%!]|{_HELP}|{_BARE}|(?P<targets>{_TARGETS}=[ \t]*)(?:!(?!=)|%[A-Za-z])", re.MULTILINE)
_MAY_HAVE_MAGIC = re.compile(rf"\n[ \t]*+(?:[%!]|{_HELP}|{_BARE})|=[ \t]*+[!%]", re.MULTILINE)
_TIMED = re.compile(r"%(?:time|timeit|prun|memit)[ \t]+(?:-[nrpsl][ \t]*\w+[ \t]+|-[a-z]+[ \t]+)*(?=[^\s#!%])")
RUN_MAGIC = re.compile(r"""run(?:[ \t]*\n# MAGIC)?[ \t]+(?:-\w+[ \t]+)*(?:"([^"\n]+)"|'([^'\n]+)'|(\S+))""")
_DATABRICKS_RUN = re.compile(r"^# MAGIC (?:%run\s*\n# MAGIC +|%run +)(\S[^\n]*)", re.MULTILINE)
_NEXT_CELL = re.compile(r"\n#[ \t]*(?:%%|In\[|COMMAND -|<codecell>)")


class Masked(NamedTuple):
    code: str
    shifts: dict[int, int]  # for a line whose code moved left, by how many columns

    def aligned(self) -> str:
        """The code with every column as it was. Unlike `code`, it need not be indented as Python demands."""
        return "\n".join(
            " " * self.shifts.get(number, 0) + line for number, line in enumerate(self.code.split("\n"), 1)
        )


def mask_magics(cell: Cell) -> Masked:
    text, is_cell = cell.text, cell.number is not None
    shifts: dict[int, int] = {}
    if is_cell:
        text = _dedent(text, shifts)
    if "# MAGIC %run" in text:
        text = _DATABRICKS_RUN.sub(lambda match: f"%run {match[1]}" + "\n" * match[0].count("\n"), text)
    if not _MAY_HAVE_MAGIC.search("\n" + text):
        return Masked(text, shifts)
    pieces, copied, offset, line = [], 0, 0, 1
    while statement := next_statement(text, offset, ends_at_line=_MAGIC):
        start, end = statement.start, statement.end
        if magic := _MAGIC.match(text, start):
            line += text.count("\n", copied, start)
            targets = magic["targets"] or ""
            if timed := _TIMED.match(text, start + len(targets)):
                body = next_statement(text, timed.end())
                end = body.end if body else end
                code = targets + " " * len(timed[0]) * bool(targets) + text[timed.end() : end]
                shifts[line] = shifts.get(line, 0) + end - start - len(code)
            else:
                if text.startswith("%%", start) and not _holds_python(text[start + 2 : end]):
                    next_cell = _NEXT_CELL.search(text, start)
                    end = next_cell.start() if next_cell and not is_cell else len(text)
                code = _stand_in(text[start:end], targets) + "\n" * text.count("\n", start, end)
            pieces += [text[copied:start], code]
            line += text.count("\n", start, end)
            copied = end
        offset = end + 1
    return Masked("".join(pieces) + text[copied:], shifts)


def _holds_python(cell_magic: str) -> bool:
    return not _PYTHON_CELLS.isdisjoint(cell_magic.split()[:1])


def _stand_in(magic: str, targets: str) -> str:
    if targets:
        return targets + OPAQUE
    if run := RUN_MAGIC.match(magic.removeprefix("%")):
        return f"{RUN}({run[1] or run[2] or run[3]!r})"
    return "pass"


def _dedent(text: str, shifts: dict[int, int]) -> str:
    """IPython takes the indentation of a cell's first line off every line that has it."""
    first = next_statement(text, 0) if text[:1] in " \t\n#" else None
    if first is None or not first.indent:
        return text
    lines = text.split("\n")
    shifts.update((number, len(first.indent)) for number, line in enumerate(lines, 1) if line.startswith(first.indent))
    return "\n".join(line.removeprefix(first.indent) for line in lines)
