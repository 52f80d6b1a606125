"""Reading, writing and dropping columns, by name or by a key that the code does not spell out."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from leaklint.flow import budget
from leaklint.flow.marks import NO_HISTORY, Chosen, Hint, History, Learned, Predicted, Scored, only
from leaklint.flow.tables import add_history, align, history_of, named_part
from leaklint.flow.values import ANY_COLUMN, BLANK, Column, Const, Data, Seq, Span, Value, blend, term_of
from leaklint.syntax import ir


def names_in(key: Value | None) -> list[str] | None:
    """The column names that a key spells out, or None if it does not."""
    if isinstance(key, Const):
        return [key.value] if isinstance(key.value, str) else None
    if isinstance(key, Data):
        return (
            list(key.options)
            if key.options and key.kind != "excludes" and all(isinstance(name, str) for name in key.options)
            else None
        )
    if isinstance(key, Seq) and key.members():
        found = [names_in(member) if not isinstance(member, Seq) else None for member in key.members()]
        return None if None in found else [name for names in found for name in names or ()]
    return None


def column(table: Data, name: str) -> Column:
    if known := table.columns.get(name):
        return known
    return named_part(table.rest if table.rest is not None else maybe(table).merged(), name)


def pick(table: Data, names: Sequence[str]) -> Data:
    columns = {name: column(table, name) for name in names}
    return table.derive(
        columns=columns, rest=None, shape=(table.shape[0], len(names)), groups=table.groups, inside=table.inside
    )


def select(table: Data, key: Value | None, node: ir.Node) -> Data:
    """The columns that a key stands for. A key that was computed from rows makes this a step of feature selection."""
    if (names := names_in(key)) is not None:
        chosen = pick(table, names)
    elif isinstance(key, Data) and key.kind == "labels" and key.single:
        chosen = pick(table, [_symbol(key)]).map_columns(
            lambda c: c._replace(copies=frozenset()), groups=table.groups, inside=table.inside
        )
    elif isinstance(key, Data) and key.kind == "excludes":
        chosen = drop(table, key.options)
    elif labels := _labels_in(key):
        chosen = _by_labels(table, labels)
    elif isinstance(key, Const) and isinstance(key.value, int):
        chosen = _at_positions(table, f"#{key.value}", [key.value])
    elif isinstance(key, Seq) and len(key.members()) > 1:
        chosen = maybe(table)
    else:
        chosen = some_columns(table, _symbol(key))
    if marks := selection_marks(history_of(key), node):
        chosen = chosen.copy(marks=chosen.marks | marks)
    return chosen


def by_positions(table: Data, span: Span) -> Data:
    lower, upper = (
        bound.value if isinstance(bound, Const) else bound for bound in (span.lower or Const(0), span.upper)
    )
    sure: Sequence[int] = ()
    if isinstance(lower, int) and span.step is None:
        sure = (
            [-1]
            if upper is None
            else range(lower, upper)[: budget.ITEMS]
            if isinstance(upper, int) and lower >= 0
            else ()
        )
    return _at_positions(table, f"#{hash((term_of(span.lower), term_of(span.upper)))}", sure)


def _at_positions(table: Data, symbol: str, positions: Sequence[int]) -> Data:
    """Positions name the same columns only in one layout of the table."""
    picked = some_columns(table, symbol)
    if picked.rest is None or ANY_COLUMN not in table.merged().copies or table.single:
        return picked
    layout = hash((table.dropped, frozenset(table.columns)))
    copies = frozenset(f"@{layout}:{position}" for position in positions)
    return picked.derive(rest=picked.rest._replace(copies=copies), groups=table.groups, inside=table.inside)


def some_columns(table: Data, symbol: str) -> Data:
    """Some of the columns. Their steps probably came along, but nothing that needs certainty does."""
    history = maybe(table).merged().history
    rest = Column(frozenset({symbol}) if table.merged().origins else frozenset(), frozenset(), history)
    return table.derive(columns={}, rest=rest, shape=(table.shape[0], None), groups=table.groups, inside=table.inside)


def _needs_certainty(mark: object) -> bool:
    return type(mark) is Predicted or (type(mark) is Hint and mark.kind == "future")


def _labels_in(key: Value | None) -> Data | None:
    if isinstance(key, Seq) and not key.items:
        key = key.more
    return key if isinstance(key, Data) and key.kind == "labels" else None


def _by_labels(table: Data, labels: Data) -> Data:
    if labels.rest is None:
        kept = pick(table, list(labels.columns))
    else:
        made_since = [name for name, c in table.columns.items() if name not in labels.columns and name not in c.origins]
        kept = drop(
            table, [*labels.dropped, *(name for name in made_since if labels.columns or labels.merged().copies)]
        )
    surely_all = labels.merged().copies
    return kept if surely_all else maybe(kept)


def maybe(table: Data) -> Data:
    """The table, of which any column may be gone."""

    def doubt(c: Column) -> Column:
        return Column(c.origins, frozenset(), frozenset(mark for mark in c.history if not _needs_certainty(mark)))

    kept = table.map_columns(doubt, shape=(table.shape[0], None), groups=table.groups, inside=table.inside)
    # What holds for all the columns alike holds for any of them.
    shared = (
        table.merged().history if table.name or not table.columns else table.rest.history if table.rest else NO_HISTORY
    )
    return add_history(kept, shared).copy(groups=table.groups, inside=table.inside) if shared else kept


def labels_of(table: Data) -> Data:
    """`table.columns`. A selection that made the table travels with its names."""
    marks = frozenset(mark._replace(use=None) for mark in table.marks if type(mark) is Learned and mark.use == "select")
    if not table.rows:
        return Data(rest=Column(history=table.history()), kind="labels")
    if table.name:  # one column has no columns, so this is a frame that was held under a name
        return Data(marks=marks, kind="labels")
    names = table.map_columns(lambda c: Column(frozenset(), c.copies))
    return Data((), names.columns, names.rest, table.dropped, marks, kind="labels")


def selection_marks(marks: History, node: ir.Node) -> History:
    chosen: set[Learned] = set()
    for mark in marks:
        if type(mark) is Learned and mark.use in (None, "select"):
            chosen.add(mark._replace(use="select", applied=node))
        elif type(mark) is Chosen:
            mark.choice.picks_columns = True
        elif type(mark) is Scored:
            score = mark.score
            chosen.add(
                Learned(score.node, "select", score.rows, "score", supervised=True, applied=node, callers=score.callers)
            )
    return frozenset(chosen)


def drop(table: Data, names: Iterable[str]) -> Data:
    gone = frozenset(names)
    columns = {name: column for name, column in table.columns.items() if name not in gone}
    rest = table.rest if columns or table.rest is not None else BLANK
    width = table.shape[1] and table.shape[1] - len(gone)
    kind = table.kind if table.kind == "labels" else ""
    return table.derive(
        columns=columns, rest=rest, dropped=table.dropped | gone, shape=(table.shape[0], width), kind=kind
    )


def drop_by(table: Data, key: Value | None, control: History, node: ir.Node) -> Data:
    members = key.members() if isinstance(key, Seq) else (key,)
    known = [names_in(member) for member in members]
    kept = drop(table, (name for names in known for name in names or ()))
    if None in known:
        kept = maybe(kept).derive(kind=kept.kind)
    marks = history_of(key) | control
    return kept.copy(marks=kept.marks | (selection_marks(marks, node) if table.rows else marks))


def assign(table: Data, key: Value | None, value: Data, *, partly: bool = False) -> Data:
    """The table after `table[key] = value`. With `partly`, some rows or columns keep what they had."""
    value = align(value, table.rows)
    rows, order = (table.rows, table.order) if table.rows else (value.rows, value.order)
    marks = table.marks | value.marks
    if picked := {mark.node for mark in only(Learned, history_of(key))}:
        # `X[skewed] = log(X[skewed])` changes some columns and leaves the others in.
        marks = table.marks.union(mark for mark in value.marks if not (type(mark) is Learned and mark.node in picked))
    names = names_in(key)
    if names is None and isinstance(key, Data) and key.kind != "labels" and not key.rows and key.term:
        names = [_symbol(key)]  # a computed name, as in f"{name}_mean", makes a new column
        marks |= {hint for hint in only(Hint, value.history()) if hint.kind == "lag"}
        value = value.map_history(
            lambda history: frozenset(k for k in history if not (type(k) is Hint and k.kind == "future"))
        )
    if names is None:
        history = frozenset(mark for mark in value.merged().history if not _needs_certainty(mark) or partly)
        changed = table.map_columns(
            lambda c: Column(c.origins or value.merged().origins, c.copies, c.history | history)
        )
        return changed.derive(rows=rows, order=order, marks=marks)
    columns = dict(table.columns)
    for name in names:
        new = _as_column(value, name, several=len(names) > 1)
        columns[name] = blend([column(table, name), new]) if partly else new
    rest = None if table.rest == BLANK else table.rest
    dropped = table.dropped.difference(names)
    return table.derive(
        rows=rows, order=order, columns=columns, rest=rest, dropped=dropped, marks=marks, shape=(table.shape[0], None)
    )


def _as_column(value: Data, name: str, *, several: bool) -> Column:
    new = value.columns[name] if several and name in value.columns else value.merged()
    own = frozenset({f"={name}"})
    if several and name not in value.columns:
        return Column(frozenset({name}), own, new.history)
    if len(new.origins) == 1 and ANY_COLUMN not in new.origins:
        return new if new.copies else new._replace(copies=own)
    return Column(new.origins - {ANY_COLUMN} | own, new.copies - {ANY_COLUMN} | own, new.history)


def rename(table: Data, new_names: dict[str, str]) -> Data:
    moved = {
        new: column(table, old) for old, new in new_names.items() if table.rest is not None or old in table.columns
    }
    kept = drop(table, new_names)
    return kept.derive(
        columns={**kept.columns, **moved}, rest=table.rest, dropped=kept.dropped.difference(moved), shape=table.shape
    )


def relabel(table: Data) -> Data:
    """The table under new column names that the code does not show."""
    history = NO_HISTORY.union(table.merged().history)
    origins = frozenset({ANY_COLUMN}) if table.merged().origins else frozenset()
    return table.derive(columns={}, rest=Column(origins, frozenset(), history), dropped=frozenset())


def _symbol(key: Value | None) -> str:
    return f"#{key.value}" if isinstance(key, Const) else f"?{hash(term_of(key))}"
