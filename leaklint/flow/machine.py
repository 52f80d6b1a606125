"""The state of a run, and the few things that every part of the interpreter may ask of it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Literal

from leaklint.catalog.apis import Catalog
from leaklint.flow.heap import Heap
from leaklint.flow.marks import NO_HISTORY, History
from leaklint.flow.rows import Loop, Part, Rows, Source, tick
from leaklint.flow.trace import Trace
from leaklint.flow.values import RAW, Class, Data, Function, Invocation, Scope, Value
from leaklint.syntax import ir

Exit = Literal["return", "break", "continue", "raise"] | None
SourceKind = Literal["read", "generated", "groups", "parameter", "unknown"]


class Machine(ABC):
    """Calls and blocks are abstract here, so that the modules that need them import one way."""

    def __init__(self, path: str, importer: ir.Importer, catalog: Catalog) -> None:
        self.importer = importer
        self.catalog = catalog
        self.heap = Heap()
        self.trace = Trace(path)
        self.loops: tuple[Loop, ...] = ()
        self.callers: tuple[ir.Node, ...] = ()
        self.control: History = NO_HISTORY  # what the conditions around this statement depend on
        self.unrolled = 1
        self.describing = False  # a maximum here sets an axis or a scale, and picks no winner
        self.null_tests = 0  # how many have run, to tell a function that fills gaps from one that builds a feature
        self.filling = False  # inside a branch that tests for a gap
        self.statement: ir.Node | None = None
        self.library_calls = 0
        self.statements = 0
        self.top_level: ir.Block = ()
        self.site_calls: Counter[tuple[ir.Node, ir.Node]] = Counter()
        self.running: set[ir.Node] = set()
        self.called: dict[ir.Node, int] = {}  # each function and class, and when it was last called
        self.defined: dict[ir.Node, Function | Class] = {}
        self.modules: dict[ir.Module, Scope] = {}
        self.literals: dict[Value, Rows] = {}
        self.stored: dict[Hashable, Value | None] = {}  # what the program wrote to each path
        self.files: dict[Hashable, Data] = {}
        self.taken: set[Hashable] = set()

    @abstractmethod
    def call(self, callee: Value, call: Invocation) -> Value: ...

    @abstractmethod
    def call_method(self, receiver: Value, name: str, call: Invocation) -> Value:
        """Call `receiver.name` with the arguments of `call`, which do not include the receiver."""

    @abstractmethod
    def run(self, block: ir.Block, scope: Scope) -> Exit: ...

    @abstractmethod
    def evaluate(self, node: ir.Expr, scope: Scope) -> Value: ...

    def new_rows(self, node: ir.Node, kind: SourceKind) -> Rows:
        source = Source(node, kind, self.loops[-1] if self.loops else None)
        if kind in ("read", "generated"):
            self.trace.sources.append(source)
        return (Part(source),)

    def unknown(self, node: ir.Node, kind: SourceKind = "unknown") -> Data:
        """A value that may be anything, and so may be rows of its own."""
        return Data(self.new_rows(node, kind), rest=RAW)

    @contextmanager
    def looping(
        self, node: ir.Node, kind: Literal["rows", "folds", "other"], size: int | None = None
    ) -> Iterator[Loop]:
        outer = self.loops
        loop = Loop(node, kind, tick(), size, running=True, unrolled=self.unrolled)
        self.loops = (*outer, loop)
        yield loop
        self.loops, loop.running = outer, False

    @contextmanager
    def controlled_by(self, marks: History) -> Iterator[None]:
        outer = self.control
        self.control = outer | marks if marks else outer
        yield
        self.control = outer
