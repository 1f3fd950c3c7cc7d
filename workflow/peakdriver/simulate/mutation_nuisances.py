"""Cohorts in which a nuisance, such as burden or coverage, is confounded with the phenotype."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from peakdriver.genomics.intervals import find_nearest
from peakdriver.io.contigs import position_of, to_locus
from peakdriver.io.genome import Genome
from peakdriver.selection.codes import Consequence
from peakdriver.selection.reference import CodingReference
from peakdriver.simulate.tumours import (
    APOBEC,
    SIGNATURES,
    Tumours,
    draw_drivers,
    draw_excess,
    draw_passengers,
    draw_site_drivers,
    draw_tumours,
    to_maf,
)

#: The ratio of a planted gene's driver frequencies in the two groups.
PLANTED_FOLD = 3.0
# The driver frequency of a gene without an effect, and the geometric mean for a planted gene.
_DRIVER_FREQUENCY = 0.15
# Driver frequencies rise with this power of a tumour's intrinsic burden, as in TCGA exomes.
_BURDEN_EXPONENT = 0.4
# A gene's one binding site lies this far upstream of its TSS, in base pairs.
_SITE_DISTANCE = 300
_READ_DEPTH = 100
_ARTEFACT_ALLELE_FRACTION = 0.03


@dataclass(frozen=True)
class Truth:
    """What all cohorts of one study share. Genes are indices into the reference.

    Attributes:
        marker: The gene that is mutated in exactly the exposed tumours, for tests of pairs.
        log_fold: By selected gene, the log ratio of driver frequency, exposed over unexposed. It
            holds for the coding sequence and, independently drawn, for the binding site.
        excess: By selected gene and for the marker, the relative weights of its possible SNVs.
        sites: The locus of every gene's binding site.
    """

    marker: int
    log_fold: dict[int, float]
    excess: dict[int, np.ndarray]
    sites: np.ndarray


def draw_truth(reference: CodingReference, *, driver_count: int, seed: int) -> Truth:
    """Choose selected genes: a quarter rise `PLANTED_FOLD`-fold, and a quarter fall as much.

    Args:
        reference: The genes to choose from.
        driver_count: The number of selected genes.
        seed: Seeds the choice.

    Returns:
        The effects that all cohorts of one study have in common.
    """
    rng = np.random.default_rng(seed)
    marker, *genes = rng.choice(len(reference.genes), driver_count + 1, replace=False).tolist()
    excess = {
        gene: draw_excess(
            reference.get_bases(np.array([gene])),
            "oncogene" if index % 8 < 4 else "suppressor",
            rng=rng,
            signature=APOBEC,
        )
        for index, gene in enumerate([*genes, marker])
    }
    log_folds = np.resize(np.log(PLANTED_FOLD) * np.array([0, 1, 0, -1]), driver_count)
    sites = reference.genes["tss"] - _SITE_DISTANCE * reference.genes["strand"].astype(int)
    return Truth(marker, dict(zip(genes, log_folds, strict=True)), excess, sites.to_numpy())


@dataclass(frozen=True)
class _Simulation:
    """A cohort under construction. `intrinsic_burden` excludes what the phenotype adds."""

    genome: Genome
    reference: CodingReference
    truth: Truth
    tumours: Tumours
    intrinsic_burden: np.ndarray
    is_exposed: np.ndarray
    rng: np.random.Generator

    @property
    def null_genes(self) -> np.ndarray:
        return np.array([gene for gene, value in self.truth.log_fold.items() if value == 0])

    def draw_exposed_passengers(self, relative_burden: float, **options: Any) -> pd.DataFrame:
        burden = relative_burden * self.tumours.burden * self.is_exposed
        tumours = replace(self.tumours, burden=burden)
        return draw_passengers(self.genome, tumours, rng=self.rng, variation=0, **options)

    def drop_exposed_calls(self, calls: pd.DataFrame, sensitivity: np.ndarray) -> pd.DataFrame:
        """Keep an exposed tumour's call with the `sensitivity` of the gene nearest to it."""
        centres = (self.reference.genes["start"] + self.reference.genes["end"]).to_numpy() // 2
        order = np.argsort(centres)
        gene = order[find_nearest(centres[order], calls["locus"].to_numpy())]
        is_called = self.rng.random(len(calls)) < sensitivity[gene]
        return calls[is_called | ~self.is_exposed[calls["tumour"]] | (gene == self.truth.marker)]

    def draw_recurrent_alleles(self, carrier_fraction: float) -> pd.DataFrame:
        """One missense allele and one allele at the site of each null gene, in exposed tumours."""
        alleles = []
        for gene in self.null_genes:
            bases = self.reference.get_bases(np.array([gene]))
            cell = self.rng.choice(np.flatnonzero(bases.consequence == Consequence.MISSENSE))
            site = self.truth.sites[[gene]]
            alleles.append((bases.locus[cell // 3], bases.alt.ravel()[cell]))
            alleles.append((site[0], (self.genome.get_bases(site)[0] + 1) % 4))
        locus, change = np.transpose(alleles)
        is_carrier = self.rng.random((len(locus), len(self.is_exposed))) < carrier_fraction
        allele, tumour = np.nonzero(is_carrier & self.is_exposed)
        return pd.DataFrame({"tumour": tumour, "locus": locus[allele], "change": change[allele]})


def _raise_burden(simulation: _Simulation) -> _Simulation:
    burden = simulation.tumours.burden * np.where(simulation.is_exposed, 1.5, 0.5)
    return replace(simulation, tumours=replace(simulation.tumours, burden=burden))


def _follow_burden(simulation: _Simulation) -> _Simulation:
    log_burden = np.log(simulation.intrinsic_burden)
    liability = log_burden + simulation.rng.normal(0, log_burden.std(), len(log_burden))
    return replace(simulation, is_exposed=liability > np.median(liability))


def _raise_apobec(simulation: _Simulation) -> _Simulation:
    fractions = simulation.tumours.signature_fractions.copy()
    fractions[:, APOBEC] *= np.where(simulation.is_exposed, 3, 1 / 3)
    fractions /= fractions.sum(axis=1, keepdims=True)
    return replace(simulation, tumours=replace(simulation.tumours, signature_fractions=fractions))


def _add_indels(simulation: _Simulation, calls: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([calls, simulation.draw_exposed_passengers(0.5).assign(change=-1)])


def _drop_genes(simulation: _Simulation, calls: pd.DataFrame) -> pd.DataFrame:
    sensitivity = 1.0 * (simulation.rng.random(len(simulation.reference.genes)) > 0.15)
    sensitivity[[gene for gene, value in simulation.truth.log_fold.items() if value]] = 1
    return simulation.drop_exposed_calls(calls, sensitivity)


def _lower_sensitivity(simulation: _Simulation, calls: pd.DataFrame) -> pd.DataFrame:
    return simulation.drop_exposed_calls(calls, np.full(len(simulation.reference.genes), 0.7))


def _vary_sensitivity(simulation: _Simulation, calls: pd.DataFrame) -> pd.DataFrame:
    sensitivity = simulation.rng.uniform(0.5, 1, len(simulation.reference.genes))
    return simulation.drop_exposed_calls(calls, sensitivity)


def _double_last_contig(simulation: _Simulation, calls: pd.DataFrame) -> pd.DataFrame:
    lengths = simulation.genome.contigs.lengths
    origin = to_locus(np.array([len(lengths) - 1]), 0)
    callable_regions = origin + 1, origin + lengths[-1] - 4
    added = simulation.draw_exposed_passengers(
        lengths[-1] / lengths.sum(), callable_regions=callable_regions, sites=simulation.truth.sites
    )
    return pd.concat([calls, added])


def _add_artefacts(simulation: _Simulation, calls: pd.DataFrame) -> pd.DataFrame:
    added = [simulation.draw_recurrent_alleles(0.08), simulation.draw_exposed_passengers(0.3)]
    return pd.concat([calls, pd.concat(added).assign(fraction=_ARTEFACT_ALLELE_FRACTION)])


def _add_germline(simulation: _Simulation, calls: pd.DataFrame) -> pd.DataFrame:
    private = simulation.draw_exposed_passengers(0.7)
    # Purifying selection removes most nonsynonymous germline variants, until half are synonymous.
    bases = simulation.reference.get_bases(np.arange(len(simulation.reference.genes)))
    is_nonsynonymous = bases.consequence != Consequence.SYNONYMOUS
    nonsynonymous = (4 * bases.locus[:, None] + bases.alt)[is_nonsynonymous]
    is_removed = np.isin(4 * private["locus"] + private["change"].clip(lower=0), nonsynonymous)
    is_removed &= simulation.rng.random(len(private)) < 0.65
    added = [simulation.draw_recurrent_alleles(0.08), private[~is_removed]]
    return pd.concat([calls, pd.concat(added).assign(fraction=0.5)])


_TUMOUR_NUISANCES: dict[str, Callable[[_Simulation], _Simulation]] = {
    "raises_burden": _raise_burden,
    "follows_burden": _follow_burden,
    "signatures": _raise_apobec,
}
_CALL_NUISANCES: dict[str, Callable[[_Simulation, pd.DataFrame], pd.DataFrame]] = {
    "indel_rate": _add_indels,
    "uncovered_genes": _drop_genes,
    "low_sensitivity": _lower_sensitivity,
    "uneven_sensitivity": _vary_sensitivity,
    "sex": _double_last_contig,
    "artefacts": _add_artefacts,
    "germline": _add_germline,
}
#: The names that `simulate_confounded_cohort` accepts. docs/benchmarks/selection.md defines them.
NUISANCES = ("none", *_TUMOUR_NUISANCES, *_CALL_NUISANCES)


def _draw_driver_calls(simulation: _Simulation) -> list[pd.DataFrame]:
    truth, tumours, rng = simulation.truth, simulation.tumours, simulation.rng
    baseline = simulation.intrinsic_burden**_BURDEN_EXPONENT
    baseline *= _DRIVER_FREQUENCY / baseline.mean()
    parts = []
    for gene, excess in truth.excess.items():
        bases = simulation.reference.get_bases(np.array([gene]))
        is_selected = simulation.is_exposed
        if gene != truth.marker:
            probability = baseline * np.exp(truth.log_fold[gene] * (simulation.is_exposed - 0.5))
            has_site_driver = rng.random(len(baseline)) < probability
            site = truth.sites[[gene]]
            parts.append(draw_site_drivers(simulation.genome, site, has_site_driver, rng=rng))
            if gene in simulation.null_genes[::2]:
                # In these genes a signature that suits the selected bases brings more drivers.
                supply = tumours.signature_fractions @ (
                    SIGNATURES[:, bases.type.ravel()] @ excess.ravel()
                )
                probability = probability * supply / supply.mean()
            is_selected = rng.random(len(baseline)) < probability
        parts.append(draw_drivers(bases, excess, tumours, is_selected, rng=rng))
    return parts


def simulate_confounded_cohort(
    genome: Genome,
    reference: CodingReference,
    truth: Truth,
    nuisance: str,
    *,
    tumour_count: int,
    burden: float,
    seed: int,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Simulate tumours of which half are `exposed`, and differ from the rest by `nuisance`.

    Args:
        genome: The sequence of `reference`. Its last contig has the role of chromosome X.
        reference: The genes.
        truth: From `draw_truth`.
        nuisance: One of `NUISANCES`.
        tumour_count: The size of the cohort.
        burden: The median number of passengers in a tumour.
        seed: Seeds everything but `truth`.

    Returns:
        A MAF with read counts, and a phenotype table with the column `exposed` (0 or 1).
    """
    if nuisance not in NUISANCES:
        raise ValueError(f"nuisance is {nuisance!r}; expected one of {NUISANCES}")
    rng = np.random.default_rng(seed)
    tumours = draw_tumours(tumour_count, burden=burden, rng=rng)
    is_exposed = tumours.phenotypes["subtype"].to_numpy() == 1
    simulation = _Simulation(genome, reference, truth, tumours, tumours.burden, is_exposed, rng)
    if nuisance in _TUMOUR_NUISANCES:
        simulation = _TUMOUR_NUISANCES[nuisance](simulation)
    passengers = draw_passengers(genome, simulation.tumours, rng=rng, sites=truth.sites)
    calls = pd.concat([passengers, *_draw_driver_calls(simulation)], ignore_index=True)
    if nuisance in _CALL_NUISANCES:
        calls = _CALL_NUISANCES[nuisance](simulation, calls)
    calls = calls.drop_duplicates(["tumour", "locus"]).sort_values(["tumour", "locus"])
    fraction = calls.reindex(columns=["fraction"])["fraction"].to_numpy()
    fraction = np.where(np.isnan(fraction), rng.beta(6, 14, len(calls)), fraction)
    alt_count = np.maximum(rng.binomial(_READ_DEPTH, fraction), 3)
    maf = to_maf(genome, tumours, [calls]).assign(
        t_ref_count=_READ_DEPTH - alt_count, t_alt_count=alt_count
    )
    return maf, tumours.phenotypes[["sample"]].assign(exposed=simulation.is_exposed.astype(int))


def tabulate_sites(genome: Genome, truth: Truth) -> pd.DataFrame:
    """Return the binding sites of `truth` on `genome`, as the three columns of a BED file."""
    position = position_of(truth.sites)
    return pd.DataFrame(
        {
            "chrom": genome.contigs.get_names(truth.sites),
            "start": position - 10,
            "end": position + 10,
        }
    )
