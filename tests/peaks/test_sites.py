from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from reads_in_memory import build_reads, split_reads

from peakdriver.config.peaks import PeakSettings
from peakdriver.io.alignments.reads import FLAGGED
from peakdriver.io.contigs import Contigs, contig_of, position_of, to_locus
from peakdriver.io.genome import Genome, encode_bases, pack_genome
from peakdriver.peaks.calling import call_sites
from peakdriver.peaks.fragments.build import make_fragments
from peakdriver.peaks.pipeline import fit_sample, tabulate_sample
from peakdriver.peaks.sites.known_sites import match_motif
from peakdriver.simulate.genome import simulate_genome
from peakdriver.simulate.reads import (
    Library,
    draw_spaced_sites,
    simulate_landscape,
    simulate_library,
)
from peakdriver.simulate.trials import find_nearest_site, simulate_trial

pytestmark = pytest.mark.slow

SMALL = Contigs(["chr1"], np.array([2_000_000]))


@pytest.fixture(scope="module")
def trial():
    return simulate_trial(seed=5)


def pack_simulated_genome(genome, directory):
    genome.write_fasta(directory / "g.fa")
    pack_genome(directory / "g.fa", directory / "g.arrays")
    return Genome(directory / "g.arrays")


def call_and_tabulate(replicates, **options):
    chip, control = make_fragments([[reads] for reads in replicates], **options)
    sample = fit_sample(chip, control, PeakSettings(shape="sites"))
    peak_tables, site_tables, _ = tabulate_sample(
        sample, fdr=0.05, profile="learned", has_known_sites=False
    )
    return site_tables.sites, peak_tables.narrow_peaks, peak_tables.qc


@pytest.mark.parametrize(
    ("paired", "controlled", "error"), [(False, True, 4), (False, False, 4), (True, True, 2.5)]
)
def test_planted_sites_are_called_with_calibrated_intervals(trial, paired, controlled, error):
    controls = [build_reads(trial.control, paired=paired)] * controlled
    score = trial.score_calls(call_sites([build_reads(trial.chip, paired=paired)], controls))
    assert score["pairs_placed"] >= 0.9 and score["covered"] >= 0.92 and score["mean_error"] < error
    assert score["found"] > 0.85 * len(trial.truth) and score["false"] <= 0.05 * score["calls"]


@pytest.mark.parametrize("profile", ["gamma", "normal", "fixed"])
def test_parametric_profiles_detect_the_sites(trial, profile):
    score = trial.score_calls(
        call_sites([build_reads(trial.chip)], [build_reads(trial.control)], profile=profile)
    )
    assert score["found"] > 0.8 * len(trial.truth) and score["false"] <= 0.05 * score["calls"]
    assert score["mean_error"] < 15


@pytest.mark.parametrize("controlled", [False, True])
@pytest.mark.parametrize(
    "artefacts",
    [
        {},
        {"background": 1_000_000, "pileup_reads": 400, "duplicates": 0.4},
        {"background": 500_000, "block": 6000},
    ],
)
def test_no_sites_are_found_where_none_were_planted(artefacts, controlled):
    null = simulate_trial(singles=0, pairs=0, seed=3, **artefacts)
    # Without a control, 6 kb copy-number gains cannot be distinguished from regions.
    controls = [build_reads(null.control)] * controlled
    assert len(call_sites([build_reads(null.chip)], controls, shape="sites")) <= 2


def test_a_site_shaped_pileup_that_the_control_shares_is_no_site():
    landscape, loci = simulate_landscape(SMALL), draw_spaced_sites(SMALL, 60)
    chip = simulate_library(landscape, background=15_000, sites=loci, site_reads=80)
    control = simulate_library(landscape, background=15_000, sites=loci[::2], site_reads=60, seed=2)
    called = call_sites([build_reads(chip)], [build_reads(control)])["position"].to_numpy()
    assert (find_nearest_site(loci, called)[1] < 100).tolist() == [False, True] * 30


def test_the_gc_trend_removes_the_false_sites_of_a_steep_bias(tmp_path):
    genome = pack_simulated_genome(simulate_genome(contigs=1, length=3_000_000, genes=3), tmp_path)
    landscape = simulate_landscape(
        genome.contigs,
        bias=lambda loci: np.exp(9 * (np.nan_to_num(genome.get_gc_fraction(loci)) - 0.7)),
    )
    planted = draw_spaced_sites(genome.contigs, 100)
    reads = build_reads(
        simulate_library(landscape, background=300_000, sites=planted, site_reads=25)
    )
    with_trend, without = (
        call_sites([reads], genome=g)["position"].to_numpy() for g in (genome, None)
    )
    false_fractions = [
        np.mean(find_nearest_site(called, planted)[1] > 100) for called in (with_trend, without)
    ]
    assert false_fractions[0] <= 0.05 < false_fractions[1]
    assert np.mean(find_nearest_site(planted, with_trend)[1] < 50) > 0.8


def test_the_bound_e_box_is_assigned_among_unbound_ones(tmp_path):
    rng, genome = np.random.default_rng(1), simulate_genome(contigs=1, genes=3)
    planted = draw_spaced_sites(genome.contigs, 200)
    for centre in planted:
        genome.sequences[0][centre - 3 : centre + 3] = encode_bases("CAGCTG")
    reads = rng.integers(30, 80, 200)
    library = simulate_library(
        simulate_landscape(genome.contigs), background=15_000, sites=planted, site_reads=reads
    )
    sites = call_sites(
        [build_reads(library)], motif="CANNTG", genome=pack_simulated_genome(genome, tmp_path)
    )
    assert match_motif(genome.sequences[0], "CANNTG")[0].sum() > 6000
    assigned = sites.loc[sites["known_probability"] > 0.5]
    assert np.isin(planted - 3, assigned["known_start"].to_numpy(int)).mean() >= 0.95
    assert (assigned["position"] == assigned["known_start"] + 3).all()


def test_a_motif_that_is_not_bound_leaves_sites_where_they_are(tmp_path):
    genome = simulate_genome(contigs=1, genes=3)
    planted = draw_spaced_sites(genome.contigs, 200)
    library = simulate_library(
        simulate_landscape(genome.contigs), background=15_000, sites=planted, site_reads=50
    )
    sites = call_sites(
        [build_reads(library)], motif="CANNTG", genome=pack_simulated_genome(genome, tmp_path)
    )
    assert (sites["known_probability"] > 0.5).mean() < 0.03
    assert find_nearest_site(planted, sites["position"].to_numpy())[1].mean() < 4.5


def test_motifs_match_on_both_strands():
    forward, reverse = match_motif(encode_bases("TGATANTATCA"), "WGATA")
    assert (np.flatnonzero(forward).tolist(), np.flatnonzero(reverse).tolist()) == ([0], [6])


def test_replicates_that_agree_pass_and_those_that_do_not_fail(trial):
    sites, _, quality = call_and_tabulate(split_reads(build_reads(trial.chip), 3))
    strong = sites[sites["reads"] > 40]
    assert (strong["idr"] < 0.05).mean() > 0.9 and (strong["support"] == 3).mean() > 0.95
    assert strong[["reads_1", "reads_2", "reads_3"]].sum(axis=1).to_numpy() == pytest.approx(
        strong["reads"], abs=0.3
    )
    assert [check["verdict"] for check in quality["checks"][-2:]] == ["pass", "pass"]
    sites, _, quality = call_and_tabulate(
        [build_reads(trial.chip), build_reads(simulate_trial(seed=9).chip)]
    )
    assert (sites["idr"] < 0.05).mean() < 0.1
    assert quality["checks"][-2]["verdict"] == "fail"


@pytest.mark.parametrize(("bases", "verdict"), [(10**7, "warn"), (2 * 10**9, "fail")])
def test_a_shallow_library_fails_only_on_a_large_genome(bases, verdict):
    landscape = simulate_landscape(Contigs(["chr1"], np.array([bases])), block=bases // 100)
    _, _, quality = call_and_tabulate([build_reads(simulate_library(landscape, background=50_000))])
    assert quality["checks"][0]["name"] == "usable_fragments"
    assert quality["checks"][0]["verdict"] == verdict


@pytest.mark.parametrize("count", [1, 2, 40, 5000])
def test_a_library_without_peaks_finishes_and_fails_its_checks(count):
    library = simulate_library(simulate_landscape(SMALL), background=count, duplicates=0)
    sites, peaks, quality = call_and_tabulate([build_reads(library)])
    assert sites.empty and peaks.empty
    assert (quality["verdict"], quality["fragment_length"]) == ("fail", 200)


@pytest.mark.parametrize(("length", "read_length"), [(110, 36), (200, 50), (180, 100), (350, 75)])
def test_fragment_length_is_found_past_pileups(length, read_length):
    options = {
        "fragment_length": length,
        "fragment_length_sd": length / 6,
        "read_length": read_length,
    }
    chip, _ = make_fragments([[build_reads(simulate_trial(pairs=0, pileups=60, **options).chip)]])
    assert chip.length == pytest.approx(length, rel=0.1)


@pytest.mark.parametrize("paired", [False, True])
def test_the_duplicate_cap_follows_depth(paired):
    contigs = Contigs(["yeast"], np.array([400_000]))
    options = {"background": 100_000, "sites": draw_spaced_sites(contigs, 20), "site_reads": 3000}
    clean = simulate_library(simulate_landscape(contigs), duplicates=0, **options)
    columns = [
        np.append(values, np.repeat(values[0], 500))
        for values in (clean.starts, clean.lengths, clean.reverse)
    ]
    library = Library(contigs, *columns, 50)
    assert (
        len(clean.starts) * 0.97
        < len(make_fragments([[build_reads(library, paired=paired)]])[0])
        < len(clean.starts) + 10
    )
    assert call_sites([build_reads(library, paired=paired)])["reads"].to_numpy() == pytest.approx(
        [3000] * 20, rel=0.1
    )


def test_duplicates_are_removed_by_position_and_by_flag():
    clean, copied = (
        simulate_library(simulate_landscape(SMALL), background=5000, duplicates=fraction)
        for fraction in (0, 0.5)
    )

    def count_retained(reads, mode):
        return len(make_fragments([[reads]], duplicates=mode)[0])

    assert count_retained(build_reads(copied), "keep") == len(copied.starts)
    assert (
        count_retained(build_reads(copied), "auto")
        == count_retained(build_reads(clean), "remove")
        > 4950
    )
    flagged = build_reads(clean, flags=FLAGGED * (np.arange(len(clean.starts)) < 1000))
    assert (count_retained(flagged, "auto"), count_retained(flagged, "keep")) == (
        pytest.approx(4000, abs=10),
        len(clean.starts),
    )


def test_the_header_and_the_core_count_change_nothing(trial):
    large_contigs = Contigs(["chr1", "chr2", "chr3"], np.array([2 * 10**9] * 3))
    on_one = contig_of(trial.chip.starts) == 0
    library = Library(
        large_contigs,
        trial.chip.starts[on_one],
        trial.chip.lengths[on_one],
        trial.chip.reverse[on_one],
        50,
    )
    far = replace(library, starts=library.starts + 1_900_000_000)
    alone = call_sites(
        [build_reads(replace(library, contigs=Contigs(["chr1"], np.zeros(1, np.int64))))]
    )
    pd.testing.assert_frame_equal(call_sites([build_reads(library)], threads=3), alone)
    assert (call_sites([build_reads(far)])["position"] - 1_900_000_000).tolist() == alone[
        "position"
    ].tolist()


def test_sites_at_the_ends_of_many_scaffolds_stay_on_them():
    contigs = Contigs([f"s{i}" for i in range(20_000)], np.full(20_000, 3000))
    planted = to_locus(np.arange(0, 20_000, 200), np.tile([60, 2940], 50))
    library = simulate_library(
        simulate_landscape(contigs, altered=0), background=200_000, sites=planted, site_reads=900
    )
    sites, peaks, _ = call_and_tabulate([build_reads(library)], fragment_length=200)
    called = to_locus(contigs.get_index(sites["chrom"]), sites["position"].to_numpy())
    assert find_nearest_site(planted, np.sort(called))[1].max() < 60
    assert peaks["start"].min() == 0 and peaks["end"].max() == 3000 and peaks["score"].max() == 1000
    assert (peaks["start"] + peaks["summit"] == sites["position"]).all()
    assert (sites["ci_low"] >= 0).all() and (sites["ci_high"] < 3000).all()


def test_no_site_is_called_in_the_blacklist(trial):
    planted = trial.truth.query("reads > 30")["locus"].to_numpy()[:40]
    sites, _, _ = call_and_tabulate(
        [build_reads(trial.chip)], blacklist=lambda _: (planted - 30, planted + 30)
    )
    on_first = np.sort(sites.loc[sites["chrom"] == "chr1", "position"])
    assert find_nearest_site(position_of(planted), on_first)[1].min() >= 30 and len(sites) > 700
