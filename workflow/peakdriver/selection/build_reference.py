"""Choose a transcript for each gene, and compute the consequence of every possible SNV."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numba
import numpy as np
import pandas as pd

from peakdriver.errors import InputError
from peakdriver.genomics.intervals import expand_ranges, find_overlaps
from peakdriver.io.contigs import Contigs, to_locus
from peakdriver.io.gene_models import GeneModels
from peakdriver.io.genome import UNKNOWN_BASE, Genome
from peakdriver.selection.codes import (
    AMINO_ACIDS,
    Consequence,
    get_codon_consequence,
    substitute_base,
)
from peakdriver.selection.reference import CodingReference, expand_segments, split_gene_batches

# The essential donor (GT) and acceptor (AG) dinucleotides.
SPLICE_BASES = 2
# Gene models use shorter gaps to step over errors in the assembly; they are not spliced.
MIN_INTRON = 20
# In the right build a few genes in a thousand have an inner stop; in another, nearly all do.
MAX_INTERNAL_STOP_FRACTION = 0.2
# Only a gene that spans the origin of a circular contig has a reason to run past its end.
MAX_BEYOND_CONTIG_FRACTION = 0.001
# Patches, alternative haplotypes and unplaced scaffolds, as Ensembl, UCSC and NCBI name them.
# Ensembl pads the first two with N, so they can be longer than their chromosome.
_SECONDARY_CONTIG = r"patch|hschr|^chr_|_(?:alt|fix|hap\d*|random)$|^chrun|^(?:n[tw]_|gl|ki)\d"
_MITOCHONDRION = r"(?:chr)?(?:mt?|mtdna|mito\w*)|nc_(?:012920|001807|005089)(?:\.\d+)?"
# The stop codon that can encode selenocysteine, coded like a context.
_TGA = 56
_IS_STOP = AMINO_ACIDS == "*"


def build_reference(models: GeneModels, genome: Genome, *, threads: int = 1) -> CodingReference:
    """Compute the context of each coding and splice base, and the consequence of each SNV.

    Each gene gets its MANE Select transcript, else its Ensembl canonical or RefSeq Select one,
    else its longest complete CDS. A symbol found on several contigs is kept on a chromosome
    rather than a patch, and on the longest (X rather than Y). Mitochondrial genes are skipped,
    since their genetic code and their mutation process are not the nucleus's.

    Args:
        models: From `read_gene_models`.
        genome: The sequence of the same build.
        threads: The number of threads.

    Returns:
        The reference. Its `skipped` lists each excluded gene, with the reason.

    Raises:
        InputError: `models` and `genome` are of different builds.
    """
    genes, skipped = _choose_transcripts(models, genome.contigs)
    exons = models.cds_segments.join(genes[["contig", "strand"]], on="transcript", how="inner")
    exons["gene"] = genes.index.get_indexer(exons["transcript"])
    for edge in ("start", "end"):
        exons[edge] = to_locus(exons["contig"].to_numpy(), exons[edge].to_numpy())
    segments = _build_segments(exons)
    genes = genes.reset_index(drop=True)
    genes = genes[["gene", "gene_id", "transcript", "contig", "strand"]].assign(
        tss=to_locus(genes["contig"].to_numpy(), genes["tss"].to_numpy()),
        start=exons.groupby("gene")["start"].min(),
        end=exons.groupby("gene")["end"].max(),
        codons=genes["length"] // 3,
    )

    base_count = int((segments["end"] - segments["start"]).sum())
    context, codon_bases = np.empty(base_count, np.int8), np.zeros(base_count, np.uint8)
    consequence = np.full((base_count, 3), Consequence.SPLICE, np.uint8)
    reference = CodingReference(genes, segments, skipped, context, codon_bases, consequence)
    batches = split_gene_batches(3 * genes["codons"].to_numpy())
    with ThreadPoolExecutor(threads) as pool:
        counts = list(pool.map(lambda batch: _fill_gene_bases(reference, batch, genome), batches))
    known_codons, stop_counts = np.concatenate(counts, axis=1)

    if (stop_counts > 0).sum() > MAX_INTERNAL_STOP_FRACTION * (
        known_codons > 0
    ).sum() + 1 or not known_codons[stop_counts == 0].any():
        raise InputError(
            models.source,
            f"of {len(genes):,} genes, {(stop_counts > 0).sum():,} have a stop codon inside their "
            f"CDS and {(known_codons == 0).sum():,} lie on N, so it does not describe "
            "reference.fasta",
            "Use gene models and a FASTA file from the same genome build",
        )
    reasons = np.select(
        [stop_counts > 0, known_codons == 0], ["stop codon inside the CDS", "the CDS is all N"], ""
    )
    reference = _drop_genes(reference, reasons)
    _mark_shared_synonymous(reference)
    return reference


def list_transcripts(reference: CodingReference) -> pd.DataFrame:
    """Return transcripts.tsv: each gene of `reference`, with its transcript or skip reason."""
    coding = reference.segments[~reference.segments["splice"]]
    first_base = coding.groupby("gene")["first_base"].first().to_numpy()
    unknown = np.flatnonzero(reference.context < 0)
    low, high = np.searchsorted(unknown, [first_base, first_base + 3 * reference.genes["codons"]])
    used = reference.genes[["gene", "transcript", "codons"]].assign(unknown_bases=high - low)
    table = pd.concat([used, reference.skipped.rename(columns={"reason": "skipped"})])
    table = table.astype({"codons": "Int64", "unknown_bases": "Int64"})
    return table.sort_values("gene", kind="stable")


def _choose_transcripts(models: GeneModels, contigs: Contigs) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return one transcript for each usable gene, and the other genes with the reason."""
    table = models.transcripts.assign(contig=contigs.get_index(models.transcripts["chrom"]))
    table["contig_length"] = np.append(contigs.lengths, 0)[table["contig"]]
    last_base = models.cds_segments.groupby("transcript")["end"].max()
    is_beyond_contig = (table["contig"] >= 0) & (last_base > table["contig_length"])
    if is_beyond_contig.sum() > MAX_BEYOND_CONTIG_FRACTION * len(table) + 1:
        row = table[is_beyond_contig].iloc[0]
        raise InputError(
            models.source,
            f"{row['gene']} and {is_beyond_contig.sum() - 1:,} other transcripts run past the end "
            "of their contig in reference.fasta, so the two are from different genome builds",
            "Use files from one build",
        )
    mitochondrial = table["chrom"].str.fullmatch(_MITOCHONDRION, case=False)
    table["secondary"] = table["chrom"].str.contains(_SECONDARY_CONTIG, case=False)
    table["reason"] = np.select(
        [
            table["contig"] < 0,
            mitochondrial,
            is_beyond_contig,
            ~table["coding"],
            ~table["complete"],
        ],
        [
            "its contig is not in the FASTA file",
            "mitochondrial, with another genetic code",
            "the CDS runs past its contig's end",
            "not protein-coding",
            "no complete CDS",
        ],
        "",
    )
    table["unusable"] = table["reason"] != ""
    table = table.sort_values(
        [
            "unusable",
            "secondary",
            "contig_length",
            "contig",
            "rank",
            "length",
            "coding",
            "transcript",
        ],
        ascending=[True, True, False, True, True, False, False, True],
    ).drop_duplicates(["gene", "gene_id", "chrom"])
    is_duplicate = table["gene"].duplicated() & ~table["unusable"]
    table.loc[is_duplicate, "reason"] = "another gene with this symbol was chosen"
    table = table.sort_values(["gene", "chrom", "transcript"])
    is_chosen = table["reason"] == ""
    if not is_chosen.any():
        row = table.iloc[0]
        raise InputError(
            models.source,
            f"no gene can be used; for {row['gene']} on {row['chrom']}, {row['reason']}",
            "Use complete gene models that name contigs as reference.fasta does",
        )
    return table[is_chosen], table.loc[~is_chosen, ["gene", "transcript", "chrom", "reason"]]


def _build_segments(exons: pd.DataFrame) -> pd.DataFrame:
    """Return `CodingReference.segments`: CDS exons, and a splice pair at each intron end."""
    coding = exons.assign(along=exons["start"] * exons["strand"]).sort_values(["gene", "along"])
    coding = coding[["gene", "start", "end", "strand"]].reset_index(drop=True)
    length = coding["end"] - coding["start"]
    coding = coding.assign(
        splice=False, coding_offset=length.groupby(coding["gene"]).cumsum() - length
    )

    before, after = coding.iloc[:-1].reset_index(drop=True), coding.iloc[1:].reset_index(drop=True)
    low, high = np.minimum(before["end"], after["end"]), np.maximum(before["start"], after["start"])
    is_intron = (before["gene"] == after["gene"]) & (high - low >= MIN_INTRON)
    plus = after["strand"] > 0
    pairs = [
        after.assign(
            start=start,
            end=start + SPLICE_BASES,
            splice=True,
            coding_offset=after["coding_offset"] - is_donor,
        )[is_intron]
        for start, is_donor in ((low, plus), (high - SPLICE_BASES, ~plus))
    ]
    segments = pd.concat([coding, *pairs]).sort_values(["gene", "splice", "coding_offset"])
    length = (segments["end"] - segments["start"]).to_numpy()
    return segments.assign(first_base=np.cumsum(length) - length).reset_index(drop=True)


def _fill_gene_bases(
    reference: CodingReference, genes: np.ndarray, genome: Genome
) -> tuple[np.ndarray, np.ndarray]:
    """Fill in the bases of a run of genes; return each one's known codons and inner stops."""
    first_row, end_row = np.searchsorted(reference.segments["gene"], [genes[0], genes[-1] + 1])
    segments = reference.segments.iloc[first_row:end_row]
    padded = segments.assign(start=segments["start"] - 1, end=segments["end"] + 1)
    rows = slice(segments["first_base"].iloc[0], None)
    bases = _fill_contexts(
        genome.get_bases(expand_segments(padded)[2]),
        (segments["end"] - segments["start"]).to_numpy(np.int64, copy=True),
        (segments["strand"] < 0).to_numpy(copy=True),
        reference.context[rows],
    )
    return _fill_codons(
        bases,
        segments.groupby("gene")["first_base"].first().to_numpy(np.int64) - rows.start,
        reference.genes["codons"].to_numpy(np.int64)[genes],
        _build_consequence_table(),
        reference.context[rows],
        reference.codon_bases[rows],
        reference.consequence[rows],
    )


@numba.njit(cache=True, nogil=True)
def _fill_contexts(
    padded_bases: np.ndarray, lengths: np.ndarray, is_minus: np.ndarray, context: np.ndarray
) -> np.ndarray:
    """Fill `context`, and return the bases on the coding strand.

    `padded_bases` has each segment's plus-strand bases from 5' to 3', with one more at each end.
    """
    bases, index = np.empty(lengths.sum(), np.uint8), 0
    for segment in range(len(lengths)):
        # This complements a known base, and leaves an unknown one unknown.
        mask = 3 * is_minus[segment]
        for _ in range(lengths[segment]):
            offset = index + 2 * segment
            left, right = padded_bases[offset] ^ mask, padded_bases[offset + 2] ^ mask
            bases[index] = base = padded_bases[offset + 1] ^ mask
            is_known = (left | base | right) < UNKNOWN_BASE
            context[index] = 16 * left + 4 * base + right if is_known else -1
            index += 1
    return bases


@numba.njit(cache=True, nogil=True)
def _fill_codons(
    bases: np.ndarray,
    first_bases: np.ndarray,
    codon_counts: np.ndarray,
    consequence_table: np.ndarray,
    context: np.ndarray,
    codon_bases: np.ndarray,
    consequence: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Fill the last three arrays; return each gene's known codons and inner stops."""
    known_counts, stop_counts = np.zeros(len(first_bases)), np.zeros(len(first_bases))
    for gene in range(len(first_bases)):
        for codon_index in range(codon_counts[gene]):
            start = first_bases[gene] + 3 * codon_index
            is_known = (bases[start] | bases[start + 1] | bases[start + 2]) < UNKNOWN_BASE
            codon = 16 * bases[start] + 4 * bases[start + 1] + bases[start + 2] if is_known else 0
            known_counts[gene] += is_known
            if _IS_STOP[codon] and codon_index < codon_counts[gene] - 1:
                # One TGA may be selenocysteine.
                stop_counts[gene] += 0.5 if codon == _TGA else 1
            for position in range(3):
                codon_bases[start + position] = codon
                if not is_known:
                    context[start + position] = -1
                for step in range(3):
                    consequence[start + position, step] = consequence_table[
                        int(codon_index == 0), codon, position, step
                    ]
    return known_counts, np.floor(stop_counts)


def _build_consequence_table() -> np.ndarray:
    """Return consequences by first codon or not, codon, position in the codon and new base."""
    is_first_codon, codon, position, step = np.indices((2, 64, 3, 3))
    new_base = ((codon >> (4 - 2 * position)) + 1 + step) % 4
    return get_codon_consequence(
        codon, substitute_base(codon, position, new_base), is_first_codon=is_first_codon == 1
    )


def _drop_genes(reference: CodingReference, reasons: np.ndarray) -> CodingReference:
    is_usable = reasons == ""
    dropped = reference.genes[~is_usable].assign(reason=reasons[~is_usable])
    skipped = pd.concat([reference.skipped, dropped])[["gene", "transcript", "reason"]]
    segments = reference.segments[is_usable[reference.segments["gene"]]].reset_index(drop=True)
    return replace(
        reference,
        genes=reference.genes[is_usable].reset_index(drop=True),
        segments=segments.assign(gene=(np.cumsum(is_usable) - 1)[segments["gene"]]),
        skipped=skipped.sort_values("gene", kind="stable", ignore_index=True),
    )


def _mark_shared_synonymous(reference: CodingReference) -> None:
    """Relabel changes that are synonymous in one gene but not in another: they are not neutral."""
    start, end, strand = (
        reference.segments[name].to_numpy() for name in ("start", "end", "strand")
    )
    segment, other_segment = find_overlaps(start, end, start, end)
    segment, other_segment = (
        segment[segment != other_segment],
        other_segment[segment != other_segment],
    )
    low = np.maximum(start[segment], start[other_segment])
    pair, loci = expand_ranges(low, np.minimum(end[segment], end[other_segment]) - low)
    base, _ = reference.find_base_index(segment[pair], loci)
    other_base, _ = reference.find_base_index(other_segment[pair], loci)
    other_consequence = reference.consequence[other_base]
    # On the opposite strand the three new bases come in the opposite order.
    other_consequence = np.where(
        (strand[segment] != strand[other_segment])[pair, None],
        other_consequence[:, ::-1],
        other_consequence,
    )
    is_nonsynonymous = (other_consequence != Consequence.SYNONYMOUS) & (
        reference.context[other_base] >= 0
    )[:, None]
    row, step = np.nonzero(
        is_nonsynonymous & (reference.consequence[base] == Consequence.SYNONYMOUS)
    )
    reference.consequence[base[row], step] = Consequence.SYNONYMOUS_SHARED
