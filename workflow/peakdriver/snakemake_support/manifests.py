"""Job manifests: what each job's outputs were made from, stored under work/manifests/.

Snakemake detects a changed input only if it is newer than the outputs, and a changed setting only
while its .snakemake/ directory exists. A manifest needs neither.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from peakdriver.errors import InputError

# Hashing every BAM file in full would cost as much as calling its peaks.
MAX_HASHED_BYTES = 50_000_000
# A larger file is hashed by this many evenly spaced chunks, 1 MB in all.
_CHUNK_COUNT = 16
_CHUNK_BYTES = 1 << 16
# An input of every job, which is newer than the job's outputs if its manifest is outdated.
RERUN_MARKER = ".snakemake/manifest_differs"


class ManifestPlan(NamedTuple):
    """The `manifest` parameter of a job."""

    path: str
    user_inputs: list[str]
    # The provenance records that the job's outputs belong to.
    provenance_paths: list[str]


def hash_file(path: str) -> str:
    """Return the SHA-256 of `path`; for a large file, of its size, its mtime and some chunks."""
    status = Path(path).stat()
    with Path(path).open("rb") as handle:
        if status.st_size <= MAX_HASHED_BYTES:
            return hashlib.file_digest(handle, "sha256").hexdigest()
        digest = hashlib.sha256(f"{status.st_size} {status.st_mtime_ns}".encode())
        for index in range(_CHUNK_COUNT):
            handle.seek((status.st_size - _CHUNK_BYTES) * index // (_CHUNK_COUNT - 1))
            digest.update(handle.read(_CHUNK_BYTES))
    return digest.hexdigest()


def _get_file_stamp(path: str) -> list[int]:
    """The stamp changes whenever a file is written or replaced, as no program can set a ctime."""
    status = Path(path).stat()
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]


def hash_settings(params: Mapping[str, Any], inputs: Iterable[str]) -> str:
    """Return a hash of a job's `params`, which include its code hash, and its input paths."""
    settings = [(name, value) for name, value in params.items() if name != "manifest"]
    paths = [str(path) for path in inputs if path != RERUN_MARKER]
    return hashlib.sha256(repr([settings, paths]).encode()).hexdigest()


def read_manifest(path: str) -> dict[str, Any] | None:
    """Return the manifest at `path`, or None if it is missing or incomplete."""
    try:
        return json.loads(Path(path).read_bytes())
    except (FileNotFoundError, ValueError):
        return None


def find_changed_inputs(manifest: Mapping[str, Any]) -> list[str]:
    """Return the user's files whose content differs from what `manifest` recorded."""
    return [
        path
        for path, record in manifest["files"].items()
        if Path(path).is_file()
        and _get_file_stamp(path) != record["stamp"]
        and hash_file(path) != record["digest"]
    ]


def validate_inputs_unchanged(manifest_paths: Iterable[str]) -> None:
    """Raise `InputError` if a file in one of these manifests was edited after it was read."""
    for manifest in filter(None, map(read_manifest, manifest_paths)):
        for path in find_changed_inputs(manifest):
            raise InputError(path, "it changed during the run", "Run again")


@contextmanager
def record_manifest(params: Mapping[str, Any], inputs: Iterable[str]) -> Iterator[None]:
    """Delete a job's manifest and provenance, and write a new manifest if the block succeeds.

    Args:
        params: The job's parameters, with a `ManifestPlan` as `manifest`.
        inputs: The job's input paths.
    """
    plan: ManifestPlan | None = params.get("manifest")
    if plan is None:
        # A rule that a user's own workflow derives from one of ours has none.
        yield
        return
    for path in [plan.path, *plan.provenance_paths]:
        Path(path).unlink(missing_ok=True)
    files = {
        path: {"stamp": _get_file_stamp(path), "digest": hash_file(path)}
        for path in plan.user_inputs
        if Path(path).is_file()
    }
    manifest = {"settings": hash_settings(params, inputs), "files": files}
    yield
    Path(plan.path).parent.mkdir(parents=True, exist_ok=True)
    Path(plan.path).write_text(json.dumps(manifest))
