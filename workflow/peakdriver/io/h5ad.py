"""Write AnnData's HDF5 format, by the on-disk specification of anndata 0.8 and later.

The anndata package is not used, because none of its releases for Python 3.11 supports pandas 3.
"""

import h5py
import numpy as np
import pandas as pd

from peakdriver.io.text import PathLike, write_atomically


def _set_encoding(element: h5py.HLObject, name: str, version: str = "0.2.0") -> None:
    element.attrs.update({"encoding-type": name, "encoding-version": version})


def _write_array(group: h5py.Group, key: str, values: np.ndarray | pd.Index) -> None:
    if pd.api.types.is_numeric_dtype(values):
        _set_encoding(group.create_dataset(key, data=np.asarray(values)), "array")
    else:
        strings = np.array(list(map(str, values)), h5py.string_dtype())
        _set_encoding(group.create_dataset(key, data=strings), "string-array")


def _write_table(group: h5py.Group, table: pd.DataFrame) -> None:
    """Write numbers as arrays, with NaN where missing, and all other columns as categories."""
    # A slash would start a subgroup.
    keys = [str(name).replace("/", "_") for name in table]
    _set_encoding(group, "dataframe")
    group.attrs.update({"_index": "_index", "column-order": np.array(keys, h5py.string_dtype())})
    _write_array(group, "_index", table.index)
    for key, (_, column) in zip(keys, table.items(), strict=True):
        if pd.api.types.is_numeric_dtype(column):
            _write_array(group, key, column.to_numpy(float if column.hasnans else None))
            continue
        codes, categories = pd.factorize(column)
        categorical = group.create_group(key)
        _set_encoding(categorical, "categorical")
        categorical.attrs["ordered"] = False
        _write_array(categorical, "codes", codes)
        _write_array(categorical, "categories", categories)


def write_h5ad(matrix: np.ndarray, obs: pd.DataFrame, var: pd.DataFrame, path: PathLike) -> None:
    """Write an .h5ad file.

    Args:
        matrix: Observations × variables; AnnData's `X`.
        obs: A row for each observation, indexed by its name.
        var: A row for each variable, indexed by its name.
        path: The output file.
    """
    with write_atomically(path) as partial, h5py.File(partial, "w") as file:
        _set_encoding(file, "anndata", "0.1.0")
        _write_array(file, "X", matrix)
        _write_table(file.create_group("obs"), obs)
        _write_table(file.create_group("var"), var)
