"""Dataclasses that one job saves and the next loads."""

import json
from dataclasses import dataclass, fields, is_dataclass
from functools import cache
from typing import Any, Self, get_args, get_type_hints

import numpy as np
import pyarrow as pa

from peakdriver.io.store.arrays import Columns, IncompatibleFileError, read_arrays, write_arrays
from peakdriver.io.text import PathLike

# The array that holds, as JSON, the scalar values and the key of every other array.
_STRUCTURE_KEY = "structure"


@dataclass(frozen=True)
class Saved:
    """A dataclass that is saved to one file, and loaded with its arrays memory-mapped.

    A field may be None, a number, a string, an array, a DataFrame (without its index), or a list,
    tuple, dict, named tuple or dataclass of these. A nested class must appear in the field's type
    annotation. NumPy scalars are loaded as Python scalars.
    """

    def save(self, path: PathLike) -> None:
        """Write this object to the Arrow IPC file `path`, atomically."""
        arrays: Columns = {}
        structure = json.dumps(_serialize_value(self, arrays))
        arrays[_STRUCTURE_KEY] = np.frombuffer(structure.encode(), np.uint8)
        write_arrays(arrays, path, content_type=type(self).__name__)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Return the object that `save` wrote to `path`.

        Raises:
            InputError: The file holds another class, or this class with other fields.
        """
        arrays = read_arrays(path, content_type=cls.__name__)
        return _deserialize_value(json.loads(arrays[_STRUCTURE_KEY].tobytes()), cls, arrays, path)


def _list_field_names(record_class: Any) -> list[str]:
    """Return the fields of a dataclass or named tuple, and none for any other class."""
    if is_dataclass(record_class):
        return [field.name for field in fields(record_class) if field.init]
    is_tuple = isinstance(record_class, type) and issubclass(record_class, tuple)
    return list(getattr(record_class, "__match_args__", [])) if is_tuple else []


def _serialize_value(value: Any, arrays: Columns) -> Any:
    """Return `value` as JSON, in which each object has a `type`. Arrays move to `arrays`."""
    if isinstance(value, np.generic) or (isinstance(value, np.ndarray) and value.ndim == 0):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list):
        return [_serialize_value(item, arrays) for item in value]
    if isinstance(value, np.ndarray):
        arrays[key := str(len(arrays))] = value
        return {"type": "array", "key": key}
    if isinstance(value, dict):
        return {"type": "dict", "items": _serialize_value(list(map(list, value.items())), arrays)}
    if names := _list_field_names(type(value)):
        values = {name: _serialize_value(getattr(value, name), arrays) for name in names}
        return {"type": "record", "class": type(value).__name__, "fields": values}
    if isinstance(value, tuple):
        return {"type": "tuple", "items": _serialize_value(list(value), arrays)}
    # pandas takes half a second to import, which jobs without tables are spared.
    import pandas as pd

    if not isinstance(value, pd.DataFrame):
        raise TypeError(f"A {type(value).__name__} cannot be saved")
    table, sink = pa.Table.from_pandas(value.reset_index(drop=True)), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    stream = np.frombuffer(sink.getvalue(), np.uint8)
    return {"type": "table", "stream": _serialize_value(stream, arrays)}


@cache
def _find_record_class(annotation: Any, name: str) -> Any:
    """Return the class called `name` within a type annotation, or None."""
    if getattr(annotation, "__name__", None) == name:
        return annotation
    matches = (_find_record_class(argument, name) for argument in get_args(annotation))
    return next(filter(None, matches), None)


def _deserialize_value(node: Any, annotation: Any, arrays: Columns, path: PathLike) -> Any:
    """Invert `_serialize_value`. Classes come from `annotation`, so a file cannot choose them."""
    if isinstance(node, list):
        return [_deserialize_value(item, annotation, arrays, path) for item in node]
    if not isinstance(node, dict):
        return node
    match node["type"]:
        case "array":
            return arrays[node["key"]]
        case "dict":
            return dict(_deserialize_value(node["items"], annotation, arrays, path))
        case "tuple":
            return tuple(_deserialize_value(node["items"], annotation, arrays, path))
        case "table":
            stream = pa.py_buffer(arrays[node["stream"]["key"]])
            return pa.ipc.open_stream(stream).read_pandas(use_threads=False)
    record_class = _find_record_class(annotation, node["class"])
    if set(_list_field_names(record_class)) != set(node["fields"]):
        cause = f"its {node['class']} has other fields than in this version of peakdriver"
        raise IncompatibleFileError(path, cause)
    annotations = get_type_hints(record_class)
    return record_class(
        **{
            name: _deserialize_value(item, annotations[name], arrays, path)
            for name, item in node["fields"].items()
        }
    )
