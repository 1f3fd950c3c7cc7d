"""Combine the cohorts' differential tests into one row for each gene."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc, ndtr, ndtri

from peakdriver.selection.differential.burden import combine_p_values
from peakdriver.selection.differential.fitting import Z_95
from peakdriver.selection.differential.negative_control import summarise_checks
from peakdriver.stats.multiple_testing import MIN_P_VALUE

# A cohort with fewer mutated tumours cannot give a small p, and would only add degrees of freedom.
_MIN_MUTATED_COUNT = 5
_EFFECT_COLUMNS = ["effect", "ci_low", "ci_high", "effect_unadjusted"]
# Each test's p-value column, with the column that gives its sign.
_TESTS = {"p_adjusted": "effect", "p_unadjusted": "effect_unadjusted"}


def combine_cohorts(rows: pd.DataFrame, levels: pd.DataFrame | None) -> pd.DataFrame:
    """Return one row for each gene, without `q`.

    The adjusted and the unadjusted tests are each combined over the cohorts, and then with each
    other, so that a gene need not be significant in both within any single cohort.

    Args:
        rows: Every cohort's table of genes, with a `cohort` column.
        levels: Every cohort's table of levels, for a phenotype of three or more; otherwise None.
    """
    rows = rows.astype(dict.fromkeys(["p", *_TESTS, *_EFFECT_COLUMNS, "detectable_effect"], float))
    by_gene = rows.groupby("gene")
    genes = by_gene[["tumours", "mutated", "likelihood_ratio"]].sum()
    genes = genes.assign(converged=by_gene["converged"].all(), cohorts=by_gene.size())
    min_count = np.minimum(by_gene["mutated"].transform("max"), _MIN_MUTATED_COUNT)
    rows = rows.assign(
        information=rows["detectable_effect"] ** -2, is_informative=rows["mutated"] >= min_count
    )
    genes["detectable_effect"] = _sum_by(rows["information"], rows["gene"]) ** -0.5
    if levels is None:
        genes = genes.join([by_gene[["level", "reference"]].first(), _combine_signed_tests(rows)])
    else:
        genes = genes.join(_combine_joint_tests(rows)).join(_combine_level_effects(levels))
    return genes.assign(p=combine_p_values(genes, require_same_sign=levels is None)).reset_index()


def _sum_by(values: pd.Series, keys: Any) -> pd.Series:
    return values.astype(float).groupby(keys).sum(min_count=1)


def _average_effects(rows: pd.DataFrame, keys: Any) -> pd.DataFrame:
    """Return the means weighted by `information`, with the interval of `effect`."""
    weight = rows["information"] / rows["information"].groupby(keys).transform("sum")
    effect = _sum_by(weight * rows["effect"], keys)
    margin = np.sqrt(_sum_by((weight * (rows["ci_high"] - rows["ci_low"]) / 2) ** 2, keys))
    unadjusted = _sum_by(weight * rows["effect_unadjusted"], keys)
    columns = [effect, effect - margin, effect + margin, unadjusted]
    return pd.concat(columns, axis=1, keys=_EFFECT_COLUMNS)


def _test_heterogeneity(z_score: pd.Series, information: pd.Series, keys: Any) -> pd.Series:
    """Return p of Cochran's Q, over the rows whose `z_score` is not NaN."""
    information = information.where(z_score.notna())
    explained = _sum_by(z_score * np.sqrt(information), keys) ** 2 / _sum_by(information, keys)
    degrees_of_freedom = _sum_by(z_score.notna(), keys) - 1
    statistic = (_sum_by(z_score**2, keys) - explained).clip(lower=0)
    return chdtrc(degrees_of_freedom.where(degrees_of_freedom > 0), statistic)


def _combine_signed_tests(rows: pd.DataFrame) -> pd.DataFrame:
    """Stouffer's method, with each cohort's z-score weighted by the root of its information."""
    gene, information = rows["gene"], rows["information"]
    genes, heterogeneity = _average_effects(rows, gene), []
    for p_column, effect_column in _TESTS.items():
        z_score = -np.sign(rows[effect_column]) * ndtri(rows[p_column] / 2)
        combined = _sum_by(z_score * np.sqrt(information), gene) / _sum_by(information, gene) ** 0.5
        genes[p_column] = np.maximum(2 * ndtr(-combined.abs()), MIN_P_VALUE)
        informative = z_score.where(rows["is_informative"])
        heterogeneity.append(_test_heterogeneity(informative, information, gene))
    return genes.assign(p_heterogeneity=np.fmax(*heterogeneity))


def _combine_joint_tests(rows: pd.DataFrame) -> pd.DataFrame:
    """Fisher's method, since the joint test of three or more levels has no sign."""
    rows = rows[rows["is_informative"].astype(bool)]
    statistics = (-2 * np.log(rows[list(_TESTS)])).groupby(rows["gene"]).sum(min_count=1)
    cohort_counts = rows.groupby("gene").size().to_numpy()[:, None]
    return np.maximum(chdtrc(2 * cohort_counts, statistics), MIN_P_VALUE)


def _combine_level_effects(levels: pd.DataFrame) -> pd.DataFrame:
    """Return each gene's most significant combined effect of a level against the reference.

    Only the cohorts that have the most common reference level contribute. `p_heterogeneity` is
    the smallest over the levels, with Bonferroni's correction.
    """
    columns = [*_EFFECT_COLUMNS, "level", "reference", "p_heterogeneity"]
    if levels.empty:
        return pd.DataFrame(columns=columns)
    levels = levels.astype(dict.fromkeys(_EFFECT_COLUMNS, float))
    spelling = levels["level"].groupby(levels["level"].str.casefold()).transform("first")
    # Each cohort lists its reference level first.
    cohort_reference = spelling.groupby(levels["cohort"]).transform("first")
    reference = cohort_reference.groupby(levels["cohort"]).first().mode().iloc[0]
    rows = levels.assign(level=spelling)[(cohort_reference == reference) & (spelling != reference)]
    error = (rows["ci_high"] - rows["ci_low"]) / (2 * Z_95)
    rows, keys = rows.assign(information=error**-2), [rows["gene"], rows["level"]]
    effects = _average_effects(rows, keys)
    heterogeneity = _test_heterogeneity(rows["effect"] / error, rows["information"], keys)
    by_gene = heterogeneity.groupby("gene")
    z_score = effects["effect"].abs() / (effects["ci_high"] - effects["ci_low"])
    genes = effects.loc[z_score.groupby("gene").idxmax()].reset_index("level")
    return genes.assign(
        reference=reference, p_heterogeneity=(by_gene.min() * by_gene.count()).clip(upper=1)
    )[columns]


def combine_negative_controls(controls: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """Return a pool's `negative_control`, from its cohorts'. A check is named `cohort: check`."""
    checks = {
        f"{cohort}: {name}": check
        for cohort, control in controls.items()
        for name, check in control["checks"].items()
    }
    withheld = {gene for control in controls.values() for gene in control["withheld_genes"]}
    return summarise_checks(checks) | {
        "recalibrated": any(control["recalibrated"] for control in controls.values()),
        "withheld_gene_count": max(control["withheld_gene_count"] for control in controls.values()),
        "withheld_genes": sorted(withheld),
    }
