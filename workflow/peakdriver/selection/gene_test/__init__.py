"""Tests of each gene and codon for selection, against the background mutation rate."""

from peakdriver.selection.gene_test.excess import find_selected_genes

__all__ = ["find_selected_genes"]
