"""Local workers end with their parent, and leave it to answer Ctrl-C and a closed terminal."""

import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_POLL_SECONDS = 0.5


@contextmanager
def terminal_signals_blocked() -> Iterator[None]:
    """Processes that start in this block inherit its deafness to the terminal's signals.

    Those go to the whole process group. A worker that is still importing would print a traceback,
    and joblib's resource tracker would die before it had tidied up.
    """
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGHUP})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def follow_parent(parent: int) -> None:
    """Run in each new worker. A parent that is killed outright cannot end its workers itself."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_after, args=(parent,), daemon=True).start()


def _exit_after(parent: int) -> None:
    if sys.platform == "win32":  # where an orphan keeps its parent's id
        import _winapi

        handle = _winapi.OpenProcess(_winapi.SYNCHRONIZE, False, parent)
        _winapi.WaitForSingleObject(handle, _winapi.INFINITE)
    else:
        started_by = os.getppid()  # not `parent` under a fork server, or if that has died already
        with suppress(OSError):
            while os.getppid() == started_by:
                os.kill(parent, 0)  # sends nothing, and fails if there is no such process
                time.sleep(_POLL_SECONDS)
    os._exit(1)
