"""The alleles of coding indels and MNVs, and what an indel does to the protein.

Labels follow HGVS in one-letter code, without its `p.`: the first residue that changes is named,
so an indel in a repeat gets one label wherever its caller placed it.
"""

from itertools import product

import numpy as np
import pandas as pd

from peakdriver.genomics.intervals import expand_ranges
from peakdriver.io.genome import Genome
from peakdriver.selection.build_cohort.events import Events
from peakdriver.selection.codes import (
    AMINO_ACIDS,
    BASES,
    Consequence,
    VariantType,
    format_protein_changes,
)
from peakdriver.selection.reference import CodingReference

_GENETIC_CODE = dict(zip(map("".join, product(BASES, repeat=3)), AMINO_ACIDS.tolist(), strict=True))
_COMPLEMENT = str.maketrans(BASES, BASES[::-1])
_LETTERS = np.frombuffer(f"{BASES}N".encode(), np.uint8)
# By context; the last is for -1, where the base is not known.
_MIDDLE_LETTER = _LETTERS[np.append((np.arange(64) >> 2) & 3, 4)]


def describe_long_changes(
    events: Events, hits: pd.DataFrame, reference: CodingReference, genome: Genome
) -> pd.DataFrame:
    """Return `ref`, `alt` and `protein_change` for the rows of `hits` that are no SNV.

    Alleles are on the plus strand and written as in a MAF, with a dash for no base. The
    index is that of `hits`, which `find_hits` made from `events`, `reference` and `genome`.
    """
    hit_events = events.table.iloc[hits["event"]].set_axis(hits.index)
    hits, hit_events = (
        hits[hit_events["kind"] != VariantType.SNV],
        hit_events[hit_events["kind"] != VariantType.SNV],
    )
    event, locus, kind = (
        hits["event"].to_numpy(),
        hit_events["locus"].to_numpy(),
        hit_events["kind"].to_numpy(),
    )
    is_mnv, span = kind == VariantType.MNV, (hit_events["end"] - hit_events["locus"]).to_numpy()
    gained = events.inserted.reindex(event).to_numpy(object)
    first_change = np.searchsorted(events.changes["event"], event[is_mnv])
    new_bases = events.changes["alt"].to_numpy()[expand_ranges(first_change, span[is_mnv])[1]]
    gained[is_mnv] = _decode_sequences(new_bases, span[is_mnv])
    length_change = np.where(
        kind == VariantType.INSERTION, hit_events["length"], -hit_events["length"]
    )
    lost = np.array(list(map(len, gained)), int) - length_change

    labels = format_protein_changes(hits).to_numpy(object)
    rows = np.flatnonzero(hits["consequence"].isin([Consequence.FRAMESHIFT, Consequence.INFRAME]))
    indels = hits[["gene", "offset"]].assign(
        lost=lost, gained=gained, locus=locus, end=hit_events["end"]
    )
    labels[rows] = _label_indels(indels.iloc[rows], reference)
    columns = {
        "ref": _decode_sequences(genome.get_bases(expand_ranges(locus, lost)[1]), lost),
        "alt": gained,
    }
    table = pd.DataFrame(columns, hits.index, dtype="str").replace("", "-")
    return table.assign(protein_change=pd.array(labels, "str"))


def _decode_sequences(codes: np.ndarray, lengths: np.ndarray) -> list[str]:
    text, ends = _LETTERS[codes].tobytes().decode(), np.cumsum(lengths).tolist()
    return [text[end - length : end] for end, length in zip(ends, lengths.tolist(), strict=True)]


def _label_indels(indels: pd.DataFrame, reference: CodingReference) -> list[str]:
    """`offset` is where in the CDS each indel's leftmost base on the genome lies."""
    genes, segments = reference.genes.iloc[indels["gene"]], reference.segments
    first_base = segments["first_base"].to_numpy()[
        np.searchsorted(segments["gene"], indels["gene"])
    ]
    is_plus = genes["strand"].to_numpy() > 0
    offset, lost = indels["offset"].to_numpy(), indels["lost"].to_numpy()
    # An insertion lies after its leftmost base, and any other indel starts with it.
    begin = np.where(is_plus, offset + (lost == 0), offset - np.maximum(lost - 1, 0))
    past_left = indels["locus"].to_numpy() < genes["start"].to_numpy()
    past_right = indels["end"].to_numpy() > genes["end"].to_numpy()
    past_start = np.where(is_plus, past_left, past_right)
    past_stop = np.where(is_plus, past_right, past_left)
    labels = []
    for row, (codons, gained) in enumerate(zip(genes["codons"], indels["gained"], strict=True)):
        if past_start[row] or past_stop[row]:
            labels.append("M1?" if past_start[row] else f"*{codons}?")
            continue
        contexts = reference.context[first_base[row] : first_base[row] + 3 * codons]
        cds = _MIDDLE_LETTER.take(contexts).tobytes().decode()
        on_strand = gained if is_plus[row] else gained.translate(_COMPLEMENT)[::-1]
        labels.append(label_indel(cds, int(begin[row]), int(lost[row]), on_strand))
    return labels


def _translate_codons(cds: str, first_codon: int, count: int = 1) -> str:
    """Return `count` residues from the 0-based `first_codon`; X where a base is not known."""
    starts = range(3 * first_codon, min(3 * (first_codon + count), len(cds) - 2), 3)
    return "".join([_GENETIC_CODE.get(cds[start : start + 3], "X") for start in starts])


def label_indel(cds: str, begin: int, lost: int, gained: str) -> str:
    """Return the protein change when `lost` bases from offset `begin` of `cds` become `gained`."""
    mutant_cds, first_codon, stop_codon = (
        cds[:begin] + gained + cds[begin + lost :],
        begin // 3,
        len(cds) // 3 - 1,
    )
    while first_codon < stop_codon and _translate_codons(cds, first_codon) == _translate_codons(
        mutant_cds, first_codon
    ):
        first_codon += 1

    def format_range(start: int, end: int) -> str:
        ends = dict.fromkeys([start, end - 1])
        return "_".join(f"{_translate_codons(cds, codon)}{codon + 1}" for codon in ends)

    length_change, shift = divmod(len(gained) - lost, 3)
    if first_codon == 0:
        return "M1?"
    if first_codon >= stop_codon:
        return f"{format_range(stop_codon, stop_codon + 1)}?"
    if _translate_codons(mutant_cds, first_codon) == "*":
        return f"{format_range(first_codon, first_codon + 1)}*"
    if shift:
        return f"{format_range(first_codon, first_codon + 1)}fs"
    # Codons from `end` on are whole, and follow the change in both proteins.
    end = max(-(-(begin + lost) // 3), first_codon - length_change, first_codon)
    old, new = (
        _translate_codons(cds, first_codon, end - first_codon),
        _translate_codons(mutant_cds, first_codon, end + length_change - first_codon),
    )
    while old and new and old[-1] == new[-1]:
        old, new, end = old[:-1], new[:-1], end - 1
    if end > first_codon:
        return format_range(first_codon, end) + (f"delins{new}" if new else "del")
    if len(new) <= first_codon and _translate_codons(cds, first_codon - len(new), len(new)) == new:
        return f"{format_range(first_codon - len(new), first_codon)}dup"
    return f"{format_range(first_codon - 1, first_codon + 1)}ins{new}"
