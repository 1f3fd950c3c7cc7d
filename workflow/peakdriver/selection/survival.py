"""Survival by driver gene: hazard ratios from Cox models, and Kaplan-Meier curves.

The p-value is a score test on the martingale residuals of the model without the gene (Bi and others
2020). Unlike the χ² of the log-rank test, its null distribution holds for a few mutated patients.
"""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from peakdriver.config.cohorts import SurvivalSettings
from peakdriver.config.selection import SelectionSettings
from peakdriver.io.phenotypes import encode_covariate, find_phenotype
from peakdriver.io.survival import parse_survival
from peakdriver.io.tables import find_column
from peakdriver.selection.association import (
    CONTROL_COUNT,
    MIN_ALTERED_COUNT,
    combine_scores,
    compute_score_z,
    is_testable,
    permute_within_strata,
)
from peakdriver.selection.cohort import Cohort
from peakdriver.selection.differential.burden import add_q_values
from peakdriver.selection.differential.fitting import Z_95
from peakdriver.selection.mutation_status import MUTATED, UNMUTATED, get_mutation_status
from peakdriver.selection.phenotype_design import get_phenotype_column
from peakdriver.selection.question import choose_family
from peakdriver.stats.calibration import check_calibration
from peakdriver.stats.regression import orthonormalise_columns

# The conventional minimum for each term of a Cox model is ten; five is the least that is used.
_MIN_EVENT_COUNT = 5
# A gene with a larger p for selection is taken to be a passenger.
_MIN_PASSENGER_P = 0.1
# Fewer passenger genes, as on a panel, could not show a miscalibration.
_MIN_PASSENGER_COUNT = 50
# Curves are computed for the genes with the smallest p.
_CURVE_GENE_COUNT = 12
# Of the mean score for each patient; it gives log hazard ratios to about six digits.
_GRADIENT_TOLERANCE = 1e-9
# A log hazard ratio with a larger standard error diverges, as when one group has no event.
_MAX_STANDARD_ERROR = 10.0
# cBioPortal's name.
_CANCER_TYPE_COLUMN = "CANCER_TYPE"
# Rarer types share one term, since each term slows the fit and needs events.
_MAX_CANCER_TYPE_COUNT = 20
_P_COLUMNS = ["p", "p_adjusted", "p_unadjusted"]
_COLUMNS = [
    *["gene", "hazard_ratio", "ci_low", "ci_high", "p", "q", "patients", "mutated"],
    *["events_mutated", "p_adjusted", "p_unadjusted", "hazard_ratio_unadjusted"],
    "burden_dependent",
]
_CURVE_COLUMNS = ["gene", "level", "time", "survival", "at_risk"]


class SurvivalTest(NamedTuple):
    """survival.tsv (`genes`), survival_curves.tsv (`curves`) and survival.json (`summary`)."""

    genes: pd.DataFrame
    curves: pd.DataFrame
    summary: dict[str, Any]


class _Patients(NamedTuple):
    """Each patient's row of the cohort's `tumours`, `time`, `event` and covariates by model."""

    tumours: np.ndarray
    time: np.ndarray
    event: np.ndarray
    covariates: dict[str, np.ndarray]


class _NullFit(NamedTuple):
    """Each patient's log relative hazard and `cumulative_hazard`, in a model without any gene."""

    predictor: np.ndarray
    cumulative_hazard: np.ndarray


def run_survival_test(
    cohort: Cohort,
    selection: pd.DataFrame,
    settings: SurvivalSettings,
    options: SelectionSettings,
    *,
    listed: Sequence[str] | None = None,
    seed: int,
) -> SurvivalTest:
    """Compare survival between patients with and without a nonsynonymous mutation in each driver.

    Args:
        cohort: The tumours, with their phenotypes and mutations.
        selection: genes.tsv.
        settings: The columns of the outcome and of the covariates.
        options: Supplies `fdr` and `adjust_for_burden`.
        listed: The genes to test; by default those under selection.
        seed: Seeds the negative control, if it uses permutations.

    Returns:
        A row for each tested gene, sorted by p. A hazard ratio above 1 is shorter survival.
    """
    covariates = _collect_covariates(cohort, settings.adjust_for)
    patients = _select_patients(cohort, settings, options, list(covariates.values()))
    names = cohort.genes["gene"].to_numpy(str)
    family, _ = choose_family(selection, names, listed=listed, fdr=options.fdr)
    genes, status = _get_status(cohort, patients, family)
    # The most frequently mutated genes have the most power.
    rows = np.argsort(-(status == 1).sum(axis=1), kind="stable")[: settings.max_genes]
    summary = settings.model_dump() | {
        "adjust_for": list(covariates),
        "fdr": options.fdr,
        "adjust_for_burden": options.adjust_for_burden,
        "patients": len(patients.time),
        "events": int(patients.event.sum()),
        "untested_genes": sorted(set(family.tolist()) - set(genes[rows].tolist())),
        "skipped": _find_skip_reason(patients, len(genes)),
        "negative_control": None,
    }
    if summary["skipped"]:
        tables = pd.DataFrame(columns=_COLUMNS), pd.DataFrame(columns=_CURVE_COLUMNS)
        return SurvivalTest(*tables, summary)

    genes, status = genes[rows], status[rows]
    control_name, control_status = _choose_controls(cohort, patients, selection, status, seed)
    null_fits = _fit_null_models(patients)
    table = _compute_p_values(np.concatenate([status, control_status]), patients, null_fits)
    calibration = check_calibration(table["p"].to_numpy()[len(genes) :])
    table = table[: len(genes)].assign(gene=genes)
    table[_P_COLUMNS] = calibration.recalibrate(table[_P_COLUMNS].to_numpy())
    table = table.join(
        pd.DataFrame([_estimate_hazard_ratios(row, patients, null_fits) for row in status])
    )
    table = add_q_values(table, np.ones(len(table), bool), fdr=options.fdr)
    table = table.sort_values(["p", "gene"])
    curves = pd.concat(
        _estimate_curve(patients, status[row] == code).assign(gene=genes[row], level=level)
        for row in table.index[:_CURVE_GENE_COUNT]
        for code, level in enumerate([UNMUTATED, MUTATED])
    )
    return SurvivalTest(
        table.reindex(columns=_COLUMNS).reset_index(drop=True),
        curves[_CURVE_COLUMNS].reset_index(drop=True),
        summary | {"negative_control": calibration.build_summary(control_name)},
    )


def _collect_covariates(cohort: Cohort, names: Sequence[str]) -> dict[str, pd.Series]:
    """Return the columns of `names`, and the cancer type if the cohort has several.

    Cancer types differ in both their drivers and their outcome, so they confound every gene.
    """
    covariates = {name: get_phenotype_column(cohort, name) for name in names}
    name = find_column(cohort.phenotypes, _CANCER_TYPE_COLUMN)
    if name and cohort.phenotypes[name].nunique() > 1 and not find_column(list(names), name):
        types = cohort.phenotypes[name]
        frequent_types = types.value_counts().index[:_MAX_CANCER_TYPE_COUNT]
        covariates[name] = types.where(types.isin(frequent_types), "other types")
    return covariates


def _select_patients(
    cohort: Cohort,
    settings: SurvivalSettings,
    options: SelectionSettings,
    covariates: list[pd.Series],
) -> _Patients:
    """Return the first tumour of each patient whose outcome and covariates are known."""
    outcome = parse_survival(
        *(find_phenotype(cohort.phenotypes, name) for name in (settings.time, settings.event))
    )
    is_known = pd.concat([outcome, *covariates], axis=1).notna().all(axis=1)
    # Unlike in differential tests, low-burden outliers stay: the burden terms allow for them.
    if cohort.coverage:
        is_known &= cohort.tumours.get("comparable", True)
    rows = cohort.tumours["patient"][is_known].drop_duplicates().index.to_numpy()
    time, event = outcome.to_numpy()[rows].T
    if not len(rows):
        return _Patients(rows, time, event, {})
    columns = [np.zeros((len(rows), 1))]
    columns += [encode_covariate(column.iloc[rows]).values for column in covariates]
    log_burden = np.log(cohort.tumours["burden"].to_numpy()[rows] + 0.5)
    models = {}
    if options.adjust_for_burden:
        models["adjusted"] = np.column_stack([*columns, log_burden, log_burden**2])
    if options.adjust_for_burden is not True:
        models["unadjusted"] = np.column_stack(columns)
    return _Patients(rows, time, event, {k: orthonormalise_columns(v) for k, v in models.items()})


def _find_skip_reason(patients: _Patients, gene_count: int) -> str | None:
    term_count = 1 + max((terms.shape[1] for terms in patients.covariates.values()), default=0)
    if patients.event.sum() < max(_MIN_EVENT_COUNT, 2 * term_count):
        return f"{patients.event.sum():.0f} events in {len(patients.time)} patients are too few"
    if not gene_count:
        return f"no driver is mutated in {MIN_ALTERED_COUNT} patients and unmutated in as many"
    return None


def _get_status(
    cohort: Cohort, patients: _Patients, genes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the testable `genes`, and their status as for `compute_score_z`."""
    status = np.empty((len(genes), len(patients.tumours)), np.int8)
    for row, gene in enumerate(pd.Index(cohort.genes["gene"]).get_indexer(genes)):
        labels = get_mutation_status(cohort, np.array([gene]))
        status[row] = np.where(labels.isna(), -1, labels == MUTATED)[patients.tumours]
    is_tested = is_testable(status)
    return genes[is_tested], status[is_tested]


def _choose_controls(
    cohort: Cohort, patients: _Patients, selection: pd.DataFrame, status: np.ndarray, seed: int
) -> tuple[str, np.ndarray]:
    """Return the most frequently mutated passenger genes, or else permutations of `status`."""
    gene = cohort.events["gene"].to_numpy()
    counts = pd.Series(np.bincount(gene + 1, minlength=len(cohort.genes) + 1)[1:])
    is_passenger = cohort.genes["gene"].isin(selection["gene"][selection["p"] > _MIN_PASSENGER_P])
    rows = counts[is_passenger & (counts >= MIN_ALTERED_COUNT)].nlargest(CONTROL_COUNT).index
    _, passengers = _get_status(cohort, patients, cohort.genes["gene"].to_numpy(str)[rows])
    if len(passengers) >= _MIN_PASSENGER_COUNT:
        return "passenger_genes", passengers
    burden = cohort.tumours["burden"].to_numpy()[patients.tumours]
    return "permutations", permute_within_strata(status, burden, seed=seed)


def _fit_cox(
    time: np.ndarray, event: np.ndarray, columns: np.ndarray, start: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the log hazard ratios of `columns` and their standard errors, with Efron's ties."""
    # statsmodels takes a second to import, which only a survival analysis should cost.
    from statsmodels.duration.hazard_regression import PHReg
    from statsmodels.tools.sm_exceptions import ModelWarning

    model = PHReg(time, columns, status=event, ties="efron")
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        # A coefficient may diverge, which its standard error shows.
        warnings.simplefilter("ignore", ModelWarning)
        # Unlike plain Newton steps, a trust region cannot overshoot at a large hazard ratio.
        fit = model.fit(
            start_params=start,
            method="minimize",
            min_method="trust-exact",
            gtol=_GRADIENT_TOLERANCE,
        )
        return fit.params, fit.bse


def _fit_null(patients: _Patients, covariates: np.ndarray) -> _NullFit:
    """Fit `covariates` alone. The baseline hazard is Breslow's estimator."""
    predictor = np.zeros(len(patients.time))
    if covariates.shape[1]:
        predictor = covariates @ _fit_cox(patients.time, patients.event, covariates)[0]
    risk = np.exp(predictor)
    _, time_index = np.unique(patients.time, return_inverse=True)
    risk_set = np.cumsum(np.bincount(time_index, risk)[::-1])[::-1]
    baseline = np.cumsum(np.bincount(time_index, patients.event) / risk_set)
    return _NullFit(predictor, risk * baseline[time_index])


def _fit_null_models(patients: _Patients) -> dict[str, _NullFit]:
    return {name: _fit_null(patients, terms) for name, terms in patients.covariates.items()}


def _compute_p_values(
    status: np.ndarray, patients: _Patients, null_fits: dict[str, _NullFit]
) -> pd.DataFrame:
    scores = {}
    for name, covariates in patients.covariates.items():
        residuals = (patients.event - null_fits[name].cumulative_hazard)[:, None]
        design = np.column_stack([np.ones(len(covariates)), covariates])
        scores[name] = compute_score_z(status, residuals, design)
    return combine_scores(scores)


def _estimate_hazard_ratios(
    status: np.ndarray, patients: _Patients, null_fits: dict[str, _NullFit]
) -> dict[str, float]:
    """Return one gene's counts and hazard ratios, which are NaN where a fit diverges."""
    is_known = status >= 0
    time, event, is_mutated = (v[is_known] for v in (patients.time, patients.event, status == 1))
    estimates = {}
    for name, covariates in patients.covariates.items():
        # Without an event among the mutated patients, the likelihood is greatest at a ratio of 0.
        estimates[name] = np.nan if event[is_mutated].any() else -np.inf, np.nan
        if event[is_mutated].any() and event[~is_mutated].any():
            # A category may be absent from the patients whose panel has the gene.
            columns = np.column_stack([is_mutated, orthonormalise_columns(covariates[is_known])])
            # The null fit and the ratio of observed to expected events are close to the optimum.
            predictor, hazard = (values[is_known] for values in null_fits[name])
            log_ratio = np.log(event[is_mutated].sum() / hazard[is_mutated].sum())
            start = np.append(log_ratio, np.linalg.lstsq(columns[:, 1:], predictor)[0])
            effects, errors = _fit_cox(time, event, columns, start)
            if errors[0] < _MAX_STANDARD_ERROR:
                estimates[name] = effects[0], errors[0]
    effect, error = next(iter(estimates.values()))
    return {
        "hazard_ratio": np.exp(effect),
        "ci_low": np.exp(effect - Z_95 * error),
        "ci_high": np.exp(effect + Z_95 * error),
        "hazard_ratio_unadjusted": np.exp(estimates.get("unadjusted", [np.nan])[0]),
        "patients": len(time),
        "mutated": is_mutated.sum(),
        "events_mutated": int(event[is_mutated].sum()),
    }


def _estimate_curve(patients: _Patients, is_member: np.ndarray) -> pd.DataFrame:
    """Return a group's Kaplan-Meier estimate at time 0, each event and its last follow-up."""
    from statsmodels.duration.survfunc import SurvfuncRight

    time = patients.time[is_member]
    curve = SurvfuncRight(time, patients.event[is_member])
    times = np.array([0, *curve.surv_times, time.max()])
    survival = np.append(1.0, curve.surv_prob)
    return pd.DataFrame(
        {
            "time": times,
            "survival": np.append(survival, survival[-1]),
            "at_risk": len(time) - np.searchsorted(np.sort(time), times),
        }
    )
