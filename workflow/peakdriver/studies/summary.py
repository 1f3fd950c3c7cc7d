"""The content of contrast.json."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from peakdriver.config.contrasts import DIRECTIONS
from peakdriver.studies.counting import Counts
from peakdriver.studies.design import Comparison
from peakdriver.studies.gc_bias import UNKNOWN_GC
from peakdriver.studies.inference import Inference
from peakdriver.studies.negative_control import NegativeControl

# An offset is said to differ between the conditions beyond this log₂, about 1.3-fold.
_MIN_LOG2_OFFSET = 0.36
_NO_REPLICATION = (
    "no replicate is left over to show how much binding varies by chance, "
    "so a p-value could only reflect counting noise"
)


def _count_calls(sites: pd.DataFrame, suffix: str, fdr: float) -> dict[str, int]:
    log2_folds = sites[f"log2_fold{suffix}"][sites[f"q{suffix}"] <= fdr]
    gained_count = int((log2_folds > 0).sum())
    return dict(zip(DIRECTIONS, (gained_count, len(log2_folds) - gained_count), strict=True))


def _summarise_shift(inference: Inference) -> dict[str, Any]:
    scales, normalisation = inference.scales, inference.normalisation
    half_width = special.stdtrit(scales.degrees, 0.975) * scales.error
    limits = normalisation.median.change + np.array([0, -half_width, half_width])
    return {
        **dict(zip(("log2_fold", "ci_low", "ci_high"), limits / np.log(2), strict=True)),
        "evident": bool(normalisation.is_global),
        "ambiguous": bool(normalisation.is_ambiguous),
        "against": scales.baseline,
        "removed": normalisation.zero / np.log(2),
    }


def _summarise_spike_in(inference: Inference) -> dict[str, Any] | None:
    if (spike_in := inference.spike_in) is None:
        return None
    return {
        "used": inference.normalisation.method == "spike_in",
        "log2_fold": spike_in.scales.shift / np.log(2),
        "amounts_from_controls": spike_in.uses_controls,
        "problem": spike_in.cause,
    }


def _summarise_negative_control(control: NegativeControl) -> dict[str, Any]:
    return {
        "passed": control.passed,
        "name": "variance_inflation",
        "statistic": control.inflation,
        "expected": 1.0,
        "standard_error": control.inflation_error,
        "windows": control.window_count,
        "added_log2_sd": np.sqrt(control.added_variance) / np.log(2),
    }


def summarise_calls(
    sites: pd.DataFrame, summaries: Sequence[dict[str, Any]], main_index: int
) -> dict[str, Any]:
    """Build contrast.json, as docs/guide/contrasts.md describes it.

    Args:
        sites: The table of sites.tsv.
        summaries: From `summarise_contrast`, one for each comparison.
        main_index: The comparison whose details are reported.

    Returns:
        That summary, with the numbers of calls. For a study, `comparisons` has each one's
        normalisation and negative control.
    """
    details, fdr = dict(summaries[main_index]), summaries[main_index]["fdr"]
    for key, column in (("copy_number", "log2_copy_ratio"), ("gc_bias", "log2_gc_ratio")):
        details[key] |= {"features": int((sites[column].abs() > _MIN_LOG2_OFFSET).sum())}
    if "comparison" in details:
        keys = ("comparison", "normalisation", "global_shift", "negative_control")
        details["comparisons"] = [{key: summary[key] for key in keys} for summary in summaries]
    return {
        "shape": details["shape"],
        "assay": details["assay"],
        "features": len(sites),
        **_count_calls(sites, "", fdr),
        "relative": _count_calls(sites, "_relative", fdr),
        "absolute": _count_calls(sites, "_absolute", fdr),
        **details,
    }


def summarise_contrast(
    counts: Counts, comparison: Comparison, inference: Inference, fdr: float
) -> dict[str, Any]:
    """Return the keys of contrast.json for the `inference` of one `comparison` of `counts`."""
    model, is_tested = inference.estimates.model, inference.estimates.degrees is not None
    variation = np.sqrt(np.median(model.dispersion * model.inflation)) if is_tested else None
    study_keys = {"comparison": comparison.label, "slope_span": comparison.span}
    return {
        "shape": counts.features.shape,
        "assay": counts.assay,
        **(study_keys if comparison.label else {}),
        "not_tested": None if model.residual_degrees else _NO_REPLICATION,
        "normalisation": inference.normalisation.method,
        "global_shift": _summarise_shift(inference),
        "spike_in": _summarise_spike_in(inference),
        "negative_control": _summarise_negative_control(inference.negative_control),
        "biological_variation": variation,
        "copy_number": {"from": inference.offsets.copy_number_source},
        "gc_bias": {"corrected": bool((counts.tiles.gc_percentages != UNKNOWN_GC).any())},
        "outlying_counts": int(inference.estimates.outliers.sum()),
        "replicates": [
            {
                "name": library.name,
                "sample": library.sample,
                "condition": str(comparison.groups[index]),
                "block": comparison.blocks[index] if comparison.blocks else None,
                "fragments": library.fragments,
                "spike_in": library.spike_in or None,
                "pull_down": inference.scales.efficiencies[index],
                "size_factor": inference.size_factors[index],
            }
            for index, library in enumerate(counts.libraries)
        ],
        "fdr": fdr,
    }
