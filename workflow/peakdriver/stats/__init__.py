"""Statistics that know nothing of genes or reads."""
