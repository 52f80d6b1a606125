"""What each effect in the library tables does to values. Each module lists its handlers in `HANDLERS`."""

from __future__ import annotations

from collections.abc import Callable

from leaklint.flow.effects import (
    applying,
    evaluation,
    filling,
    frames,
    rowwise,
    sampling,
    sources,
    splitting,
    statistics,
    steps,
    timing,
)
from leaklint.flow.machine import Machine
from leaklint.flow.values import Invocation, Value

HANDLERS: dict[str, Callable[[Machine, Invocation], Value]] = {
    **applying.HANDLERS,
    **evaluation.HANDLERS,
    **filling.HANDLERS,
    **frames.HANDLERS,
    **rowwise.HANDLERS,
    **sampling.HANDLERS,
    **sources.HANDLERS,
    **splitting.HANDLERS,
    **statistics.HANDLERS,
    **steps.HANDLERS,
    **timing.HANDLERS,
}
