"""Tables of libraries, formulas and contrasts, without reads."""

import numpy as np
import pandas as pd
import pytest

from peakdriver import InputError
from peakdriver.config.library_table import read_library_table
from peakdriver.config.studies import StudySettings, check_study
from peakdriver.studies.changes import estimate_changes, shrink_log2_folds, tabulate_changes
from peakdriver.studies.formulas import parse_design

TABLE = pd.DataFrame(
    {
        "genotype": 6 * ["wt"] + 6 * ["ko"],
        "drug": 2 * ["none", "none", "low", "low", "high", "high"],
        "batch": 6 * [1, 2],
        "centre": 6 * ["x"] + 6 * ["y"],
        "age in years": [31, 58, 44, 62, 25, 39, 50, 47, 66, 29, 35, 53],
    }
).assign(library=list("abcdefghijkl"), reads=list("abcdefghijkl"))
ROWS = read_library_table(TABLE)


def read_text_table(tmp_path, text):
    (tmp_path / "libraries.csv").write_text(text)
    return read_library_table(tmp_path / "libraries.csv")


def estimate_effect(formula, terms, response):
    (comparison,) = parse_design(formula, ROWS, "test").build_comparisons(terms)
    coefficients, residuals = np.linalg.lstsq(comparison.design.matrix, response.astype(float))[:2]
    assert residuals == pytest.approx([0], abs=1e-9)
    return coefficients[-1] / comparison.span


def test_rows_of_one_library_are_its_lanes(tmp_path):
    rows = read_text_table(tmp_path, "Library;reads;control;dose\n01;a;c;1\n01;b;c;\n2;d;NA;3\n")
    assert (rows["01"].reads, rows["01"].control, rows["2"].control) == (["a", "b"], ["c"], [])
    assert rows["01"].metadata == {"dose": "1"}


def test_nf_core_controls_are_matched_by_replicate(tmp_path):
    rows = read_text_table(
        tmp_path,
        "sample,fastq_1,fastq_2,replicate,antibody,control,control_replicate\n"
        "WT,w1.bam,,1,CTCF,IN,2\nWT,w2.bam,,2,CTCF,IN,1\nIN,i1.bam,,1,,,\nIN,i2.bam,,2,,,\n",
    )
    controls = {name: row.control for name, row in rows.items()}
    assert controls == {"WT_REP1": ["i2.bam"], "WT_REP2": ["i1.bam"]}
    assert rows["WT_REP2"].metadata["condition"] == "WT"


def test_diffbind_s_sheet_is_read(tmp_path):
    text = "SampleID,Condition,bamReads,ControlID,bamControl,Peaks\nT1,Resistant,t.bam,c,c.bam,p\n"
    row = read_text_table(tmp_path, text)["T1"]
    assert (row.reads, row.control, row.metadata["Condition"]) == (
        ["t.bam"],
        ["c.bam"],
        "Resistant",
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("library,reads,group\na,x,1\na,y,2\n", "line 3: the rows of library a differ in group"),
        ("library,reads\na,x.fastq.gz\n", "FASTQ"),
        ("library,reads\na,\n", "line 2: reads is blank"),
        ("name,reads\na,x\n", "no column named library"),
        ("library,reads,size_factor\na,x,-1\n", "size_factor of a is '-1'"),
    ],
)
def test_an_invalid_table_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_text_table(tmp_path, text)


def test_a_repeated_file_and_a_partial_column_are_errors(tmp_path):
    rows = read_text_table(tmp_path, "library,reads,size_factor\na,x,1\nb,x,\n")
    errors = str(list(check_study(StudySettings(), rows, has_fasta=False, source="test")))
    assert "x is listed for b, and also for a" in errors
    assert "size_factor is blank for b" in errors


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        (["drug", "high", "none", "genotype", "wt"], 2),
        (["drug", "high", "none", "genotype", "ko"], 5),
        (["drug", "high", "none"], 3.5),
        (["Drug", "none", "low"], 0),
        (["drug", "high", "none", "genotype", "ko", "wt"], 3),
        (["age in years"], 0.01),
        (["batch", "2", "1"], 7),
    ],
)
def test_the_last_coefficient_is_the_contrast(terms, expected):
    is_high, is_knockout = TABLE["drug"] == "high", TABLE["genotype"] == "ko"
    response = 7 * TABLE["batch"] + 0.01 * TABLE["age in years"] + is_knockout
    response += is_high * (2 + 3 * is_knockout)
    formula = "~ batch + `age in years` + genotype * drug"
    assert estimate_effect(formula, terms, response) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    ("formula", "terms", "message"),
    [
        (
            "~ batch + centre + genotype",
            ["genotype"],
            "confounded: the effects of centre and genotype",
        ),
        ("~ genotipe", ["genotype"], "'genotipe'.*Perhaps you meant genotype"),
        ("~ drug", ["drug", "hihg", "none"], "'hihg'.*Perhaps you meant high"),
        ("~ drug", ["genotype"], "'genotype', which is not in the design"),
        ("~ drug + genotype", ["drug:genotype"], "cannot estimate"),
        ("~ drug(genotype)", ["drug"], "not a formula"),
        ("~ drug + {1/0}", ["drug"], "not a formula"),
        ("~ drug +", ["drug"], "not a formula"),
        ("~ drug", ["drug", "low"], "not a contrast"),
    ],
)
def test_an_invalid_design_is_named(formula, terms, message):
    with pytest.raises(InputError, match=message):
        parse_design(formula, ROWS, "test").build_comparisons(terms)


def test_thresholds_and_shrinkage_follow_the_true_changes():
    rng = np.random.default_rng(1)
    (comparison,) = parse_design("~ genotype", ROWS, "test").build_comparisons(["genotype"])
    truth = np.repeat([0, 0.5, -0.5, 2], [1200, 350, 350, 100])
    means = 40 * 2 ** np.outer(truth, comparison.design.tested_term)
    counts = rng.poisson(means * rng.gamma(25, 1 / 25, means.shape))
    estimates = estimate_changes(counts, 0 * counts, np.ones(counts.shape), comparison.design)
    table, above = (tabulate_changes(estimates, min_log2_fold=limit) for limit in (0, 0.5))
    assert (above["p"][np.abs(truth) == 0.5] < 0.05).mean() == pytest.approx(0.05, abs=0.025)
    assert (above["q"][truth == 2] < 0.05).all()
    shrunken_error = np.mean((shrink_log2_folds(table) - truth) ** 2)
    assert shrunken_error < 0.8 * np.mean((table["log2_fold"] - truth) ** 2)
