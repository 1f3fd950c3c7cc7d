"""A ChIP experiment with planted sites, and how well a caller's sites match them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from peakdriver.io.contigs import Contigs, to_locus
from peakdriver.simulate.reads import (
    Library,
    draw_spaced_sites,
    simulate_landscape,
    simulate_library,
)

# Accuracy is measured at sites with this many reads, which every caller should detect.
MIN_STRONG_READ_COUNT = 30
# In bp. A call is a true positive if a planted site is this close.
MAX_MATCH_DISTANCE = 100


def find_nearest_site(loci: np.ndarray, references: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return for each of `loci` the index of the nearest sorted `references`, and its distance."""
    if not len(references):
        return np.zeros(len(loci), int), np.full(len(loci), np.inf)
    index = np.searchsorted((references[1:] + references[:-1]) // 2, loci)
    return index, np.abs(references[index] - loci)


@dataclass(frozen=True)
class Trial:
    """Reads, and the `truth`: each site's `locus`, `reads`, and whether it is `paired`."""

    chip: Library
    control: Library
    truth: pd.DataFrame

    def score_calls(self, calls: pd.DataFrame) -> dict[str, float]:
        """Return accuracy metrics of `calls`: `chrom`, `position`, optionally the interval."""
        calls = convert_calls_to_loci(calls, self.chip.contigs)
        loci, planted = calls["position"].to_numpy(int), self.truth["locus"].to_numpy()
        index, error = find_nearest_site(planted, loci)
        strong = (self.truth["reads"] >= MIN_STRONG_READ_COUNT).to_numpy()
        paired = self.truth["paired"].to_numpy()
        is_detected = error <= MAX_MATCH_DISTANCE
        scores = {
            "calls": len(calls),
            "found": len(np.unique(index[is_detected])),
            "false": int((find_nearest_site(loci, planted)[1] > MAX_MATCH_DISTANCE).sum()),
        }
        if not (strong & is_detected).any():
            return dict(scores)
        metrics = {"mean_error": error[strong & is_detected & ~paired].mean()}
        if paired.any():
            metrics["pairs_placed"] = np.mean(error[paired] <= 25)
        if "ci_low" in calls:
            match = calls.iloc[index]
            covered = ((match["ci_low"] <= planted) & (planted <= match["ci_high"])).to_numpy()
            metrics["covered"] = covered[strong].mean()
        return scores | metrics


def simulate_trial(
    *,
    length: int = 20_000_000,
    background: int = 120_000,
    singles: int = 600,
    pairs: int = 150,
    separation: int = 80,
    pileups: int = 40,
    block: int = 100_000,
    seed: int = 1,
    **library: Any,
) -> Trial:
    """Simulate single sites of Gamma strength, and pairs with 30 to 60 reads at each site.

    Args:
        length: Genome length, in bp.
        background: Number of background fragments in each library.
        singles: Number of single sites.
        pairs: Number of pairs of sites.
        separation: Distance within a pair, in bp.
        pileups: Number of collapsed repeats.
        block: Length of the copy-number blocks, in bp.
        seed: Random seed.
        **library: Passed to `simulate_library`.

    Returns:
        The ChIP, the input and the truth.
    """
    rng, contigs = np.random.default_rng(seed), Contigs(["chr1", "chr2"], np.full(2, length // 2))
    landscape = simulate_landscape(contigs, pileups=pileups, block=block, seed=seed)
    loci = rng.permutation(draw_spaced_sites(contigs, singles + pairs, seed=seed + 1))
    reads = (
        rng.poisson(rng.gamma(1.5, 20, singles)),
        rng.integers(MIN_STRONG_READ_COUNT, 61, 2 * pairs),
    )
    truth = pd.DataFrame(
        {
            "locus": np.append(loci, loci[singles:] + separation),
            "reads": np.concatenate(reads),
            "paired": np.arange(singles + 2 * pairs) >= singles,
        }
    ).sort_values("locus", ignore_index=True)
    planted = {"sites": truth["locus"].to_numpy(), "site_reads": truth["reads"].to_numpy()}
    return Trial(
        simulate_library(landscape, background=background, seed=seed + 2, **planted, **library),
        simulate_library(landscape, background=background, seed=seed + 3, **library),
        truth,
    )


def score_against_motifs(calls: pd.DataFrame, centres: np.ndarray) -> dict[str, float]:
    """Return distance metrics from bound motifs' `centres` to `calls` on one contig."""
    calls = calls.sort_values("position")
    positions = calls["position"].to_numpy()
    index, distance = find_nearest_site(centres, positions)
    close = np.searchsorted(positions, centres + 151) - np.searchsorted(positions, centres - 150)
    scores = {
        "calls": len(calls),
        "median_distance": np.median(distance),
        "motifs_found": np.mean(distance <= MAX_MATCH_DISTANCE),
        "sites_within_150": close.mean(),
    }
    if "ci_low" in calls:
        match = calls.iloc[index]
        scores["covered"] = np.mean((match["ci_low"] <= centres) & (centres <= match["ci_high"]))
    return scores


def measure_disagreement(*callers: list[np.ndarray]) -> list[dict[str, float]]:
    """Compare each of `callers`' sorted positions from two halves of a library.

    Returns:
        For each caller: the `matched` count, their `mean` distance in bp, and the mean at the
        positions `shared` by every caller.
    """
    distances = [find_nearest_site(first, second)[1] for first, second in callers]
    matched = [
        halves[0][distance <= MAX_MATCH_DISTANCE]
        for halves, distance in zip(callers, distances, strict=True)
    ]
    scores = []
    for positions, distance in zip(matched, distances, strict=True):
        distance = distance[distance <= MAX_MATCH_DISTANCE]
        shared = np.all(
            [find_nearest_site(positions, other)[1] <= MAX_MATCH_DISTANCE for other in matched],
            axis=0,
        )
        scores.append(
            {"matched": len(distance), "mean": distance.mean(), "shared": distance[shared].mean()}
        )
    return scores


def convert_calls_to_loci(calls: pd.DataFrame, contigs: Contigs) -> pd.DataFrame:
    """Return `calls` sorted, with their position and interval as loci on `contigs`."""
    start = to_locus(contigs.get_index(calls["chrom"]), 0)
    columns = [name for name in ("position", "ci_low", "ci_high") if name in calls]
    return calls.assign(**{name: start + calls[name] for name in columns}).sort_values("position")


def compute_overlap_fraction(first: pd.DataFrame, second: pd.DataFrame) -> float:
    """Return the fraction of sites in both `first` and `second` whose intervals overlap."""
    index, distance = find_nearest_site(first["position"].to_numpy(), second["position"].to_numpy())
    low = np.maximum(first["ci_low"].to_numpy(), second["ci_low"].to_numpy()[index])
    high = np.minimum(first["ci_high"].to_numpy(), second["ci_high"].to_numpy()[index])
    return float(np.mean((low <= high)[distance <= MAX_MATCH_DISTANCE]))


def compute_on_motif_fraction(
    positions: np.ndarray, centres: np.ndarray, strands: np.ndarray
) -> float:
    """Return the fraction of motifs (`centres`, `strands`) with `positions` at one offset ±1 bp.

    Only motifs with a site within `MAX_MATCH_DISTANCE` count.
    """
    index, distance = find_nearest_site(centres, positions)
    offsets = ((positions[index] - centres) * strands)[distance <= MAX_MATCH_DISTANCE]
    return max(float(np.mean(np.abs(offsets - offset) <= 1)) for offset in np.unique(offsets))
