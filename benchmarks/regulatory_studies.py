"""The studies behind the regulatory benchmark. The tests run smaller ones of the same."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from selection_studies import Analysis, World

from peakdriver.genomics.intervals import Intervals, find_contained, merge_intervals
from peakdriver.io.contigs import position_of, to_locus
from peakdriver.io.genome import UNKNOWN_BASE
from peakdriver.io.tables import write_table
from peakdriver.selection.cohort import Cohort
from peakdriver.selection.regulatory import compute_element_weights
from peakdriver.selection.regulatory.background import ElementFit, fit_element_background
from peakdriver.selection.regulatory.element_test import find_calibrated_elements
from peakdriver.selection.regulatory.elements import Elements, assign_sites
from peakdriver.selection.spectra import fit_spectra
from peakdriver.simulate.tumours import Tumours, draw_passengers, draw_site_drivers, draw_tumours


def get_contig_interval(world: World, name: str) -> Intervals:
    contig = world.genome.contigs.get_index([name])
    return to_locus(contig, 1), to_locus(contig, world.genome.contigs.lengths[contig] - 4)


def draw_elements(
    world: World, callable_regions: Intervals, count: int, *, rng: np.random.Generator
) -> Elements:
    """Sites at random known bases of `callable_regions`, away from exons."""
    starts, ends = callable_regions
    contig = rng.integers(len(starts), size=3 * count)
    loci = rng.integers(starts[contig] + 200, ends[contig] - 200)
    segments = world.reference.segments
    exons = merge_intervals(segments["start"].to_numpy() - 30, segments["end"].to_numpy() + 30)
    is_known = (world.genome.get_bases(loci[:, None] + np.arange(-30, 31)) != UNKNOWN_BASE).all(
        axis=1
    )
    loci = loci[is_known & ~find_contained(exons, loci)][:count]
    peaks = pd.DataFrame({"centre": loci, "start": loci - 10, "end": loci + 10})
    return assign_sites({"sites": peaks}, world.reference.genes, window=100)


def analyse_elements(
    world: World, cohort: Cohort, elements: Elements, *, flanks_only: bool = False
) -> tuple[Analysis, ElementFit]:
    spectra = fit_spectra(cohort, seed=1)
    fit = fit_element_background(
        cohort, world.reference, world.genome, spectra, elements, flanks_only=flanks_only
    )
    genes, control = find_calibrated_elements(fit.background)
    analysis = Analysis(cohort, genes, compute_element_weights(fit.background))
    return analysis, fit._replace(summary=fit.summary | {"negative_control": control})


@dataclass(frozen=True)
class RegulatoryCohort:
    tumours: Tumours
    mutations: list[pd.DataFrame]
    elements: Elements
    drivers: set[str]


def draw_regulatory_cohort(
    world: World,
    callable_regions: Intervals,
    *,
    seed: int,
    drivers: int = 0,
    sites: int = 2000,
    burden: float = 200,
    site_radius: int = 50,
) -> RegulatoryCohort:
    """300 tumours whose sites all mutate three times faster.

    The sites of `drivers` genes are also hit in 20 tumours of subtype 1.
    """
    rng = np.random.default_rng(seed)
    elements = draw_elements(world, callable_regions, sites, rng=rng)
    centre, gene = (elements.sites[name].to_numpy() for name in ("centre", "gene"))
    tumours = draw_tumours(300, burden=burden, rng=rng)
    parts = [
        draw_passengers(
            world.genome,
            tumours,
            rng=rng,
            callable_regions=callable_regions,
            sites=centre,
            site_radius=site_radius,
        )
    ]
    driver_genes = rng.choice(np.unique(gene), drivers, replace=False)
    for driver in driver_genes:
        carriers = rng.choice(np.flatnonzero(tumours.phenotypes["subtype"]), 20, replace=False)
        selected = np.isin(np.arange(300), carriers)
        parts.append(draw_site_drivers(world.genome, centre[gene == driver], selected, rng=rng))
    return RegulatoryCohort(
        tumours, parts, elements, set(world.reference.genes["gene"][driver_genes])
    )


def add_kataegis(
    world: World, calls: Path, elements: Elements, directory: Path
) -> tuple[Cohort, str]:
    """Real `calls` with 20 more in one tumour round one site; and that site's gene."""
    table, site = (
        pd.read_csv(calls, sep="\t", dtype=str),
        elements.sites.iloc[len(elements.sites) // 2],
    )
    loci = int(site["centre"]) + np.arange(-30, 30, 3)
    letters, bases = np.array(list("ACGT")), world.genome.get_bases(loci)
    position = position_of(loci) + 1
    values = [world.genome.contigs.get_names(loci), position, position, letters[bases]]
    values += [letters[bases ^ 2], table["Tumor_Sample_Barcode"][0]]
    cluster = pd.DataFrame(dict(zip(table.columns, values, strict=True)))
    write_table(pd.concat([table, cluster.astype(str)]), directory / "kataegis.tsv")
    return world.read_cohort(directory / "kataegis.tsv"), world.reference.genes["gene"][
        site["gene"]
    ]
