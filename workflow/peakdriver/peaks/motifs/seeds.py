"""Seeds for EM: k-mers enriched at the sites over their flanks and the background model."""

import numpy as np

from peakdriver.io.genome import UNKNOWN_BASE
from peakdriver.peaks.motifs.scoring import COMPLEMENT, SequenceBackground, encode_kmers

# In bp: the cores of most motifs have one of these lengths.
_KMER_LENGTHS = (6, 8)
# In bp from a site. A k-mer counts as at the site within this.
_CENTRAL_RADIUS = 50
# Seeds that share a k-mer this long would converge to the same motif.
_SHARED_KMER_LENGTH = 5
# Top k-mers of each length: enough to leave several seeds after overlapping ones are dropped.
_RANKED_KMER_COUNT = 60
# The probability of a seed's base at each position.
_SEED_BASE_PROBABILITY = 0.79
# In bp: a long seed spans a degenerate motif.
_LONG_SEED_WIDTH = 15
# Long seeds are centred within this many bp of a site.
_LONG_SEED_RANGE = 40
# One instance of a motif has about this probability of agreeing with another at a position.
_LONG_SEED_CERTAINTY = 0.55
# Long seeds are taken from this many of the strongest sites.
_LONG_SEED_SITE_COUNT = 40


def _decode_kmers(kmers: np.ndarray, length: int) -> np.ndarray:
    return kmers[:, None] >> 2 * np.arange(length)[::-1] & 3


def _count_rows(bases: np.ndarray, length: int, canonical: np.ndarray) -> tuple[np.ndarray, int]:
    """How many rows hold each k-mer on either strand, and the number of k-mers without an N."""
    kmers = canonical[encode_kmers(bases & 3, length, 4)]
    kmers[encode_kmers(bases == UNKNOWN_BASE, length, 1) > 0] = -1
    known_count = int(np.count_nonzero(kmers >= 0))
    kmers.sort(axis=1)
    distinct = np.diff(kmers, axis=1, prepend=-1) != 0
    return np.bincount(kmers[distinct], minlength=4**length), known_count


def _score_kmers(bases: np.ndarray, background: SequenceBackground, length: int) -> np.ndarray:
    """Each k-mer's Poisson log-likelihood ratio for being enriched at the middles of the rows."""
    kmers = np.arange(4**length)
    letters = _decode_kmers(kmers, length)
    reverse = encode_kmers(3 - letters[:, ::-1], length, 4)[:, 0]
    canonical, middle = np.minimum(kmers, reverse), bases.shape[1] // 2
    observed, position_count = _count_rows(
        bases[:, middle - _CENTRAL_RADIUS : middle + _CENTRAL_RADIUS], length, canonical
    )
    flanks = [bases[:, : 2 * _CENTRAL_RADIUS], bases[:, -2 * _CENTRAL_RADIUS :]]
    in_flanks, flank_position_count = _count_rows(np.concatenate(flanks), length, canonical)
    in_context = np.pad(letters, [(0, 0), (2, 0)], constant_values=UNKNOWN_BASE)
    probability = np.exp(
        background.log_probabilities.ravel()[encode_kmers(in_context, 3)].sum(axis=1)
    )
    probability = np.maximum(
        probability * np.where(kmers == reverse, 1, 2), in_flanks / (flank_position_count + 1)
    )
    expected = probability * (position_count + 1)
    observed = np.maximum(observed, expected)
    return observed * np.log(observed / expected) - (observed - expected)


def find_seeds(bases: np.ndarray, background: SequenceBackground, count: int) -> list[np.ndarray]:
    """Return up to `count` odd-width seed matrices, enriched in `bases` over `background`."""
    ranked = []
    for length in _KMER_LENGTHS:
        scores = _score_kmers(bases, background, length)
        best = np.argsort(-scores, kind="stable")[:_RANKED_KMER_COUNT]
        ranked += list(zip(scores[best], _decode_kmers(best, length), strict=True))
    seeds: list[np.ndarray] = []
    used_kmers: set[int] = set()
    for score, letters in sorted(ranked, key=lambda seed: -seed[0]):
        parts = (
            encode_kmers(np.array([letters, 3 - letters[::-1]]), _SHARED_KMER_LENGTH)
            .ravel()
            .tolist()
        )
        if score > 0 and len(seeds) < count and used_kmers.isdisjoint(parts):
            used_kmers.update(parts)
            matrix = np.where(
                np.eye(4)[letters], _SEED_BASE_PROBABILITY, (1 - _SEED_BASE_PROBABILITY) / 3
            )
            seeds.append(np.vstack([matrix, background.frequencies]))
    return seeds


def find_long_seeds(
    bases: np.ndarray, background: SequenceBackground, count: int
) -> list[np.ndarray]:
    """Find the subsequences that best match near the other sites, as in MEME.

    Among a few dozen sites no short k-mer of a long, degenerate motif recurs exactly.

    Args:
        bases: Windows centred on sites, strongest first. The cost is linear in their number.
        background: The background sequence model.
        count: The number of seeds.

    Returns:
        Seed matrices, each positions × 4.
    """
    middle, half_width = bases.shape[1] // 2, _LONG_SEED_RANGE + _LONG_SEED_WIDTH // 2
    central = bases[:, middle - half_width : middle + half_width + 1]
    strands = np.stack([central, COMPLEMENT[central[:, ::-1]]], axis=1)
    windows = np.lib.stride_tricks.sliding_window_view(strands, _LONG_SEED_WIDTH, axis=2)
    one_hot = np.eye(UNKNOWN_BASE + 1, 4, dtype=np.float32)[windows]
    targets = one_hot.reshape(-1, 4 * _LONG_SEED_WIDTH)
    mismatch = (1 - _LONG_SEED_CERTAINTY) / 3
    ranked = []
    for site in range(min(len(bases), _LONG_SEED_SITE_COUNT)):
        matrices = np.where(one_hot[site, 0], _LONG_SEED_CERTAINTY, mismatch)
        matrices /= matrices.sum(axis=2, keepdims=True)
        log_odds = np.log(matrices / background.frequencies).astype(np.float32)
        ratios = np.exp(targets @ log_odds.reshape(len(matrices), -1).T)
        evidence = ratios.reshape(len(bases), -1, len(matrices)).mean(axis=1)
        scores = np.log((1 + np.delete(evidence, site, axis=0)) / 2).sum(axis=0)
        ranked.append((scores.max(), matrices[scores.argmax()]))
    return [matrix for _, matrix in sorted(ranked, key=lambda seed: -seed[0])[:count]]
