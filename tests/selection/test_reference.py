from collections import Counter

import numpy as np
import pytest
from small_study import build_study, load_reference

from peakdriver.errors import InputError
from peakdriver.io.contigs import position_of, to_locus
from peakdriver.selection.build_reference import list_transcripts
from peakdriver.selection.codes import (
    CHANNEL,
    CHANNEL_NAMES,
    REVERSE_TYPE,
    Consequence,
    get_snv_type,
)
from peakdriver.selection.reference import CodingReference
from peakdriver.simulate.genome import simulate_genome

# NCBI's table 1, in its own order of bases.
CODE = dict(
    zip(
        [a + b + c for a in "TCAG" for b in "TCAG" for c in "TCAG"],
        "FFLLSSSSYY**CC*WLLLLPPPPHHQQRRRRIIIMTTTTNNKKSSRRVVVVAAAADDEEGGGG",
        strict=True,
    )
)
COMPLEMENT = str.maketrans("ACGT", "TGCA")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return build_study(tmp_path_factory.mktemp("study"))


def compute_plain_consequences(sequence, exons):
    """Position and new base -> consequence, by translating one codon at a time."""
    minus = exons["strand"].iloc[0] == "-"
    spans = sorted(zip(exons["start"], exons["end"], strict=True))
    positions = [p for start, end in spans for p in range(start, end)][:: -1 if minus else 1]
    actual = {}
    for index, position in enumerate(positions):
        triplet = positions[index - index % 3 :][:3]
        for alt in set("ACGT") - {sequence[position]}:
            old = "".join(sequence[p] for p in triplet)
            new = "".join(alt if p == position else sequence[p] for p in triplet)
            old, new = (CODE[c.translate(COMPLEMENT) if minus else c] for c in (old, new))
            if old == new:
                name = "SILENT"
            elif index < 3 or old == "*":
                name = "START_LOST" if index < 3 else "STOP_LOST"
            else:
                name = "NONSENSE" if new == "*" else "MISSENSE"
            actual[position, alt] = Consequence[name]
    for (_, low), (high, _) in zip(spans, spans[1:], strict=False):  # noqa: RUF007
        for position in (low, low + 1, high - 2, high - 1):
            actual |= {
                (position, a): Consequence.SPLICE for a in set("ACGT") - {sequence[position]}
            }
    return actual


@pytest.mark.slow
def test_sites_and_opportunities_equal_plain_translation(study, tmp_path):
    study.reference.save(tmp_path / "coding")
    reference = CodingReference.load(tmp_path / "coding")
    opportunities = reference.count_opportunities()
    assert set(reference.genes["strand"][:12]) == {1, -1}
    for index, gene in reference.genes[:12].iterrows():
        exons = study.exons[study.exons["gene"] == gene["gene"]]
        sequence = study.sequences[exons["chrom"].iloc[0]]
        expected, sites = compute_plain_consequences(sequence, exons), reference.get_bases([index])
        actual = {
            (position, "ACGT"[alt]): consequence
            for position, alts, row in zip(
                position_of(sites.locus), sites.alt, sites.consequence, strict=True
            )
            for alt, consequence in zip(alts, row, strict=True)
        }
        assert actual == expected
        counts = Counter()
        for (position, alt), consequence in expected.items():
            word = sequence[position - 1 : position + 2]
            if gene["strand"] < 0:
                word, alt = word[::-1].translate(COMPLEMENT), alt.translate(COMPLEMENT)
            context = int("".join(str("ACGT".index(base)) for base in word), 4)
            counts[int(get_snv_type(context, "ACGT".index(alt))), consequence] += 1
        assert counts == {cell: n for cell, n in np.ndenumerate(opportunities[index]) if n}


def test_opportunities_count_only_covered_bases(study):
    exon = study.exons.iloc[0]
    start = to_locus([0], exon["start"] + 5)
    counts = study.reference.count_opportunities((start, start + 10))
    assert counts[0].sum() == counts.sum() == 30


def test_channels_name_the_pyrimidine():
    g_to_a_in_cga = get_snv_type(16 * 1 + 4 * 2 + 0, 0)
    assert CHANNEL_NAMES[CHANNEL[g_to_a_in_cga]] == "T[C>T]G"
    assert (CHANNEL[REVERSE_TYPE] == CHANNEL).all()
    assert (np.bincount(CHANNEL) == 2).all()


def build_small_reference(directory, sequences, rows):
    (directory / "g.fa").write_text(
        "".join(f">{name}\n{text}\n" for name, text in sequences.items())
    )
    (directory / "g.gtf").write_text(
        "".join(
            f'{chrom}\t.\tCDS\t{start}\t{end}\t.\t{strand}\t0\tgene_id "{name[0]}"; '
            f'transcript_id "{name}"; {"".join(extra)}\n'
            for name, chrom, start, end, strand, *extra in rows
        )
    )
    return load_reference(directory, directory / "g.fa", directory / "g.gtf")[1]


def test_synonymous_in_one_gene_but_not_its_neighbour_is_not_neutral(tmp_path):
    rows = [("A", "1", 3, 14, "+"), ("B", "1", 3, 8, "-")]
    reference = build_small_reference(tmp_path, {"1": "CCGCCGCCGCCGCCCC"}, rows)
    third_bases = reference.get_bases([0]).consequence[2::3]
    assert (third_bases[:2] == Consequence.SYNONYMOUS_SHARED).all()
    assert (third_bases[2:] == Consequence.SYNONYMOUS).all()
    assert reference.count_opportunities()[0, :, Consequence.SYNONYMOUS].sum() == 6


def test_transcript_rule_and_skipped_genes(tmp_path):
    plain = "C" + "GCC" * 10 + "C"
    sequences = {"Y": plain, "X": plain + "C", "2": "CGCCGNCGCCTAAGCCC"}
    rows = [
        ("A1", "X", 2, 31, "+"),
        ("A2", "X", 2, 10, "+", 'tag "MANE_Select";'),
        ("A3", "X", 2, 13, "+", 'tag "Ensembl_canonical";'),
        ("B1", "X", 2, 13, "+"),
        ("B2", "X", 2, 19, "+"),
        ("B3", "X", 2, 30, "+"),
        ("B4", "X", 2, 31, "+", 'transcript_type "nonsense_mediated_decay";'),
        ("P1", "Y", 2, 13, "+"),
        ("P1", "X", 2, 13, "+"),
        ("I1", "X", 2, 12, "+"),
        ("N1", "2", 2, 10, "+"),
        ("S1", "2", 8, 16, "+"),
        ("U1", "7", 2, 10, "+"),
    ]
    reference = build_small_reference(tmp_path, sequences, rows)
    assert reference.genes["transcript"].tolist() == ["A2", "B2", "N1", "P1"]
    assert reference.genes["contig"].tolist() == [1, 1, 2, 1]
    table = list_transcripts(reference)
    assert table.dropna(subset="skipped").set_index("gene")["skipped"].to_dict() == {
        "I": "no complete CDS",
        "P": "another gene with this symbol was chosen",
        "S": "stop codon inside the CDS",
        "U": "its contig is not in the FASTA file",
    }
    assert table.set_index("gene").loc["N", "unknown_bases"] == 3
    assert len(reference.get_bases([2]).locus) == 6


def test_gene_models_of_another_build_are_rejected(study, tmp_path):
    simulate_genome(contigs=3, length=400_000, genes=120, seed=2).write_gtf(tmp_path / "other.gtf")
    with pytest.raises(InputError, match=r"other\.gtf.*same genome build"):
        load_reference(tmp_path, study.directory / "genome.fa", tmp_path / "other.gtf")


@pytest.mark.parametrize("patch", ["HG1_PATCH", "CHR_HSCHR6_MHC_COX", "chr1_KI270762v1_alt"])
def test_patches_and_mitochondria_get_no_genes(tmp_path, patch):
    gene = "CCATGAAACCCTAACC"
    contigs = {patch: ("A", gene + "N" * 50), "chr1": ("A", gene), "chrM": ("MT-ND1", gene)}
    (tmp_path / "fa").write_text("".join(f">{name}\n{contigs[name][1]}\n" for name in contigs))
    (tmp_path / "gtf").write_text(
        "".join(
            f'{name}\t.\tCDS\t3\t14\t.\t+\t0\ttranscript_id "{name}"; gene_name "{symbol}";\n'
            for name, (symbol, _) in contigs.items()
        )
    )
    _, reference = load_reference(tmp_path, tmp_path / "fa", tmp_path / "gtf")
    assert reference.genes["transcript"].tolist() == ["chr1"]
    assert "mitochondrial" in reference.skipped.set_index("gene")["reason"]["MT-ND1"]
