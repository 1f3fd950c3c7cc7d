"""Somatic calls from MAFs, five-column tables, VCFs and DataFrames."""

from peakdriver.io.mutations.calls import Calls, read_calls

__all__ = ["Calls", "read_calls"]
