"""Peak calling: from aligned reads to sites, regions or domains.

`pipeline` defines the stages and their order, and `calling` is their Python interface.
docs/methods/peak-model.md gives the method.
"""
