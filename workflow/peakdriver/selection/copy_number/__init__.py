"""Amplifications and deep deletions of genes, and their tests against phenotypes."""
