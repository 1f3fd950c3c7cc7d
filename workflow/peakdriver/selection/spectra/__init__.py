"""Mutational signatures, and each tumour's mutation spectrum."""

from peakdriver.selection.spectra.fitting import (
    SignatureTables,
    Spectra,
    fit_spectra,
    tabulate_signatures,
)

__all__ = ["SignatureTables", "Spectra", "fit_spectra", "tabulate_signatures"]
