"""Selection on non-coding elements: binding sites and named intervals."""

from peakdriver.selection.regulatory.element_test import (
    compute_element_weights,
    find_selected_elements,
)

__all__ = ["compute_element_weights", "find_selected_elements"]
