"""The assay of a group of libraries. docs/guide/assays.md gives the method.

`evidence` summarises each file in a few numbers. `inference` makes one decision from the summaries
of all files that are compared, and checks a declared assay. `model` holds the result.
"""
