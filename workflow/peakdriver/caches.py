"""Cache directories for compiled code and Snakemake, when the install and HOME are read-only."""

import os
from pathlib import Path

from peakdriver.paths import PACKAGE

COMPILATION_NOTICE = "Compiling as this first run goes, which adds up to a minute."


def _get_user_cache_directory() -> Path:
    # Unlike Path's, this expanduser allows a user without a home directory.
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111


def _is_writable(directory: Path) -> bool:
    """Return whether `directory` can be written to, or created."""
    ancestor = next(path for path in [directory, *directory.parents] if os.access(path, os.F_OK))
    return ancestor.is_dir() and os.access(ancestor, os.W_OK)


def configure_numba_cache() -> None:
    """Set NUMBA_CACHE_DIR if numba could write to neither the install nor the user's cache."""
    if (
        "NUMBA_CACHE_DIR" in os.environ
        or _is_writable(PACKAGE)
        or _is_writable(_get_user_cache_directory())
    ):
        return
    import tempfile

    directory = Path(tempfile.gettempdir(), f"peakdriver-{os.getuid()}")
    directory.mkdir(mode=0o700, exist_ok=True)
    # Compiled code is executed, so it must not come from a directory that another user created.
    is_owner = directory.lstat().st_uid == os.getuid()
    os.environ["NUMBA_CACHE_DIR"] = str(directory) if is_owner else tempfile.mkdtemp()


def configure_run_caches(project_directory: Path) -> None:
    """Move Snakemake's and matplotlib's caches if the user's cache is read-only.

    They go under `project_directory`, which a cluster's nodes share.
    """
    if not _is_writable(_get_user_cache_directory()):
        cache_directory = project_directory.resolve() / ".snakemake" / "cache"
        os.environ["XDG_CACHE_HOME"] = str(cache_directory)
        os.environ.setdefault("MPLCONFIGDIR", str(cache_directory / "matplotlib"))


def is_numba_cache_empty() -> bool:
    """Return whether numba has yet to cache any of this package's compiled code."""
    if "NUMBA_CACHE_DIR" in os.environ:
        directory = Path(os.environ["NUMBA_CACHE_DIR"])
    else:
        directory = PACKAGE if _is_writable(PACKAGE) else _get_user_cache_directory() / "numba"
    return next(directory.rglob("*.nbi"), None) is None
