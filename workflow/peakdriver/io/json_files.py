"""The JSON files of results/."""

import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from peakdriver.io.text import PathLike, write_atomically


def write_json(content: Any, path: PathLike) -> None:
    """Write `content`, which may hold NumPy values, to `path` atomically, as strict JSON.

    Floats keep ten significant digits. NaN and infinity become null.
    """
    with write_atomically(path) as partial_path:
        text = json.dumps(_convert_to_builtin(content), indent=1, ensure_ascii=False)
        partial_path.write_text(text + "\n", encoding="utf-8")


def read_json(path: PathLike) -> Any:
    """Return the parsed content of the JSON file at `path`."""
    return json.loads(Path(path).read_bytes())


def _convert_to_builtin(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _convert_to_builtin(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_convert_to_builtin(item) for item in value]
    if isinstance(value, float):
        return float(f"{value:.10g}") if math.isfinite(value) else None
    return value
