"""What each effect in the library tables does to values. Each module lists its handlers in `HANDLERS`."""

from __future__ import annotations

from collections.abc import Callable

from leaklint.flow.effects import evaluation, frames, rowwise, sampling, sources, splitting, statistics
from leaklint.flow.machine import Machine
from leaklint.flow.values import Invocation, Value

HANDLERS: dict[str, Callable[[Machine, Invocation], Value]] = {
    **sources.HANDLERS,
    **rowwise.HANDLERS,
    **frames.HANDLERS,
    **statistics.HANDLERS,
    **sampling.HANDLERS,
    **splitting.HANDLERS,
    **evaluation.HANDLERS,
}
