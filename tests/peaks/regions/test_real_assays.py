import numpy as np
import pytest
from regions import INPUTS, SAMPLES, count_null_calls

from peakdriver.config.peaks import PeakSettings
from peakdriver.genomics.intervals import sum_interval_lengths
from peakdriver.io.alignments import read_alignments
from peakdriver.peaks.fragments.build import make_fragments
from peakdriver.peaks.pipeline import find_enrichment, fit_sample
from peakdriver.simulate.regions import count_shared_bases

SHAPES = {
    "sites": ["CTCF", "Reb1", "CEBPB", "ZNF143", "GAF", "ER"],
    "regions": ["H3K4me3", "ATAC", "CUT&RUN"],
    "domains": ["H3K27me3", "H3K36me3"],
}


def load_fragments(directory, name):
    reads, control, _ = SAMPLES[name]
    controls = [read_alignments(directory / control)] if control else []
    return make_fragments([[read_alignments(directory / reads)]], controls)


def infer_peak_type(chip, control):
    return find_enrichment(chip, control, shape="auto", genome=None, threads=1).peak_type.name


@pytest.mark.parametrize(("name", "shape"), [(n, s) for s in SHAPES for n in SHAPES[s]])
def test_each_assay_has_its_shape_even_if_thinned_and_without_control(real_data, name, shape):
    chip, control = load_fragments(real_data, name)
    assert infer_peak_type(chip, control) == shape
    thinned = chip[np.random.default_rng(1).random(len(chip)) < 0.4]
    assert infer_peak_type(thinned, control[:0]) == shape


def test_the_two_broad_marks_cover_much_and_exclude_each_other(real_data):
    samples = [
        fit_sample(*load_fragments(real_data, name), PeakSettings()) for name in SHAPES["domains"]
    ]
    marks = [(peaks.starts, peaks.ends) for peaks in (one.select_peaks(0.05) for one in samples)]
    repressed, transcribed = map(sum_interval_lengths, marks)
    # MACS3 3.1.0 --broad covers this many bases.
    assert repressed > 281_000 and transcribed > 329_000
    assert count_shared_bases(*marks) < 0.05 * min(repressed, transcribed)


@pytest.mark.parametrize("name", INPUTS)
def test_an_input_against_its_other_half_gives_almost_no_peaks(real_data, name):
    calls = count_null_calls(real_data / name)
    assert calls["regions"] <= 2 and calls["domains"] == 0
