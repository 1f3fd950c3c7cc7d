import numpy as np
import pandas as pd
import pytest
import yaml
from running import list_logged_rules, peakdriver, read_directory_contents, replace_in_file

import peakdriver as library
from peakdriver.io.output_directory import MANIFEST_NAME
from peakdriver.io.tables import read_result


@pytest.fixture(scope="module")
def contrast(demo):
    chip = yaml.safe_load((demo / "config" / "samples.yaml").read_text())["chip"]
    treated, reference = (
        {
            name: library.call_peaks(
                [demo / path for path in chip[name]["reads"]], control=demo / chip[name]["control"]
            )
        }
        for name in ("stimulated", "factor")
    )
    files = {"fasta": demo / "data/genome.fa.gz", "genes": demo / "data/genes.gtf.gz"}
    return library.compare_conditions(treated, reference, **files)


def test_compare_conditions_writes_the_workflow_s_files_byte_for_byte(demo, contrast, tmp_path):
    contrast.write(tmp_path)
    (tmp_path / MANIFEST_NAME).unlink()
    assert read_directory_contents(tmp_path) == read_directory_contents(
        demo / "results" / "contrasts" / "stimulation"
    )


def test_find_drivers_takes_the_lost_sites(demo, contrast):
    reference = library.load_reference(demo / "data/genome.fa.gz", demo / "data/genes.gtf.gz")
    cohort = library.read_cohort(demo / "data/tumours.maf.gz", reference)
    genes = library.find_drivers(cohort, peaks=contrast.lost).regulatory.genes
    assert 0.9 * len(contrast.lost_bed) < genes["sites"].sum() <= len(contrast.lost_bed)


def test_planted_changes_are_found_and_told(demo):
    truth = read_result(demo / "truth" / "sites.tsv").sort_values("position")
    sites = read_result(demo / "results/contrasts/stimulation/sites.tsv").sort_values("position")
    paired = pd.merge_asof(sites, truth, on="position", by="chrom", direction="nearest")
    called = paired[paired["change"] != "none"]
    assert len(called) > 0.8 * np.count_nonzero(truth["log2_fold"])
    assert (np.sign(called["log2_fold_x"]) == np.sign(called["log2_fold_y"])).mean() > 0.92
    gained = (sites["change"] == "gained").sum()
    assert f"stimulation: {gained} sites gained" in (demo / "terminal.txt").read_text()


def test_a_cohort_tests_the_gained_sites(project):
    replace_in_file(
        project / "config" / "samples.yaml", "peaks: [factor]", "peaks: [stimulation/gained]"
    )
    table = "results/selection/tumours/regulatory_sites.tsv"
    ran = list_logged_rules(peakdriver(project, "run", table, "--verbose"))
    assert "count_contrast" not in ran
    changes = read_result(project / "results/contrasts/stimulation/sites.tsv")
    gained = changes.query("change == 'gained'")["position"]
    assert sorted(read_result(project / table)["position"]) == sorted(gained)
