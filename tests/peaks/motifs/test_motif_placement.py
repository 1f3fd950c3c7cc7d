"""Motifs are planted, and must be found and used; sequence without them must change nothing."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from peakdriver.errors import InputError
from peakdriver.io.motifs import MotifMatrix, format_meme, read_motifs
from peakdriver.peaks.calling import call_peaks
from peakdriver.peaks.motifs.names import compute_similarity
from peakdriver.report.sample.motifs import add_motifs
from peakdriver.report.section import Section
from peakdriver.simulate.motifs import CONSENSUS, build_degenerate_matrix, simulate_motif_trial
from peakdriver.simulate.reads import simulate_landscape, simulate_library

pytestmark = pytest.mark.slow

AP1_MATRIX = build_degenerate_matrix("ATGACTCAGCA", certainty=0.9)


def write_trial(trial, directory):
    trial.genome.write_fasta(directory / "genome.fa")
    trial.chip.write_bed(directory / "chip.bed")
    return directory


def call_trial_peaks(directory, **options):
    return call_peaks(directory / "chip.bed", **{"fasta": directory / "genome.fa"} | options)


def write_matrices(path, **matrices):
    named = [MotifMatrix(f"id_{name}", name, matrix, 200) for name, matrix in matrices.items()]
    path.write_text(format_meme(named, np.full(4, 0.25)))
    return path


@pytest.fixture(scope="module")
def trial():
    return simulate_motif_trial()


@pytest.fixture(scope="module")
def directory(trial, tmp_path_factory):
    return write_trial(trial, tmp_path_factory.mktemp("motifs"))


@pytest.fixture(scope="module")
def peaks(directory):
    library = write_matrices(
        directory / "library.meme", AP1=AP1_MATRIX, FACTOR=build_degenerate_matrix()
    )
    return call_trial_peaks(directory, motifs=library)


@pytest.fixture(scope="module")
def by_reads(directory):
    return call_trial_peaks(directory, find_motifs=False)


def test_sites_are_placed_on_their_motifs_among_decoys(trial, peaks):
    score = trial.score_calls(peaks.sites)
    assert score["exact"] >= 0.9 and score["covered"] >= 0.93
    assert score["error_without_motif"] <= score["read_error_without_motif"] + 0.2
    assert score["pairs_resolved"] >= 0.9 and score["split_wrongly"] <= 0.02


def test_the_motif_is_written_named_and_shown(peaks, tmp_path):
    section = Section("peaks", "x", tmp_path)
    peaks.write(section.directory, coverage=False)
    (matrix,) = read_motifs(section.directory / "motifs.meme")
    assert (matrix.name, matrix.label) == ("motif_1", "FACTOR")
    assert np.abs(matrix.probabilities - build_degenerate_matrix()).max() < 0.08
    assert peaks.motifs["sites"].tolist() == [peaks.sites["motif"].notna().sum()]
    add_motifs(section, "sites")
    assert CONSENSUS in section.findings[0]["lead"] and "FACTOR" in section.findings[0]["detail"]
    assert {"motif_logos", "motif_density"} <= {
        path.stem for path in section.figure_directory.iterdir()
    }


def test_strands_are_the_planted_ones(trial, peaks):
    truth = trial.truth.query("motif >= 0 and locus < 2**31")
    both = peaks.sites.query("chrom == 'chr1'").merge(truth, left_on="position", right_on="locus")
    both = both.dropna(subset="motif_strand")
    assert len(both) > 150 and np.mean((both["motif_strand"] == "+") == (both["strand"] > 0)) > 0.99


def test_motifs_change_no_p_and_lose_no_reads(peaks, by_reads):
    assert by_reads.motifs.empty and by_reads.sites["motif"].isna().all()
    merged = peaks.sites.groupby(["chrom", "read_position"]).agg({"p": "max", "reads": "sum"})
    assert merged.index.get_level_values(1).tolist() == by_reads.sites["position"].tolist()
    assert merged["p"].tolist() == by_reads.sites["p"].tolist()
    assert merged["reads"].to_numpy() == pytest.approx(by_reads.sites["reads"], abs=0.2)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_shuffled_sequence_gives_no_motif_and_moves_no_site(trial, directory, tmp_path, seed):
    rng = np.random.default_rng(seed)
    # Within blocks, so that GC content still varies.
    shuffled = [rng.permuted(c.reshape(-1, 200), axis=1).ravel() for c in trial.genome.sequences]
    replace(trial.genome, sequences=shuffled).write_fasta(tmp_path / "shuffled.fa")
    peaks = call_trial_peaks(directory, fasta=tmp_path / "shuffled.fa")
    assert peaks.motifs.empty and "MOTIF" not in peaks.motifs_meme
    assert (peaks.sites["position"] == peaks.sites["read_position"]).all()


def test_two_motifs_are_found_with_their_offset(tmp_path):
    trial = simulate_motif_trial(
        matrices=[build_degenerate_matrix(), AP1_MATRIX], offset=19, pairs=0, seed=2
    )
    peaks = call_trial_peaks(write_trial(trial, tmp_path))
    peaks.write(tmp_path, coverage=False)
    matrices = read_motifs(tmp_path / "motifs.meme")
    assert len(matrices) == 2 and peaks.motifs["offset"].abs().between(18, 20).all()
    for planted in (build_degenerate_matrix(), AP1_MATRIX):
        assert max(compute_similarity(planted, matrix.probabilities) for matrix in matrices) > 0.97
    assert trial.score_calls(peaks.sites)["exact"] >= 0.9


def test_an_oriented_profile_identifies_the_strand_of_a_near_palindrome(tmp_path):
    # One position distinguishes the strands, and only three times in four.
    matrix = build_degenerate_matrix("GATGACGGTCATC", certainty=0.92)
    matrix[6] = [0.01, 0.24, 0.74, 0.01]
    trial = simulate_motif_trial(
        matrices=[matrix], motifless_fraction=0, decoy_fraction=0, pairs=0, singles=400
    )
    truth, landscape = trial.truth, simulate_landscape(trial.genome.contigs, altered=0)
    sites, strands = (np.repeat(truth[name].to_numpy(), 60) for name in ("locus", "strand"))
    # Fragments extend up to 60 bp behind the motif, and up to 200 bp ahead of it.
    rng = np.random.default_rng(1)
    behind, ahead = rng.integers(15, 60, len(sites)), rng.integers(15, 200, len(sites))
    noise = simulate_library(landscape, background=10_000, read_length=25)
    chip = replace(
        noise,
        starts=np.append(noise.starts, sites - np.where(strands > 0, behind, ahead)),
        lengths=np.append(noise.lengths, behind + ahead + 1),
        reverse=np.append(noise.reverse, rng.random(len(sites)) < 0.5),
    )
    peaks = call_trial_peaks(write_trial(replace(trial, chip=chip), tmp_path), shape="sites")
    both = peaks.sites.query("chrom == 'chr1'").merge(truth, left_on="position", right_on="locus")
    agreement = np.mean((both["motif_strand"] == "+") == (both["strand"] > 0))
    assert len(both) > 170 and max(agreement, 1 - agreement) > 0.93


def test_a_user_matrix_positions_the_sites_as_known_sites(trial, directory):
    known = write_matrices(
        directory / "known.meme", AP1=AP1_MATRIX, FACTOR=build_degenerate_matrix()
    )
    peaks = call_trial_peaks(directory, known_sites=known, find_motifs=False)
    assert peaks.motifs["motif"].tolist() == ["id_FACTOR", "id_AP1"]
    assert peaks.motifs["sites"][1] <= 3 and trial.score_calls(peaks.sites)["exact"] >= 0.9
    bound = peaks.sites[peaks.sites["known_probability"] > 0.5]
    assert (bound["known_start"] + 6 == bound["position"]).mean() > 0.99
    assert (peaks.known_sites["probability"] > 0.5).sum() == pytest.approx(len(bound), rel=0.03)
    with pytest.raises(InputError, match="needs the genome"):
        call_trial_peaks(directory, known_sites=known, fasta=None)


def test_motifs_are_found_around_the_summits_of_regions(directory):
    peaks = call_trial_peaks(directory, shape="regions")
    assert peaks.sites.empty and peaks.motifs["consensus"].tolist() == [CONSENSUS]


def test_threads_change_nothing(directory, peaks):
    pd.testing.assert_frame_equal(call_trial_peaks(directory, threads=2).sites, peaks.sites)


@pytest.mark.parametrize("singles", [0, 2, 12])
def test_few_sites_and_a_matrix_without_matches_give_whole_tables(tmp_path, singles):
    trial = simulate_motif_trial(singles=max(singles, 2), pairs=0, spacing=100_000)
    write_trial(trial if singles else replace(trial, chip=trial.control), tmp_path)
    absent = np.eye(4)[np.arange(30) % 4]
    known = write_matrices(tmp_path / "known.meme", ABSENT=absent)
    peaks = call_trial_peaks(tmp_path, known_sites=known, shape="sites")
    assert len(peaks.sites) == pytest.approx(singles, abs=2)
    assert not (peaks.sites["motif"] == "id_ABSENT").any() and peaks.known_sites.empty
    peaks.write(Section("peaks", "x", tmp_path).directory, coverage=False)
    add_motifs(Section("peaks", "x", tmp_path), "sites")
