"""Motifs, learned jointly with the sites' positions. docs/guide/motifs.md gives the method.

`fitting.fit_site_motifs` runs `discovery`, which starts from `seeds` and fits each matrix with its
`spacing` from the reads. `assignment` then assigns sites to motif matches, using `orientation` and
`pairs`, which evaluate the `site_reads`. `scoring` scans sequence, `names` compares matrices with a
library, and `tables` builds the output tables.
"""
