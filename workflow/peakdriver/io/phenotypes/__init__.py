"""Phenotype tables: reading, joining to tumours, and numeric encoding."""

from peakdriver.io.phenotypes.encoding import (
    MAX_LEVELS,
    EncodedPhenotype,
    encode_covariate,
    encode_phenotype,
    fold_levels,
    is_integer_coded,
)
from peakdriver.io.phenotypes.joining import join_phenotypes
from peakdriver.io.phenotypes.reading import (
    SAMPLE_COLUMNS,
    concat_columns,
    find_phenotype,
    read_phenotypes,
)

__all__ = [
    "MAX_LEVELS",
    "SAMPLE_COLUMNS",
    "EncodedPhenotype",
    "concat_columns",
    "encode_covariate",
    "encode_phenotype",
    "find_phenotype",
    "fold_levels",
    "is_integer_coded",
    "join_phenotypes",
    "read_phenotypes",
]
