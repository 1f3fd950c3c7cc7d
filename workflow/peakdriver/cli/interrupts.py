"""End a command with one line on SIGINT or SIGTERM."""

import os
import shutil
import signal
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn

# The shell's convention: a process ended by signal n has status 128 + n.
_SIGNAL_STATUS_BASE = 128


@contextmanager
def _handle_signals(handler: Callable[[int, object], None]) -> Iterator[None]:
    previous = {
        number: signal.signal(number, handler)
        for number in (signal.SIGINT, signal.SIGTERM)
        if signal.getsignal(number) != signal.SIG_IGN
    }
    try:
        yield
    finally:
        for number, previous_handler in previous.items():
            signal.signal(number, previous_handler)


def _exit_now(signal_number: int) -> NoReturn:
    os.write(2, b"Interrupted.\n")
    os._exit(_SIGNAL_STATUS_BASE + signal_number)


@contextmanager
def exit_on_interrupt() -> Iterator[None]:
    """Exit at once on a signal, and remove the temporary files that the block has created.

    An exception would wait for worker threads, and Numba's callbacks would swallow it.
    """

    def handle_signal(signal_number: int, _: object) -> None:
        shutil.rmtree(scratch, ignore_errors=True)
        _exit_now(signal_number)

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        previous_directory, tempfile.tempdir = tempfile.tempdir, scratch
        try:
            with _handle_signals(handle_signal):
                yield
        finally:
            tempfile.tempdir = previous_directory


@contextmanager
def unwind_on_interrupt() -> Iterator[None]:
    """Raise in the block on a signal, so that it can roll back, and then exit."""
    received: list[int] = []

    def handle_signal(signal_number: int, _: object) -> None:
        received.append(signal_number)
        # A second signal must not interrupt the rollback.
        if len(received) == 1:
            raise KeyboardInterrupt

    with _handle_signals(handle_signal):
        try:
            yield
        finally:
            # Compiled code may have turned the KeyboardInterrupt into another exception.
            if received:
                _exit_now(received[0])
