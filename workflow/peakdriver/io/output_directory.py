"""Replace a result's files in a directory as one transaction.

A manifest in the directory records the SHA-256 digest of each file written. Only a file that still
has its recorded digest is ever replaced or removed.
"""

import hashlib
import json
import os
import shutil
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from peakdriver.errors import InputError
from peakdriver.io.text import PathLike
from peakdriver.io.unrecorded_outputs import list_unrecorded_outputs

MANIFEST_NAME = ".peakdriver_outputs"
_STAGING_PREFIX = ".peakdriver_staging_"
# No write takes a day, so an older staging directory was left by a killed process.
_MAX_STAGING_AGE_SECONDS = 24 * 3600

#: Relative POSIX paths, each with the digests that mark it as an output.
Manifest = dict[str, list[str]]


def validate_output_directory(
    directory: PathLike, file_names: Collection[str], *, input_paths: Iterable[PathLike] = ()
) -> Manifest:
    """Check that writing `file_names` into `directory` would destroy nothing but earlier outputs.

    Args:
        directory: The output directory, which need not exist.
        file_names: The paths to be written, relative to `directory`.
        input_paths: Files that must be neither replaced nor removed.

    Returns:
        The earlier outputs that are present and unmodified.

    Raises:
        InputError: An input, or a file that peakdriver did not write, would be lost.
    """
    directory = Path(directory)
    if directory.exists() and not directory.is_dir():
        raise InputError(directory, "it is not a directory", "Choose another output directory")
    previous = _find_previous_outputs(directory)
    inputs = [path for path in input_paths if Path(path).exists()]
    for name in sorted({*file_names, *previous}):
        path = directory / name
        if path.exists() and any(map(path.samefile, inputs)):
            cause = "it is an input of this run, and the outputs would replace it"
        elif os.path.lexists(path) and name not in previous:
            cause = "an output has this name, and this file is not as peakdriver wrote it"
        else:
            continue
        raise InputError(path, cause, "Move the file, or choose another output directory")
    return previous


@contextmanager
def replace_outputs(directory: PathLike, *, input_paths: Iterable[PathLike] = ()) -> Iterator[Path]:
    """Yield a staging directory whose files then replace all earlier outputs in `directory`.

    After an exception, `directory` has its earlier contents. Other files in it are left alone.

    Args:
        directory: The output directory, which is created if needed. The staging directory has the
            same base name.
        input_paths: Files that must be neither replaced nor removed.

    Raises:
        InputError: As for `validate_output_directory`.
        OSError: A write failed. Its `filename` is the path in `directory`.
    """
    directory = Path(directory)
    validate_output_directory(directory, ())
    directory.mkdir(parents=True, exist_ok=True)
    _remove_abandoned_staging(directory)
    staging = None
    try:
        # Inside `directory`, so that renames stay on one file system.
        with TemporaryDirectory(prefix=_STAGING_PREFIX, dir=directory) as scratch:
            staging = Path(scratch, "new", Path(os.path.normpath(directory.absolute())).name)
            staging.mkdir(parents=True)
            yield staging
            current = {
                path.relative_to(staging).as_posix(): [_compute_digest(path)]
                for path in sorted(staging.rglob("*"))
                if path.is_file()
            }
            previous = validate_output_directory(directory, current, input_paths=input_paths)
            _commit_outputs(staging, Path(scratch), directory, previous, current)
    except OSError as error:
        path = Path(error.filename or directory)
        if staging and path.is_relative_to(staging):
            path = directory / path.relative_to(staging)
        elif _STAGING_PREFIX in str(path):
            path = directory
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None


def _commit_outputs(
    staging: Path, scratch: Path, directory: Path, previous: Manifest, current: Manifest
) -> None:
    """Move all old files out before any new file in, so that the two are never mixed."""
    # If the process is killed between two renames, this manifest still identifies every file.
    combined = {name: previous.get(name, []) + current.get(name, []) for name in previous | current}
    for name, manifest in (("combined", combined), ("current", current)):
        (scratch / name).write_text(json.dumps(manifest, indent=1) + "\n", encoding="utf-8")
    (scratch / "combined").replace(directory / MANIFEST_NAME)

    renames = [(directory / name, scratch / "old" / name) for name in previous]
    renames += [(staging / name, directory / name) for name in current]
    started = []
    try:
        for source, target in renames:
            target.parent.mkdir(parents=True, exist_ok=True)
            started.append((source, target))
            source.replace(target)
    except BaseException:
        for source, target in reversed(started):
            if not source.exists():
                target.replace(source)
        raise
    (scratch / "current").replace(directory / MANIFEST_NAME)


def _find_previous_outputs(directory: Path) -> Manifest:
    try:
        recorded = dict(json.loads((directory / MANIFEST_NAME).read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        names = list_unrecorded_outputs(directory)
        return {name: [_compute_digest(directory / name)] for name in names}
    previous = {}
    for name, digests in recorded.items():
        path = directory / name
        is_inside = path.resolve().is_relative_to(directory.resolve()) and not path.is_symlink()
        if is_inside and path.is_file() and (digest := _compute_digest(path)) in digests:
            previous[name] = [digest]
    return previous


def _compute_digest(path: Path) -> str:
    with path.open("rb") as handle:
        return hashlib.file_digest(handle, "sha256").hexdigest()


def _remove_abandoned_staging(directory: Path) -> None:
    for path in directory.glob(f"{_STAGING_PREFIX}*"):
        if time.time() - path.stat().st_mtime > _MAX_STAGING_AGE_SECONDS:
            shutil.rmtree(path, ignore_errors=True)
