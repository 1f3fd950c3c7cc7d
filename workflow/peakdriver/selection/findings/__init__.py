"""Analyses that follow the gene tests: totals, single mutations, gene pairs and gene sets."""
