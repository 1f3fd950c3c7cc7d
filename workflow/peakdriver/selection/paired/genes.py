"""Run a differential test within patients, and tabulate it as any other."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from peakdriver.config.selection import DifferentialTest
from peakdriver.selection.codes import Consequence
from peakdriver.selection.cohort import Cohort
from peakdriver.selection.differential.burden import add_q_values, combine_p_values
from peakdriver.selection.differential.fitting import Z_95
from peakdriver.selection.differential.genes import (
    COLUMNS,
    DETECTABLE_Z_SCORE,
    DRIVER_COLUMNS,
    LEVEL_COLUMNS,
    DifferentialResult,
    DifferentialTables,
)
from peakdriver.selection.differential.negative_control import Check, NegativeControl
from peakdriver.selection.paired.conditional import (
    check_neutral_sides,
    estimate_passenger_probabilities,
    fit_sides,
)
from peakdriver.selection.paired.contrasts import HIGH, LOW, SHARED, Contrast, PairedDesign
from peakdriver.selection.results import GeneSelection
from peakdriver.selection.weights.model import Weights, list_selected_genes
from peakdriver.stats.multiple_testing import MIN_P_VALUE

# The odds that one side misses a shared mutation are taken as at most this: a loss of a third.
_MAX_DROPOUT_ODDS = 0.5
# So that a gene's null never makes one side certain.
_MAX_DROPOUT_FRACTION = 0.95


def describe_paired_design(design: PairedDesign, test: DifferentialTest) -> dict[str, Any]:
    """Return the keys of test.json that describe `design`, the design of `test`."""
    patient_count = int(np.any([contrast.step for contrast in design.contrasts], axis=0).sum())
    levels = {contrast.level: int(np.sum(contrast.step > 0)) for contrast in design.contrasts}
    levels = {design.reference: patient_count, **levels} if design.reference else {}
    return {
        "skipped": None if patient_count else f"{test.phenotype} varies within no patient",
        "tumours": patient_count,
        "kind": ["continuous", None, "binary", "levels"][min(3, len(levels))],
        "reference": design.reference,
        "levels": levels,
        "burden_adjusted": bool(test.adjust_for_burden),
        "read_as": "categories" if levels else "order" if test.order else "number",
        "model": "paired",
    }


def run_paired_test(
    cohort: Cohort,
    weights: Weights,
    design: PairedDesign,
    test: DifferentialTest,
    *,
    family: np.ndarray,
    selections: list[GeneSelection],
) -> DifferentialResult:
    """Test each gene that has a mutation on only one side of a patient.

    Args:
        cohort: The patients, with their samples.
        weights: Of the genes, elements or gene sets to test.
        design: From `build_paired_design`.
        test: Supplies `adjust_for_burden` and `fdr`.
        family: Names of the genes that q corrects for.
        selections: The mutations of their selected genes do not count as passengers.

    Returns:
        The tables of `differential/`, and the negative control. An effect is a natural log odds
        ratio. Of several levels a gene has the most significant, with Bonferroni's correction.
    """
    no_drivers = pd.DataFrame(columns=DRIVER_COLUMNS)
    if not design.contrasts:
        table, levels = (pd.DataFrame(columns=names) for names in (COLUMNS, LEVEL_COLUMNS))
        return DifferentialResult(DifferentialTables(table, levels, no_drivers), None)
    mutations = _list_mutations(cohort, selections)
    candidates = weights.mutations[weights.mutations["weight"] > 0].merge(
        mutations[["tumour", "locus", "mutation"]]
    )
    odds = candidates["weight"] * weights.level.mean() / weights.level[candidates["tumour"]]
    candidates = candidates.assign(driver_probability=odds / (1 + odds))
    parts, checks = [], dict[str, Check]()
    for contrast in design.contrasts:
        part, contrast_checks = _test_contrast(mutations, candidates, contrast, weights.names, test)
        parts.append(part.assign(reference=design.reference))
        prefix = f"{contrast.level}: " if len(design.contrasts) > 1 else ""
        checks |= {prefix + name: check for name, check in contrast_checks.items()}
    rows = pd.concat(parts, ignore_index=True)
    table = rows.loc[rows["p"].sort_values(kind="stable").index].drop_duplicates("gene")
    for column in ("p", "p_adjusted", "p_unadjusted"):
        table[column] = (table[column] * len(parts)).clip(upper=1)
    table = add_q_values(table, table["gene"].isin(family).to_numpy(), fdr=test.fdr)
    table = table.reindex(columns=COLUMNS).sort_values(["p", "gene"], ignore_index=True)
    levels = _tabulate_levels(rows[rows["gene"].isin(family) & rows["level"].notna()], table)
    no_genes = np.zeros(len(weights.names), bool)
    control = NegativeControl(checks, no_genes, no_genes)
    return DifferentialResult(DifferentialTables(table, levels, no_drivers), control)


def _list_mutations(cohort: Cohort, selections: list[GeneSelection]) -> pd.DataFrame:
    """Return one row of `cohort.events` for each mutation ID, with whether it `is_neutral`."""
    mutations = cohort.events[cohort.events["first"]].sort_values("mutation", ignore_index=True)
    keys = pd.MultiIndex.from_frame(mutations[["tumour", "locus"]])
    is_neutral = np.ones(len(mutations), bool)
    for selection in selections:
        is_selected = np.isin(selection.weights.names, list_selected_genes(selection.genes))
        drivers = selection.weights.mutations[is_selected[selection.weights.mutations["gene"]]]
        is_neutral &= ~keys.isin(pd.MultiIndex.from_frame(drivers[["tumour", "locus"]]))
    return mutations.assign(is_neutral=is_neutral)


def _test_contrast(
    mutations: pd.DataFrame,
    candidates: pd.DataFrame,
    contrast: Contrast,
    names: np.ndarray,
    test: DifferentialTest,
) -> tuple[pd.DataFrame, dict[str, Check]]:
    """Return a row for each gene with a mutation on one side, and the negative control's checks."""
    exclusive = mutations.assign(is_high=contrast.side == HIGH)[np.isin(contrast.side, [LOW, HIGH])]
    exclusive["probability"] = estimate_passenger_probabilities(exclusive)
    neutral = exclusive[exclusive["is_neutral"] & (exclusive["gene"] >= 0)]
    is_synonymous = neutral["consequence"] == Consequence.SYNONYMOUS
    checks = {
        name: check_neutral_sides(part.drop_duplicates(["gene", "tumour"]))
        for name, part in [
            ("synonymous", neutral[is_synonymous]),
            ("passenger_genes", neutral[~is_synonymous]),
        ]
        if len(part)
    }
    variance = max((check.statistic for check in checks.values() if not check.passed), default=0)

    rows = candidates.merge(exclusive[["mutation", "is_high", "probability"]])
    rows = rows.drop_duplicates(["gene", "mutation"]).sort_values(["gene", "mutation"])
    # In these units the prior on the effect does not depend on those of the phenotype.
    unit = contrast.step[contrast.step > 0].mean()
    rows["step"] = contrast.step[rows["tumour"]] / unit
    gene, passenger, driver = (
        rows[name].to_numpy() for name in ("gene", "probability", "driver_probability")
    )
    nulls = {"adjusted": passenger, "unadjusted": driver / 2 + (1 - driver) * passenger}
    if test.adjust_for_burden != "both":
        del nulls["unadjusted" if test.adjust_for_burden else "adjusted"]
    fits = {name: fit_sides(rows, null, len(names)) for name, null in nulls.items()}
    z_scores = {name: np.abs(fit.z_score) for name, fit in fits.items()}

    # The last test must also hold if a loss of calls explains the difference in passengers.
    counts, name = np.bincount(gene, minlength=len(names)), list(nulls)[-1]
    dropout, sign = _estimate_dropout(mutations, candidates, contrast, counts)
    if dropout.any():
        null = dropout[gene] * (sign > 0) + (1 - dropout[gene]) * nulls[name]
        bound = np.maximum(sign * fit_sides(rows, null, len(names)).z_score, 0)
        is_parallel = sign * fits[name].z_score > 0
        z_scores[name] = np.where(is_parallel, np.minimum(z_scores[name], bound), z_scores[name])

    reported = next(iter(fits.values()))
    table = pd.DataFrame(
        {
            "gene": names,
            "effect": reported.effect / unit,
            "ci_low": (reported.effect - Z_95 * reported.error) / unit,
            "ci_high": (reported.effect + Z_95 * reported.error) / unit,
            "level": contrast.level,
            "tumours": np.count_nonzero(contrast.step),
            "mutated": _count_patients(rows, len(names)),
            "high_count": _count_patients(rows[rows["is_high"]], len(names)),
            "low_count": _count_patients(rows[~rows["is_high"]], len(names)),
            "converged": True,
            "detectable_effect": DETECTABLE_Z_SCORE / np.sqrt(reported.information) / unit,
            "p_adjusted": np.nan,
            "p_unadjusted": np.nan,
            "effect_unadjusted": fits["unadjusted"].effect / unit
            if "unadjusted" in fits
            else np.nan,
        }
    )
    for name, z_score in z_scores.items():
        inflation = np.sqrt(1 + variance * fits[name].information)
        table[f"p_{name}"] = np.maximum(2 * ndtr(-z_score / inflation), MIN_P_VALUE)
    return table.assign(p=combine_p_values(table))[counts > 0], checks


def _count_patients(rows: pd.DataFrame, gene_count: int) -> np.ndarray:
    return np.bincount(rows.drop_duplicates(["gene", "tumour"])["gene"], minlength=gene_count)


def _estimate_dropout(
    mutations: pd.DataFrame, candidates: pd.DataFrame, contrast: Contrast, counts: np.ndarray
) -> tuple[np.ndarray, float]:
    """Bound the part of each gene's one-sided mutations that are shared ones with a missed call.

    Drivers are shared more often than passengers, so less sensitive calls on one side would make
    them seem specific to the other. The excess of passengers on that side bounds the loss.

    Returns:
        The fraction of each gene's `counts`, and +1 or -1 if it is on the high or the low side.
    """
    sides = np.bincount(contrast.side[mutations["is_neutral"]], minlength=SHARED + 1)
    excess = sides[HIGH] - sides[LOW]
    odds = min(abs(excess) / (sides[SHARED] + 1), _MAX_DROPOUT_ODDS)
    shared = candidates[contrast.side[candidates["mutation"]] == SHARED]
    shared_counts = np.bincount(shared["gene"], minlength=len(counts))
    fraction = odds * shared_counts / np.maximum(counts, 1)
    return np.minimum(fraction, _MAX_DROPOUT_FRACTION), float(np.sign(excess))


def _tabulate_levels(rows: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """Return levels.tsv. The reference's counts are those of the contrast that `table` reports."""
    reported = rows.merge(table[["gene", "level"]].astype(rows[["gene", "level"]].dtypes))
    reference = reported[["gene", "tumours"]].assign(
        level=reported["reference"],
        mutated=reported["low_count"],
        **dict.fromkeys(["effect", "ci_low", "ci_high"], 0.0),
    )
    levels = pd.concat([reference, rows.assign(mutated=rows["high_count"])])
    return levels.sort_values("gene", kind="stable", ignore_index=True).reindex(
        columns=LEVEL_COLUMNS
    )
