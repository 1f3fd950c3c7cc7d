import pytest
import yaml

from peakdriver.config.contrasts import merge_peak_settings
from peakdriver.config.loading import load_project
from peakdriver.errors import InputError
from peakdriver.io.contig_patterns import find_spike_in

CHIP = {
    "wt": {"reads": ["1.bam", "2.bam"]},
    "ko": {"reads": ["3.bam", "4.bam"]},
    "lone": {"reads": "5.bam"},
    "other": {"reads": "6.bam"},
    "again": {"reads": "./1.bam"},
    "gamma": {"reads": "5.bam", "profile": "gamma"},
    "normal": {"reads": "6.bam", "profile": "normal"},
    "strict": {"reads": "6.bam", "min_mapq": 30},
}


def load_contrast(directory, peaks=(), **entry):
    sheet = {
        "chip": CHIP,
        "contrasts": {"x": {"treated": "ko", "reference": "wt", **entry}},
        "cohorts": {"c": {"mutations": "c.maf", "peaks": list(peaks)}},
    }
    for name in [*(f"{number}.bam" for number in range(1, 7)), "c.maf", "g.fa", "g.gtf"]:
        (directory / name).touch()
    (directory / "sheet.yaml").write_text(yaml.safe_dump(sheet))
    return load_project({"samples": "sheet.yaml", "reference": {"fasta": "g.fa", "genes": "g.gtf"}})


@pytest.fixture(autouse=True)
def change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_contrast_gets_its_defaults_and_may_feed_a_cohort(tmp_path):
    contrast = load_contrast(tmp_path, ["x/gained", "x/lost"], blocks=[1, 2, 1, 2]).contrasts["x"]
    assert contrast.treated == ["ko"]
    assert contrast.blocks == ["1", "2", "1", "2"]
    assert (contrast.normalise, contrast.fdr) == ("auto", 0.05)


def test_spike_in_patterns():
    contigs = ["chr2", "chr21", "dm6_2L", "dm6_X"]
    for pattern in ("dm6_*", "^dm6_", "dm6_.*"):
        assert find_spike_in(pattern, contigs) == [2, 3]
    for pattern, matches in {"sacCer(": "none", "*": "all"}.items():
        with pytest.raises(InputError, match=f"matches {matches}"):
            find_spike_in(pattern, contigs)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"treated": "kno"}, "'kno', which is not a chip sample"),
        ({"treated": ["ko", "wt"]}, "names wt twice"),
        ({"treated": "again"}, "among the reads of both again and wt"),
        ({"treated": "strict"}, "differ in min_mapq"),
        ({"blocks": ["a", "b"]}, "2 blocks for 2 treated and 2 reference"),
        ({"blocks": ["a", "a", "b", "b"]}, "blocks determine the condition"),
        ({"blocks": ["a", "b", "c", "d"]}, "blocks determine the condition"),
        ({"normalise": "spike_in"}, "does not name its contigs"),
        ({"treated": "lone", "reference": "other", "peaks": ["x/lost"]}, "too few replicates"),
        ({"peaks": ["x/up"]}, "NAME/gained"),
    ],
)
def test_a_design_that_cannot_be_tested_is_refused(tmp_path, entry, message):
    with pytest.raises(InputError, match=message):
        load_contrast(tmp_path, **entry)


def test_any_sample_s_profile_applies_to_the_pool_unless_another_differs(tmp_path):
    project = load_contrast(tmp_path, reference=["wt", "gamma"])
    assert merge_peak_settings([project.chip["wt"], project.chip["gamma"]]).profile == "gamma"
    with pytest.raises(InputError, match="differ in profile"):
        load_contrast(tmp_path, reference=["normal", "gamma"])
