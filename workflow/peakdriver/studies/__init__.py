"""Differential peaks. `pipeline` has the order of steps; docs/guide/contrasts.md the method."""
