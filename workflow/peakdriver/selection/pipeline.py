"""The stages of a cohort's analysis, and their order.

Each workflow rule runs one stage and saves its result. `analyse_cohort` runs them all in memory,
for the Python interface and for the merged cohort of a pool.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd

from peakdriver.config.cohorts import CohortOptions
from peakdriver.io.bed.site_validation import validate_sites_on_genome
from peakdriver.io.genome import Genome
from peakdriver.io.tracks import Track
from peakdriver.selection.background.model import Background, BackgroundFit, fit_background
from peakdriver.selection.cohort import Cohort
from peakdriver.selection.findings.driver_mutations import list_driver_mutations
from peakdriver.selection.findings.totals import summarise_selection
from peakdriver.selection.gene_test.counts import GeneCounts, count_genes
from peakdriver.selection.gene_test.excess import tabulate_genes
from peakdriver.selection.gene_test.negative_control import describe_negative_control
from peakdriver.selection.question import encode_covariates
from peakdriver.selection.reference import CodingReference
from peakdriver.selection.regulatory.background import ElementBackground, fit_element_background
from peakdriver.selection.regulatory.element_test import (
    compute_element_weights,
    find_calibrated_elements,
)
from peakdriver.selection.regulatory.elements import Elements, assign_sites
from peakdriver.selection.regulatory.named_elements import run_named_element_test
from peakdriver.selection.results import ElementTest, GeneSelection
from peakdriver.selection.spectra.fitting import Spectra, fit_spectra
from peakdriver.selection.weights.learning import learn_scores, learn_weights


class GeneResults(NamedTuple):
    """The result of `run_gene_tests`.

    Attributes:
        selection: genes.tsv, with the weights of the differential tests.
        counts: The observed and expected mutations behind genes.tsv.
        weight_table: weights.tsv.
        weight_summary: weights.json.
    """

    selection: GeneSelection
    counts: GeneCounts
    weight_table: pd.DataFrame
    weight_summary: dict[str, Any]


class DriverDescription(NamedTuple):
    """driver_mutations.tsv (`mutations`) and summary.json (`summary`)."""

    mutations: pd.DataFrame
    summary: dict[str, Any]


class CohortAnalysis(NamedTuple):
    """The result of every stage. `regulatory` is None for a cohort without binding sites."""

    spectra: Spectra
    fit: BackgroundFit
    coding: GeneResults
    regulatory: ElementTest | None
    named_elements: dict[str, ElementTest]


def analyse_cohort(
    cohort: Cohort,
    reference: CodingReference,
    genome: Genome,
    options: CohortOptions,
    *,
    gene_covariates: pd.DataFrame | None,
    seed: int,
    peaks: Mapping[str, pd.DataFrame] | None = None,
) -> CohortAnalysis:
    """Run every stage that precedes the differential tests.

    Args:
        cohort: The annotated mutations.
        reference: The coding genes.
        genome: The sequence of `reference`.
        options: The cohort's settings.
        gene_covariates: Predictors of the mutation rate by gene, or None.
        seed: Seeds the signature fit.
        peaks: Binding sites, as for `build_elements`.

    Returns:
        The result of each stage.
    """
    spectra, elements, regulatory = fit_spectra(cohort, seed=seed), None, None
    if peaks:
        elements = build_elements(peaks, reference, genome, options)
        element_fit = fit_element_background(cohort, reference, genome, spectra, elements)
        regulatory = run_element_tests(element_fit.background, element_fit.summary, options)
    fit = fit_coding_background(
        cohort, reference, genome, spectra, options, covariates=gene_covariates, elements=elements
    )
    coding = run_gene_tests(cohort, reference, genome, fit.background, options)
    named_elements = {
        name: run_named_element_test(cohort, reference, genome, spectra, path, options)
        for name, path in options.elements.items()
    }
    return CohortAnalysis(spectra, fit, coding, regulatory, named_elements)


def build_elements(
    peaks: Mapping[str, pd.DataFrame],
    reference: CodingReference,
    genome: Genome,
    options: CohortOptions,
) -> Elements:
    """Assign binding sites to the genes of `reference`.

    Args:
        peaks: By source name, a table of the loci `centre`, `start` and `end` of each site.
        reference: The coding genes.
        genome: The sequence that the sites must lie on.
        options: Supplies `site_window` and `max_gene_distance`.

    Returns:
        One regulatory element for each gene that has a site.
    """
    validate_sites_on_genome(peaks, genome)
    return assign_sites(
        peaks, reference.genes, window=options.site_window, max_distance=options.max_gene_distance
    )


def run_element_tests(
    background: ElementBackground, fit_summary: dict[str, Any], options: CohortOptions
) -> ElementTest:
    """Test each gene's binding sites for selection, and compute their weights.

    Args:
        background: From `fit_element_background`.
        fit_summary: The summary of that fit.
        options: Supplies `fdr` and `weights.hotspots`.

    Returns:
        regulatory.tsv with the weights, and regulatory.json.
    """
    genes, control = find_calibrated_elements(background, fdr=options.fdr)
    weights = compute_element_weights(background, hotspots=options.weights.hotspots)
    return ElementTest(GeneSelection(genes, weights), fit_summary | {"negative_control": control})


def fit_coding_background(
    cohort: Cohort,
    reference: CodingReference,
    genome: Genome,
    spectra: Spectra,
    options: CohortOptions,
    *,
    covariates: pd.DataFrame | None,
    elements: Elements | None,
) -> BackgroundFit:
    """Fit the neutral mutation rate of every gene in every tumour.

    Args:
        cohort: The annotated mutations.
        reference: The coding genes.
        genome: Supplies the contigs of the tracks.
        spectra: The tumours' mutation spectra.
        options: Supplies `tracks` and `sample_covariates`.
        covariates: Predictors of the mutation rate by gene, or None.
        elements: Binding sites, which become a further track, or None.

    Returns:
        The background model, and covariates.tsv.
    """
    return fit_background(
        cohort,
        reference,
        spectra,
        gene_covariates=covariates,
        sample_covariates=encode_covariates(cohort.phenotypes, options.sample_covariates),
        tracks={name: Track(path, genome.contigs) for name, path in options.tracks.items()},
        peaks=elements.build_tracks() if elements else None,
    )


def run_gene_tests(
    cohort: Cohort,
    reference: CodingReference,
    genome: Genome,
    background: Background,
    options: CohortOptions,
) -> GeneResults:
    """Test each gene for selection, and learn the functional weights from the selected genes.

    Args:
        cohort: The annotated mutations.
        reference: The coding genes.
        genome: Supplies the contigs of the score tracks.
        background: From `fit_coding_background`.
        options: Supplies `weights`.

    Returns:
        genes.tsv, its counts and the weights.
    """
    scores = learn_scores(cohort, reference, genome.contigs, background, options.weights)
    counts = count_genes(background, damaging=scores.damaging if scores else None)
    genes = tabulate_genes(counts).reset_index(drop=True)
    weights, table, summary = learn_weights(background, genes, scores, options.weights)
    return GeneResults(GeneSelection(genes, weights), counts, table, summary)


def describe_drivers(
    cohort: Cohort,
    genome: Genome,
    background: Background,
    counts: GeneCounts,
    selection: GeneSelection,
    *,
    fdr: float,
) -> DriverDescription:
    """Estimate each mutation's driver probability, and the totals over all genes.

    Args:
        cohort: The annotated mutations.
        genome: Supplies the contig names.
        background: From `fit_coding_background`.
        counts: From `run_gene_tests`.
        selection: From `run_gene_tests`.
        fdr: The false discovery rate at which a gene counts as selected.

    Returns:
        driver_mutations.tsv and summary.json.
    """
    mutations = list_driver_mutations(
        cohort, background, counts, selection, genome.contigs, fdr=fdr
    )
    control = {"negative_control": describe_negative_control(counts)}
    return DriverDescription(mutations, summarise_selection(background, mutations) | control)
