"""Room for deep recursion: long chains of calls and operators overflow an ordinary stack, in libcst fatally."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from typing import TypeVar

from leaklint import limits

T = TypeVar("T")

_THREAD_NAME = "leaklint-deep-stack"
_one_at_a_time = threading.Lock()  # the stack size and the recursion limit belong to the whole process


def with_deep_stack(work: Callable[[], T]) -> T:
    """Calls `work` on a thread with a large stack, and returns or raises what it does."""
    if threading.current_thread().name == _THREAD_NAME:
        return work()
    results: list[T] = []
    errors: list[BaseException] = []

    def run() -> None:
        with _one_at_a_time:
            usual_depth = sys.getrecursionlimit()
            sys.setrecursionlimit(limits.RECURSION_DEPTH)
            try:
                results.append(work())
            except BaseException as error:
                errors.append(error)
            finally:
                sys.setrecursionlimit(usual_depth)

    thread = threading.Thread(target=run, name=_THREAD_NAME, daemon=True)  # so that Ctrl-C need not wait for it
    with _one_at_a_time:
        usual_size = threading.stack_size(limits.STACK_BYTES)
        try:
            thread.start()
        finally:
            threading.stack_size(usual_size)
    thread.join()
    if errors:
        raise errors.pop()
    return results[0]
