"""Binding sites within candidate islands: their positions and their significance.

`placement.fit_sites` chooses a read profile (`profiles`, `learning`), fits a `mixture` of sites
to each island (`scan`), computes each site's p and q (`significance`, from the tail probability of
its `score`), and applies `known_sites` as a prior on position. `tables` and `scan_profiles` build
the output tables.
"""
