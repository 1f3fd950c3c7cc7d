"""Narrow regions and broad domains. docs/guide/regions.md gives the method.

`peak_type` infers the peak type. `narrow` and `domains` divide the fragments into `segments`, which
`significance` tests. `tables` builds the output files of every peak type.
"""
