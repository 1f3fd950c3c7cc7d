"""Gene models in GTF and GFF3."""

from peakdriver.io.gene_models.transcripts import GeneModels, read_gene_models

__all__ = ["GeneModels", "read_gene_models"]
