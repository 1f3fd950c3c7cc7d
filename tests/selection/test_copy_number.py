from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from copy_number_survival import COPY_NUMBER_NULLS, find_tcga_drivers, run_copy_number_null
from scipy.stats import fisher_exact
from statsmodels.api import Logit

from peakdriver.api.results import Reference
from peakdriver.config.cohorts import CopyNumberThresholds
from peakdriver.config.selection import DifferentialTest
from peakdriver.errors import InputError
from peakdriver.io.contigs import Contigs, to_locus
from peakdriver.selection.association import (
    combine_scores,
    compute_score_z,
    estimate_log_odds_ratios,
)
from peakdriver.selection.cohort import Cohort
from peakdriver.selection.copy_number.differential import run_copy_number_test
from peakdriver.selection.copy_number.gene_calling import load_copy_number
from peakdriver.selection.phenotype_design import build_test_design

CONTIGS = Contigs([*map(str, range(1, 21)), "X"], np.full(21, 100_000_000))
SEGMENT_COLUMNS = ["Sample", "Chromosome", "Start", "End", "Segment_Mean"]


def build_cohort(tumour_count):
    """Gene G{10c + k} lies on contig index c, from 10k Mb, and is 10 kb long."""
    names = pd.Series([f"T{index}" for index in range(tumour_count)])
    start = to_locus(np.arange(210) // 10, np.arange(210) % 10 * 10_000_000)
    return Cohort(
        pd.DataFrame(),
        pd.DataFrame({"tumour": names, "patient": names, "burden": 10}),
        pd.DataFrame({"subtype": names.index % 2}).astype("str"),
        np.ones((210, 1, 1)),
        genes=pd.DataFrame(
            {"gene": [f"G{index}" for index in range(210)], "start": start, "end": start + 10_000}
        ),
    )


def add_copy_number(cohort, table):
    copy_number = load_copy_number(table, cohort, CONTIGS, CopyNumberThresholds())
    return replace(cohort, copy_number=copy_number)


@pytest.fixture(scope="module")
def planted():
    """Events follow each tumour's instability. G0 and G1 are also amplified in subtype 1."""
    rng, cohort = np.random.default_rng(1), build_cohort(400)
    instability = rng.beta(1, 3, 400)
    calls = np.where(rng.random((210, 400)) < instability, rng.choice([-1, 1], (210, 400)), 0)
    calls *= 1 + (rng.random((210, 400)) < 0.2)
    calls[:2, (np.arange(400) % 2 == 1) & (rng.random(400) < 0.3)] = 2
    table = pd.DataFrame(calls, cohort.genes["gene"], cohort.tumours["tumour"])
    return add_copy_number(cohort, table)


def test_segments_give_each_genes_events_and_the_fraction_altered():
    rows = [
        ("T0", "chr1", 1, 5000, 1.4),
        ("T0", "chr1", 5001, 100_000_000, 0.0),
        ("T0", "chr2", 1, 9000, -0.9),
        ("T0", "chr2", 9001, 100_000_000, 0.1),
        ("T0", "chr23", 1, 100_000_000, -1.0),
        # The same depth is the loss of one copy in a tumour whose broad losses reach it.
        ("T1", "chr1", 1, 100_000_000, -0.9),
        ("T1", "chr2", 1, 9000, -0.9),
        ("T1", "chr2", 10_000_001, 10_000_500, -2.5),
    ]
    cohort = add_copy_number(build_cohort(3), pd.DataFrame(rows, columns=SEGMENT_COLUMNS))
    table = cohort.copy_number.tabulate_genes().query("amplified + deleted > 0")
    expected = [["G0", 2, 1, 0], ["G10", 2, 0, 1], ["G11", 2, 0, 1]]
    assert table[["gene", "tumours", "amplified", "deleted"]].to_numpy().tolist() == expected
    np.testing.assert_allclose(cohort.copy_number.fraction_altered, [0, 0.5], atol=1e-4)
    assert cohort.copy_number.summary["tumours_without_data"] == 1


@pytest.mark.parametrize(
    ("row", "cause"),
    [(("T0", "1", 1, 103_000_000, 0), "different genome builds"), (("A", "1", 1, 9, 0), "none of")],
)
def test_segments_of_another_build_or_cohort_are_rejected(row, cause):
    with pytest.raises(InputError, match=cause):
        add_copy_number(build_cohort(3), pd.DataFrame([row], columns=SEGMENT_COLUMNS))


def test_only_the_planted_amplicon_differs(planted):
    events, summary = run_copy_number_test(planted, DifferentialTest(phenotype="subtype"), seed=1)
    significant = events[events["q"] < 0.05]
    assert set(significant["gene"] + significant["event"]) == {"G0amplification", "G1amplification"}
    assert (significant["ci_low"] > 1).all()
    assert summary["negative_control"]["passed"]


def test_a_lone_event_is_not_adjusted_away():
    cohort = build_cohort(100)
    calls = [2 * (np.arange(100) % 4 == 1), np.zeros(100, int)]
    cohort = add_copy_number(cohort, pd.DataFrame(calls, ["G0", "G50"], cohort.tumours["tumour"]))
    events = run_copy_number_test(cohort, DifferentialTest(phenotype="subtype"), seed=1).events
    assert events["gene"].tolist() == ["G0"]
    assert events["p"][0] < 1e-6


@pytest.mark.slow
@pytest.mark.parametrize("null", COPY_NUMBER_NULLS)
def test_null_phenotypes_are_calibrated(planted, null):
    events = pd.concat(run_copy_number_null(planted, null, seed) for seed in range(4))
    assert (events["p"] < 0.05).mean() <= 0.06
    if null == "follows FGA":
        assert (events["p_unadjusted"] < 0.05).mean() > 0.2


def test_an_amplification_as_phenotype_excludes_its_chromosome_and_adjusts_for_instability(planted):
    test = DifferentialTest(amplified="g0")
    design = build_test_design(planted, test)
    assert design.levels == ["not amplified", "amplified"]
    assert (design.phenotype > 0).sum() == (planted.copy_number.calls[0] == 2).sum()
    assert design.burden_term_count > 0
    assert "1" not in set(run_copy_number_test(planted, test, seed=1).events["chrom"])
    with pytest.raises(InputError, match="no gene ERBB2"):
        build_test_design(planted, DifferentialTest(deleted="ERBB2"))


def test_effects_and_p_agree_with_logistic_regression_and_the_exact_test():
    rng = np.random.default_rng(2)
    group, covariate = (np.arange(600) < 60) * 1.0, rng.normal(size=600)
    status = (rng.random(600) < 0.03 + 0.2 * group).astype(np.int8)
    status[-50:] = -1
    covariates, is_known = np.column_stack([np.ones(600), covariate]), status >= 0
    fit = Logit(status[is_known], np.column_stack([covariates, group])[is_known]).fit(disp=False)
    effects, errors = estimate_log_odds_ratios(status[None], group[:, None], covariates)
    np.testing.assert_allclose(
        [effects[0, 0], errors[0, 0]], [fit.params[2], fit.bse[2]], rtol=0.03
    )
    z = compute_score_z(status[None], group[:, None], covariates[:, :1])
    exact_p = fisher_exact(pd.crosstab(group[is_known], status[is_known])).pvalue
    assert np.log10(combine_scores({"unadjusted": z})["p"][0] / exact_p) == pytest.approx(
        0, abs=0.7
    )


@pytest.mark.slow
def test_erbb2_amplification_differs_by_her2_status(human, real_data):
    segments = real_data / "somatic/copy_number/BRCA.seg.gz"
    reference = Reference(human.genome, human.reference)
    drivers = find_tcga_drivers(real_data, reference, "BRCA", copy_number=segments)
    top = drivers.test_copy_number("her2_ihc_positive").events.iloc[0]
    assert (top["gene"], top["event"]) == ("ERBB2", "amplification")
    assert top["effect"] > 0 and top["q"] < 1e-20
