"""From somatic calls and phenotype tables to a cohort, with the filter status of every row."""

from peakdriver.selection.build_cohort.assembly import Annotation, build_cohort

__all__ = ["Annotation", "build_cohort"]
