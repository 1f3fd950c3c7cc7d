"""Check that the paths in the config name usable files."""

from collections.abc import Iterator
from pathlib import Path

from peakdriver.errors import InputError

# Beyond PATH_MAX, the test for existence raises an error.
_MAX_PATH_LENGTH = 4000


class MissingInputError(InputError):
    """An input that does not exist, or that another workflow's rule has yet to make."""


def check_input_path(path: str, source: object) -> Iterator[InputError]:
    """Yield an error, naming `source`, if `path` is missing or Snakemake cannot take it."""
    if "{" in path or "}" in path:
        cause = f"{path} has braces, which Snakemake reads as a wildcard"
        yield InputError(source, cause, "Rename it")
    elif not path or len(path) > _MAX_PATH_LENGTH or not Path(path).exists():
        yield MissingInputError(
            source,
            f"{path!r:.300} does not exist",
            "Check the path, which is relative to the working directory",
        )
