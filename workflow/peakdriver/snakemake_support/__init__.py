"""All that depends on Snakemake: job manifests, code hashes, provenance, and two plugins."""
