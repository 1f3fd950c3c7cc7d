"""Run a differential test on all genes, and tabulate the results."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.special import expit, ndtri

from peakdriver.errors import InputError, suggest_name
from peakdriver.selection.differential.burden import add_q_values, combine_p_values
from peakdriver.selection.differential.comparisons import run_simple_tests
from peakdriver.selection.differential.expected_counts import estimate_dosage
from peakdriver.selection.differential.fitting import Z_95, GeneData, GeneEstimates, fit_genes
from peakdriver.selection.differential.likelihood import MODELS, Driver
from peakdriver.selection.differential.negative_control import (
    NegativeControl,
    check_common_shift,
    check_neutral_mutations,
    recalibrate_p_values,
)
from peakdriver.selection.question import MIN_TUMOUR_COUNT, Design
from peakdriver.selection.results import GeneSelection
from peakdriver.selection.weights.model import Weights, list_selected_genes

BURDEN_COLUMNS = ("p_adjusted", "p_unadjusted", "effect_unadjusted", "burden_dependent")
COLUMNS = (
    *("gene", "effect", "ci_low", "ci_high", "p", "q", "level", "reference", "tumours", "mutated"),
    *("converged", "detectable_effect", "likelihood_ratio", "p_fisher", "p_binomial"),
    "p_regression",
    *BURDEN_COLUMNS,
)
LEVEL_COLUMNS = (
    *("gene", "level", "tumours", "mutated", "effect", "ci_low", "ci_high", "selection"),
    "effect_unadjusted",
)
DRIVER_COLUMNS = ("gene", "tumour", "phenotype", "mutations", "driver_probability")
_EFFECTS = ("effect", "ci_low", "ci_high")
#: The z-score of an effect that a test at p < 0.05 detects with 80% power.
DETECTABLE_Z_SCORE = Z_95 + ndtri(0.8)


class DifferentialTables(NamedTuple):
    """A row per mutated gene; and for those with a q, a row per level and per mutated tumour."""

    genes: pd.DataFrame
    levels: pd.DataFrame
    drivers: pd.DataFrame


class DifferentialResult(NamedTuple):
    """A test's `tables`, and its negative `control`, which is None if the test was skipped."""

    tables: DifferentialTables
    control: NegativeControl | None


def find_differential_genes(weights: Weights, design: Design, **options: Any) -> DifferentialTables:
    """Return the tables of `run_differential_test(weights, design, **options)`."""
    return run_differential_test(weights, design, **options).tables


def run_differential_test(
    weights: Weights,
    design: Design,
    *,
    family: np.ndarray,
    selection: pd.DataFrame,
    only_family: bool = False,
    model: str = "driver",
    fit_scale: bool = True,
    fdr: float = 0.1,
    control: NegativeControl | None = None,
    coding: GeneSelection | None = None,
    threads: int = 1,
) -> DifferentialResult:
    """Test every gene that has a nonsynonymous mutation in the tumours of `design`.

    Args:
        weights: From `assemble_weights`, or for binding sites from `compute_element_weights`.
        design: The phenotype and its covariates, from `pose_question`.
        family: Names of the genes that q corrects for, which must be chosen without looking at
            the phenotype. The others' q is NaN.
        selection: `gene`, `p` and `q` of the test for any selection. It keeps a random excess of
            passengers, which follows burden and chromosome dosage, from being called drivers.
        only_family: Leave the other genes out.
        model: "driver", "mixture" or "groups".
        fit_scale: Whether "mixture" fits one scale of the weights for each gene.
        fdr: The false discovery rate at which `burden_dependent` is decided.
        control: The negative control of the single genes, if the rows of `weights` are gene sets.
            By default it is run on `weights`.
        coding: If the rows of `weights` are non-coding elements, the cohort's coding genes, which
            show which groups have incomplete coverage.
        threads: Changes no result.

    Returns:
        The tables of `differential/`, and the negative control. An effect is a natural log, per
        unit of the phenotype or against its reference level.
    """
    if model not in MODELS:
        raise InputError(
            "model", f"there is none named {model!r}", suggest_name(model, list(MODELS))
        )
    empty_tables = DifferentialTables(
        *(pd.DataFrame(columns=names) for names in (COLUMNS, LEVEL_COLUMNS, DRIVER_COLUMNS))
    )
    if design.skipped:
        return DifferentialResult(empty_tables, None)
    dosage = estimate_dosage(weights, design)
    is_driver = np.isin(weights.names, list_selected_genes(selection))
    in_family = np.isin(weights.names, family)
    is_reported = is_fitted = in_family | (not only_family)
    runs_control = control is None
    if control is None:
        coding_control = _check_coding_genes(coding, design) if coding else None
        control = check_neutral_mutations(weights, design, dosage, is_driver, coding_control)
        # The control needs every selected gene's effect, whichever genes are reported.
        is_fitted = (is_reported | is_driver) & ~control.is_withheld
    data = _collect_gene_data(weights, design, is_fitted)
    if data is None:
        return DifferentialResult(empty_tables, control)

    names, in_family, is_driver = (
        values[data.genes] for values in (weights.names, in_family, is_driver)
    )
    fit = partial(fit_genes, data=data, dosage=dosage, is_driver=is_driver, threads=threads)
    estimates, carriers = fit(
        weights,
        design,
        model=MODELS[model],
        fit_scale=fit_scale and model == "mixture",
        in_family=in_family,
    )
    if not design.burden_adjusted:
        any_selection = selection.set_index("gene")["p"].reindex(names).to_numpy()
        estimates = estimates._replace(p=np.fmax(estimates.p, any_selection))
    fits = {"adjusted" if design.adjust_for_burden else "unadjusted": estimates}
    if design.adjust_for_burden == "both":
        # The other models scale drivers with the passenger rate, which is itself an adjustment.
        fits["unadjusted"], _ = fit(
            weights,
            design.drop_burden_terms(),
            model=Driver,
            fit_scale=False,
            in_family=np.zeros_like(in_family),
            use_signature=False,
            profile_intervals=False,
        )
    counts, level = data.count_mutations(len(design.tumours)), weights.level[design.tumours]
    # The check of a shift assumes that most selected genes have no effect, unlike between tissues.
    if runs_control and any(part.natural_variance == 0 for part in weights.control.values()):
        mutated_count = np.diff(counts.indptr) * is_driver
        control = check_common_shift(control, design, level, fits, mutated_count)

    table = _describe_genes(design, data, counts, estimates, level).assign(gene=names)
    table = table.assign(**_describe_burden_tests(design, fits, estimates, control))
    table = add_q_values(table.assign(p=combine_p_values(table)), in_family, fdr=fdr)
    table = table[is_reported[data.genes]].sort_values(["p", "gene"], ignore_index=True)
    levels = _describe_levels(design, data, counts, estimates, names, model)
    if design.levels and "unadjusted" in fits:
        levels["effect_unadjusted"] = np.pad(fits["unadjusted"].effect, ((0, 0), (1, 0))).ravel()
    levels = levels[levels["gene"].isin(family)].reindex(columns=LEVEL_COLUMNS)
    tables = DifferentialTables(
        table[list(COLUMNS)],
        levels.reset_index(drop=True),
        _describe_drivers(design, names, counts, carriers),
    )
    return DifferentialResult(tables, control)


def _check_coding_genes(coding: GeneSelection, design: Design) -> NegativeControl:
    weights = coding.weights
    is_driver = np.isin(weights.names, list_selected_genes(coding.genes))
    return check_neutral_mutations(weights, design, estimate_dosage(weights, design), is_driver)


def _collect_gene_data(weights: Weights, design: Design, is_fitted: np.ndarray) -> GeneData | None:
    """Return the genes that can be tested, with their mutations; None if there are none."""
    position = np.full(len(weights.level), -1)
    position[design.tumours] = np.arange(len(design.tumours))
    mutations = weights.mutations.assign(tumour=position[weights.mutations["tumour"]])
    panel, compared = np.zeros(len(design.tumours), int), np.ones((len(is_fitted), 1), bool)
    if weights.coverage:
        panel, compared = weights.coverage.panel[design.tumours], weights.coverage.compared
        is_fitted = is_fitted & _find_comparable_genes(compared, panel, design.phenotype)
    mutations = mutations[(mutations["tumour"] >= 0) & is_fitted[mutations["gene"]]]
    if mutations.empty:
        return None
    genes, row = np.unique(mutations["gene"], return_inverse=True)
    return GeneData(genes, mutations.assign(gene=row), panel, compared[genes])


def _find_comparable_genes(
    compared: np.ndarray, panel: np.ndarray, phenotype: np.ndarray
) -> np.ndarray:
    """Return a mask of the genes that are callable in enough tumours of differing phenotype."""
    patterns, pattern = np.unique(compared, axis=0, return_inverse=True)
    is_usable = [
        is_compared.sum() >= MIN_TUMOUR_COUNT and np.ptp(phenotype[is_compared], axis=0).any()
        for is_compared in patterns[:, panel]
    ]
    return np.array(is_usable)[pattern]


def _describe_genes(
    design: Design,
    data: GeneData,
    counts: csr_array,
    estimates: GeneEstimates,
    level: np.ndarray,
) -> pd.DataFrame:
    """Return a row for each gene. Of several levels, it has the one with the largest Wald z."""
    rows, reported_column = np.arange(len(data.genes)), estimates.wald_z.argmax(axis=1)
    error = 1 / np.sqrt(estimates.information[rows, reported_column])
    tumours = data.sum_over_tumours(np.ones((len(level), 1)))[:, 0].astype(int)
    simple_tests = run_simple_tests(counts, design.phenotype, design.covariates, level)
    # The simple tests would take a tumour that was not sequenced for an unmutated one.
    simple_tests.loc[tumours < len(level)] = np.nan
    return simple_tests.assign(
        **{
            name: getattr(estimates, name)[rows, reported_column] / design.unit for name in _EFFECTS
        },
        level=np.array(design.levels)[reported_column + 1] if design.levels else None,
        reference=design.levels[0] if design.levels else None,
        tumours=tumours,
        mutated=np.diff(counts.indptr),
        converged=estimates.converged,
        detectable_effect=DETECTABLE_Z_SCORE * error / design.unit,
        likelihood_ratio=estimates.likelihood_ratio,
    )


def _describe_burden_tests(
    design: Design,
    fits: dict[str, GeneEstimates],
    estimates: GeneEstimates,
    control: NegativeControl,
) -> dict[str, Any]:
    """Return `p_adjusted`, `p_unadjusted` and `effect_unadjusted`; NaN for a test not in `fits`."""
    reported_column = estimates.wald_z.argmax(axis=1)
    columns: dict[str, Any] = dict.fromkeys(BURDEN_COLUMNS[:3], np.nan)
    for name, fit in fits.items():
        columns[f"p_{name}"] = recalibrate_p_values(
            control, fit, reported_column, is_adjusted=name == "adjusted"
        )
    if "unadjusted" in fits:
        effects = fits["unadjusted"].effect
        columns["effect_unadjusted"] = (
            effects[np.arange(len(reported_column)), reported_column] / design.unit
        )
    return columns


def _describe_levels(
    design: Design,
    data: GeneData,
    counts: csr_array,
    estimates: GeneEstimates,
    names: np.ndarray,
    model: str,
) -> pd.DataFrame:
    """The reference level comes first. `selection` is at the mean of the covariates."""
    if not design.levels:
        return pd.DataFrame(columns=LEVEL_COLUMNS)
    indicators = design.build_level_indicators()
    effects = {name: np.pad(getattr(estimates, name), ((0, 0), (1, 0))) for name in _EFFECTS}
    centred = effects["effect"] - effects["effect"] @ indicators.mean(axis=0)[:, None]
    predictor = (estimates.intercept[:, None] + centred).ravel()
    return pd.DataFrame(
        {
            "gene": np.repeat(names, len(design.levels)),
            "level": np.tile(design.levels, len(names)),
            "tumours": data.sum_over_tumours(indicators).ravel().astype(int),
            "mutated": ((counts > 0) @ indicators).ravel().astype(int),
            **{name: values.ravel() for name, values in effects.items()},
            "selection": np.exp(predictor) if model == "groups" else expit(predictor),
        }
    )


def _describe_drivers(
    design: Design, names: np.ndarray, counts: csr_array, carriers: pd.DataFrame
) -> pd.DataFrame:
    if carriers.empty:
        return pd.DataFrame(columns=DRIVER_COLUMNS)
    gene, tumour, probability = (column.to_numpy() for _, column in carriers.items())
    values = names[gene], design.names[tumour], design.labels[tumour], counts[gene, tumour]
    return pd.DataFrame(dict(zip(DRIVER_COLUMNS, (*values, probability), strict=True)))
