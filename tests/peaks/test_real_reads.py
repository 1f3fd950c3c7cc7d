import numpy as np
import pandas as pd
import pytest
from reads_in_memory import split_reads

from peakdriver.io.alignments import read_alignments
from peakdriver.io.bed.regions import read_bed
from peakdriver.peaks.calling import call_sites
from peakdriver.peaks.fragments.build import make_fragments
from peakdriver.peaks.islands.candidate_regions import find_candidate_regions
from peakdriver.peaks.islands.enrichment import fit_enrichment
from peakdriver.peaks.islands.power import forecast_sites
from peakdriver.peaks.islands.tables import tabulate_islands
from peakdriver.simulate.trials import measure_disagreement, score_against_motifs


@pytest.fixture(scope="module")
def mouse(real_data):
    return read_alignments(real_data / "chip/mouse_ctcf.bed.gz")


def test_depths_equal_iranges_and_the_fit_equals_r(real_data, mouse):
    chip, control = make_fragments([[mouse]], fragment_length=200, duplicates="keep")
    candidate_regions = find_candidate_regions(chip, control)
    expected = pd.read_csv(real_data / "chip/mouse_ctcf.depths.tsv", sep="\t")
    pd.testing.assert_frame_equal(
        tabulate_islands(candidate_regions, chip.contigs).depths, expected
    )
    fit = fit_enrichment(candidate_regions, cutoff=10)
    assert fit["islands"] == 1291
    assert [fit["size"], fit["mean"]] == pytest.approx([2.907387, 14.65623], rel=1e-3)
    assert fit["log_likelihood"] == pytest.approx(-4206.021, abs=1e-3)


@pytest.mark.parametrize(
    ("suffix", "has_control", "distance"),
    [("bed.gz", True, 9), ("bedpe.gz", True, 6), ("bed.gz", False, 9), ("bedpe.gz", False, 6)],
)
def test_sites_lie_on_the_bound_motifs(real_data, suffix, distance, has_control):
    chip, control = (
        read_alignments(real_data / f"chip/human_{name}.{suffix}") for name in ("ctcf", "input")
    )
    centres = read_bed(real_data / "chip/human_ctcf_bound_motifs.bed")["centre"].to_numpy()
    score = score_against_motifs(call_sites([chip], [control] * has_control), centres)
    assert score["median_distance"] <= distance and score["motifs_found"] >= 0.99
    assert score["sites_within_150"] <= 1.04 and score["covered"] >= 0.88


def test_halves_agree_and_forecast_the_whole(mouse):
    halves = [call_sites([half]) for half in split_reads(mouse)]
    (agreement,) = measure_disagreement([half["position"].to_numpy() for half in halves])
    assert agreement["matched"] > 1200 and agreement["mean"] < 23
    full_count = len(call_sites([mouse]))
    for half in halves:
        forecast = forecast_sites(
            half["reads"].to_numpy(),
            np.log(half["p"].to_numpy()),
            half["background"].to_numpy(),
            log_threshold=np.log(half["p"].max()),
        )
        doubled = forecast.set_index("depth_multiple").loc[2]
        assert doubled["sites"] == pytest.approx(full_count, rel=0.15)
        assert doubled["low"] <= full_count <= doubled["high"]


@pytest.mark.parametrize("name", ["mouse_ctcf.bed", "human_ctcf.bed", "human_ctcf.bedpe"])
def test_a_library_against_its_other_half_has_no_sites(real_data, name):
    one, other = split_reads(read_alignments(real_data / f"chip/{name}.gz"))
    assert len(call_sites([one], [other])) <= 2


@pytest.mark.parametrize("name", ["mouse_gfp.bed.gz", "human_input.bed.gz"])
def test_controls_have_almost_no_sites(real_data, name):
    assert len(call_sites([read_alignments(real_data / "chip" / name)])) <= 10
