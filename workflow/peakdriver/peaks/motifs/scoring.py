"""Score the sequence around loci against a matrix, on both strands."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from peakdriver.io.genome import UNKNOWN_BASE
from peakdriver.io.motifs import MAX_MOTIF_WIDTH, MotifMatrix
from peakdriver.peaks.motifs.model import STRAND_SIGNS
from peakdriver.peaks.sequence import SampleGenome

# A matrix is evaluated by table lookup, this many positions at a time.
_KMER_LENGTH = 5
# A, C, G, T and N.
_ALPHABET_SIZE = UNKNOWN_BASE + 1
# Bases that a window needs on either side of its outermost centre.
WINDOW_MARGIN = MAX_MOTIF_WIDTH // 2 + _KMER_LENGTH
COMPLEMENT = np.array([3, 2, 1, 0, UNKNOWN_BASE], np.uint8)
# The p-value of a match in random sequence, on one strand, as in FIMO.
MATCH_P = 1e-4
# In nats. A long motif's threshold would be near 0, which is the score of a run of N.
_MIN_SCORE = 5.0
# In nats: the resolution of the null distribution of scores.
_SCORE_STEP = 0.02
# Sites per chunk, which bounds the memory of the score arrays.
CHUNK_SIZE = 1000
UNIFORM_FREQUENCIES = np.full(4, 0.25)


def fetch_windows(genome: SampleGenome, loci: np.ndarray, within: int) -> np.ndarray:
    """Return `genome`'s base codes, a row per locus of `loci`, for motifs centred `within` bp."""
    return genome.fetch_windows(loci - within - WINDOW_MARGIN, 2 * (within + WINDOW_MARGIN) + 1)


def encode_kmers(bases: np.ndarray, length: int, alphabet_size: int = _ALPHABET_SIZE) -> np.ndarray:
    """Return each k-mer of `length` along the rows of `bases`, in base `alphabet_size`."""
    count = bases.shape[1] - length + 1
    kmers = np.zeros((len(bases), count), np.int32)
    for position in range(length):
        kmers *= alphabet_size
        kmers += bases[:, position : position + count]
    return kmers


class SequenceBackground:
    """A second-order Markov chain, alike on both strands, fitted to the known bases of windows.

    `log_probabilities` is indexed by two bases and the next. An N adds 0, and is no context.
    """

    def __init__(self, bases: np.ndarray) -> None:
        counts = np.ones((_ALPHABET_SIZE,) * 3)
        for strand in (bases, COMPLEMENT[bases[:, ::-1]]):
            kmers = encode_kmers(strand, 3).ravel()
            counts += np.bincount(kmers, minlength=counts.size).reshape(counts.shape)
        counts = counts[:, :, :UNKNOWN_BASE]
        self.frequencies = counts.sum(axis=(0, 1)) / counts.sum()
        counts[UNKNOWN_BASE], counts[:, UNKNOWN_BASE] = counts.sum(axis=0), self.frequencies
        self.log_probabilities = np.zeros((_ALPHABET_SIZE,) * 3, np.float32)
        self.log_probabilities[:, :, :UNKNOWN_BASE] = np.log(
            counts / counts.sum(axis=2, keepdims=True)
        )


class Windows:
    """Rows from `fetch_windows`, to be scored against a `SequenceBackground`, or a uniform one."""

    def __init__(self, bases: np.ndarray, background: SequenceBackground | None = None) -> None:
        self.bases, self.centre_count = bases, bases.shape[1] - 2 * WINDOW_MARGIN
        self._kmers = encode_kmers(bases, _KMER_LENGTH).astype(np.intp)
        logs = np.zeros(bases.shape, np.float32)
        if background:
            logs[:, 2:] = background.log_probabilities.ravel()[encode_kmers(bases, 3)]
        else:
            logs[bases != UNKNOWN_BASE] = np.log(0.25)
        self._cumulative_logs = np.cumsum(logs, axis=1)

    def compute_log_ratios(self, probabilities: np.ndarray) -> np.ndarray:
        """Return the log-likelihood ratios of `probabilities`, as strands × rows × centres."""
        width = len(probabilities)
        offset = WINDOW_MARGIN - width // 2

        def get_columns(values: np.ndarray, start: int) -> np.ndarray:
            return values[:, start : start + self.centre_count]

        background = get_columns(self._cumulative_logs, offset + width - 1) - get_columns(
            self._cumulative_logs, offset - 1
        )
        ratios = np.stack([-background, -background])
        for strand, matrix in enumerate((probabilities, probabilities[::-1, ::-1])):
            logs = np.zeros((width + _KMER_LENGTH, _ALPHABET_SIZE), np.float32)
            logs[:width, :UNKNOWN_BASE] = np.log(matrix)
            for position in range(0, width, _KMER_LENGTH):
                table = reduce(np.add.outer, logs[position : position + _KMER_LENGTH]).ravel()
                ratios[strand] += table[get_columns(self._kmers, offset + position)]
        return ratios


def compute_match_threshold(probabilities: np.ndarray) -> float:
    """Return the log ratio of `probabilities` with p = `MATCH_P`, capped at the best score."""
    steps = np.floor(np.log(4 * probabilities) / _SCORE_STEP).astype(int)
    minima = steps.min(axis=1)
    score_pmf = reduce(np.convolve, (np.bincount(row) / 4 for row in steps - minima[:, None]))
    too_common = np.count_nonzero(np.cumsum(score_pmf[::-1]) > MATCH_P)
    null_quantile, best = (np.array([too_common, len(score_pmf) - 1]) + minima.sum()) * _SCORE_STEP
    return float(min(max(null_quantile, _MIN_SCORE), best))


class Matches(NamedTuple):
    """For each match: the index of its `locus` and its `motif`, and its `centre` as a locus.

    `strand` is 1 or -1, and `score` the log-likelihood ratio over uniform bases, in nats.
    """

    locus: np.ndarray
    motif: np.ndarray
    centre: np.ndarray
    strand: np.ndarray
    score: np.ndarray


def find_matches(
    matrices: Sequence[MotifMatrix], genome: SampleGenome, loci: np.ndarray, *, within: int
) -> Matches:
    """Return the matches of `matrices` in `genome` centred `within` bp of each of `loci`."""
    empty = np.zeros(0, np.int64)
    parts = [Matches(empty, empty, empty, empty, np.zeros(0))]
    smoothed = [matrix.get_smoothed() for matrix in matrices]
    thresholds = [compute_match_threshold(probabilities) for probabilities in smoothed]
    for offset in range(0, len(loci) if matrices else 0, CHUNK_SIZE):
        windows = Windows(fetch_windows(genome, loci[offset : offset + CHUNK_SIZE], within))
        for motif_index, probabilities in enumerate(smoothed):
            ratios = windows.compute_log_ratios(probabilities)
            strand, row, column = matches = np.nonzero(ratios >= thresholds[motif_index])
            centre, motif = loci[offset + row] + column - within, np.full(len(row), motif_index)
            parts.append(
                Matches(offset + row, motif, centre, STRAND_SIGNS[strand], ratios[matches])
            )
    return Matches(*map(np.concatenate, zip(*parts, strict=True)))
