"""Runs the program once, and then answers requests: one line of JSON each way, on two pipes."""

from __future__ import annotations

import atexit
import contextlib
import json
import os
import queue
import signal
import sys
import threading
import warnings
from typing import IO, Any

from .contract import Message, Refusal, watch_from
from .hooks import Hooks
from .instrument import Instrumenter
from .program import Program
from .recording import Recording


def serve(inward: int, outward: int) -> None:
    for each in (inward, outward):
        os.set_inheritable(each, False)
    requests: queue.SimpleQueue[Message] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(inward, requests), daemon=True).start()
    replies, order, pid = os.fdopen(outward, "w"), requests.get(), os.getpid()
    watches = [watch_from(each) for each in order["watches"]]
    hooks = Hooks(Instrumenter(site for watch in watches for site in watch.sites))
    program = Program(order, hooks)
    recordings = [Recording(watch, program, hooks) for watch in watches]
    hooks.listeners = list(recordings)

    def interrupt(*_: object) -> None:
        raise _Timeout

    signal.signal(signal.SIGUSR1, interrupt)
    failure = _run(program)
    signal.signal(signal.SIGUSR1, signal.SIG_IGN)
    if os.getpid() != pid:  # the program forked, and this is its child
        return
    hooks.listeners = []
    _silence()
    _send(replies, {"failure": failure, "reached": [list(each.calls) for each in recordings]})
    desk = _Desk(recordings, program)
    while (request := requests.get()) is not None:
        _send(replies, desk.reply(request))


class _Timeout(BaseException):
    """Raised in the program when its time is up, to learn which line it was on."""


def _listen(pipe: int, requests: queue.SimpleQueue[Message]) -> None:
    # Unbuffered, since a daemon thread that holds a buffer's lock makes Python abort as it exits.
    pending = b""
    while chunk := os.read(pipe, 2**20):
        *lines, pending = (pending + chunk).split(b"\n")
        for line in lines:
            requests.put(json.loads(line))
    os.killpg(0, signal.SIGKILL)  # leaklint is gone


def _run(program: Program) -> Message:
    try:
        try:
            program.start()
        except SystemExit as error:
            if error.code:
                raise
        for thread in threading.enumerate():
            if not thread.daemon and thread is not threading.current_thread() and _is_plain(thread):
                thread.join()
        atexit._run_exitfuncs()  # now, while the variables are as the program left them
    except BaseException as error:
        return program.describe(error)
    return None


def _is_plain(thread: threading.Thread) -> bool:
    """The threads of pools wait for work until Python exits."""
    return type(thread).__module__ in ("threading", "__main__") and not thread.name.startswith("ThreadPool")


def _silence() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()
    nowhere = os.open(os.devnull, os.O_RDWR)
    for number in (0, 1, 2):
        os.dup2(nowhere, number)
    sys.stdout = sys.stderr = os.fdopen(nowhere, "w", errors="ignore")
    if "logging" in sys.modules:
        sys.modules["logging"].disable()
    warnings.simplefilter("ignore")


def _send(pipe: IO[str], message: Message) -> None:
    pipe.write(json.dumps(message, default=lambda value: value.tolist() if hasattr(value, "tolist") else str(value)))
    pipe.write("\n")
    pipe.flush()


class _Desk:
    def __init__(self, recordings: list[Recording], program: Program) -> None:
        self._recordings, self._program = recordings, program
        self._benches: dict[int, Any] = {}

    def reply(self, request: Message) -> Message:
        try:
            return {"result": self._answer(request.pop("job"), request.pop("watch"), request)}
        except Refusal as refusal:
            return {"refusal": str(refusal)}
        except Exception as error:
            return {"error": self._program.describe(error)}

    def _answer(self, job: str, number: int, details: Message) -> Message:
        from .bench import Bench, forbid_side_effects
        from .case import Case
        from .inspection import inspect

        if job == "inspect":
            return inspect(Case(self._recordings[number]))
        if number not in self._benches:
            if not self._benches:
                forbid_side_effects()
            self._benches[number] = Bench(Case(self._recordings[number]))
        return getattr(self._benches[number], job)(**details)
