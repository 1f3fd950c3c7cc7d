"""Select contigs by a user's pattern."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

import regex

from peakdriver.errors import InputError

# For one contig name, which a pattern without catastrophic backtracking matches in microseconds.
_TIMEOUT_SECONDS = 1


def match_contigs(pattern: str, names: Sequence[str], *, source: object) -> list[int]:
    """Find the names that match a shell pattern or, if none does, a regular expression.

    Args:
        pattern: Such as `dm6_*` or `^(?!chr)`.
        names: Contig names.
        source: The setting that an error message names.

    Returns:
        The matching indexes of `names`.

    Raises:
        InputError: The regular expression exceeds the timeout.
    """
    if indexes := [index for index, name in enumerate(names) if fnmatchcase(name, pattern)]:
        return indexes
    try:
        search = regex.compile(pattern).search
        return [index for index, name in enumerate(names) if search(name, timeout=_TIMEOUT_SECONDS)]
    except regex.error:
        return []
    except TimeoutError:
        cause = f"matching one contig name takes over {_TIMEOUT_SECONDS} s"
        raise InputError(source, cause, "Use a pattern without nested repetition") from None


def find_spike_in(pattern: str, names: Sequence[str]) -> list[int]:
    """Return the indices of the contig `names` that match the `spike_in` `pattern`.

    Raises:
        InputError: It matches all of the contigs, or none.
    """
    indices = match_contigs(pattern, names, source=f"spike_in {pattern}")
    if not 0 < len(indices) < len(names):
        raise InputError(
            f"spike_in {pattern}",
            f"it matches {'all' if indices else 'none'} of the reads' contigs, "
            f"which run from {names[0]} to {names[-1]}",
            "Align to both genomes together, and give the spike-in's contigs, as in dm6_*",
        )
    return indices
