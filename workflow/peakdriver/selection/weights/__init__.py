"""Functional weights γ: the factor by which selection raises the rate of each possible mutation.

The weights are estimated without any phenotype.
"""

from peakdriver.selection.weights.model import assemble_weights, clear_drivers, fit_class_weights

__all__ = ["assemble_weights", "clear_drivers", "fit_class_weights"]
