"""The rate of every possible coding mutation in every tumour, without selection."""

from peakdriver.selection.background.model import Background, BackgroundFit, fit_background

__all__ = ["Background", "BackgroundFit", "fit_background"]
