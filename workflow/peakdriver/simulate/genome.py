"""A small random genome with protein-coding genes."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from peakdriver.io.contigs import Contigs
from peakdriver.io.genome import encode_bases
from peakdriver.io.text import PathLike, create_binary

_STOPS = ("TAA", "TAG", "TGA")
_SENSE = np.array(
    [encode_bases(c) for c in map("".join, product("ACGT", repeat=3)) if c not in _STOPS]
)
_LETTERS = np.frombuffer(b"ACGTN", np.uint8)
# In bp: the spacing of the knots between which GC content is interpolated.
_GC_BLOCK = 500


@dataclass(frozen=True)
class SimulatedGenome:
    """Base codes for each contig, and the coding exons: `gene`, `chrom`, `start`, `end`, `strand`.

    Exons are 0-based, in the transcript's order, and include the stop codon.
    """

    contigs: Contigs
    sequences: list[np.ndarray]
    exons: pd.DataFrame

    def write_fasta(self, path: PathLike) -> None:
        """Write the sequences to `path`, 60 bases to a line."""
        with create_binary(path) as handle:
            for name, codes in zip(self.contigs.names, self.sequences, strict=True):
                letters = _LETTERS[codes]
                lines = np.insert(letters, np.arange(60, len(letters), 60), ord("\n"))
                handle.write(f">{name}\n".encode() + lines.tobytes() + b"\n")

    def write_gtf(self, path: PathLike) -> None:
        """Write GTF to `path` as GENCODE does, with the stop codon outside the CDS."""
        lines = []
        for gene, exons in self.exons.groupby("gene", sort=False):
            chrom, strand = exons["chrom"].iloc[0], exons["strand"].iloc[0]
            spans = list(zip(exons["start"].tolist(), exons["end"].tolist(), strict=True))
            gene_span = min(spans)[0], max(spans)[1]
            start, end = spans[-1]
            cut = end - 3 if strand == "+" else start + 3
            last, stop = [(start, cut), (cut, end)][:: 1 if strand == "+" else -1]
            rows = [("gene", gene_span, "."), ("transcript", gene_span, ".")]
            rows += [("exon", span, ".") for span in spans]
            coding_length = 0
            for span in [*spans[:-1], last]:
                rows.append(("CDS", span, str(-coding_length % 3)))
                coding_length += span[1] - span[0]
            rows.append(("stop_codon", stop, "0"))
            for feature, (start, end), phase in rows:
                names = f'gene_id "{gene}"; gene_name "{gene}"; gene_type "protein_coding";'
                names += f' transcript_id "{gene}.1";' * (feature != "gene")
                fields = [chrom, "simulated", feature, start + 1, end, ".", strand, phase, names]
                lines.append("\t".join(map(str, fields)) + "\n")
        with create_binary(path) as handle:
            handle.write("".join(lines).encode())


def _draw_bases(length: int, rng: np.random.Generator) -> np.ndarray:
    """Bases whose GC content varies over about a kilobase."""
    knots = np.clip(rng.normal(0.44, 0.07, length // _GC_BLOCK + 2), 0.2, 0.75)
    gc = np.interp(np.arange(length) / _GC_BLOCK, np.arange(len(knots)), knots)
    coin_flips = rng.integers(0, 2, length, np.uint8)
    return np.where(rng.random(length) < gc, 1 + coin_flips, 3 * coin_flips).astype(np.uint8)


def _draw_gene(rng: np.random.Generator, capacity: int) -> tuple[np.ndarray, list[tuple[int, int]]]:
    """A gene's bases on its coding strand, and its exons among them."""
    codons = int(np.clip(rng.lognormal(6.1, 0.45), 100, capacity // 8))
    sense = _SENSE[rng.integers(len(_SENSE), size=codons)].reshape(-1)
    coding = np.concatenate([encode_bases("ATG"), sense, encode_bases(_STOPS[rng.integers(3)])])
    cuts = np.sort(rng.choice(np.arange(31, len(coding) - 31, 31), rng.integers(1, 7), False))
    segments: list[np.ndarray] = []
    exons, length = [], 0
    for exon in np.split(coding, cuts):
        inner = rng.integers(0, 4, rng.integers(60, max(61, min(600, capacity // 16))), np.uint8)
        intron = np.concatenate([encode_bases("GT"), inner, encode_bases("AG")])
        exons.append((length, length + len(exon)))
        segments += [exon, intron]
        length += len(exon) + len(intron)
    return np.concatenate(segments[:-1]), exons


def simulate_genome(
    *, contigs: int = 3, length: int = 2_000_000, genes: int = 300, seed: int = 1
) -> SimulatedGenome:
    """Return `contigs` of `length` bp from `seed`, with `genes` at least 4 kb apart."""
    rng = np.random.default_rng(seed)
    names = [f"chr{index + 1}" for index in range(contigs)]
    sequences = [_draw_bases(length, rng) for _ in names]
    per_contig = max(1, -(-genes // contigs))
    capacity = length // per_contig
    if capacity < 8000:
        raise ValueError("each gene needs 8 kb of genome")
    rows = []
    for index in range(genes):
        contig, slot = divmod(index, per_contig)
        bases, exons = _draw_gene(rng, capacity - 4000)
        start, strand = slot * capacity + (capacity - len(bases)) // 2, "+-"[rng.integers(2)]
        if strand == "-":
            bases = 3 - bases[::-1]
            exons = [(len(bases) - end, len(bases) - first) for first, end in exons]
        sequences[contig][start : start + len(bases)] = bases
        gene = f"GENE{index + 1:03d}"
        rows += [(gene, names[contig], start + a, start + b, strand) for a, b in exons]
    table = pd.DataFrame(rows, columns=["gene", "chrom", "start", "end", "strand"])
    return SimulatedGenome(Contigs(names, np.full(contigs, length)), sequences, table)
