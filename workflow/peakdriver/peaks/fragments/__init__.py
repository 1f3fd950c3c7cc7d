"""A sample's fragments (`model`), the input of every later stage.

`build.make_fragments` filters each `library` (`duplicates`, `pileups`, `shared_reads`) and
estimates the fragment `length`, without the `outlier_contigs`. `coverage`, `counting` and
`effective_genome` measure the result.
"""
