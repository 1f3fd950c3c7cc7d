"""A ChIP experiment whose sites sit on planted motifs, and how well a caller's sites match them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from peakdriver.io.contigs import contig_of, position_of, to_locus
from peakdriver.io.genome import encode_bases
from peakdriver.simulate.genome import SimulatedGenome, simulate_genome
from peakdriver.simulate.reads import (
    Library,
    draw_spaced_sites,
    simulate_landscape,
    simulate_library,
)
from peakdriver.simulate.trials import MAX_MATCH_DISTANCE, MIN_STRONG_READ_COUNT, find_nearest_site

CONSENSUS = "TGCCAGTAGGTGG"
# In bp: how far from its site a decoy may lie.
_DECOY_RANGE = 150


def build_degenerate_matrix(consensus: str = CONSENSUS, *, certainty: float = 0.85) -> np.ndarray:
    """Return a positions × 4 matrix in which each base of `consensus` has that `certainty`."""
    return np.where(np.eye(4)[encode_bases(consensus)], certainty, (1 - certainty) / 3)


def plant_motifs(
    genome: SimulatedGenome,
    matrix: np.ndarray,
    centres: np.ndarray,
    strands: np.ndarray,
    *,
    seed: int = 1,
) -> None:
    """Write a draw from `matrix` into `genome` at each of loci `centres`, on `strands` (±1)."""
    draws = np.random.default_rng(seed).random((len(centres), len(matrix), 1))
    words = (draws > matrix.cumsum(axis=1)[:, :3]).sum(axis=2)
    words = np.where(strands[:, None] > 0, words, 3 - words[:, ::-1])
    starts = position_of(centres) - len(matrix) // 2
    for contig, start, word in zip(contig_of(centres), starts, words, strict=True):
        genome.sequences[contig][start : start + len(matrix)] = word


@dataclass(frozen=True)
class MotifTrial:
    """A `genome`, reads, and the `truth`, in order of `locus`.

    That is a site's motif's centre, or the site itself if its `motif` is -1. It also has `strand`,
    `reads`, and the number of its `pair`, or -1.
    """

    genome: SimulatedGenome
    chip: Library
    control: Library
    truth: pd.DataFrame

    def score_calls(self, calls: pd.DataFrame) -> dict[str, float]:
        """Return accuracy metrics of `calls` (sites.tsv) at planted sites with 30 or more reads."""
        start = to_locus(self.chip.contigs.get_index(calls["chrom"]), 0)
        truth = self.truth[self.truth["reads"] >= MIN_STRONG_READ_COUNT]
        planted = truth["locus"].to_numpy()
        index, error = find_nearest_site(planted, start + calls["position"].to_numpy())
        low, high, by_reads = (
            (start + calls[name].to_numpy())[index]
            for name in ("ci_low", "ci_high", "read_position")
        )
        on_motif, is_single = (truth["motif"] >= 0).to_numpy(), (truth["pair"] < 0).to_numpy()
        has_no_motif = ~on_motif & (error <= MAX_MATCH_DISTANCE)
        metrics = {
            "exact": np.mean(error[on_motif & is_single] == 0),
            "error_without_motif": error[has_no_motif].mean(),
            "read_error_without_motif": np.abs(by_reads - planted)[has_no_motif].mean(),
            "covered": np.mean((low <= planted) & (planted <= high)),
            "split_wrongly": calls["read_position"]
            .duplicated(keep=False)
            .to_numpy()[index][is_single]
            .mean(),
        }
        if not is_single.all():
            # A pair is resolved if each of its motifs has a separate site within 5 bp.
            close = pd.Series(error[~is_single] <= 5).groupby(truth["pair"].to_numpy()[~is_single])
            metrics["pairs_resolved"] = close.all().mean()
        return {name: float(value) for name, value in metrics.items()}


def simulate_motif_trial(
    *,
    matrices: list[np.ndarray] | None = None,
    singles: int = 600,
    pairs: int = 60,
    separation: int = 30,
    motifless_fraction: float = 0.4,
    decoy_fraction: float = 0.5,
    offset: int = 0,
    spacing: int = 8000,
    seed: int = 1,
    **library: Any,
) -> MotifTrial:
    """Simulate a genome with planted motifs, and a ChIP and an input library.

    Args:
        matrices: The motifs; by default one with `CONSENSUS`.
        singles: Number of single sites.
        pairs: Number of pairs of sites.
        separation: Distance within a pair, in bp.
        motifless_fraction: Fraction of single sites without a motif.
        decoy_fraction: Fraction of single sites with an unbound copy 20 to 150 bp away.
        offset: Position of the protein along its motif, in bp from the centre.
        spacing: Genome length per site, in bp.
        seed: Random seed.
        **library: Passed to `simulate_library`.

    Returns:
        The genome, the reads and the truth.
    """
    rng, matrices = np.random.default_rng(seed), matrices or [build_degenerate_matrix()]
    genome = simulate_genome(contigs=2, length=(singles + pairs) * spacing // 2, genes=2, seed=seed)
    loci = rng.permutation(draw_spaced_sites(genome.contigs, singles + pairs, seed=seed))
    count = singles + 2 * pairs
    truth = pd.DataFrame(
        {
            "locus": np.append(loci, loci[singles:] + separation),
            "motif": rng.integers(len(matrices), size=count),
            "strand": rng.choice([1, -1], count),
            "reads": np.append(
                rng.poisson(rng.gamma(2, 22, singles)),
                rng.integers(MIN_STRONG_READ_COUNT, 61, 2 * pairs),
            ),
            "pair": np.append(np.full(singles, -1), np.tile(np.arange(pairs), 2)),
        }
    )
    truth.loc[np.flatnonzero(rng.random(singles) < motifless_fraction), "motif"] = -1
    unbound = loci[:singles][rng.random(singles) < decoy_fraction]
    unbound += rng.integers(20, _DECOY_RANGE + 1, len(unbound)) * rng.choice([1, -1], len(unbound))
    for motif_index, matrix in enumerate(matrices):
        motif_sites, copies = (
            truth[truth["motif"] == motif_index],
            unbound[motif_index :: len(matrices)],
        )
        centres = np.append(copies, motif_sites["locus"])
        strands = np.append(rng.choice([1, -1], len(copies)), motif_sites["strand"])
        plant_motifs(genome, matrix, centres, strands, seed=seed + motif_index)
    bound = truth["locus"] + offset * truth["strand"] * (truth["motif"] >= 0)
    landscape = simulate_landscape(genome.contigs, seed=seed)
    library.setdefault("background", int(genome.contigs.lengths.sum() * 0.006))
    control = simulate_library(landscape, **library, seed=seed + 2)
    chip = simulate_library(
        landscape,
        **library,
        sites=bound.to_numpy(),
        site_reads=truth["reads"].to_numpy(),
        seed=seed + 1,
    )
    return MotifTrial(genome, chip, control, truth.sort_values("locus", ignore_index=True))
