"""Does the frequency of an amplification or a deep deletion depend on a phenotype?

Chromosomal instability has the role that burden has for mutations. A phenotype may raise it or only
follow it, so each event is tested with and without it, and `p` requires both tests.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from peakdriver.config.selection import DifferentialTest
from peakdriver.selection.association import (
    combine_scores,
    compute_score_z,
    estimate_log_odds_ratios,
    is_testable,
    permute_within_strata,
)
from peakdriver.selection.cohort import Cohort
from peakdriver.selection.copy_number.calls import EVENT_CODES, CopyNumber
from peakdriver.selection.copy_number.phenotype import find_event_genes, get_copy_number
from peakdriver.selection.differential.burden import add_q_values
from peakdriver.selection.differential.fitting import Z_95
from peakdriver.selection.gene_lookup import match_genes
from peakdriver.selection.phenotype_test import PreparedTest, prepare_test
from peakdriver.selection.question import Design
from peakdriver.stats.calibration import check_calibration

_P_COLUMNS = ["p", "p_adjusted", "p_unadjusted"]
_COLUMNS = [
    *["gene", "event", "chrom", "effect", "ci_low", "ci_high", "p", "q", "level", "reference"],
    *["tumours", "altered", "fraction_in_level", "fraction_in_reference"],
    *["p_adjusted", "p_unadjusted", "effect_unadjusted", "burden_dependent"],
]
_EVENT_NAMES = {"amplified": "amplification", "deleted": "deletion"}


class CopyNumberTest(NamedTuple):
    """copy_number_differential/{test}.tsv (`events`), and its test.json (`summary`)."""

    events: pd.DataFrame
    summary: dict[str, Any]


def run_copy_number_test(
    cohort: Cohort, test: DifferentialTest, *, listed: Sequence[str] | None = None, seed: int
) -> CopyNumberTest:
    """Test each gene's amplification and deep deletion against a phenotype.

    Args:
        cohort: The tumours, with their phenotypes and copy number.
        test: An entry of `tests`. If its phenotype is a copy-number event, the events on that
            chromosome are not tested, since they may be the same segment.
        listed: The only genes to test; by default all.
        seed: Seeds the permutations of the negative control.

    Returns:
        A row for each event in enough tumours, sorted by p. An effect is a natural-log odds ratio.
    """
    copy_number = get_copy_number(cohort)
    prepared = _prepare_test(cohort, copy_number, test)
    design, summary = (
        prepared.design,
        prepared.summary
        | {
            "adjust_for_burden": test.adjust_for_burden,
            "burden_adjusted": bool(test.adjust_for_burden),
            "family": 0,
            "negative_control": None,
        },
    )
    genes, linked_chroms = copy_number.genes, []
    if listed is not None:
        genes = genes[genes["gene"].isin(match_genes(listed, genes["gene"].tolist()))]
    if test.copy_number_event:
        linked_chroms = find_event_genes(cohort, *test.copy_number_event)["chrom"].tolist()
        genes = genes[~genes["chrom"].isin([*linked_chroms, ""])]
    columns = copy_number.find_columns(design.names)
    events, status = _select_events(copy_number, genes, columns)
    if design.skipped or events.empty:
        return CopyNumberTest(pd.DataFrame(columns=_COLUMNS), summary)

    def list_covariates(chroms: list[str]) -> dict[str, np.ndarray]:
        terms = copy_number.build_instability_terms(columns, [*chroms, *linked_chroms])
        adjusted = {"adjusted": np.column_stack([design.covariates, terms])}
        unadjusted = {"unadjusted": design.covariates}
        choices = {True: adjusted, False: unadjusted, "both": adjusted | unadjusted}
        return choices[test.adjust_for_burden]

    table = pd.concat(
        _test_events(status[rows], design, list_covariates([str(chrom)])).set_axis(rows)
        for chrom, rows in events.groupby("chrom").indices.items()
    )
    permuted = permute_within_strata(status, copy_number.fraction_altered[columns], seed=seed)
    null_p = combine_scores(_compute_scores(permuted, design, list_covariates([])))["p"]
    calibration = check_calibration(null_p.to_numpy())
    table[_P_COLUMNS] = calibration.recalibrate(table[_P_COLUMNS].to_numpy())
    table = add_q_values(events.join(table), np.ones(len(events), bool), fdr=test.fdr)
    summary |= {"family": len(table), "negative_control": calibration.build_summary("permutations")}
    table = table.sort_values(["p", "gene", "event"], ignore_index=True)
    return CopyNumberTest(table.reindex(columns=_COLUMNS), summary)


def _prepare_test(cohort: Cohort, copy_number: CopyNumber, test: DifferentialTest) -> PreparedTest:
    """Return the design without burden terms, for one tumour with copy number of each patient."""
    tumours = cohort.tumours
    patients = tumours["patient"].where(copy_number.find_columns(tumours["tumour"]) >= 0)
    is_included = patients.notna() & ~patients.duplicated()
    if test.mutated:
        is_included &= tumours.get("comparable", True)
    cohort = replace(cohort, tumours=tumours.assign(comparable=is_included))
    test = test.model_copy(update={"adjust_for_burden": False})
    return prepare_test(cohort, test, check_coverage=False)


def _select_events(
    copy_number: CopyNumber, genes: pd.DataFrame, columns: np.ndarray
) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the `gene`, `chrom` and `event` of each testable event, and its status by tumour."""
    tables, statuses = [], []
    for event in EVENT_CODES:
        status = copy_number.get_status(event, genes.index.to_numpy(), columns)
        is_tested = is_testable(status)
        tables.append(genes[is_tested].assign(event=_EVENT_NAMES[event]))
        statuses.append(status[is_tested])
    return pd.concat(tables, ignore_index=True), np.concatenate(statuses)


def _compute_scores(
    status: np.ndarray, design: Design, covariates: dict[str, np.ndarray]
) -> dict[str, np.ndarray]:
    # With several levels, each is set against all the others, so p is the same for any reference.
    contrasts = design.build_level_indicators() if len(design.levels) > 2 else design.phenotype
    return {name: compute_score_z(status, contrasts, terms) for name, terms in covariates.items()}


def _test_events(
    status: np.ndarray, design: Design, covariates: dict[str, np.ndarray]
) -> pd.DataFrame:
    """Return the p-values, effects and frequencies of the rows of `status`."""
    # The genes of one amplicon often have the same tumours, and are fitted once.
    pattern, _ = pd.factorize(pd.Series([row.tobytes() for row in status], dtype=object))
    status = status[np.unique(pattern, return_index=True)[1]]
    table = combine_scores(_compute_scores(status, design, covariates))
    estimates = {
        name: estimate_log_odds_ratios(status, design.phenotype, terms)
        for name, terms in covariates.items()
    }
    effects, errors = next(iter(estimates.values()))
    rows, strongest = np.arange(len(status)), np.abs(effects / errors).argmax(axis=1)
    effect, error = (values[rows, strongest] / design.unit for values in (effects, errors))
    table = table.assign(effect=effect, ci_low=effect - Z_95 * error, ci_high=effect + Z_95 * error)
    if "unadjusted" in estimates:
        table["effect_unadjusted"] = estimates["unadjusted"][0][rows, strongest] / design.unit
    table = table.assign(tumours=(status >= 0).sum(axis=1), altered=(status == 1).sum(axis=1))
    if design.levels:
        members = design.build_level_indicators()
        with np.errstate(invalid="ignore"):
            fractions = ((status == 1) @ members) / ((status >= 0) @ members)
        table = table.assign(
            level=np.array(design.levels)[strongest + 1],
            reference=design.levels[0],
            fraction_in_level=fractions[rows, strongest + 1],
            fraction_in_reference=fractions[:, 0],
        )
    return table.iloc[pattern]
