"""Tell the user when a wait is for numba, which compiles each function on its first use."""

import sys
from contextlib import AbstractContextManager

from numba.core import event

from peakdriver.caches import COMPILATION_NOTICE


class _CompilationListener(event.Listener):
    has_announced = False

    def on_start(self, _: event.Event) -> None:
        if not self.has_announced:
            self.has_announced = True
            print(COMPILATION_NOTICE, file=sys.stderr)

    def on_end(self, _: event.Event) -> None:
        pass


def announce_compiling() -> AbstractContextManager[object]:
    """Return a context that prints one notice if numba compiles, and none for cached code."""
    return event.install_listener("numba:compile", _CompilationListener())
