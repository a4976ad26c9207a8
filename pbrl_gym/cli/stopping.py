"""Stopping a command. SIGTERM (Slurm, Docker) and SIGHUP (a closed terminal) act as Ctrl-C."""

import _thread
import gc
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from types import FrameType
from typing import TypeVar

import click

T = TypeVar("T")
_NAMES = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")  # Windows has the last, and not the third
_RETRY_SECONDS = 0.5
_saving = threading.Event()


class _Handler:
    """Raises KeyboardInterrupt, unless the command is saving or is already on its way out."""

    def __init__(self) -> None:
        self.received: int | None = None
        self.is_over = False
        self._process = os.getpid()

    def __call__(self, number: int, frame: FrameType | None) -> None:
        if os.getpid() != self._process:  # a child that an environment forked
            os._exit(128 + number)
        if self.is_over:
            return
        if self.received is None:
            self.received = number
            # Not `threading`, whose locks the interrupted code may hold.
            _thread.start_new_thread(self._repeat, (number,))
        if not _saving.is_set() and _interrupt_behind(sys.exception()) is None:
            raise KeyboardInterrupt

    def _repeat(self, number: int) -> None:
        """A destructor or a bare `except` may swallow the interrupt, and Slurm asks only once."""
        time.sleep(_RETRY_SECONDS)
        while not self.is_over:
            _thread.interrupt_main(signal.Signals(number))
            time.sleep(_RETRY_SECONDS)


def run_stoppably(command: Callable[[], T]) -> T:
    """Run a command. If a signal stops it, say so in one line and exit with 128 + its number."""
    handler = _Handler()
    notes: list[str] = []
    with _installed(handler):
        try:
            result = command()
        except BaseException as error:
            handler.is_over = True
            # A save that failed on the way out is news, and numba wraps an interrupt in others.
            if isinstance(error, click.ClickException) or _interrupt_behind(error) is None:
                raise
            notes = getattr(error, "__notes__", [])
        else:
            handler.is_over = True
            if handler.received is None:
                return result
        # joblib ends its busy workers when the abandoned generator of their results is freed.
        gc.collect()
        number = handler.received or signal.SIGINT
        cause = "Ctrl-C" if number == signal.SIGINT else signal.Signals(number).name
        with suppress(OSError):  # the terminal may be gone
            click.echo(" ".join([f"Stopped by {cause}.", *notes]), err=True)
    sys.exit(128 + number)


@contextmanager
def saving() -> Iterator[None]:
    """A signal that arrives in this block takes effect after it."""
    _saving.set()
    try:
        yield
    finally:
        _saving.clear()


@contextmanager
def _installed(handler: _Handler) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():  # only it may set handlers
        yield
        return
    usual_hook = sys.unraisablehook

    def hook(lost: "sys.UnraisableHookArgs") -> None:
        if not isinstance(lost.exc_value, KeyboardInterrupt):  # that one is raised again soon
            usual_hook(lost)

    with ExitStack() as restore:
        for number in (getattr(signal, name) for name in _NAMES if hasattr(signal, name)):
            # One that is ignored, as SIGHUP is under nohup, stays so.
            if signal.getsignal(number) in (signal.SIG_DFL, signal.default_int_handler):
                usual = signal.signal(number, handler)
                restore.callback(signal.signal, number, usual)
        sys.unraisablehook = hook
        restore.callback(setattr, sys, "unraisablehook", usual_hook)
        yield


def _interrupt_behind(error: BaseException | None) -> KeyboardInterrupt | None:
    """The interrupt that `error` is, or that was being handled when it was raised."""
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__context__
    return error
