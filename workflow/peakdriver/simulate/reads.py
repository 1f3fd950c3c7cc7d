"""ChIP and input reads round planted sites, with the flaws of real libraries.

Fragments are made by cutting, not by drawing from the scan's profile, so the model is not
flattered: the protein protects a footprint, and there are copy-number blocks, GC bias,
duplicates, and pile-ups that the input shares.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import deflate
import numpy as np
import pandas as pd

from peakdriver.io.contigs import Contigs, contig_of, position_of, to_locus
from peakdriver.io.tables import write_table
from peakdriver.io.text import PathLike, write_atomically

_BGZF_HEADER = bytes.fromhex("1f8b08040000000000ff060042430200")
_BGZF_PAYLOAD = 0xFF00


@dataclass(frozen=True)
class Landscape:
    """What a ChIP library and its input share. `bias` gives each locus's chance, up to 1."""

    contigs: Contigs
    block_starts: np.ndarray
    block_lengths: np.ndarray
    copies: np.ndarray
    pileups: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    bias: Callable[[np.ndarray], np.ndarray] | None = None


def simulate_landscape(
    contigs: Contigs,
    *,
    block: int = 100_000,
    altered: float = 0.2,
    pileups: int = 0,
    bias: Callable[[np.ndarray], np.ndarray] | None = None,
    seed: int = 1,
) -> Landscape:
    """Blocks of `block` bp, of which a share `altered` has 0.5 to 4 times the usual copies."""
    rng = np.random.default_rng(seed)
    counts = -(-contigs.lengths // block)
    contig = np.repeat(np.arange(len(contigs)), counts)
    position = (np.arange(counts.sum()) - (np.cumsum(counts) - counts)[contig]) * block
    starts, lengths = (
        to_locus(contig, position),
        np.minimum(block, contigs.lengths[contig] - position),
    )
    copies = np.where(rng.random(len(starts)) < altered, rng.choice([0.5, 2, 4], len(starts)), 1.0)
    chosen = rng.integers(len(starts), size=pileups)
    piles = np.sort(starts[chosen] + rng.integers(lengths[chosen]))
    return Landscape(contigs, starts, lengths, copies, piles, bias)


def draw_spaced_sites(contigs: Contigs, count: int, *, seed: int = 1) -> np.ndarray:
    """Sorted loci, one at random in the middle half of each of `count` equal stretches."""
    rng = np.random.default_rng(seed)
    ends = np.cumsum(contigs.lengths)
    offsets = ((np.arange(count) + rng.uniform(0.25, 0.75, count)) * ends[-1] / count).astype(int)
    contig = np.searchsorted(ends, offsets, "right")
    return to_locus(contig, offsets - (ends - contigs.lengths)[contig])


@dataclass(frozen=True)
class Library:
    """Sequenced fragments: first loci, lengths, and whether each is read from its far end."""

    contigs: Contigs
    starts: np.ndarray
    lengths: np.ndarray
    reverse: np.ndarray
    read_length: int

    def _read_starts(self, reverse: np.ndarray) -> np.ndarray:
        return self.starts + reverse * (self.lengths - self.read_length)

    def write_bed(self, path: PathLike, *, paired: bool = False) -> None:
        """Write six-column reads, or three-column fragments."""
        starts = self.starts if paired else self._read_starts(self.reverse)
        order = np.argsort(starts, kind="stable")
        position = position_of(starts)
        chrom = pd.Categorical.from_codes(contig_of(starts), self.contigs.names)
        table = pd.DataFrame({"chrom": chrom, "start": position})
        table["end"] = position + (self.lengths if paired else self.read_length)
        if not paired:
            strand = pd.Categorical.from_codes(self.reverse.astype(np.int8), ["+", "-"])
            table = table.assign(name=".", score=0, strand=strand)
        write_table(table.iloc[order], path, header=False)

    def write_bam(self, path: PathLike, *, paired: bool = False, seed: int = 1) -> None:
        """Write sorted BAM, with random bases and qualities so that it is as bulky as real data."""
        rng, size = np.random.default_rng(seed), self.read_length
        reverse = np.concatenate([self.reverse, ~self.reverse]) if paired else self.reverse
        starts = self._read_starts(reverse.reshape(1 + paired, -1)).reshape(-1)
        order = np.argsort(starts, kind="stable")
        fields = [(name, "<i4") for name in ("size", "contig", "start")]
        fields += [("name_size", "u1"), ("mapq", "u1"), ("bin", "<u2"), ("operations", "<u2")]
        fields += [("flag", "<u2"), ("length", "<i4"), ("mate_contig", "<i4")]
        fields += [("mate_start", "<i4"), ("template", "<i4"), ("name", "12u1"), ("cigar", "<u4")]
        fields += [("bases", f"({(size + 1) // 2},)u1"), ("qualities", f"({size},)u1")]
        base_pairs = np.add.outer([16, 32, 64, 128], [1, 2, 4, 8]).astype(np.uint8).reshape(-1)
        qualities = np.array([37] * 13 + [25, 25, 11], np.uint8)
        with write_atomically(path) as partial, partial.open("wb") as handle:
            handle.write(_compress(self._bam_header()))
            for first in range(0, len(order), 200_000):
                rows = order[first : first + 200_000]
                fragment, records = rows % len(self.starts), np.zeros(len(rows), fields)
                records["size"], records["length"] = records.itemsize - 4, size
                records["name_size"], records["mapq"], records["operations"] = 12, 60, 1
                records["name"][:, :11] = fragment[:, None] // 10 ** np.arange(11)[::-1] % 10 + 48
                records["contig"], records["cigar"] = contig_of(starts[rows]), size << 4
                records["start"] = position_of(starts[rows])
                records["bin"] = _bin_of(records["start"], size)
                records["flag"] = 0x10 * reverse[rows]
                records["mate_contig"] = records["mate_start"] = -1
                if paired:
                    mate = (rows + len(self.starts)) % len(starts)
                    number = np.where(rows == fragment, 0x40, 0x80)
                    records["flag"] = 0x3 | number | np.where(reverse[rows], 0x10, 0x20)
                    records["mate_contig"] = records["contig"]
                    records["mate_start"] = position_of(starts[mate])
                    records["template"] = self.lengths[fragment] * np.where(reverse[rows], -1, 1)
                for name, values in (("bases", base_pairs), ("qualities", qualities)):
                    records[name] = values[rng.integers(0, 16, records[name].shape, np.uint8)]
                handle.write(_compress(records.tobytes()))
            handle.write(_bgzf_block(b""))

    def _bam_header(self) -> bytes:
        def number(value: int) -> bytes:
            return value.to_bytes(4, "little")

        contigs = list(zip(self.contigs.names, self.contigs.lengths.tolist(), strict=True))
        lines = "".join(f"@SQ\tSN:{name}\tLN:{length}\n" for name, length in contigs)
        text = f"@HD\tVN:1.6\tSO:coordinate\n{lines}".encode()
        entries = [number(len(n) + 1) + n.encode() + b"\0" + number(size) for n, size in contigs]
        return b"".join([b"BAM\1", number(len(text)), text, number(len(contigs)), *entries])


def _bin_of(starts: np.ndarray, length: int) -> np.ndarray:
    """The smallest bin of the BAM index that holds each read."""
    bins = np.zeros(len(starts), np.int64)
    for level, shift in enumerate((26, 23, 20, 17, 14), 1):
        inside = starts >> shift == (starts + length - 1) >> shift
        bins = np.where(inside, (8**level - 1) // 7 + (starts >> shift), bins)
    return bins


def _bgzf_block(data: bytes) -> bytes:
    packed = bytes(deflate.deflate_compress(data, 3)) if data else b"\3\0"
    trailer = deflate.crc32(data).to_bytes(4, "little") + len(data).to_bytes(4, "little")
    return _BGZF_HEADER + (len(packed) + 25).to_bytes(2, "little") + packed + trailer


def _compress(data: bytes) -> bytes:
    offsets = range(0, len(data), _BGZF_PAYLOAD)
    return b"".join(_bgzf_block(data[offset : offset + _BGZF_PAYLOAD]) for offset in offsets)


def simulate_library(
    landscape: Landscape,
    *,
    background: int,
    sites: np.ndarray | None = None,
    site_reads: np.ndarray | int = 0,
    fragment_length: float = 200,
    fragment_length_sd: float = 40,
    footprint: int = 30,
    duplicates: float = 0.1,
    pileup_reads: int = 60,
    read_length: int = 50,
    seed: int = 1,
) -> Library:
    """Sequence `background` fragments from anywhere and exactly `site_reads` from each of `sites`.

    No fragment from a site ends within the `footprint` bp centred on it. A share `duplicates`
    of the fragments is sequenced again, some many times. Without sites, this is an input.
    """
    rng = np.random.default_rng(seed)

    def draw_lengths(count: int) -> np.ndarray:
        shape = (fragment_length / fragment_length_sd) ** 2
        lengths = rng.gamma(shape, fragment_length / shape, count).round().astype(np.int32)
        return np.maximum(lengths, max(read_length, footprint + 2))

    weights = landscape.copies * landscape.block_lengths
    block = np.repeat(np.arange(len(weights)), rng.multinomial(background, weights / weights.sum()))
    centres = landscape.block_starts[block] + rng.integers(landscape.block_lengths[block])
    if landscape.bias:
        centres = centres[rng.random(len(centres)) < landscape.bias(centres)]
    lengths = [draw_lengths(len(centres))]
    starts = [centres - lengths[0] // 2]
    if sites is not None:
        covered = np.repeat(sites, site_reads)
        lengths.append(draw_lengths(len(covered)))
        starts.append(covered - rng.integers(footprint // 2, lengths[-1] - footprint // 2))
    # In a collapsed repeat the reads pile up, whichever way their fragments run.
    piled = np.repeat(landscape.pileups, rng.poisson(pileup_reads, len(landscape.pileups)))
    piled = piled + rng.integers(-100, 100, len(piled))
    lengths.append(draw_lengths(len(piled)))
    reverse = rng.random(sum(map(len, lengths))) < 0.5
    starts.append(piled - reverse[len(reverse) - len(piled) :] * (lengths[-1] - read_length))

    start, length = np.concatenate(starts), np.concatenate(lengths)
    position = position_of(start)
    inside = (position >= 0) & (position + length <= landscape.contigs.lengths[contig_of(start)])
    copies = inside * (1 + (rng.random(len(start)) < duplicates) * rng.geometric(0.6, len(start)))
    start, length, reverse = (np.repeat(values, copies) for values in (start, length, reverse))
    return Library(landscape.contigs, start, length, reverse, read_length)


def simulate_exonuclease(
    landscape: Landscape,
    *,
    background: int,
    sites: np.ndarray,
    site_molecules: np.ndarray | int,
    border: int = 14,
    copies: float = 3.0,
    seed: int = 1,
) -> Library:
    """ChIP-exo: most molecules of a site are trimmed to about `border` bp from it.

    Each border has its own favoured stops, and PCR makes `copies` reads of a molecule on average.
    """
    rng = np.random.default_rng(seed)
    options = {"duplicates": 0.0, "read_length": 35, "seed": seed}
    noise = simulate_library(landscape, background=background, **options)  # type: ignore[arg-type]
    site = np.repeat(np.arange(len(sites)), site_molecules)
    reverse, shifts = rng.random(len(site)) < 0.5, np.arange(-3, 4)
    # The favoured stops belong to the sequence, so every replicate has the same.
    favour = np.random.default_rng(len(sites)).dirichlet(np.exp(-np.abs(shifts)), (len(sites), 2))
    stop = (rng.random((len(site), 1)) > favour[site, 1 * reverse].cumsum(axis=1)[:, :-1]).sum(
        axis=1
    )
    missed = rng.random(len(site)) < 0.25
    distance = border + np.where(missed, rng.geometric(1 / 40, len(site)), shifts[stop])
    lengths = np.full(len(site), 150, np.int32)
    starts = np.where(reverse, sites[site] + distance - lengths + 1, sites[site] - distance)
    reads = rng.geometric(1 / copies, len(site) + len(noise.starts))
    starts, lengths, reverse = (
        np.repeat(np.append(*both), reads)
        for both in ((starts, noise.starts), (lengths, noise.lengths), (reverse, noise.reverse))
    )
    return Library(landscape.contigs, starts, lengths, reverse, noise.read_length)
