"""The Python interface to the selection pipeline, and its result classes."""

from peakdriver.api.cohorts import find_drivers, load_reference, read_cohort
from peakdriver.api.results import AnnotatedCohort, Drivers, Reference, Selection

__all__ = [
    "AnnotatedCohort",
    "Drivers",
    "Reference",
    "Selection",
    "find_drivers",
    "load_reference",
    "read_cohort",
]
