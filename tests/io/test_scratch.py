import errno
import mmap
import os
import time

import numpy as np
import psutil
import pytest

from peakdriver.errors import InputError
from peakdriver.io.store import scratch
from peakdriver.io.store.scratch import allocate_array, grow_array, spill_large_arrays

LARGE_COUNT = scratch.MIN_SPILLED_BYTES // 8


def is_mapped(array):
    return isinstance(array.base, mmap.mmap)


def test_only_large_arrays_are_spilled_and_only_on_request():
    with spill_large_arrays():
        large, small = allocate_array(LARGE_COUNT, int), allocate_array(LARGE_COUNT - 1, int)
    assert is_mapped(large) and not large.any()
    assert not is_mapped(small) and not is_mapped(allocate_array(LARGE_COUNT, int))


def test_growth_keeps_the_values_in_memory_and_in_a_file():
    def fill_by_steps():
        array = allocate_array(0, int)
        for count in (10, 15, LARGE_COUNT, LARGE_COUNT + 1, 5 * LARGE_COUNT):
            previous_count = len(array)
            array = grow_array(array, count)
            array[previous_count:] = np.arange(previous_count, count)
        return array

    with spill_large_arrays():
        spilled = fill_by_steps()
    assert is_mapped(spilled)
    for array in (spilled, fill_by_steps()):
        assert np.array_equal(array, np.arange(5 * LARGE_COUNT))


def test_written_pages_leave_the_resident_set_and_keep_their_values():
    process, byte_count = psutil.Process(), 8 * scratch.MAX_RESIDENT_BYTES
    with spill_large_arrays():
        limit, deadline = process.memory_info().rss + byte_count / 2, time.monotonic() + 30
        array = allocate_array(byte_count, np.uint8)
        array[:] = 7
        while process.memory_info().rss > limit and time.monotonic() < deadline:
            time.sleep(0.01)
        assert process.memory_info().rss <= limit
        assert array.min() == array.max() == 7


def test_a_full_temporary_directory_is_named(monkeypatch):
    def raise_no_space(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "posix_fallocate", raise_no_space)
    with spill_large_arrays(), pytest.raises(InputError, match=r"No space left.*TMPDIR"):
        allocate_array(LARGE_COUNT, int)
