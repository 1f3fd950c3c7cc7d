"""Islands of coverage, and the background that they stand on.

`survey` is the step. It measures `depths`, fits the `background` and picks the `candidates` to
scan. `enrichment` fits the `truncated` negative binomial to the depths, from which `power` says
what was missed. `tables` holds the step's files.
"""
