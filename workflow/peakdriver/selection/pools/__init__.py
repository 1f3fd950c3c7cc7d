"""Analyses that share information between cohorts.

`rates` estimates each gene's passenger rate from the other cohorts' synonymous mutations. `genes`
tests all cohorts as one, and `empirical_bayes` tests each with the others as its prior.
`differential` tests phenotypes within cohorts, or between them.
"""
