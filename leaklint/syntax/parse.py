"""From a document to the IR, with a list of what had to be left out."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import libcst as cst

from leaklint.findings import Place
from leaklint.source.document import Cell, Document, check_size
from leaklint.source.magics import mask_magics
from leaklint.syntax import ir
from leaklint.syntax.blocks import lower_statement
from leaklint.syntax.positions import TopLevel, Tree
from leaklint.syntax.recovery import Rejected, parse_leniently


@dataclass(frozen=True, slots=True)
class Gap:
    """Code that could not be read."""

    place: Place
    cause: str


@dataclass(frozen=True, slots=True)
class Program:
    document: Document
    module: ir.Module
    trees: tuple[Tree, ...]
    gaps: tuple[Gap, ...]


@contextmanager
def _unvalidated() -> Iterator[None]:
    """libcst checks each node as it is made, which is for trees built by hand, and costs a fifth of a parse."""
    validate = cst.CSTNode.__post_init__
    cst.CSTNode.__post_init__ = tuple  # type: ignore[method-assign, assignment]  # a built-in call that does nothing
    try:
        yield
    finally:
        cst.CSTNode.__post_init__ = validate  # type: ignore[method-assign]


@_unvalidated()
def parse_document(document: Document) -> Program:
    """Raises `UnreadableError` when the document is past a limit."""
    check_size(document)
    body: list[ir.Stmt] = []
    trees, gaps = [], []
    for cell in document.cells:
        masked = mask_magics(cell)
        module, code, rejected = parse_leniently(masked.code)
        gaps += _gaps(document.path, cell, rejected)
        tree = Tree(document.path, cell, code, masked.shifts, module)
        trees.append(tree)
        for index, statement in enumerate(module.body):
            body += lower_statement(TopLevel(tree, index), statement)
    return Program(document, ir.Module(document.path, tuple(body)), tuple(trees), tuple(gaps))


def _gaps(path: str, cell: Cell, rejected: list[Rejected]) -> list[Gap]:
    lines = cell.text.split("\n") if rejected else []
    gaps = []
    for first, last, cause in rejected:
        column = len(lines[first - 1]) - len(lines[first - 1].lstrip()) + 1
        gaps.append(Gap(Place(path, cell.number, first, column, last, len(lines[last - 1]) + 1), cause))
    return gaps
