"""The abstract values that the interpreter computes with."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from leaklint.catalog.apis import Api
from leaklint.flow.marks import NO_HISTORY, History
from leaklint.flow.rows import Loop, Rows, Side, is_guessed, tick
from leaklint.syntax import ir

if TYPE_CHECKING:
    from leaklint.flow.trace import Fit


ANY_COLUMN = "*"


class Value:
    __slots__ = ()


@dataclass(frozen=True, slots=True)
class Const(Value):
    value: Any


NONE = Const(None)


class Column(NamedTuple):
    """One column, or several that cannot be told apart.

    A name that starts with `=` is a column that the program made, `#` one taken by position, and `?` one whose name
    the code does not show.
    """

    origins: frozenset[str] = frozenset()  # every column that it was computed from
    copies: frozenset[str] = frozenset()  # those of which it is surely a plain, row-wise function
    history: History = NO_HISTORY


BLANK = Column()
RAW = Column(frozenset({ANY_COLUMN}), frozenset({ANY_COLUMN}))


def is_spelled(name: str) -> bool:
    """Whether the code shows this column's name."""
    return not name.removeprefix("=").startswith(("#", "?", ANY_COLUMN))


def blend(columns: Iterable[Column]) -> Column:
    many = list(columns)
    if len(many) <= 1:
        return many[0] if many else BLANK
    if len(many) == 2:
        first, second = many
        if first is second or second is BLANK:
            return first
        return Column(first.origins | second.origins, first.copies | second.copies, first.history | second.history)
    origins, copies, histories = zip(*many, strict=True)
    return Column(frozenset().union(*origins), frozenset().union(*copies), frozenset().union(*histories))


Kind = Literal[
    "",
    "index",
    "labels",
    "excludes",
    "nulls",
    "window",
    "opaque",
    "contest",
    "negative",
    "counter",
    "carried",
    "transposed",
    "present",
    "reversed",
]


@dataclass(eq=False)
class Data(Value):
    """A frame, array or column; a statistic or a number, when it has no rows; or anything unknown."""

    rows: Rows = ()
    columns: Mapping[str, Column] = field(default_factory=dict)
    rest: Column | None = BLANK  # the columns that the code has not named
    dropped: frozenset[str] = frozenset()
    marks: History = NO_HISTORY  # history of the table as a whole, which outlives any one column
    order: int = 0  # names the shuffle that its rows last went through
    single: Loop | None = None  # it is one row, in a turn of this loop
    shape: tuple[int | None, int | None] = (None, None)
    # The fields below describe this value alone: `derive` does not pass them on.
    kind: Kind = ""
    sides: frozenset[Side] = frozenset()  # the rows that a mask or a counter selects
    groups: Column | None = None  # the keys of a `groupby`
    inside: bool = False  # it is one group, inside a function that `apply` runs for each
    filled_in: Loop | None = None  # the loop whose row was just written into it
    is_target: bool = False  # the labels that came out of a split
    length_of: Rows = ()
    stride: Hashable = None  # the step of the loop variable that it is computed from, if that is not 1
    share: float = 0  # it is this share of some length
    parent: tuple[Data, Value] | None = None  # the frame and key of a column that can be changed in place
    options: tuple[Any, ...] = ()  # the constants that a loop variable runs through
    term: int = 0  # equal for values that are computed alike
    stand_in: Estimator | None = None  # the model that an unknown value turned out to be
    born: int = field(default_factory=tick)

    def derive(self, **changes: Any) -> Data:
        new = object.__new__(Data)  # the hottest path: the other fields are left to their defaults on the class
        new.__dict__ = {
            "rows": self.rows,
            "columns": self.columns,
            "rest": self.rest,
            "dropped": self.dropped,
            "marks": self.marks,
            "order": self.order,
            "single": self.single,
            "shape": self.shape,
            "born": tick(),
            **changes,
        }
        return new

    def copy(self, **changes: Any) -> Data:
        new = object.__new__(Data)
        new.__dict__ = {**self.__dict__, "term": self.term or self.born, "born": tick(), **changes}
        return new

    def map_columns(self, change: Callable[[Column], Column], **changes: Any) -> Data:
        columns = {name: change(column) for name, column in self.columns.items()}
        return self.derive(columns=columns, rest=None if self.rest is None else change(self.rest), **changes)

    def map_history(self, change: Callable[[History], History]) -> Data:
        changed = self.map_columns(lambda c: Column(c.origins, c.copies, change(c.history)) if c.history else c)
        return self.copy(columns=changed.columns, rest=changed.rest, marks=change(self.marks))

    def merged(self) -> Column:
        if not self.columns:
            return self.rest or BLANK
        return blend(self.columns.values() if self.rest is None else [*self.columns.values(), self.rest])

    def history(self) -> History:
        unnamed = self.rest.history if self.rest else NO_HISTORY
        if not self.columns:
            return self.marks | unnamed if self.marks else unnamed
        return self.marks.union(unnamed, *[column.history for column in self.columns.values()])

    @property
    def is_table(self) -> bool:
        """Whether the code shows that it has rows."""
        return bool(self.rows) and not is_guessed(self.rows)

    @property
    def name(self) -> str | None:
        """The column's name, if this is one column."""
        return next(iter(self.columns)) if self.rest is None and len(self.columns) == 1 else None


Turn = Literal["", "rows", "folds"]


@dataclass(eq=False)
class Seq(Value):
    """A list, tuple, set, iterator or data set: some known items, then any number that are like `more`."""

    items: tuple[Value, ...] = ()
    more: Value | None = None
    marks: History = NO_HISTORY  # what decided which items it has
    kind: Turn = ""  # what a turn over `more` stands for
    size: int | None = None
    certain: bool = True  # False if a condition may have left some items out
    bundled: bool = False  # a data set whose records end in their label
    born: int = field(default_factory=tick)

    def members(self) -> tuple[Value, ...]:
        return self.items if self.more is None else (*self.items, self.more)


@dataclass(eq=False)
class Store(Value):
    """Anything with named, changeable contents."""

    slots: dict[Hashable, Value] = field(default_factory=dict, kw_only=True)
    born: int = field(default_factory=tick, kw_only=True)


@dataclass(eq=False)
class Dict(Store):
    """Constant keys are slots. Entries under other keys share the slots `OTHER_KEY` and `OTHER_VALUE`."""

    factory: Value | None = None  # of a `defaultdict`


OTHER_KEY, OTHER_VALUE = object(), object()


@dataclass(eq=False)
class Scope(Store):
    """The variables of a module or a call."""

    path: str
    parent: Scope | None = None
    name: str = ""  # a module's dotted name
    found_as: tuple[str, int, str] | None = None  # the import that found a module: name, level and importing file
    outer: dict[str, Scope] = field(default_factory=dict)  # where `global` and `nonlocal` names live
    starred: list[str] = field(default_factory=list)  # libraries imported with `*`
    returns: list[Value] = field(default_factory=list)
    yields: Seq | None = None
    method_of: tuple[Class, Value] | None = None

    def module(self) -> Scope:
        scope = self
        while scope.parent:
            scope = scope.parent
        return scope


@dataclass(eq=False, slots=True)
class Function(Value):
    node: ir.FunctionDef | ir.Lambda
    scope: Scope
    defaults: dict[str, Value]
    binding: Literal["instance", "static", "class", "property"] = "instance"
    owner: Class | None = None


@dataclass(eq=False)
class Class(Store):
    node: ir.ClassDef
    bases: tuple[Value, ...]
    fields: tuple[str, ...] = ()

    @cached_property
    def lineage(self) -> list[Class]:
        """The class and its bases in the project, in the order in which attributes are looked up."""
        inherited = (each for base in self.bases if isinstance(base, Class) for each in base.lineage)
        return list(dict.fromkeys([self, *inherited]))


@dataclass(eq=False)
class Instance(Store):
    of: Class
    model: Estimator  # what it does as a library's subclass, or as a model written from scratch


@dataclass(eq=False)
class Estimator(Store):
    """A library object: a step, model, pipeline, search, splitter, callback or loss."""

    effect: str
    call: Invocation  # its constructor
    steps: tuple[tuple[Value, Value | None], ...] = ()  # the objects inside it, each with its columns

    @property
    def api(self) -> Api | None:
        return self.call.api

    @property
    def name(self) -> str:
        return self.api.name if self.api and self.api.name != "*" else self.call.name

    @property
    def fit(self) -> Fit | None:
        fitted = self.slots.get(FITTED)
        return fitted.fit if isinstance(fitted, Fitted) else None

    def has(self, trait: str) -> bool:
        return self.api is not None and trait in self.api.traits


@dataclass(frozen=True, slots=True)
class Fitted(Value):
    fit: Fit


FITTED = object()


@dataclass(frozen=True, slots=True)
class External(Value):
    """A module, class or function from outside the project, by its dotted path."""

    path: str


@dataclass(eq=False, slots=True)
class Partial(Value):
    """A callable with leading arguments: a bound method, or `functools.partial`."""

    callee: Value
    args: tuple[Value, ...]
    keywords: dict[str, Value] = field(default_factory=dict)


@dataclass(eq=False, slots=True)
class Method(Value):
    """A method of a library object, frame or container, not yet called."""

    receiver: Value
    name: str


@dataclass(eq=False, slots=True)
class Indexer(Value):
    """`frame.loc` or `frame.iloc`."""

    data: Data
    positional: bool


@dataclass(eq=False, slots=True)
class Span(Value):
    """A slice."""

    lower: Value | None
    upper: Value | None
    step: Value | None


@dataclass(eq=False, slots=True)
class Super(Value):
    after: Class
    receiver: Value


@dataclass(eq=False, slots=True)
class Either(Value):
    """One of several objects, as after a branch that picks a model."""

    options: tuple[Value, ...]


@dataclass(eq=False, slots=True)
class Invocation:
    """A call with its arguments evaluated. A method's receiver is the first of `args`."""

    node: ir.Node
    args: list[Value]
    keywords: dict[str, Value] = field(default_factory=dict)
    api: Api | None = None
    name: str = ""
    written: list[tuple[Value, ir.Node]] = field(default_factory=list)  # the expression behind each argument
    spread: bool = False  # a `*` argument of unknown length gave its last positional argument
    outer: Invocation | None = None  # the call in the source, if a library makes this one on its behalf

    def get(self, role: str) -> Value | None:
        """The argument that plays this role for the API. `None` counts as left out."""
        for place in self.api.roles.get(role, ()) if self.api else ():
            if isinstance(place, str):
                found = self.keywords.get(place)
            else:
                found = self.args[place] if place < len(self.args) else None
            if found is not None:
                return None if type(found) is Const and found.value is None else found
        return None

    def constant(self, role: str, default: Any = None) -> Any:
        found = self.get(role)
        return found.value if isinstance(found, Const) else default

    def has(self, trait: str) -> bool:
        return self.api is not None and trait in self.api.traits

    def everything(self) -> list[Value]:
        return [*self.args, *self.keywords.values()]

    def expression(self, value: Value | None) -> ir.Node | None:
        return next((node for known, node in self.written if known is value), None)

    def with_args(self, *args: Value) -> Invocation:
        """Another call made at the same place, as when a pipeline passes its input on to a step."""
        given = self.expression(self.get("data"))
        return Invocation(
            self.node, list(args), written=[(args[0], given)] if given and args else [], outer=self.outer or self
        )


def term_of(value: Value | None) -> Hashable:
    """Something that is equal for two values if the code shows that they are."""
    if isinstance(value, Data):
        return "data", value.term or value.born
    if isinstance(value, Const):
        return repr(value.value)
    if isinstance(value, Seq) and value.more is None:
        return hash(tuple(item.born if isinstance(item, Seq) else term_of(item) for item in value.items))
    if isinstance(value, Seq | Store):
        return value.born
    return value
