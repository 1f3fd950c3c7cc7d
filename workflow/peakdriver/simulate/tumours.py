"""A seeded cohort of tumours, with signatures, uneven rates, drivers and phenotypes.

Mutations are tables of `tumour`, `locus` and `change`: a new base (0 to 3), or minus the number of
bases deleted.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from peakdriver.genomics.intervals import Intervals, find_contained, find_nearest, merge_intervals
from peakdriver.io.contigs import position_of, to_locus
from peakdriver.io.genome import Genome
from peakdriver.selection.codes import (
    CHANNEL,
    CHANNEL_NAMES,
    Consequence,
    get_trinucleotide_contexts,
)
from peakdriver.selection.reference import CodingBases, CodingReference


def _build_signature(*peaks: tuple[str, float]) -> np.ndarray:
    names = pd.Series(CHANNEL_NAMES)
    rates = 1 + sum(height * names.str.fullmatch(pattern).to_numpy() for pattern, height in peaks)
    return (rates / np.mean(rates))[CHANNEL]


#: Relative rates by type, like those of ageing, APOBEC and tobacco.
SIGNATURES = np.array(
    [
        _build_signature((r".\[C>T\]G", 15), (r".\[(C>T|T>C)\].", 2)),
        _build_signature((r"T\[C>[TG]\][AT]", 80)),
        _build_signature((r".\[C>A\].", 12)),
    ]
)
APOBEC = 1
# About that of TCGA's exomes.
_INDEL_FRACTION = 0.05
# In bp: the rate is constant within a chunk.
_CHUNK_LENGTH = 10_000
# In bp: the scale of replication timing.
_REGION_LENGTH = 100_000
_TRUNCATING = [Consequence.NONSENSE, Consequence.SPLICE]
_LETTERS = np.array(list("ACGTN"), object)


@dataclass(frozen=True)
class Tumours:
    """Expected numbers of passengers, fractions of `SIGNATURES`, and a phenotype table."""

    burden: np.ndarray
    signature_fractions: np.ndarray
    phenotypes: pd.DataFrame


def draw_tumours(count: int, *, burden: float, rng: np.random.Generator) -> Tumours:
    """Draw `count` tumours from `rng`, with log-normal burdens around `burden` mutations.

    `subtype` (0 or 1), `age`, `sex` and `stage` are independent of everything. `smoker` correlates
    with burden and tobacco, and `exposure` with the APOBEC fraction at R² = 0.78.
    """
    smoker = rng.random(count) < 0.5
    fractions = rng.gamma(np.column_stack([[2.0] * count, [1.0] * count, 0.3 + 1.5 * smoker]))
    fractions /= fractions.sum(axis=1, keepdims=True)
    apobec = fractions[:, APOBEC]
    phenotypes = pd.DataFrame(
        {
            "sample": [f"T{number + 1:0{len(str(count))}d}" for number in range(count)],
            "subtype": rng.permutation(count) % 2,
            "smoker": np.where(smoker, "yes", "no"),
            "age": rng.normal(62, 11, count).round().astype(int),
            "sex": rng.choice(["female", "male"], count),
            "stage": rng.choice(["I", "II", "III"], count),
            "exposure": apobec + rng.normal(0, apobec.std() * np.sqrt(0.22 / 0.78), count),
        }
    )
    return Tumours(burden * rng.lognormal(0.8 * (smoker - 0.5), 0.65), fractions, phenotypes)


def _build_mutation_table(
    tumour: np.ndarray, locus: np.ndarray, change: np.ndarray
) -> pd.DataFrame:
    return pd.DataFrame({"tumour": tumour, "locus": locus, "change": change})


def _sample_columns(weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One column of each row, in proportion to its weight."""
    total = np.cumsum(weights, axis=1)
    return (total < rng.random((len(total), 1)) * total[:, -1:]).sum(axis=1)


def _draw_regional_rates(
    callable_regions: Intervals,
    bound: Intervals,
    effect: float,
    variation: float,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the starts, lengths and cumulative mutation fraction of chunks of constant rate."""
    grid = [
        np.arange(start, end, _CHUNK_LENGTH) for start, end in zip(*callable_regions, strict=True)
    ]
    edges = np.unique(np.concatenate([*grid, callable_regions[1], *bound]))
    inside = find_contained(callable_regions, edges[:-1])
    starts, lengths = edges[:-1][inside], np.diff(edges)[inside]
    knots = np.unique(starts // _REGION_LENGTH) * _REGION_LENGTH
    regional = np.exp(np.interp(starts, knots, rng.normal(0, variation, len(knots))))
    mass = np.cumsum(lengths * regional * np.where(find_contained(bound, starts), effect, 1))
    return starts, lengths, mass / mass[-1]


def draw_passengers(
    genome: Genome,
    tumours: Tumours,
    *,
    rng: np.random.Generator,
    callable_regions: Intervals | None = None,
    variation: float = 0.4,
    sites: np.ndarray | None = None,
    site_effect: float = 3.0,
    site_radius: int = 50,
) -> pd.DataFrame:
    """Draw a table of neutral mutations.

    Args:
        genome: The reference sequence.
        tumours: From `draw_tumours`.
        rng: The random generator.
        callable_regions: Merged callable regions; by default the whole genome.
        variation: The SD of the natural log of the rate, which varies over 100 kb.
        sites: The loci of binding sites.
        site_effect: The factor on the rate around them.
        site_radius: Its extent, in bp.
    """
    if callable_regions is None:
        origins = to_locus(np.arange(len(genome.contigs)), 0)
        callable_regions = origins + 1, origins + genome.contigs.lengths - 4
    centres = np.zeros(0, np.int64) if sites is None else sites
    bound = merge_intervals(centres - site_radius, centres + site_radius + 1)
    starts, lengths, cumulative_mass = _draw_regional_rates(
        callable_regions, bound, site_effect, variation, rng
    )
    fractions = np.column_stack(
        [
            tumours.signature_fractions * (1 - _INDEL_FRACTION),
            [_INDEL_FRACTION] * len(tumours.signature_fractions),
        ]
    )
    counts, parts = rng.poisson(tumours.burden[:, None] * fractions), []
    for index, rates in enumerate([*SIGNATURES.reshape(-1, 64, 3), np.ones((64, 3))]):
        tumour = rng.permutation(np.repeat(np.arange(len(counts)), counts[:, index]))
        accept = np.append(rates.sum(axis=1) / rates.sum(axis=1).max(), 0)
        while len(tumour):
            draws = min(2_000_000, int(1.2 * len(tumour) / accept.mean()) + 100)
            chunk = np.searchsorted(cumulative_mass, np.sort(rng.random(draws)))
            locus = starts[chunk] + rng.integers(lengths[chunk])
            context = get_trinucleotide_contexts(genome, locus)
            accepted = rng.permutation(np.flatnonzero(rng.random(draws) < accept[context]))[
                : len(tumour)
            ]
            change = (
                (context[accepted] >> 2) + 1 + _sample_columns(rates[context[accepted]], rng)
            ) % 4
            if index == len(SIGNATURES):
                change = -rng.choice([1, 2, 3], len(accepted), p=[0.6, 0.2, 0.2])
            parts.append(_build_mutation_table(tumour[: len(accepted)], locus[accepted], change))
            tumour = tumour[len(accepted) :]
    return pd.concat(parts, ignore_index=True)


def draw_excess(
    bases: CodingBases, pattern: str, *, rng: np.random.Generator, signature: int | None = None
) -> np.ndarray:
    """Draw from `rng` the relative γ − 1 of a gene's possible SNVs, `bases` × 3.

    `pattern` is "oncogene" or "suppressor". Four fifths of an oncogene's drivers are at four
    hotspots, in the contexts of `signature` if it is given.
    """
    missense = bases.consequence == Consequence.MISSENSE
    if pattern == "suppressor":
        return missense + 15.0 * np.isin(bases.consequence, _TRUNCATING)
    preference = missense * (1 if signature is None else SIGNATURES[signature][bases.type] ** 2)
    excess = missense.ravel().astype(float)
    hotspots = rng.choice(excess.size, 4, replace=False, p=preference.ravel() / preference.sum())
    excess[hotspots] = missense.sum() / SIGNATURES.mean(axis=0)[bases.type.ravel()[hotspots]]
    return excess.reshape(-1, 3)


def draw_drivers(
    bases: CodingBases,
    excess: np.ndarray,
    tumours: Tumours,
    selected: np.ndarray,
    *,
    rng: np.random.Generator,
    mean_drivers: float | None = None,
) -> pd.DataFrame:
    """Draw a table of driver SNVs in one gene.

    Args:
        bases: The gene's coding bases.
        excess: From `draw_excess`. SNVs are placed in proportion to it times the tumour's rates.
        tumours: From `draw_tumours`.
        selected: A mask of the tumours that get one driver each.
        rng: The random generator.
        mean_drivers: If given, selection instead multiplies the rates, so that the number of
            drivers follows burden and spectrum, and has this mean.
    """
    mass = excess.ravel() * SIGNATURES[:, bases.type.ravel()]
    by_signature = tumours.signature_fractions * mass.sum(axis=1)
    counts = selected.astype(int)
    if mean_drivers is not None:
        rate = tumours.burden * by_signature.sum(axis=1)
        counts = rng.poisson(selected * rate * mean_drivers / rate.mean())
    tumour = np.repeat(np.arange(len(counts)), counts)
    cell = _sample_columns(mass[_sample_columns(by_signature[tumour], rng)], rng)
    return _build_mutation_table(tumour, bases.locus[cell // 3], bases.alt.ravel()[cell])


def draw_site_drivers(
    genome: Genome, sites: np.ndarray, selected: np.ndarray, *, rng: np.random.Generator
) -> pd.DataFrame:
    """Draw from `rng` an SNV of `genome` in each `selected` tumour, within 25 bp of `sites`."""
    tumour = np.flatnonzero(selected)
    locus = rng.choice(sites, len(tumour)) + rng.integers(-25, 26, len(tumour))
    return _build_mutation_table(
        tumour, locus, (genome.get_bases(locus) + rng.integers(1, 4, len(tumour))) % 4
    )


def to_maf(genome: Genome, tumours: Tumours, parts: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Return the mutation tables `parts`, of `tumours` on `genome`, with a MAF's columns."""
    table = pd.concat(parts).drop_duplicates(["tumour", "locus"]).sort_values(["tumour", "locus"])
    locus, change = table["locus"].to_numpy(), table["change"].to_numpy()
    reference = _LETTERS[genome.get_bases(locus)]
    for step in (1, 2):
        longer = change < -step
        reference[longer] += _LETTERS[genome.get_bases(locus[longer] + step)]
    return pd.DataFrame(
        {
            "Chromosome": genome.contigs.get_names(locus),
            "Start_Position": position_of(locus) + 1,
            "End_Position": position_of(locus) + np.maximum(1, -change),
            "Reference_Allele": reference,
            "Tumor_Seq_Allele2": np.where(change < 0, "-", _LETTERS[change]),
            "Tumor_Sample_Barcode": tumours.phenotypes["sample"].to_numpy()[table["tumour"]],
        }
    )


@dataclass(frozen=True)
class SimulatedCohort:
    """Tables for `write_table`.

    `truth` has a row per planted driver: `gene`, `pattern` (oncogene, suppressor or regulatory),
    and the probability of a driver where `subtype` is 0 and 1 (`chance_0`, `chance_1`). `pathway`
    names the genes that are each too weak a driver to be found alone.
    """

    mutations: pd.DataFrame
    phenotypes: pd.DataFrame
    truth: pd.DataFrame
    pathway: list[str]


_PLANTED = [
    ("oncogene", 0.25, 0.25),
    ("suppressor", 0.3, 0.3),
    ("oncogene", 0.04, 0.35),
    ("suppressor", 0.05, 0.4),
    ("suppressor", 0.35, 0.04),
    ("oncogene", 0.1, 0.1),
    ("suppressor", 0.12, 0.12),
]


def simulate_cohort(
    genome: Genome,
    reference: CodingReference,
    *,
    tumours: int = 300,
    burden: float = 150,
    callable_regions: Intervals | None = None,
    sites: np.ndarray | None = None,
    driver_site: int | None = None,
    pathway_genes: int = 0,
    seed: int = 1,
) -> SimulatedCohort:
    """Simulate a cohort with seven driver genes, of which three depend on `subtype`.

    Args:
        genome: The reference sequence.
        reference: Its genes.
        tumours: The number of tumours.
        burden: Their median number of passengers.
        callable_regions: Merged callable regions; by default the whole genome.
        sites: Loci that mutate three times faster without selection.
        driver_site: A locus outside exons that is a driver, mostly where `subtype` is 1.
        pathway_genes: The number of further genes with two drivers each in the whole cohort.
        seed: The random seed.
    """
    rng = np.random.default_rng(seed)
    cohort = draw_tumours(tumours, burden=burden, rng=rng)
    subtype, names = cohort.phenotypes["subtype"].to_numpy(), reference.genes["gene"]
    parts, truth = (
        [draw_passengers(genome, cohort, rng=rng, callable_regions=callable_regions, sites=sites)],
        [],
    )
    genes = rng.choice(len(names), len(_PLANTED), replace=False)
    for gene, (pattern, *probabilities) in zip(genes, _PLANTED, strict=True):
        bases, selected = (
            reference.get_bases(np.array([gene])),
            rng.random(tumours) < np.take(probabilities, subtype),
        )
        drivers = draw_drivers(
            bases, draw_excess(bases, pattern, rng=rng), cohort, selected, rng=rng
        )
        if pattern == "suppressor":
            drivers.loc[rng.random(len(drivers)) < 0.25, "change"] = -1
        parts.append(drivers)
        truth.append((names[gene], pattern, *probabilities))
    if driver_site is not None:
        probabilities, site = [0.02, 0.35], np.array([driver_site])
        selected = rng.random(tumours) < np.take(probabilities, subtype)
        parts.append(draw_site_drivers(genome, site, selected, rng=rng))
        by_start = reference.genes.sort_values("tss")
        nearest = find_nearest(by_start["tss"].to_numpy(), site)[0]
        truth.append((by_start["gene"].iloc[nearest], "regulatory", *probabilities))
    unplanted = np.flatnonzero(~names.isin([gene for gene, *_ in truth]))
    pathway = rng.choice(unplanted, pathway_genes, replace=False)
    for gene in pathway:
        bases, selected = reference.get_bases(np.array([gene])), rng.permutation(tumours) < 2
        excess = draw_excess(bases, "suppressor", rng=rng)
        parts.append(draw_drivers(bases, excess, cohort, selected, rng=rng))
    columns = ["gene", "pattern", "chance_0", "chance_1"]
    table = pd.DataFrame(truth, columns=columns)
    return SimulatedCohort(
        to_maf(genome, cohort, parts), cohort.phenotypes, table, names[pathway].tolist()
    )
