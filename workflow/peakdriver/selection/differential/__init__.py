"""Tests of whether selection on a gene depends on a phenotype.

`likelihood` has the three models and `optimiser` fits them. The p-value is a score test, computed
in `saddlepoint` and combined over levels in `levels`. `fitting` runs those for blocks of genes,
`burden` combines the adjusted with the unadjusted test, and `negative_control` checks the result.
`genes` runs them all, and tabulates the results.
"""

from peakdriver.selection.differential.genes import find_differential_genes

__all__ = ["find_differential_genes"]
