import numpy as np
import pandas as pd
import pytest
from running import list_logged_rules, peakdriver, replace_in_file

from peakdriver import analyse_study
from peakdriver.io.tables import read_result

pytestmark = pytest.mark.slow
RESULTS = "results/studies/response"


def test_analyse_study_writes_the_workflow_s_files_byte_for_byte(demo, tmp_path, monkeypatch):
    monkeypatch.chdir(demo)
    files = {"fasta": "data/genome.fa.gz", "genes": "data/genes.gtf.gz"}
    study = analyse_study("config/libraries.csv", design="~ batch + condition", **files)
    contrast = study.test_contrast("condition", "stimulated", "resting")
    for result, directory in ((study, "."), (contrast, "contrasts/stimulated_vs_resting")):
        result.write(tmp_path / directory)
        for name in result.list_file_names():
            expected = (demo / RESULTS / directory / name).read_bytes()
            assert (tmp_path / directory / name).read_bytes() == expected, name


def test_planted_changes_are_called_and_no_library_is_flagged(demo):
    truth = read_result(demo / "truth" / "sites.tsv").sort_values("position")
    sites = read_result(demo / RESULTS / "contrasts/stimulated_vs_resting/sites.tsv")
    called = sites[sites["change"] != "none"].sort_values("position")
    paired = pd.merge_asof(called, truth, on="position", by="chrom", direction="nearest")
    assert len(called) > 0.7 * np.count_nonzero(truth["log2_fold"])
    assert (np.sign(paired["log2_fold_x"]) == np.sign(paired["log2_fold_y"])).mean() > 0.92
    assert read_result(demo / RESULTS / "libraries.tsv")["flag"].fillna("").eq("").all()


def test_a_changed_table_decodes_no_reads_and_a_cohort_takes_the_gained_sites(project):
    replace_in_file(project / "config/libraries.csv", "resting_1,", "renamed,")
    changed_set = "response/stimulated_vs_resting/gained"
    replace_in_file(project / "config/samples.yaml", "peaks: [factor]", f"peaks: [{changed_set}]")
    table = "results/selection/tumours/regulatory_sites.tsv"
    rules = list_logged_rules(peakdriver(project, "run", table, "--verbose"))
    assert "count_library" in rules
    assert "read_alignments" not in rules
    gained = read_result(project / RESULTS / "contrasts/stimulated_vs_resting/sites.tsv")
    gained = gained.query("change == 'gained'")["position"]
    assert sorted(read_result(project / table)["position"]) == sorted(gained)


def test_check_names_a_misspelt_level(project):
    replace_in_file(project / "config/samples.yaml", "stimulated, resting]", "stimulated, restng]")
    assert "Perhaps you meant resting" in peakdriver(project, "check", fails=True)
