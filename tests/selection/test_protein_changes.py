import re

import numpy as np
import pytest
from small_study import build_study

from peakdriver.selection.build_cohort.proteins import label_indel
from peakdriver.selection.codes import AMINO_ACIDS

#       M  K  E  L  R  E  A  A  T  *
CDS = "ATGAAGGAATTAAGAGAAGCAGCAACATAA"


@pytest.mark.parametrize(
    ("begin", "lost", "gained", "label"),
    [
        (5, 15, "", "E3_A7del"),
        (6, 15, "", "E3_A7del"),
        (18, 3, "", "A8del"),
        (18, 0, "GCA", "A8dup"),
        (9, 0, "TGGTGG", "E3_L4insWW"),
        (7, 3, "", "E3_L4delinsV"),
        (6, 1, "", "E3fs"),
        (8, 0, "A", "L4fs"),
        (6, 0, "T", "E3*"),
        (1, 1, "", "M1?"),
        (28, 1, "", "*10?"),
    ],
)
def test_labels_follow_hgvs(begin, lost, gained, label):
    assert label_indel(CDS, begin, lost, gained) == label


def extract_cds(sequence, exons):
    cds = "".join(sequence[start:end] for start, end in exons)
    return cds, cds.translate(str.maketrans("ACGT", "TGCA"))[::-1]


def translate_cds(cds):
    codes = np.array(["ACGT".index(base) for base in cds[: len(cds) // 3 * 3]]).reshape(-1, 3)
    return "".join(AMINO_ACIDS[codes @ [16, 4, 1]])


@pytest.mark.slow
def test_labels_rebuild_the_mutant_protein_on_both_strands(tmp_path):
    study, rng = build_study(tmp_path), np.random.default_rng(1)
    genes, segments, rows, proteins = study.reference.genes, study.reference.segments, [], []
    for number, gene in genes.iterrows():
        chrom = study.genome.contigs.names[gene["contig"]]
        gene_exons = segments[(segments["gene"] == number) & ~segments["splice"]].sort_values(
            "start"
        )
        exons, sequence = gene_exons[["start", "end"]].to_numpy() % 2**32, study.sequences[chrom]
        start, end = exons[np.diff(exons).argmax()]
        position, lost = rng.integers(start + 12, end - 20), rng.integers(0, 8)
        gained = "".join(rng.choice(list("ACGT"), rng.integers(1, 7))) if lost < 3 else ""
        if lost == len(gained):
            continue
        anchor, growth = sequence[position - 1], len(gained) - lost
        rows.append(
            [chrom, position, anchor + sequence[position : position + lost], anchor + gained, "T00"]
        )
        mutant = sequence[:position] + gained + sequence[position + lost :]
        strand = int(gene["strand"] < 0)
        before = extract_cds(sequence, exons)[strand]
        after = extract_cds(mutant, exons + growth * (exons > position))[strand]
        proteins.append((translate_cds(before), translate_cds(after)))
    table = study.annotate(rows + study.draw_neutral_calls(), hypermutators="keep").rows

    kinds = set()
    for label, (before, after) in zip(table["protein_change"], proteins, strict=False):
        pattern = r"(\D)(\d+)(?:_\D(\d+))?(fs|\*|delins|del|dup|ins)(.*)"
        residue, first_index, last, kind, new = re.fullmatch(pattern, label).groups()
        first_index, last = int(first_index), int(last or first_index)
        kinds.add(kind)
        assert before[first_index - 1] == residue
        if kind in ("fs", "*"):
            assert before[: first_index - 1] == after[: first_index - 1]
            assert after[first_index - 1] != residue
        elif kind == "dup":
            assert after == before[:last] + before[first_index - 1 :]
        elif kind == "ins":
            assert after == before[:first_index] + new + before[first_index:]
        else:
            assert after == before[: first_index - 1] + new + before[last:]
    assert kinds >= {"fs", "del", "delins", "ins"}
    coding = table[~table["consequence"].isin(["noncoding", "unchecked"])]
    assert coding["protein_change"].notna().all()
