"""ChIP-seq studies of two conditions, in which it is known which sites change."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from peakdriver.io.contigs import Contigs, to_locus
from peakdriver.simulate.reads import (
    Landscape,
    Library,
    draw_spaced_sites,
    simulate_landscape,
    simulate_library,
)

SPIKE_IN = "spike_1"
_SPIKE_IN_LENGTH = 200_000


@dataclass(frozen=True)
class Design:
    """The parameters of a study. A pair of values is for the treated and the reference condition.

    Attributes:
        sites: The number of sites, which lie `spacing` bp apart on average, on `contigs` contigs.
        replicates: The number of libraries.
        strength: A site's mean fragments in a library.
        background: Fragments per bp.
        gained: The fraction of sites that rise by `fold`, as `lost` is of those that fall.
        opposed: The number of further pairs of sites 100 bp apart, one up and one down.
        noise: A site's coefficient of variation between replicates.
        noise_log_sd: The standard deviation of the natural log of `noise` between sites.
        block_noise: The standard deviation of a site's natural log between pairs of replicates.
        efficiency_range: The maximum relative deviation of a library's IP efficiency.
        depth: A factor of all fragments.
        fragment_length: The mean, in bp.
        altered: The fraction of each condition's genome with altered copy number.
        width: The width of binding, in bp.
        spike_in: A library's mean fragments from the spike-in genome.
        background_follows: Whether the background scales with mean binding, as for a broad mark.
    """

    sites: int = 1000
    spacing: int = 10_000
    replicates: tuple[int, int] = (3, 3)
    strength: float = 60
    background: float = 0.006
    gained: float = 0.0
    lost: float = 0.0
    fold: float = 3
    opposed: int = 0
    noise: float = 0.2
    noise_log_sd: float = 0.0
    block_noise: float = 0.0
    efficiency_range: float = 0.3
    depth: tuple[float, float] = (1, 1)
    fragment_length: tuple[int, int] = (200, 200)
    altered: float = 0.0
    width: int = 0
    spike_in: int = 0
    background_follows: bool = False
    contigs: int = 4


@dataclass(frozen=True)
class Study:
    """The sorted loci of `sites`, each with its true `log2_fold` and whether it is `opposed`.

    `strengths` are the fragments expected of each site, in the treated and the reference condition.
    """

    design: Design
    sites: np.ndarray
    log2_fold: np.ndarray
    opposed: np.ndarray
    strengths: np.ndarray
    landscapes: list[Landscape]
    seed: int

    @property
    def contigs(self) -> Contigs:
        return self.landscapes[0].contigs

    def draw_replicates(self, condition_index: int) -> Iterator[Library]:
        """The ChIP libraries of the treated (0) or the reference (1) condition."""
        design, landscape = self.design, self.landscapes[condition_index]
        copies = landscape.copies[np.searchsorted(landscape.block_starts, self.sites, "right") - 1]
        site_noise = design.noise * self._draw_site_factors(design.noise_log_sd, 0)
        for index in range(design.replicates[condition_index]):
            rng = np.random.default_rng([self.seed, condition_index, index])
            ip_efficiency = 1 + rng.uniform(-design.efficiency_range, design.efficiency_range)
            mean = (
                self.strengths[condition_index]
                * copies
                * ip_efficiency
                * design.depth[condition_index]
            )
            mean *= self._draw_site_factors(design.block_noise, 1 + index)
            reads = rng.poisson(mean * rng.gamma(site_noise**-2, site_noise**2))
            sources = np.repeat(self.sites, reads)
            sources += rng.integers(-(design.width // 2), design.width // 2 + 1, len(sources))
            spike_in_count = rng.poisson(
                design.spike_in * ip_efficiency * design.depth[condition_index]
            )
            spike_in_loci = to_locus(
                design.contigs, rng.integers(1000, _SPIKE_IN_LENGTH - 1000, spike_in_count)
            )
            level = 1.0
            if design.background_follows:
                level = self.strengths[condition_index].sum() / self.strengths[1].sum()
            yield self._sequence_library(
                condition_index, level, np.append(sources, spike_in_loci), rng
            )

    def draw_control(self, condition_index: int) -> Library:
        """A condition's input."""
        rng = np.random.default_rng([self.seed, condition_index, 1000])
        return self._sequence_library(condition_index, 1.2, np.zeros(0, np.int64), rng)

    def _draw_site_factors(self, log_sd: float, stream: int) -> np.ndarray:
        """A log-normal factor for each site, which both conditions share."""
        return np.random.default_rng([self.seed, 2, stream]).lognormal(0, log_sd, len(self.sites))

    def _sequence_library(
        self, condition_index: int, level: float, sources: np.ndarray, rng: np.random.Generator
    ) -> Library:
        design, landscape = self.design, self.landscapes[condition_index]
        genome = (landscape.copies * landscape.block_lengths).sum()
        return simulate_library(
            landscape,
            background=round(level * design.background * design.depth[condition_index] * genome),
            sites=sources,
            site_reads=1,
            fragment_length=design.fragment_length[condition_index],
            fragment_length_sd=design.fragment_length[condition_index] / 5,
            duplicates=0.05,
            seed=int(rng.integers(2**32)),
        )


def simulate_study(design: Design, *, seed: int = 1) -> Study:
    """Return the genome and sites of `design`, drawn with `seed`. Libraries are drawn on demand."""
    rng = np.random.default_rng(seed)
    names = [f"chr{index + 1}" for index in range(design.contigs)]
    contigs = Contigs(names, np.full(len(names), design.sites * design.spacing // len(names)))
    singles = draw_spaced_sites(contigs, design.sites, seed=seed)
    order = rng.permutation(design.sites)
    changed_counts = [round(fraction * design.sites) for fraction in (design.gained, design.lost)]
    paired, gained, lost, _ = np.split(order, np.cumsum([design.opposed, *changed_counts]))
    direction = np.zeros(design.sites)
    direction[gained], direction[lost] = 1, -1
    direction[paired] = rng.choice([-1, 1], len(paired))
    strength = design.strength * rng.gamma(4, 1 / 4, design.sites + len(paired))

    sites, direction = (
        np.append(singles, singles[paired] + 100),
        np.append(direction, -direction[paired]),
    )
    opposed = np.append(np.isin(np.arange(design.sites), paired), np.ones(len(paired), bool))
    strengths = np.array([strength * design.fold**direction, strength])
    landscapes = [
        simulate_landscape(contigs, altered=design.altered, seed=2 * seed + condition_index)
        for condition_index in (0, 1)
    ]
    if design.spike_in:
        all_contigs = Contigs([*names, SPIKE_IN], np.append(contigs.lengths, _SPIKE_IN_LENGTH))
        landscapes = [replace(landscape, contigs=all_contigs) for landscape in landscapes]
    rows = np.argsort(sites)
    log2_fold = direction[rows] * np.log2(design.fold)
    return Study(
        design, sites[rows], log2_fold, opposed[rows], strengths[:, rows], landscapes, seed
    )
