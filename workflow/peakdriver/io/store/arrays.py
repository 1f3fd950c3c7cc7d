"""Named NumPy arrays in one Arrow IPC file.

The file has one row, and a list column for each array, so that arrays may differ in length. A
column's metadata holds the array's dtype and shape, and the schema's holds the format version.
"""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from peakdriver.errors import InputError
from peakdriver.io.text import PathLike, write_atomically

Columns = dict[str, np.ndarray]
FORMAT_VERSION = "3"
# A packed genome has more than 2**31 elements.
_WRITE_OPTIONS = pa.ipc.IpcWriteOptions(allow_64bit=True)


class IncompatibleFileError(InputError):
    """An intermediate file that this version cannot read."""

    def __init__(self, path: PathLike, cause: str) -> None:
        super().__init__(path, cause, "Make it again; a run does so for files deleted from work/")


def write_arrays(
    arrays: Mapping[str, Any], path: PathLike, *, content_type: str = "arrays"
) -> None:
    """Write arrays to one file, atomically.

    Args:
        arrays: Arrays by name, of any shape. Object arrays are stored as strings.
        path: The file to write.
        content_type: A label that `read_arrays` checks.
    """
    fields, columns = [], []
    for name, value in arrays.items():
        array = np.asarray(value)
        array = array.astype(str) if array.dtype.hasobject else array
        elements = np.ascontiguousarray(array).reshape(-1)
        # Arrow packs booleans into bits and strings into UTF-8, which NumPy could not map.
        elements = elements if array.dtype.kind in "iuf" else elements.view(np.uint8)
        column = pa.LargeListArray.from_arrays(
            _wrap_array(np.array([0, len(elements)])), _wrap_array(elements)
        )
        layout = {"dtype": array.dtype.str, "shape": json.dumps(array.shape)}
        fields.append(pa.field(name, column.type, metadata=layout))
        columns.append(column)
    schema = pa.schema(fields, {"format_version": FORMAT_VERSION, "content_type": content_type})
    with (
        write_atomically(path) as partial_path,
        pa.ipc.new_file(str(partial_path), schema, options=_WRITE_OPTIONS) as writer,
    ):
        writer.write_batch(pa.RecordBatch.from_arrays(columns, schema=schema))


def read_arrays(path: PathLike, *, content_type: str = "arrays") -> Columns:
    """Memory-map a file of `write_arrays`.

    Args:
        path: The file to read.
        content_type: The label that it must have.

    Returns:
        Arrays by name. They are copy-on-write, so changes never reach the file.

    Raises:
        IncompatibleFileError: The file is truncated, or has another version or content type.
    """
    try:
        mapped_bytes = np.asarray(np.memmap(path, np.uint8, "c"))
        batch = pa.ipc.open_file(pa.py_buffer(mapped_bytes)).get_batch(0)
    except ValueError:
        raise IncompatibleFileError(path, "it is truncated, or not an Arrow IPC file") from None
    metadata = batch.schema.metadata or {}
    if metadata.get(b"format_version") != FORMAT_VERSION.encode():
        raise IncompatibleFileError(path, "this version of peakdriver did not write it")
    if (actual_type := metadata[b"content_type"].decode()) != content_type:
        raise IncompatibleFileError(path, f"it holds {actual_type}, not {content_type}")
    arrays = {}
    for field, column in zip(batch.schema, batch.columns, strict=True):
        # Arrow's own views are read-only, so the buffer is located in the writable mapping.
        offset = column.values.buffers()[1].address - mapped_bytes.ctypes.data
        shape, dtype = json.loads(field.metadata[b"shape"]), field.metadata[b"dtype"].decode()
        arrays[field.name] = np.ndarray(
            shape, dtype, mapped_bytes, offset if len(column.values) else 0
        )
    return arrays


def _wrap_array(array: np.ndarray) -> pa.Array:
    """Unlike `pa.array`, this does not import pandas."""
    data_type = pa.from_numpy_dtype(array.dtype)
    return pa.Array.from_buffers(data_type, len(array), [None, pa.py_buffer(array)])
