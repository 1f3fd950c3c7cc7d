"""Arrays with an element for each read, which can live in temporary files instead of memory.

Inside `spill_large_arrays` they are shared mappings of unlinked files. The kernel can write such
pages out under a memory limit, where it would kill a process for anonymous ones.
"""

import mmap
import os
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile, gettempdir
from typing import IO
from weakref import WeakSet

import numpy as np
from numpy.typing import DTypeLike

from peakdriver.errors import InputError

# A smaller array is not worth a file.
MIN_SPILLED_BYTES = 4 << 20
# Some schedulers limit the resident size, so pages beyond this are returned to the page cache.
MAX_RESIDENT_BYTES = 24 << 20
# In seconds. A pass over an array maps a few megabytes in this time.
RELEASE_INTERVAL = 0.008
_IDLE_INTERVAL = 0.2


class _FileMapping(mmap.mmap):
    file: IO[bytes]


_is_spilling = threading.Event()
_mappings: WeakSet[_FileMapping] = WeakSet()
_mappings_lock = threading.Lock()


def _map_file(file: IO[bytes], count: int, dtype: np.dtype) -> np.ndarray:
    try:
        # A write to a mapped hole on a full disk would raise SIGBUS.
        os.posix_fallocate(file.fileno(), 0, count * dtype.itemsize)
    except OSError as error:
        cause = f"temporary files cannot be written there ({error.strerror})"
        hint = "Set TMPDIR to a directory with 25 bytes free for each read"
        raise InputError(gettempdir(), cause, hint) from None
    mapping = _FileMapping(file.fileno(), count * dtype.itemsize)
    mapping.file = file
    with _mappings_lock:
        _mappings.add(mapping)
    return np.ndarray(count, dtype, mapping)


def allocate_array(count: int, dtype: DTypeLike) -> np.ndarray:
    """Return `count` zeros of `dtype`, in a file if they are many and arrays are being spilled."""
    dtype = np.dtype(dtype)
    if not _is_spilling.is_set() or count * dtype.itemsize < MIN_SPILLED_BYTES:
        return np.zeros(count, dtype)
    return _map_file(TemporaryFile(), count, dtype)


def grow_array(array: np.ndarray, count: int) -> np.ndarray:
    """Return an `array` of `allocate_array` extended to `count` elements. Its views are invalid."""
    if isinstance(array.base, _FileMapping):
        return _map_file(array.base.file, count, array.dtype)
    if not _is_spilling.is_set() and 2 * len(array) >= count:
        # This avoids holding two copies, but it touches every new page.
        array.resize(count, refcheck=False)
        return array
    grown = allocate_array(count, array.dtype)
    grown[: len(array)] = array
    return grown


def concatenate_arrays(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """Return a copy of `arrays`, which have one dimension and dtype, from `allocate_array`."""
    return np.concatenate(arrays, out=allocate_array(sum(map(len, arrays)), arrays[0].dtype))


def _release_pages(is_finished: threading.Event) -> None:
    with Path("/proc/self/statm").open("rb", buffering=0) as statm:

        def measure_mapped_bytes() -> int:
            """Return the resident size of all mapped files, shared libraries included."""
            return int(os.pread(statm.fileno(), 256, 0).split()[2]) * mmap.PAGESIZE

        baseline = 0
        while not is_finished.wait(RELEASE_INTERVAL if _mappings else _IDLE_INTERVAL):
            if measure_mapped_bytes() > baseline + MAX_RESIDENT_BYTES:
                with _mappings_lock:
                    for mapping in _mappings:
                        # A shared mapping loses no data by this, even while a thread writes to it.
                        mapping.madvise(mmap.MADV_DONTNEED)
                # Pages that a fast pass has mapped since then must not count as the baseline.
                baseline = min(measure_mapped_bytes(), baseline + MAX_RESIDENT_BYTES)


@contextmanager
def spill_large_arrays() -> Iterator[None]:
    """Keep the arrays that any thread allocates meanwhile in TMPDIR, and few pages resident.

    It has no effect outside Linux.
    """
    if sys.platform != "linux":
        yield
        return
    is_finished = threading.Event()
    releaser = threading.Thread(target=_release_pages, args=(is_finished,), daemon=True)
    _is_spilling.set()
    releaser.start()
    try:
        yield
    finally:
        _is_spilling.clear()
        is_finished.set()
        releaser.join()
