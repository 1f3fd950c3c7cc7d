"""Motif and gene set enrichment: exact tails, planted truth, and nulls with confounders."""

from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from peakdriver.errors import InputError
from peakdriver.io.contigs import Contigs, to_locus
from peakdriver.io.gene_models.features import read_gene_features
from peakdriver.io.gene_models.tss import TranscriptionStartSites, read_tss
from peakdriver.io.genome import load_genome
from peakdriver.io.motifs import MotifMatrix
from peakdriver.peaks.sequence import SampleGenome
from peakdriver.simulate.genome import simulate_genome
from peakdriver.simulate.motifs import build_degenerate_matrix, plant_motifs
from peakdriver.stats.enrichment import compute_stratified_enrichment
from peakdriver.studies.outputs.annotation import annotate_peaks
from peakdriver.studies.outputs.gene_sets import compute_gene_set_enrichment
from peakdriver.studies.outputs.motif_enrichment import compute_motif_enrichment

CONTIGS = Contigs(["chr1", "chr2"], np.zeros(2, np.int64))
SUMMITS = np.arange(500, 1_500_000, 500)


def test_the_stratified_tail_equals_an_enumeration():
    strata, is_target = np.repeat([0, 1], [6, 5]), np.isin(np.arange(11), [0, 1, 6, 7, 8])
    members = np.array([0, 1, 2, 6, 7, 9, 10])
    draws = product(combinations(range(6), 2), combinations(range(6, 11), 3))
    null = np.array([np.isin(first + second, members).sum() for first, second in draws])
    (row,) = compute_stratified_enrichment([members], is_target, strata).itertuples()
    assert (row.observed, row.expected, row.p) == pytest.approx(
        (4, null.mean(), np.mean(null >= 4))
    )


@pytest.fixture(scope="module")
def motif_study(tmp_path_factory):
    """A genome with a motif at 40% of the first 300 peaks, 40 matrices, and the peaks' GC."""
    rng, genome = np.random.default_rng(1), simulate_genome(contigs=1, length=1_501_000, genes=2)
    words = [
        "".join(rng.choice(list("ACGT"), 9, p=p))
        for p in [[0.05, 0.45, 0.45, 0.05], [0.25] * 4] * 20
    ]
    matrices = [
        MotifMatrix(f"m{n}", "", build_degenerate_matrix(w), 100) for n, w in enumerate(words)
    ]
    plant_motifs(
        genome, build_degenerate_matrix(words[1], certainty=0.97), SUMMITS[:120] + 20, np.ones(120)
    )
    path = tmp_path_factory.mktemp("genome") / "genome.fa"
    genome.write_fasta(path)
    gc = np.isin(genome.sequences[0][SUMMITS[:, None] + np.arange(-100, 101)], [1, 2]).mean(axis=1)
    return matrices, SampleGenome(load_genome(path), genome.contigs), gc


@pytest.mark.slow
def test_only_the_planted_motif_is_enriched_and_only_in_gained_peaks(motif_study):
    matrices, genome, _ = motif_study
    changes = np.repeat(["gained", "lost", "none"], [300, 300, len(SUMMITS) - 600])
    table = compute_motif_enrichment(SUMMITS, changes, np.ones(len(SUMMITS)), matrices, genome)
    assert table.query("q <= 0.05")[["motif", "change", "peaks"]].to_numpy().tolist() == [
        ["m1", "gained", 300]
    ]
    assert len(table) == 80 and table["enrichment"][0] > 3
    assert (
        table["fraction"][0] == pytest.approx(0.4, abs=0.1) and table["unchanged_fraction"][0] < 0.1
    )


@pytest.mark.slow
@pytest.mark.parametrize("confounder", ["gc", "strength"])
def test_no_motif_is_enriched_when_changes_follow_a_confounder(motif_study, confounder):
    matrices, genome, gc = motif_study
    rng, rows = np.random.default_rng(2), np.arange(len(SUMMITS))
    # The peaks with the planted motif are the strongest.
    counts = np.where(rows < 120, 100.0, 0) + rng.gamma(2, 10, len(rows))
    ranks = stats.rankdata(gc if confounder == "gc" else counts) / len(rows)
    changes = np.where(rng.random(len(rows)) < 0.6 * ranks**3, "gained", "none")
    table = compute_motif_enrichment(SUMMITS, changes, counts, matrices, genome)
    assert table["q"].min() > 0.05 and np.mean(table["p"] < 0.05) <= 0.1


@pytest.mark.slow
@pytest.mark.parametrize("count", [0, 1, 5])
@pytest.mark.parametrize("change", ["none", "gained"])
def test_without_both_changed_and_unchanged_peaks_no_motif_is_enriched(motif_study, count, change):
    matrices, genome, _ = motif_study
    table = compute_motif_enrichment(
        SUMMITS[:count], np.full(count, change), np.ones(count), matrices[:2], genome
    )
    assert table["p"].tolist() == [1, 1] * (count > 0 and change == "gained")


@pytest.fixture(scope="module")
def gene_study():
    """Uniform peaks among genes whose spacing varies 100-fold, and sets sorted by that spacing."""
    rng = np.random.default_rng(1)
    positions = np.cumsum(np.sort(np.exp(rng.uniform(np.log(3e3), np.log(3e5), 4000)))).astype(int)
    genes = np.array([f"Gene{n}" for n in range(len(positions))])
    tss = TranscriptionStartSites(
        "genes.gtf", pd.DataFrame({"gene": genes, "chrom": "chr1", "strand": 1, "tss": positions})
    )
    sets = {f"long{n}": np.char.upper(rng.choice(genes[3000:], 100, False)) for n in range(100)}
    sets |= {f"any{n}": rng.choice(genes, 100, False) for n in range(100)}
    return np.sort(rng.integers(positions[-1], size=20_000)), sets, tss


def test_sets_of_genes_with_long_domains_are_not_enriched(gene_study):
    summits, sets, tss = gene_study
    changes = np.random.default_rng(2).choice(
        ["gained", "lost", "none"], len(summits), p=[0.05, 0.05, 0.9]
    )
    table = compute_gene_set_enrichment(summits, CONTIGS, changes, np.ones(len(summits)), sets, tss)
    assert len(table) == 400 and table["q"].min() > 0.05
    assert 0.01 < np.mean(table["p"] < 0.05) < 0.07


def test_a_planted_gene_set_is_enriched(gene_study):
    summits, sets, tss = gene_study
    is_member = tss.find_nearest_genes(summits, CONTIGS)["gene"].isin(sets["any7"])
    is_lost = np.random.default_rng(3).random(len(summits)) < np.where(is_member, 0.25, 0.05)
    changes = np.where(is_lost, "lost", "none")
    table = compute_gene_set_enrichment(summits, CONTIGS, changes, np.ones(len(summits)), sets, tss)
    (row,) = table.query("q <= 0.05").itertuples()
    assert (row.gene_set, row.change) == ("any7", "lost")
    assert len(set(row.changed_genes.split(",")) & set(sets["any7"])) == row.observed


@pytest.mark.parametrize("count", [0, 3])
def test_too_few_peaks_give_an_empty_gene_set_table(gene_study, count):
    summits, sets, tss = gene_study
    changes = np.full(count, "gained")
    assert compute_gene_set_enrichment(
        summits[:count], CONTIGS, changes, np.ones(count), sets, tss
    ).empty


def test_gene_sets_with_other_identifiers_raise_an_error(gene_study):
    summits, _, tss = gene_study
    with pytest.raises(InputError, match=r"none of its genes is in genes\.gtf"):
        compute_gene_set_enrichment(
            summits[:1], CONTIGS, np.array(["lost"]), np.ones(1), {"a": ["7157"]}, tss
        )


@pytest.mark.parametrize("attributes", ['gene_id "A"; transcript_id "t";', "Parent=t,u;gene=A"])
def test_peaks_get_the_feature_class_at_their_summit(tmp_path, attributes):
    rows = [("exon", 10_001, 12_000), ("exon", 20_001, 25_000), ("CDS", 11_504, 12_000)]
    rows += [("CDS", 20_001, 21_000), ("stop_codon", 11_501, 11_503)]
    path = tmp_path / "genes.gtf"
    path.write_text(
        "".join(
            f"1\tx\t{kind}\t{start}\t{end}\t.\t-\t0\t{attributes}\n" for kind, start, end in rows
        )
    )
    expected = {9_999: "intergenic", 10_000: "UTR", 11_499: "UTR", 11_500: "exon", 11_999: "exon"}
    expected |= {12_000: "intron", 21_000: "UTR", 23_999: "promoter", 26_000: "intergenic"}
    summits = np.array([*expected, to_locus(1, 500)])
    table = annotate_peaks(
        summits.astype(str), summits, CONTIGS, read_tss(path), read_gene_features(path)
    )
    assert table["feature"].tolist() == [*expected.values(), "intergenic"]
    assert table["tss_distance"][7:9].tolist() == [1000, -1001]
    assert table["gene"].fillna("").tolist() == ["A"] * 9 + [""]
