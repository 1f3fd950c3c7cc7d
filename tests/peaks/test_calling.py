from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from reads_in_memory import build_reads, split_reads

from peakdriver.config.peaks import PeakSettings
from peakdriver.errors import InputError
from peakdriver.io.alignments import read_alignments
from peakdriver.io.contigs import Contigs, position_of, to_locus
from peakdriver.io.store import scratch
from peakdriver.peaks.calling import call_peaks, call_sites
from peakdriver.peaks.fragments import chunks
from peakdriver.peaks.fragments.build import align_sample_contigs, make_fragments
from peakdriver.report.sample.section import describe_sample
from peakdriver.simulate.reads import draw_spaced_sites, simulate_landscape, simulate_library
from peakdriver.simulate.regions import plant_marks, simulate_marked_library
from peakdriver.simulate.trials import find_nearest_site

GENOME = Contigs(["chr1"], np.array([1_000_000]))
SITES = draw_spaced_sites(GENOME, 60)


def simulate_reads(seed=1, reads=50):
    landscape = simulate_landscape(GENOME)
    return simulate_library(landscape, background=8000, sites=SITES, site_reads=reads, seed=seed)


@pytest.fixture(scope="module")
def chip(tmp_path_factory):
    path = tmp_path_factory.mktemp("reads") / "chip.bed"
    simulate_reads().write_bed(path)
    return path


def test_settings_have_the_defaults_of_the_config(chip):
    assert call_peaks(chip).settings.extract(PeakSettings) == PeakSettings()


@pytest.mark.parametrize(("shape", "widths"), [("regions", (800, 3000)), ("domains", (2e4, 8e4))])
def test_call_sites_gives_the_peaks_of_call_peaks_for_any_shape(tmp_path, shape, widths):
    landscape, paths = simulate_landscape(GENOME), [tmp_path / "chip.bed", tmp_path / "input.bed"]
    marks = plant_marks(
        GENOME, widths=widths, folds=(8, 12), genome_fraction=widths[0] / 1e5 + 0.03
    )
    simulate_marked_library(landscape, marks, fragments=20_000).write_bed(paths[0])
    simulate_library(landscape, background=20_000, seed=2).write_bed(paths[1])
    peaks = call_peaks(paths[0], control=paths[1])
    table = call_sites(*map(read_alignments, paths))
    assert peaks.qc["shape"] == shape and len(table) > 2
    pd.testing.assert_frame_equal(table[peaks.regions.columns], peaks.regions)
    assert table["position"].between(table["ci_low"], table["ci_high"]).all()


def test_a_path_a_list_and_reads_in_memory_give_the_same_sites(chip):
    sites = call_peaks(chip).sites
    assert find_nearest_site(SITES, sites["position"].to_numpy())[1].max() < 30
    pd.testing.assert_frame_equal(call_peaks([(str(chip),)], threads=2).sites, sites)
    pd.testing.assert_frame_equal(call_sites(read_alignments(chip)), sites)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"profile": "gama"}, "profile is 'gama'"),
        ({"fdr": 5}, "fdr is 5"),
        ({"duplicates": "drop"}, "duplicates is 'drop'"),
        ({"fragment_length": 5}, "fragment_length is 5"),
        ({"profil": "gamma"}, "profil"),
        ({"threads": 0}, "threads is 0"),
    ],
)
def test_wrong_settings_are_rejected(chip, arguments, message):
    with pytest.raises(InputError, match=message):
        call_peaks(chip, **arguments)
    with pytest.raises(InputError, match=message):
        call_sites([read_alignments(chip)], **arguments)


def test_wrong_files_are_rejected(chip):
    for arguments, message in [
        ({"control": chip}, "twice"),
        ({"control": "absent.bam"}, "absent.bam"),
        ({"known_sites": "CANNTG"}, "needs the genome"),
        ({"regions": "chr1:900-100"}, "empty"),
    ]:
        with pytest.raises(InputError, match=message):
            call_peaks(chip, **arguments)
    with pytest.raises(InputError, match="are not reads"):
        call_sites(str(chip))


def test_a_blacklist_file_removes_its_reads_and_sites(chip, tmp_path):
    path = tmp_path / "blacklist.bed"
    path.write_text("1\t200000\t500000\n1\t0\t250000\nchrUn\t0\t90\n")
    positions = call_peaks(chip, blacklist=path).sites["position"].to_numpy()
    assert positions.min() >= 500_000 and find_nearest_site(SITES[30:], positions)[1].max() < 30
    peaks = call_peaks(chip, blacklist=path, duplicates="keep")
    assert peaks.qc["replicates"][0]["blacklisted"] == (read_alignments(chip).loci < 500_000).sum()


@pytest.mark.slow
def test_a_bed_of_known_sites_names_the_bound_ones(chip, tmp_path):
    path, decoys = tmp_path / "known.bed", SITES + 60
    path.write_text("".join(f"chr1\t{c - 5}\t{c + 5}\tm\t0\t-\n" for c in [*decoys, *SITES]))
    peaks = call_peaks(chip, known_sites=path)
    assert np.isin(SITES, peaks.sites["position"]).all()
    bound = peaks.known_sites.query("probability > 0.5")
    assert bound["start"].tolist() == (SITES - 5).tolist() and set(bound["strand"]) == {"-"}


@pytest.mark.slow
def test_the_report_lists_every_control_even_without_a_site(chip, tmp_path):
    controls = [tmp_path / f"input_{seed}.bed" for seed in (2, 3)]
    for seed, path in enumerate(controls, 2):
        simulate_reads(seed).write_bed(path)
    peaks = call_peaks(chip, control=controls)
    assert peaks.forecast.empty and not peaks.power.empty
    peaks.write(tmp_path / "peaks" / "a", coverage=False)
    settings = peaks.settings
    describe_sample(tmp_path, "a", settings=settings).save(tmp_path / "section.json")
    text = (tmp_path / "section.json").read_text()
    assert "No binding site" in text and all(path.name in text for path in controls)


def test_samples_can_share_one_numbering_of_contigs():
    one = simulate_reads()
    on_chr2 = replace(one, contigs=Contigs(["2"], GENOME.lengths))
    both = Contigs(["chr1", "chr2"], np.full(2, 1_000_000))
    on_both_contigs = replace(one, contigs=both, starts=one.starts + to_locus(1, 0))
    first, second = (
        make_fragments([[build_reads(reads)]])[0] for reads in (on_chr2, on_both_contigs)
    )
    assert not np.array_equal(first.centres, second.centres)
    renumbered, unchanged = align_sample_contigs([first, second])
    assert renumbered.contigs == unchanged.contigs and np.array_equal(
        renumbered.centres, unchanged.centres
    )
    assert np.array_equal(position_of(renumbered.centres), first.centres)


@pytest.mark.parametrize(("assay", "paired"), [("chip", False), ("atac", True)])
def test_chunks_and_temporary_files_do_not_change_the_fragments(monkeypatch, assay, paired):
    landscape = simulate_landscape(Contigs(["chr1", "chrM", "scaffold"], np.array([10**6] * 3)))
    library = simulate_library(landscape, background=20_000, sites=SITES, site_reads=400)

    def build_fragments():
        lanes = split_reads(build_reads(library, paired=paired))
        return make_fragments([lanes], assay=assay)[0]

    expected = build_fragments()
    assert expected.outlier_contigs == [1] and expected.libraries[0].duplicates > 1000
    monkeypatch.setattr(chunks, "CHUNK_SIZE", 100)
    monkeypatch.setattr(scratch, "MIN_SPILLED_BYTES", 1)
    with scratch.spill_large_arrays():
        actual = build_fragments()
    assert np.array_equal(actual.centres, expected.centres)
    assert np.array_equal(actual.codes, expected.codes)
    assert actual.libraries == expected.libraries
