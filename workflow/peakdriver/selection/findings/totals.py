"""Selection over all genes together: global dN/dS, and the drivers per tumour that it implies."""

from typing import Any

import numpy as np
import pandas as pd

from peakdriver.selection.background.model import Background
from peakdriver.selection.classes import CLASSES, MISSENSE, SYNONYMOUS, TRUNCATING
from peakdriver.selection.codes import N_SNV_TYPES
from peakdriver.selection.differential.fitting import Z_95
from peakdriver.stats.regression import count_index_pairs

# Iterative proportional fitting converges to machine precision within this many steps.
_MAX_STEP_COUNT = 200


def summarise_selection(background: Background, driver_mutations: pd.DataFrame) -> dict[str, Any]:
    """Estimate dN/dS over all genes, and the drivers per tumour.

    dN/dS is of SNVs, as in Martincorena et al. (2017). `drivers_per_tumour` is their excess over
    a dN/dS of 1, in any gene.

    Args:
        background: The coding mutations and their neutral rates.
        driver_mutations: driver_mutations.tsv. Its probabilities, which include indels, sum to
            `drivers_per_tumour_in_selected_genes`.

    Returns:
        summary.json. Each estimate has `_low` and `_high`, its 95% interval.
    """
    snvs = background.mutations[background.mutations["type"] < N_SNV_TYPES]
    observed = count_index_pairs(snvs["type"], snvs["class"], (N_SNV_TYPES, len(CLASSES)))
    exposure = np.einsum("gtc->tc", background.exposure, dtype=float)[:N_SNV_TYPES]

    def fit_ratios(*groups: list[int]) -> np.ndarray:
        counts, possible = (
            np.column_stack([table[:, classes].sum(axis=1) for classes in ([SYNONYMOUS], *groups)])
            for table in (observed, exposure)
        )
        return fit_rate_ratios(counts, possible)

    missense, truncating = fit_ratios([MISSENSE], TRUNCATING)
    [overall] = fit_ratios([MISSENSE, *TRUNCATING])
    tumour_count, nonsynonymous_count = len(background.level), observed[:, MISSENSE:].sum()
    by_tumour = driver_mutations.groupby("tumour")["driver_probability"].sum().to_numpy()
    by_tumour = np.pad(by_tumour, (0, tumour_count - len(by_tumour)))
    error = Z_95 * by_tumour.std() / np.sqrt(tumour_count) * np.array([0, -1, 1])
    estimates = {
        "dnds_missense": missense,
        "dnds_truncating": truncating,
        "dnds_all": overall,
        "drivers_per_tumour": np.maximum(1 - 1 / overall, 0) * nonsynonymous_count / tumour_count,
        "drivers_per_tumour_in_selected_genes": np.maximum(by_tumour.mean() + error, 0),
    }
    summary = {"tumours": tumour_count, "coding_snvs": len(snvs)}
    for name, values in estimates.items():
        summary |= dict(zip([name, f"{name}_low", f"{name}_high"], values.tolist(), strict=True))
    return summary


def fit_rate_ratios(counts: np.ndarray, possible: np.ndarray) -> np.ndarray:
    """Fit a Poisson regression with a rate for each type and a ratio for each class but the first.

    Args:
        counts: Observed mutations, trinucleotide types × consequence classes.
        possible: Their opportunities, in the same shape.

    Returns:
        For each later class, the ratio and its Wald 95% interval; NaN if that class or the first
        has no mutation.
    """
    ratios = np.full((counts.shape[1] - 1, 3), np.nan)
    is_observed = counts.sum(axis=0) > 0
    if not is_observed[0] or is_observed.sum() < 2:
        return ratios
    counts, possible = (table[counts.any(axis=1)][:, is_observed] for table in (counts, possible))
    by_type, ratio = counts.sum(axis=1, keepdims=True), np.ones(counts.shape[1])
    for _ in range(_MAX_STEP_COUNT):
        fitted = by_type * possible * ratio / (possible @ ratio)[:, None]
        ratio *= counts.sum(axis=0) / fitted.sum(axis=0)
    information = np.diag(fitted.sum(axis=0)) - fitted.T @ (fitted / by_type)
    # Where no type holds both kinds of change, their ratio cannot be told from the types' rates.
    if np.linalg.eigvalsh(information[1:, 1:]).min() > 0.1:
        errors = np.sqrt(np.diag(np.linalg.inv(information[1:, 1:])))
        factors = np.exp(np.outer(errors, [0, -Z_95, Z_95]))
        ratios[is_observed[1:]] = (ratio[1:] / ratio[0])[:, None] * factors
    return ratios
