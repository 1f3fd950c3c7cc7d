"""A record of what made each pipeline's results: software, settings and input files."""

import platform
import re
from collections.abc import Iterable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

from peakdriver import __version__
from peakdriver.snakemake_support.manifests import MAX_HASHED_BYTES, hash_file

_PACKAGES = ["snakemake", "numpy", "scipy", "pandas", "numba", "pyarrow", "pysam", "matplotlib"]
# The directories of results/ that each file of results/provenance/ covers.
PIPELINE_DIRECTORIES = {
    "peaks": ("peaks", "contrasts", "studies"),
    "selection": ("selection", "pools", "reference"),
}


def get_pipeline(path: str, results_directory: str) -> str | None:
    """Return "peaks" or "selection" for a `path` under `results_directory`, and else None."""
    if match := re.match(rf"{re.escape(results_directory)}(?:figures/)?(\w+)/", path):
        owners = (name for name, names in PIPELINE_DIRECTORIES.items() if match[1] in names)
        return next(owners, None)
    return None


def build_provenance(
    settings: Mapping[str, Any], code_hashes: Mapping[str, str], input_paths: Iterable[str]
) -> dict[str, Any]:
    """Build the content of a provenance file. Nothing in it depends on the time or the machine.

    Args:
        settings: The sample sheet's entries, with their defaults.
        code_hashes: The code hash of each rule.
        input_paths: The user's files.

    Returns:
        A JSON object with `versions`, `settings`, `code` and `inputs`.
    """
    versions = {"peakdriver": __version__, "python": platform.python_version()}
    return {
        "versions": versions | {name: version(name) for name in _PACKAGES},
        "settings": settings,
        "code": code_hashes,
        "inputs": [_describe_input(path) for path in dict.fromkeys(input_paths)],
    }


def _describe_input(path: str) -> dict[str, Any]:
    byte_count = Path(path).stat().st_size
    digest = hash_file(path) if byte_count <= MAX_HASHED_BYTES else None
    return {"path": path, "bytes": byte_count, "sha256": digest}
