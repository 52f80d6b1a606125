"""Turns any value into a table, and puts tables side by side or on top of each other."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from leaklint.flow import budget
from leaklint.flow.marks import NO_HISTORY, History, Learned, Use, collect, is_pending, move, only, settle
from leaklint.flow.rows import EXPRESSION_ROWS, Rows, is_guessed, share_source, stack
from leaklint.flow.values import (
    ANY_COLUMN,
    BLANK,
    OTHER_KEY,
    Column,
    Const,
    Data,
    Dict,
    Either,
    Indexer,
    Seq,
    Value,
    blend,
)
from leaklint.syntax import ir


def data_in(value: Value | None, depth: int = 0) -> Iterator[Data]:
    """Every table or statistic in a value, through containers."""
    if isinstance(value, Data):
        yield value
    elif depth < budget.NESTING:
        if isinstance(value, Seq):
            if value.marks:
                yield Data(marks=value.marks)
            for member in value.members():
                if not isinstance(member, Const):
                    yield from data_in(member, depth + 1)
        elif isinstance(value, Dict):
            for member in value.slots.values():
                yield from data_in(member, depth + 1)


def all_data(values: Iterable[Value | None]) -> list[Data]:
    return [data for value in values for data in data_in(value)]


def history_of(*values: Value | None) -> History:
    return NO_HISTORY.union(*(data.history() for data in all_data(values)))


def as_data(value: Value | None, depth: int = 0) -> Data:
    """What `np.array(value)` or `pd.DataFrame(value)` would hold."""
    if isinstance(value, Data):
        return value
    if isinstance(value, Indexer):
        return value.data
    if depth > budget.NESTING:
        return Data()
    if isinstance(value, Either):
        return as_data(value.options[0], depth + 1)
    if isinstance(value, Dict):
        return _from_entries(value, depth)
    if not isinstance(value, Seq):
        return Data()
    members = [as_data(member, depth + 1) for member in value.members() if not isinstance(member, Const)]
    if not members:
        return Data(marks=value.marks, shape=(len(value.items) if value.more is None else value.size, None))
    if not any(member.rows or member.kind or member.history() for member in members) and value.more is None:
        return Data(marks=value.marks, shape=(len(value.items), None))
    whole = side_by_side(members) if _are_one_record(value, members) else on_top(members)
    single = whole.single if whole.single and whole.single.running and value.born > whole.single.born else None
    whole = whole.map_history(collect)
    return whole.copy(marks=whole.marks | value.marks, single=single, term=0)


def _are_one_record(seq: Seq, members: Sequence[Data]) -> bool:
    return seq.more is None and all(m.rows == members[0].rows or not m.rows or is_guessed(m.rows) for m in members)


def _from_entries(entries: Dict, depth: int) -> Data:
    parts = []
    for key, member in entries.slots.items():
        data = as_data(member, depth + 1)
        if key is OTHER_KEY:
            data = Data(marks=data.history())  # names, whatever they were read from
        parts.append(data.derive(columns={key: data.merged()}, rest=None) if isinstance(key, str) else data)
    whole = side_by_side(parts) if parts else Data()
    single = whole.single if whole.single and OTHER_KEY not in entries.slots else None
    return whole.derive(single=single).map_history(collect)


def leader(tables: Sequence[Data]) -> Data:
    """The table whose rows a row-wise result has."""
    best = max(tables, key=_weight) if len(tables) > 1 else tables[0]
    if best.single:
        # One value from elsewhere, such as a class in a loop over classes, is spread over a whole table.
        whole = (
            t
            for t in tables
            if t.rows and not t.single and t.rows[0].source.kind == "read" and not share_source(t.rows, best.rows)
        )
        best = next(whole, best) if is_aggregate(best) else best
    if not best.single:
        # Different rows of one source cannot meet element by element, so the later ones are some unseen summary.
        best = next(
            (
                table
                for table in tables
                if table is best or (share_source(table.rows, best.rows) and table.rows != best.rows)
            ),
            best,
        )
    if is_guessed(best.rows):
        # `importances > threshold` is still a statistic, however little is known of `threshold`.
        for table in tables:
            if not table.rows and (marks := table.history()):
                learned = only(Learned, marks)
                if not any(share_source(mark.rows, best.rows) or mark.use for mark in learned):
                    return table
    return best


_SOURCE_WEIGHT = {"unknown": 1, "parameter": 2, "generated": 3, "groups": 4, "expression": 4, "read": 5}


def _weight(table: Data) -> tuple[bool, bool, int, bool]:
    if not table.rows:
        return False, False, 0, False
    part = table.rows[0]
    return bool(table.single), bool(part.sides), _SOURCE_WEIGHT[part.source.kind], bool(table.history())


def align(table: Data, rows: Rows) -> Data:
    """The table as columns of these rows. Putting two sources side by side shows that they are the same rows."""
    if not table.rows or not rows or share_source(table.rows, rows):
        return table
    old = table.rows
    if old != EXPRESSION_ROWS and (old[0].sides or rows[0].sides):
        return table
    return table.map_history(lambda marks: move(marks, old, rows))


def side_by_side(tables: Sequence[Data]) -> Data:
    lead = leader(tables)
    if len(tables) == 1:
        return lead
    aligned = [_set_apart(align(_beside(table, lead), lead.rows)) for table in tables]
    open_ended = [table.dropped for table in aligned if table.rest and ANY_COLUMN in table.rest.copies] or [
        lead.dropped
    ]
    return _union(lead, aligned, frozenset.intersection(*open_ended))


def _beside(table: Data, lead: Data) -> Data:
    if table.kind == "index":
        return table.derive(marks=NO_HISTORY)  # random whole numbers, used as a column and not to draw rows
    if table.rest is None or not table.rows or share_source(table.rows, lead.rows):
        return table
    # Another source's unnamed columns do not hold the lead's target.
    return table.derive(rest=table.rest._replace(copies=table.rest.copies - {ANY_COLUMN}))


def _set_apart(block: Data) -> Data:
    """Word counts or components, beside other columns: no name that the code reads later means one of them."""
    rest = block.rest
    if block.columns or rest is None:
        return block
    made = any(mark.use == "fit" and mark.fit for mark in only(Learned, rest.history))
    return block.derive(columns={f"?{block.born}": rest}, rest=None) if made else block


def on_top(tables: Sequence[Data]) -> Data:
    with_rows = [table for table in tables if table.rows]
    if len(tables) == 1:
        return tables[0]
    lead = with_rows[0] if with_rows else tables[0]
    whole = _union(lead, tables, frozenset().union(*(table.dropped for table in tables)))
    return whole.derive(
        rows=stack(table.rows for table in tables), order=0, kind=lead.kind if lead.kind == "index" else ""
    )


def _union(lead: Data, tables: Sequence[Data], dropped: frozenset[str]) -> Data:
    named: dict[str, list[Column]] = {}
    for table in tables:
        for name, column in table.columns.items():
            named.setdefault(name, []).append(column)
    rests = [table.rest for table in tables if table.rest is not None and table.rest != BLANK]
    return lead.derive(
        columns={name: blend(columns) for name, columns in named.items()},
        rest=blend(rests) if rests or not named else None,
        dropped=dropped.difference(named),
        marks=NO_HISTORY.union(*(table.marks for table in tables)),
        shape=(None, None),
    )


def combine(tables: Sequence[Data], use: Use | None, node: ir.Node) -> Data:
    """An element-wise result. Statistics among the operands get `use`, if the result has rows."""
    if not tables:
        return Data()
    lead = leader(tables)
    others = [align(table, lead.rows) for table in tables if table is not lead]
    result = lead.derive()
    for other in others:
        if other.columns or other.rest != BLANK or other.marks:
            result = _zip_columns(result, other)
    return applied(result, use, node) if use else result


def applied(table: Data, use: Use, node: ir.Node) -> Data:
    """The table, once the statistics in it have touched its rows."""
    if not table.rows or not any(map(is_pending, table.history())):
        return table
    if not is_aggregate(table):
        return table.map_history(lambda marks: settle(marks, use, node))

    def of_groups(marks: History) -> History:
        # What made the groups' values stays a statistic, which may yet be mapped back onto rows.
        own = frozenset(mark for mark in only(Learned, marks) if share_source(mark.rows, table.rows))
        return marks - own | settle(own, use, node)

    return table.map_history(of_groups)


def _zip_columns(left: Data, right: Data) -> Data:
    marks = left.marks | right.marks if right.rows or not left.rows else left.marks
    extra = NO_HISTORY if right.rows or not left.rows else right.marks
    if left.name or right.name or not right.columns:
        named = right.columns.get(left.name) if left.name else None
        whole = named or right.merged()
        whole = whole._replace(history=whole.history | extra) if extra else whole
        return left.map_columns(lambda column: blend([column, whole]), marks=marks)
    columns = dict(left.columns)
    for name, column in right.columns.items():
        if name in columns:
            columns[name] = blend([columns[name], column])
        elif left.rest is not None and name not in left.dropped:
            columns[name] = blend([named_part(left.rest, name), column])
    if right.rest is not None:
        columns |= {name: blend([columns[name], right.rest]) for name in left.columns if name not in right.columns}
    if left.rest is None and not columns.keys() & right.columns.keys() and right.rest is None:
        return left.map_columns(lambda column: blend([column, right.merged()]), marks=marks)
    rest = blend([left.rest, right.rest]) if left.rest is not None and right.rest is not None else left.rest
    return left.derive(columns=columns, rest=rest, marks=marks)


def named_part(rest: Column, name: str) -> Column:
    """One column out of those that the code has not named so far."""
    own = frozenset({name})
    history = rest.history
    if any(type(mark) is Learned and "*" in mark.inputs and not mark.fit for mark in history):
        history = frozenset(
            mark._replace(inputs=mark.inputs - {"*"} | own)
            if type(mark) is Learned and "*" in mark.inputs and not mark.fit
            else mark
            for mark in history
        )
    if not rest.origins:
        return Column(history=history)
    return Column(own, own if "*" in rest.copies else frozenset({f"={name}"}), history)


def add_history(table: Data, marks: History) -> Data:
    return table.map_columns(lambda column: column._replace(history=column.history | marks)) if marks else table


def blur(table: Data) -> Data:
    """The table after a change that the analysis cannot see into: no column is surely a copy of another any more."""
    return table.map_columns(lambda column: column._replace(copies=frozenset()) if column.copies else column)


def flatten(table: Data) -> Data:
    """The table with its columns mixed, as by PCA."""
    return table.derive(columns={}, rest=table.merged(), shape=(table.shape[0], None))


def is_aggregate(table: Data) -> bool:
    """Whether it has one row for each group of another table."""
    return bool(table.rows) and table.rows[0].source.kind == "groups"
