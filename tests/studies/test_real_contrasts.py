import numpy as np
import pandas as pd
import pytest

from peakdriver import InputError, call_peaks, compare_conditions
from peakdriver.io.tables import read_result
from peakdriver.studies.changes import estimate_changes, tabulate_changes
from peakdriver.studies.design import build_design


def test_mixed_genotypes_call_nearly_nothing_and_true_ones_differ(real_data):
    directory = real_data / "assays/ecoli"
    a1, a2, b1, b2 = (
        call_peaks(
            directory / f"{n}_chip.frag.bed.gz", control=directory / f"{n}_input.frag.bed.gz"
        )
        for n in ("A_rep1", "A_rep2", "B_rep1", "B_rep2")
    )

    def count_calls(treated, reference):
        return (compare_conditions(treated, reference).sites["q"] < 0.05).sum()

    assert count_calls([a1, b1], [a2, b2]) <= 2
    assert count_calls([a1, a2], [b1, b2]) >= 20
    with pytest.raises(InputError, match="among the reads of both"):
        compare_conditions(a1, [a1, b1])


def compare_files(directory, treated, reference):
    sides = (call_peaks(sorted(directory.glob(f"{name}_*"))) for name in (treated, reference))
    return compare_conditions(*sides)


def test_the_signs_of_diffbind_s_er_sites(real_data):
    sites = compare_files(real_data / "assays/er", "BT474", "MCF7").sites
    known = pd.read_csv(real_data / "assays/er/galaxy_diffbind_result.bed", sep="\t", header=None)
    for start, end, fold in known[[1, 2, 8]].itertuples(index=False):
        inside = sites[sites["position"].between(start, end)]
        strongest = (inside["treated"] + inside["reference"]).idxmax()
        assert np.sign(sites["log2_fold"][strongest]) == np.sign(fold)


def test_a_set1_mutant_loses_h3k4me3(real_data):
    summary = compare_files(real_data / "assays/yeast_h3k4me3", "mutant", "wt").summary
    assert summary["global_shift"]["log2_fold"] < 0
    assert summary["lost"] >= 3 * max(summary["gained"], 1)
    assert summary["copy_number"]["features"] == 0


def test_folds_follow_diffbind_s_on_its_counts(real_data):
    sheet = read_result(real_data / "assays/er/tamoxifen_samples.tsv")
    table = read_result(real_data / "assays/er/tamoxifen_counts_and_result.tsv.gz")
    chip, control = (table[sheet["ID"] + end].to_numpy() for end in ("", "_control"))
    counts = np.maximum(chip - control, 0)
    exposure = np.tile(sheet["Reads"] / sheet["Reads"].mean(), (len(table), 1))
    design = build_design(list(sheet["Condition"] == "Resistant"), list(sheet["Tissue"]))
    ours = tabulate_changes(estimate_changes(counts, 0 * counts, exposure, design))
    called = table["padj"] < 0.05
    assert (np.sign(ours["log2_fold"]) == np.sign(table["fold"]))[called].mean() > 0.99
    assert (ours["q"] < 0.05)[called].mean() > 0.6
