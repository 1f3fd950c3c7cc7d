import subprocess
import sys
from dataclasses import dataclass, make_dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from peakdriver.errors import InputError
from peakdriver.io.contigs import Contigs
from peakdriver.io.store.arrays import read_arrays, write_arrays
from peakdriver.io.store.saved import Saved


class Pair(NamedTuple):
    left: Contigs
    right: float


@dataclass(frozen=True)
class Box(Saved):
    content: "list[Box] | Pair"


def save_and_load(value, tmp_path):
    Box(value).save(tmp_path / "box")
    return Box.load(tmp_path / "box").content


def test_values_come_back_whole(tmp_path):
    plain = [None, "é", 2**60, 0.1, float("inf"), True, (1, [2]), {1: {"type": "array"}}, {}]
    assert save_and_load(plain, tmp_path) == plain
    table = pd.DataFrame({"a/b": [1.5, np.nan], "name": pd.array(["x", None], "str")})
    contigs = Contigs(["chr1", "2"], np.array([5, 6]))
    box, tables, arrays = save_and_load(
        [Box(Pair(contigs, np.float32(2))), [pd.DataFrame(), table], (np.eye(2), np.zeros(0))],
        tmp_path,
    )
    assert (box.content.left.names, box.content.right) == (["chr1", "2"], 2)
    assert tables[0].empty
    pd.testing.assert_frame_equal(tables[1], table)
    assert [array.tolist() for array in arrays] == [[[1, 0], [0, 1]], []]


def test_old_foreign_and_cut_files_are_refused(tmp_path):
    path = tmp_path / "file"
    path.write_bytes(b'{"content": ["<i8", []]}\n' + bytes(100))
    with pytest.raises(InputError, match="not an Arrow IPC file"):
        Box.load(path)
    write_arrays({"content": np.arange(100)}, path)
    with pytest.raises(InputError, match="it holds arrays, not"):
        Box.load(path)
    path.write_bytes(path.read_bytes()[:-8])
    with pytest.raises(InputError, match="truncated"):
        read_arrays(path)


def test_a_missing_field_is_never_filled_in(tmp_path):
    Box(1).save(tmp_path / "box")
    newer_class = make_dataclass("Box", [("added", int, 0)], bases=(Box,), frozen=True)
    with pytest.raises(InputError, match="other fields"):
        newer_class.load(tmp_path / "box")


def test_pandas_is_not_imported_without_a_table(tmp_path):
    code = (
        "import sys, peakdriver.io.store.saved; from peakdriver.io.store import arrays; "
        "arrays.write_arrays({'a': [1]}, 'file'); arrays.read_arrays('file'); "
        "assert 'pandas' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True, cwd=tmp_path)


def test_files_are_arrow_ipc_and_changes_to_arrays_do_not_reach_them(tmp_path):
    arrays = {"counts": np.arange(6).reshape(2, 3), "flags": np.array([True, False])}
    write_arrays(arrays | {"names": np.array(["é", "abc"])}, tmp_path / "file")
    read_arrays(tmp_path / "file")["counts"][:] = 9
    table = pa.ipc.open_file(tmp_path / "file").read_all()
    assert table["counts"].to_pylist() == [[0, 1, 2, 3, 4, 5]]
    loaded = read_arrays(tmp_path / "file")
    assert (loaded["flags"].tolist(), loaded["names"].tolist()) == ([True, False], ["é", "abc"])
