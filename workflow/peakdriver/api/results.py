"""The results of the selection functions. Each table is named after the workflow's file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from peakdriver.config.cohorts import CohortOptions, PairSettings, SurvivalSettings
from peakdriver.config.selection import DifferentialTest, SelectionSettings, check_test
from peakdriver.config.validation import validate_arguments, validate_thread_count
from peakdriver.errors import InputError
from peakdriver.io.genes import read_gene_list
from peakdriver.io.genes.sets import read_gene_sets
from peakdriver.io.genome import Genome
from peakdriver.io.text import PathLike
from peakdriver.selection.build_cohort.assembly import Annotation
from peakdriver.selection.build_reference import list_transcripts
from peakdriver.selection.copy_number.differential import CopyNumberTest, run_copy_number_test
from peakdriver.selection.copy_number.phenotype import get_copy_number
from peakdriver.selection.findings.gene_sets import (
    GeneSets,
    find_differential_sets,
    find_selected_sets,
)
from peakdriver.selection.findings.pairs import find_gene_pairs
from peakdriver.selection.gene_test.hotspots import find_hotspots
from peakdriver.selection.phenotype_test import PhenotypeTest, run_phenotype_test
from peakdriver.selection.pipeline import CohortAnalysis, DriverDescription, describe_drivers
from peakdriver.selection.reference import CodingReference
from peakdriver.selection.results import GeneSelection
from peakdriver.selection.spectra.fitting import SignatureTables, tabulate_signatures
from peakdriver.selection.survival import SurvivalTest, run_survival_test


@dataclass(frozen=True, eq=False, repr=False)
class Reference:
    """A genome and its genes, from `load_reference`."""

    genome: Genome
    coding: CodingReference
    gene_covariates: pd.DataFrame | None = None
    signatures: pd.DataFrame | None = None

    @property
    def transcripts(self) -> pd.DataFrame:
        """transcripts.tsv: each gene's transcript, or the reason why it was skipped."""
        return list_transcripts(self.coding)

    def __repr__(self) -> str:
        return f"<Reference: {len(self.coding.genes):,} genes>"


@dataclass(frozen=True, eq=False, repr=False)
class AnnotatedCohort:
    """A cohort from `read_cohort`, with the filter status of each call and tumour."""

    reference: Reference
    annotation: Annotation

    @property
    def mutations(self) -> pd.DataFrame:
        """mutations.tsv.gz: every input row, with its consequence and fate."""
        return self.annotation.rows

    @property
    def tumours(self) -> pd.DataFrame:
        """tumours.tsv: every tumour, with its burden and fate."""
        return self.annotation.tumours

    @property
    def hypermutators(self) -> pd.DataFrame:
        """hypermutators.tsv: each hypermutator, with its likely mutational process."""
        return self.annotation.hypermutators

    @property
    def phenotypes(self) -> pd.DataFrame:
        """The phenotypes of the tumours that are used, as text, indexed by tumour."""
        cohort = self.annotation.cohort
        return cohort.phenotypes.set_axis(cohort.tumours["tumour"])

    @property
    def copy_number(self) -> pd.DataFrame:
        """copy_number.tsv: each gene's amplifications and deep deletions."""
        return get_copy_number(self.annotation.cohort).tabulate_genes()

    @property
    def copy_number_tumours(self) -> pd.DataFrame:
        """copy_number_tumours.tsv: each tumour's fraction of the genome altered."""
        return get_copy_number(self.annotation.cohort).tabulate_tumours()

    def __repr__(self) -> str:
        return f"<AnnotatedCohort: {len(self.annotation.cohort.tumours):,} tumours>"


@dataclass(frozen=True, eq=False, repr=False)
class Selection:
    """Genes, or genes' binding sites, tested for selection. Sites also have `coding` genes."""

    cohort: AnnotatedCohort
    selection: GeneSelection
    options: CohortOptions
    coding: GeneSelection | None = field(default=None, kw_only=True)

    @property
    def genes(self) -> pd.DataFrame:
        """genes.tsv, or regulatory.tsv for binding sites."""
        return self.selection.genes

    def differential(self, phenotype: str | None = None, **options: Any) -> pd.DataFrame:
        """Return differential/{test}.tsv. `phenotype` and `options` are those of `test`.

        Raises:
            InputError: The workflow would skip the test.
        """
        return get_tested_genes(self.test(phenotype, **options))

    def test(
        self,
        phenotype: str | None = None,
        *,
        genes: PathLike | Sequence[str] | None = None,
        threads: int = 1,
        **options: Any,
    ) -> PhenotypeTest:
        """Test whether each mutated gene's selection depends on `phenotype`.

        Args:
            phenotype: A column of the phenotypes, or "burden".
            genes: The genes to test, or a file of them. By default all mutated genes are tested,
                and those under selection get a q.
            threads: How many cores to use. The results do not depend on it.
            options: The other keys of a test in the sample sheet: `mutated` in place of
                `phenotype`, `adjust_for`, `reference`, `levels`, `order`, and any of the
                `selection` settings, such as `model` and `fdr`.

        Returns:
            The test's `tables` (`genes`, `levels` and `drivers`) and `summary`.
        """
        return run_phenotype_test(
            self.cohort.annotation.cohort,
            self.selection,
            self._build_test(threads, phenotype, options),
            listed=_read_listed_genes(genes),
            coding=self.coding,
            threads=threads,
        )

    def _build_test(
        self, threads: int, phenotype: str | None, options: dict[str, Any]
    ) -> DifferentialTest:
        settings = dict(self.options.extract(SelectionSettings))
        return build_test(threads, phenotype=phenotype, **(settings | options))

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self.genes):,} genes tested>"


@dataclass(frozen=True, eq=False, repr=False)
class Drivers(Selection):
    """The result of `find_drivers`. `analysis` has the result of each stage of the pipeline."""

    analysis: CohortAnalysis
    seed: int

    @property
    def covariates(self) -> pd.DataFrame:
        """covariates.tsv: the effect of each covariate on the background rate."""
        return self.analysis.fit.covariates

    @property
    def regulatory(self) -> Selection | None:
        """The same tests of each gene's binding sites, or None without `peaks`."""
        result = self.analysis.regulatory
        if result is None:
            return None
        return Selection(self.cohort, result.selection, self.options, coding=self.selection)

    @property
    def elements(self) -> dict[str, Selection]:
        """The same tests of each file in `elements`. Their `genes` is elements/{name}.tsv."""
        return {
            name: Selection(self.cohort, result.selection, self.options, coding=self.selection)
            for name, result in self.analysis.named_elements.items()
        }

    def test_copy_number(
        self,
        phenotype: str | None = None,
        *,
        genes: PathLike | Sequence[str] | None = None,
        **options: Any,
    ) -> CopyNumberTest:
        """Test amplifications and deep deletions; `phenotype`, `genes` and `options` as in `test`.

        Returns:
            copy_number_differential/{test}.tsv (`events`), and its `summary`.
        """
        cohort, test = self.cohort.annotation.cohort, self._build_test(1, phenotype, options)
        return run_copy_number_test(cohort, test, listed=_read_listed_genes(genes), seed=self.seed)

    def test_survival(
        self, *, genes: PathLike | Sequence[str] | None = None, **settings: Any
    ) -> SurvivalTest:
        """Compare survival between patients with and without each driver.

        Args:
            genes: The genes to test, or a file of them; by default those under selection.
            settings: The keys of the sample sheet's `survival`: `time`, `event`, `adjust_for` and
                `max_genes`; and any `selection` settings, such as `adjust_for_burden`.

        Returns:
            survival.tsv (`genes`), the Kaplan-Meier `curves`, and the `summary`.
        """
        overrides = {
            key: settings.pop(key)
            for key in SelectionSettings.model_fields.keys() & settings.keys()
        }
        options = validate_arguments(SelectionSettings, "test_survival", **overrides)
        return run_survival_test(
            self.cohort.annotation.cohort,
            self.genes,
            validate_arguments(SurvivalSettings, "test_survival", **settings),
            options.inherit_from(self.options.extract(SelectionSettings)),
            listed=_read_listed_genes(genes),
            seed=self.seed,
        )

    @cached_property
    def _description(self) -> DriverDescription:
        cohort, genome = self.cohort.annotation.cohort, self.cohort.reference.genome
        background, counts = self.analysis.fit.background, self.analysis.coding.counts
        return describe_drivers(
            cohort, genome, background, counts, self.selection, fdr=self.options.fdr
        )

    @property
    def driver_mutations(self) -> pd.DataFrame:
        """driver_mutations.tsv: each mutation of a selected gene, with its `driver_probability`."""
        return self._description.mutations

    @property
    def summary(self) -> dict[str, Any]:
        """summary.json: dN/dS over all genes, drivers per tumour, and the negative control."""
        return self._description.summary

    @property
    def hotspots(self) -> pd.DataFrame:
        """hotspots.tsv: the codons with a missense SNV in two or more tumours."""
        return find_hotspots(self.analysis.fit.background, self.cohort.reference.coding)

    @property
    def signatures(self) -> SignatureTables:
        """signatures.tsv (`profiles`), signature_shares.tsv and signature_names.tsv."""
        cohort, reference = self.cohort.annotation.cohort, self.cohort.reference
        spectra = self.analysis.spectra
        return tabulate_signatures(spectra, cohort, reference.genome, reference.signatures)

    def pairs(self, *, adjust_for: str | Sequence[str] | None = None) -> pd.DataFrame:
        """Return pairs.tsv, adjusted for the columns `adjust_for` and the sample covariates."""
        pairs = validate_arguments(PairSettings, "pairs", adjust_for=adjust_for)
        options = self.options.model_copy(update={"pairs": pairs})
        return find_gene_pairs(self.cohort.annotation.cohort, self.selection, options)

    def gene_sets(self, sets: PathLike | GeneSets) -> pd.DataFrame:
        """Return gene_sets.tsv for `sets`: a GMT file, or {name: genes}."""
        counts = self.analysis.coding.counts
        return find_selected_sets(counts, self.genes, _read_sets(sets), fdr=self.options.fdr)

    def gene_set_differential(
        self, sets: PathLike | GeneSets, phenotype: str | None = None, **options: Any
    ) -> pd.DataFrame:
        """Return gene_set_differential/{test}.tsv for `sets`; other arguments are as in `test`."""
        test, sets = self._build_test(1, phenotype, options), _read_sets(sets)
        cohort = self.cohort.annotation.cohort
        return find_differential_sets(cohort, self.selection, self.gene_sets(sets), sets, test)


def build_test(threads: int, **keys: Any) -> DifferentialTest:
    """Validate `threads`, and return the `keys` of a sample sheet's test as its model."""
    validate_thread_count(threads, "differential")
    test = validate_arguments(DifferentialTest, "differential", **keys)
    for error in check_test(test, label="the test", source="differential"):
        raise error
    return test


def get_tested_genes(result: PhenotypeTest) -> pd.DataFrame:
    """Return the table of genes of `result`, or raise `InputError` if the test was skipped."""
    if reason := result.summary["skipped"]:
        raise InputError(f"phenotype {result.summary['phenotype']}", reason, "Choose other columns")
    return result.tables.genes


def _read_listed_genes(genes: PathLike | Sequence[str] | None) -> list[str] | None:
    listed = validate_arguments(CohortOptions, "differential", genes=genes).genes
    if listed == []:
        raise InputError("genes", "the list is empty", "List some, or leave it out to test all")
    return read_gene_list(listed) if listed else None


def _read_sets(sets: PathLike | GeneSets) -> GeneSets:
    if isinstance(sets, Mapping):
        return {str(name): read_gene_list(genes) for name, genes in sets.items()}
    return read_gene_sets(sets)
