"""The filter status of a row of a mutation file, which result tables call its `fate`."""

from enum import IntEnum


class FilterStatus(IntEnum):
    """Used, or why not. Results give these names in lower case."""

    USED = 0
    FILTERED = 1
    NOT_IN_TUMOUR = 2
    NOT_SOMATIC = 3
    NO_TUMOUR_OR_POSITION = 4
    UNREADABLE_ALLELE = 5
    NO_CHANGE = 6
    UNKNOWN_CONTIG = 7
    REFERENCE_MISMATCH = 8
    NOT_COVERED = 9
    REPEATED_ROW = 10
    HYPERMUTATOR = 11
    SAME_PATIENT = 12
    ARTEFACT = 13
    GERMLINE = 14
    EXCLUDED = 15
    SYNONYMOUS = 16
