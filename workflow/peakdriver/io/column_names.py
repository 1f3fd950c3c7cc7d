"""When two names mean one column. The Snakefile needs this, so it imports no large library."""

import re

#: The phenotype that needs no column, and compares truncal with private mutations.
TRUNCAL = "truncal"


def normalise_column_name(name: str) -> str:
    """Return a key for `name` that ignores letter case, spacing and a leading '#'."""
    return re.sub(r"[\s_.-]+", "_", name.strip().lstrip("#").strip().lower())


def is_burden(name: str) -> bool:
    """Test whether `name` is the phenotype that is counted from the mutations."""
    return normalise_column_name(name) == "burden"
