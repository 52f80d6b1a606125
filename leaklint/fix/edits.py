"""Builds the text edits of one rewrite. Whatever they do not cover stays as it was written."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, count
from typing import NamedTuple

import libcst as cst

from leaklint.findings import Place
from leaklint.fix.code import Code, imported_as
from leaklint.fix.knowledge import require
from leaklint.fix.shapes import walk
from leaklint.source.document import Document
from leaklint.source.suppression import comments
from leaklint.syntax import ir
from leaklint.syntax.positions import TopLevel

# Comments that a tool reads, and that mean something where they stand.
_FIXED_COMMENT = re.compile(r"#\s*(?:!|%%|In\[|COMMAND|MAGIC|<\w+cell>|leaklint:|fmt:|.*coding[:=])")
_END_OF_LINE = re.compile(r"[ \t;]*(?:#.*)?")
_ATOMS = (ir.Name, ir.Attribute, ir.Subscript, ir.Call, ir.Constant, ir.Collection, ir.Dictionary)


class _Edit(NamedTuple):
    cell: int | None
    start: int
    end: int
    text: str


class Editor:
    def __init__(self, code: Code) -> None:
        self.code = code
        self._texts = {cell.number: cell.text for cell in code.program.document.cells}
        self._edits: list[_Edit] = []
        self._new_names: set[str] = set()
        self._imported: dict[str, str] = {}

    def result(self) -> Document:
        texts = dict(self._texts)
        limits = {cell: len(text) for cell, text in texts.items()}
        for cell, start, end, text in sorted(self._edits, key=lambda edit: (edit.start, edit.end))[::-1]:
            require(end <= limits[cell], "two edits overlap")
            texts[cell], limits[cell] = texts[cell][:start] + text + texts[cell][end:], start
        document = self.code.program.document
        return replace(document, cells=tuple(replace(each, text=texts[each.number]) for each in document.cells))

    def text(self, node: ir.Node, changes: Mapping[ir.Node, str] | None = None) -> str:
        """The node as it is written, with other text in place of some nodes inside it."""
        cell, start, end = self._span(node)
        pieces = []
        inside = [each for each in walk(node) if each in (changes or {})]
        for (_, left, right), inner in sorted(((self._span(each), each) for each in inside), key=lambda x: x[0][1]):
            if left >= start:
                pieces += [self._texts[cell][start:left], (changes or {})[inner]]
                start = right
        return "".join(pieces) + self._texts[cell][start:end]

    def atom(self, node: ir.Expr, changes: Mapping[ir.Node, str] | None = None) -> str:
        """Text that `.name` or `[key]` can follow."""
        text = self.text(node, changes)
        return text if isinstance(node, _ATOMS) and "\n" not in text else f"({text})"

    def replace(self, node: ir.Node, text: str) -> None:
        self._edits.append(_Edit(*self._span(node), text))

    def surround(self, node: ir.Node, before: str, after: str = "") -> None:
        cell, start, end = self._span(node)
        self._edits += [_Edit(cell, start, start, before), _Edit(cell, end, end, after)]

    def add_keyword(self, call: ir.Call, keyword: str) -> None:
        assert isinstance(call.origin, cst.Call)
        cell, _, end = self._span(call)
        if call.origin.args:
            self.surround(ir.Expr(call.anchor, _bare(call.origin.args[-1])), "", f", {keyword}")
        else:
            self._edits.append(_Edit(cell, end - 1, end - 1, keyword))

    def add_parameter(self, function: ir.FunctionDef, name: str) -> None:
        """One that is passed by name."""
        assert isinstance(function.origin, cst.FunctionDef)
        parameters = function.origin.params
        last = require([*parameters.params, *parameters.kwonly_params], "it takes no argument by name")[-1]
        ending = last.default or (last.annotation.annotation if last.annotation else last.name)
        require(not ending.lpar, "the parameter ends in parentheses")
        needs_star = last.default is not None and not parameters.kwonly_params
        self.surround(ir.Expr(function.anchor, ending), "", f", {'*, ' * needs_star}{name}")

    def prefix_keywords(self, call: ir.Expr, prefix: str) -> None:
        assert isinstance(call.origin, cst.Call)
        for each in call.origin.args:
            self.surround(ir.Expr(call.anchor, each.keyword), prefix)

    def insert_before(self, statement: ir.Stmt, lines: Iterable[str], *, above_comments: bool = False) -> None:
        cell, start, _, indent = self._lines(statement)
        start = self._above_comments(cell, start) if above_comments else start
        self._edits.append(_Edit(cell, start, start, "".join(f"{indent}{line}\n" for line in lines)))

    def insert_after(self, statement: ir.Stmt, lines: Iterable[str]) -> None:
        cell, _, end, indent = self._lines(statement)
        self._edits.append(_Edit(cell, end, end, "".join(f"\n{indent}{line}" if line else "\n" for line in lines)))

    def remove(self, statement: ir.Stmt) -> None:
        """Takes a statement out, and leaves its comments in its place."""
        cell, start, end, indent = self._lines(statement)
        if kept := [each.text for each in comments(self._texts[cell][start:end])]:
            self._edits.append(_Edit(cell, start, end, "\n".join(indent + each for each in kept)))
        else:
            self._cut(cell, start, end)

    def take(self, statements: Sequence[ir.Stmt], lines: Sequence[str], *, heading: bool = False) -> list[str]:
        """Takes statements out, to be written elsewhere as `lines`. Returns those with the statements' comments."""
        runs: list[tuple[int | None, int, int]] = []
        for cell, start, end, _ in map(self._lines, statements):
            if (
                runs
                and runs[-1][0] == cell
                and not self._texts[cell][runs[-1][2] : self._above_comments(cell, start)].strip()
            ):
                start = runs.pop()[1]
            runs.append((cell, start, end))
        remarks = []
        for cell, start, end in runs:
            following = self._texts[cell][end + 1 :].partition("\n")[0].strip()
            if heading or not following or following.startswith("#"):  # else the comment above heads more than this
                start = self._above_comments(cell, start)
            remarks += [each.text for each in comments(self._texts[cell][start:end])]
            self._cut(cell, start, end)
        return [*(each for each in remarks if not any(each in line for line in lines)), *lines]

    def indent(self, statement: ir.Stmt) -> str:
        return self._lines(statement)[3]

    def fresh(self, wanted: str) -> str:
        """A name that the file does not have yet."""
        wanted = wanted.removeprefix("self.")
        names = (wanted if number == 1 else f"{wanted}_{number}" for number in count(1))
        name = next(each for each in names if self._is_free(each))
        self._new_names.add(name)
        return name

    def imported(self, path: str, at: ir.Node, alias: str = "") -> str:
        """The name under which `at` can use a module, or something in one. It is imported if need be."""
        code, statement = self.code, self.code.statement(at)
        if path in self._imported:
            return self._imported[path]
        for name, writes in list(code.writes.items()):
            is_there = any(
                imported_as(each.statement, name) == path and code.precedes(each.statement, at) for each in writes
            )
            if is_there and all(each and imported_as(each.statement, name) == path for each in code.reaching(name, at)):
                return name
        module, _, original = path.rpartition(".")
        name = original if module else alias
        if not all(imported_as(each.statement, name) == path for each in code.writes[name]):
            package = module.partition(".")[0]
            name = self.fresh(package.title() + name if name[0].isupper() else f"{package}_{name}".lstrip("_"))
        line = f"from {module} import {original}" if module else f"import {original}"
        self._add_import(line + f" as {name}" * (name != original), module or original, statement)
        self._imported[path] = name
        return name

    def _add_import(self, line: str, module: str, statement: ir.Stmt) -> None:
        """Beside an import of the same package, which may be there only when that package is."""
        code = self.code
        earlier = [
            each
            for each in code.order
            if isinstance(each, ir.Import | ir.ImportFrom) and each.module != "__future__"
            if code.precedes(each, statement) and self._is_alone(each)
        ]
        package = module.partition(".")[0]
        kin = [each for each in earlier if each.module.partition(".")[0] == package]
        if package == "numpy":  # scikit-learn needs it, so it is there
            kin = kin or [each for each in earlier if each.module.startswith(("pandas", "sklearn"))][:1]
        if before := [each for each in kin if each.module <= module]:
            self.insert_after(before[-1], [line])
        else:
            self.insert_before(kin[0] if kin else statement, [line])

    def _is_free(self, name: str) -> bool:
        return name not in self._new_names and not self.code.is_taken(name)

    def _span(self, node: ir.Node) -> tuple[int | None, int, int]:
        require(isinstance(node.anchor, TopLevel), "the code stands in a string")
        place = node.place()
        starts = [0, *accumulate(len(line) + 1 for line in self._texts[place.cell].split("\n"))]
        return place.cell, starts[place.line - 1] + place.column - 1, starts[place.end_line - 1] + place.end_column - 1

    def _is_alone(self, statement: ir.Stmt) -> bool:
        if not isinstance(statement.anchor, TopLevel):
            return False
        cell, start, end = self._span(statement)
        before, after = self._texts[cell][:start].rpartition("\n")[2], self._texts[cell][end:].partition("\n")[0]
        return not before.strip() and _END_OF_LINE.fullmatch(after) is not None

    def _lines(self, statement: ir.Stmt) -> tuple[int | None, int, int, str]:
        """From the start of a statement's first line to the end of its last, and its indentation."""
        require(self._is_alone(statement), "the statement shares its line")
        cell, start, end = self._span(statement)
        text = self._texts[cell]
        first = text.rfind("\n", 0, start) + 1
        return cell, first, end + len(text[end:].partition("\n")[0]), text[first:start]

    def _above_comments(self, cell: int | None, start: int) -> int:
        text = self._texts[cell]
        while start:
            above = text.rfind("\n", 0, start - 1) + 1
            line = text[above : start - 1].strip()
            if not line.startswith("#") or _FIXED_COMMENT.match(line) or line.endswith(('"""', "'''")):
                break
            start = above
        return start

    def _cut(self, cell: int | None, start: int, end: int) -> None:
        """Deletes whole lines, and does not leave two blank ones where there was one."""
        text = self._texts[cell]
        if end == len(text):
            start = len(text[:start].rstrip("\n"))
            start = max([start, *(edit.end for edit in self._edits if edit.cell == cell and edit.end <= end)])
        else:
            end += 1 + (text[end + 1 : end + 2] == "\n" and (start == 0 or text[:start].endswith("\n\n")))
        self._edits.append(_Edit(cell, start, end, ""))


def _bare(argument: cst.Arg) -> cst.BaseExpression:
    require(not argument.value.lpar or isinstance(argument.value, cst.Tuple), "the argument stands in parentheses")
    return argument.value


def with_keyword(call: str, keyword: str) -> str:
    inside = call[:-1].rstrip()
    require("#" not in inside.rpartition("\n")[2], "a comment ends the call")
    return (
        inside + ("" if inside.endswith("(") else " " if inside.endswith(",") else ", ") + keyword + call[len(inside) :]
    )


def differences(old: Document, new: Document) -> list[tuple[Place, str]]:
    """Edits of whole lines that turn one document into the other."""
    from difflib import SequenceMatcher

    edits = []
    for before, after in zip(old.cells, new.cells, strict=True):
        lines, new_lines = (re.findall(r".*\n|.+", each.text) for each in (before, after))
        for kind, first, last, new_first, new_last in SequenceMatcher(None, lines, new_lines, False).get_opcodes():
            if kind != "equal":
                start, end = (_position(lines, each) for each in (first, last))
                edits.append((Place(old.path, before.number, *start, *end), "".join(new_lines[new_first:new_last])))
    return edits


def _position(lines: list[str], index: int) -> tuple[int, int]:
    if lines and index == len(lines) and not lines[-1].endswith("\n"):
        return index, len(lines[-1]) + 1
    return index + 1, 1
