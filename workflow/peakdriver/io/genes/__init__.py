"""Gene lists, covariates and sets."""

from peakdriver.io.genes.covariates import read_gene_covariates
from peakdriver.io.genes.lists import read_case_list, read_gene_list, read_names

__all__ = ["read_case_list", "read_gene_covariates", "read_gene_list", "read_names"]
