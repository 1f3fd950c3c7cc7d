"""One assay for all compared libraries, and a duplicate model for each assay."""

from dataclasses import replace

import numpy as np
import pytest
from reads_in_memory import build_reads

from peakdriver.config.assays import get_target_shape, group_compared_samples, merge_declarations
from peakdriver.config.contrasts import ContrastEntry
from peakdriver.config.peaks import PeakSettings
from peakdriver.errors import InputError
from peakdriver.io.alignments import read_alignments
from peakdriver.io.alignments.reads import READ1_REVERSE, get_layout
from peakdriver.io.contigs import Contigs
from peakdriver.peaks.assays.evidence import summarise_reads
from peakdriver.peaks.assays.inference import resolve_assay
from peakdriver.peaks.calling import call_peaks, call_sites, harmonise_assay
from peakdriver.peaks.fragments.build import make_fragments
from peakdriver.peaks.regions.significance import count_in_intervals
from peakdriver.simulate.reads import (
    Library,
    draw_spaced_sites,
    simulate_exonuclease,
    simulate_landscape,
    simulate_library,
)

GENOME = Contigs(["chr1"], np.array([1_000_000]))
LANDSCAPE = simulate_landscape(GENOME, altered=0)
SITES = draw_spaced_sites(GENOME, 60)


def simulate_chip(site_reads=60, background=6000, seed=1):
    options = {"sites": SITES, "site_reads": site_reads, "duplicates": 0, "seed": seed}
    return simulate_library(LANDSCAPE, background=background, **options)


def simulate_exo():
    return simulate_exonuclease(LANDSCAPE, background=4000, sites=SITES, site_molecules=80)


def simulate_atac(short_fraction=0.85):
    rng = np.random.default_rng(1)
    centres = np.append(rng.normal(np.repeat(SITES, 100), 50), rng.uniform(500, 999_000, 6000))
    is_short = rng.random(len(centres)) < short_fraction
    lengths = np.where(
        is_short, 35 + rng.gamma(2, 17, len(centres)), rng.normal(195, 25, len(centres))
    )
    starts = (centres - lengths / 2).astype(np.int64)
    return Library(GENOME, starts, lengths.astype(np.int32), rng.random(len(starts)) < 0.5, 36)


def amplify(library, copy_counts):
    names = ("starts", "lengths", "reverse")
    return replace(
        library, **{name: np.repeat(getattr(library, name), copy_counts) for name in names}
    )


def count_at_sites(fragments):
    return count_in_intervals(fragments.centres, (SITES - 150, SITES + 150)).sum()


@pytest.mark.parametrize(("paired", "site_reads"), [(True, 100), (False, 100), (False, 600)])
@pytest.mark.parametrize(("site_copies", "background_copies"), [(3, 3), (5.5, 2.2)])
def test_pcr_copies_do_not_change_the_count_in_peaks(
    paired, site_reads, site_copies, background_copies
):
    library = simulate_chip(site_reads)
    in_peak = np.arange(len(library.starts)) >= len(library.starts) - site_reads * len(SITES)
    copy_counts = np.random.default_rng(1).geometric(
        1 / np.where(in_peak, site_copies, background_copies)
    )
    clean, amplified = (
        make_fragments([[build_reads(one, paired=paired)]])[0]
        for one in (library, amplify(library, copy_counts))
    )
    assert amplified.assay.name == "chip" and amplified.libraries[0].nrf < 0.5
    assert count_at_sites(amplified) == pytest.approx(count_at_sites(clean), rel=0.06)


@pytest.mark.parametrize("has_read1_tag", [True, False])
def test_copies_that_share_only_read_1_count_once(has_read1_tag):
    rng, molecules = np.random.default_rng(1), simulate_chip()
    copies = amplify(molecules, rng.geometric(0.3, len(molecules.starts)))
    lengths = rng.gamma(25, 8, len(copies.starts)).astype(np.int32)
    starts = np.maximum(copies.starts + copies.reverse * (copies.lengths - lengths), 0)
    tags = READ1_REVERSE * copies.reverse * has_read1_tag
    reads = build_reads(replace(copies, starts=starts, lengths=lengths), paired=True, flags=tags)
    chip, _ = make_fragments([[reads]])
    assert chip.assay.linear_amplification and chip.libraries[0].nrf < 0.35
    assert len(chip) == pytest.approx(len(molecules.starts), rel=0.08)
    assert len(call_sites(reads)) <= 1.15 * len(SITES)


def test_bam_pairs_carry_the_strand_of_read_1(tmp_path):
    library = simulate_chip(background=500)
    library.write_bam(tmp_path / "pairs.bam", paired=True)
    reads = read_alignments(tmp_path / "pairs.bam")
    is_reverse = reads.codes & READ1_REVERSE > 0
    actual = sorted(zip(reads.loci, get_layout(reads.codes), is_reverse, strict=True))
    assert actual == sorted(zip(library.starts, library.lengths, library.reverse, strict=True))


def test_a_nuclease_keeps_identical_pairs_at_its_preferred_bases():
    rng, background = np.random.default_rng(1), simulate_chip(0, 6000)
    left, right = (rng.choice(np.arange(30, 70, 5), 100 * len(SITES)) for _ in range(2))
    starts = np.append(background.starts, np.repeat(SITES, 100) - left)
    lengths = np.append(background.lengths, left + right + 40)
    reads = build_reads(Library(GENOME, starts, lengths, lengths < 0, 50), paired=True)
    nuclease, sonicated = (make_fragments([[reads]], assay=name)[0] for name in ("auto", "chip"))
    assert nuclease.assay.name == "cut_and_run"
    assert count_at_sites(nuclease) > 85 * len(SITES) > 1.3 * count_at_sites(sonicated)


def test_each_assay_is_inferred_and_a_declared_one_wins():
    libraries = {
        "chip": build_reads(simulate_chip()),
        "chip_exo": build_reads(simulate_exo()),
        "atac": build_reads(simulate_atac(), paired=True),
    }
    for actual, reads in libraries.items():
        assert make_fragments([[reads]])[0].assay.name == actual
        for declared in libraries.keys() - ({"atac"} if actual == "chip" else set()):
            chip, _ = make_fragments([[reads]], assay=declared)
            assert chip.assay.name == declared
            assert bool(chip.libraries[0].assay_contradiction) == (declared != actual)


def test_an_inference_that_differs_between_halves_names_the_key():
    evidence = summarise_reads(build_reads(simulate_atac(), paired=True))
    ambiguous = replace(evidence, nucleosome_free=np.array([[1500, 1000], [1320, 1000]]))
    with pytest.raises(InputError, match="Set `assay`"):
        resolve_assay([ambiguous])
    assert resolve_assay([ambiguous], assay="atac").name == "atac"


def test_compared_samples_get_one_assay_from_python(tmp_path):
    simulate_exo().write_bed(tmp_path / "bound.bed")
    unbound = simulate_exonuclease(
        LANDSCAPE, background=4000, sites=SITES, site_molecules=1, seed=2
    )
    unbound.write_bed(tmp_path / "unbound.bed")
    samples = [call_peaks(tmp_path / name) for name in ("bound.bed", "unbound.bed")]
    assert [peaks.qc["assay"] for peaks in samples] == ["chip_exo", "chip"]
    assert all(chip.has_pileups for chip, _ in harmonise_assay(samples))


def test_a_declaration_reaches_every_sample_that_contrasts_link():
    contrasts = [ContrastEntry(treated=name, reference="b") for name in "ac"]
    assert group_compared_samples("abcd", contrasts) == [["a", "b", "c"], ["d"]]
    settings = {"a": PeakSettings(assay="cut_and_tag", target="H3K27me3"), "b": PeakSettings()}
    assert merge_declarations(settings, "samples.yaml") == ("cut_and_tag", "H3K27me3")
    with pytest.raises(InputError, match="differ in assay"):
        merge_declarations(settings | {"c": PeakSettings(assay="chip")}, "samples.yaml")


@pytest.mark.parametrize(
    ("target", "expected"),
    [("H3K9me3", "domains"), ("anti-h3k27ac", "regions"), ("H2A.Z", "regions"), ("CTCF", None)],
)
def test_a_histone_mark_implies_a_shape(target, expected):
    assert get_target_shape(target) == expected


def test_a_target_that_the_reads_contradict_wins_and_fails_qc(tmp_path):
    simulate_chip().write_bed(tmp_path / "chip.bed")
    qc = call_peaks(tmp_path / "chip.bed", target="H3K27me3", profile="gamma").qc
    checks = {check["name"]: check for check in qc["checks"]}
    assert (qc["shape"], checks["target"]["verdict"]) == ("domains", "fail")
    assert "the reads form sites" in checks["target"]["cause"]
    assert "`profile` is not used" in checks["unused_setting"]["cause"]


def test_narrow_atac_peaks_are_regions():
    table = call_sites(build_reads(simulate_atac(), paired=True))
    assert len(table) == pytest.approx(len(SITES), abs=2)
    assert {"start", "end", "summit"} <= set(table)
