"""Figures, and the page that presents a run."""
