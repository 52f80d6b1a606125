"""What the effect of a library step means, and functions that fit and apply one in a single call."""

from __future__ import annotations

from leaklint.flow.effects.arguments import is_row_wise, subject
from leaklint.flow.machine import Machine
from leaklint.flow.marks import History, Learned, Use
from leaklint.flow.tables import add_history, as_data
from leaklint.flow.values import Const, Data, Invocation, Seq, Value

STEP_USES: dict[str, Use] = {
    "scales": "scale",
    "imputes": "impute",
    "learns": "fit",
    "selects": "select",
    "encodes-target": "encode",
    "resamples": "resample",
}


def learn_at_once(m: Machine, call: Invocation) -> Value:
    """A function that fits and applies a step in one call, such as `scale(X)`."""
    assert call.api is not None
    table, use = as_data(subject(call)), STEP_USES[call.api.effect]
    if not table.rows or table.single or is_row_wise(call) or learns_nothing(call):
        return table.derive()
    inputs = table.merged().origins | (table.groups.origins if table.groups is not None else frozenset())
    learned = Learned(
        call.node, use, table.rows, call.name, inputs, use in ("select", "encode"), applied=call.node, callers=m.callers
    )
    marks: History = frozenset({learned})
    result = table.derive(marks=table.marks | marks) if use in ("select", "resample") else add_history(table, marks)
    if use == "resample" and call.get("target"):
        return Seq((result, as_data(call.get("target"))))
    return (
        Seq((result, Data(marks=frozenset({learned._replace(use=None)}))))
        if call.has("pair") or call.keywords.get("retbins") == Const(True)
        else result
    )


def learns_nothing(call: Invocation) -> bool:
    """Whether its arguments make a step work with constants alone, as `SimpleImputer(strategy="constant")` does."""
    if call.api is None:
        return False
    given = {name: value.value if isinstance(value, Const) else ... for name, value in call.keywords.items()}
    stated = any(
        name in given and given[name] is not None and wanted in ("*", given[name])
        for name, wanted in call.api.unless.items()
    )
    return stated or any(
        given.get(name) is None or wanted not in ("*", given[name]) for name, wanted in call.api.only_if.items()
    )


HANDLERS = {**dict.fromkeys(STEP_USES, learn_at_once)}
