"""Differential tests within patients: truncal against private mutations, and paired samples.

`contrasts` assigns each mutation to one side of its patient, `conditional` tests whether a gene's
mutations favour a side, and `genes` runs both and tabulates the results.
"""
