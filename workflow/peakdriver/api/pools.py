"""Pools of cohorts from Python."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from peakdriver.api.results import Drivers, build_test, get_tested_genes
from peakdriver.config.project import RandomSettings
from peakdriver.config.validation import validate_arguments
from peakdriver.errors import InputError
from peakdriver.selection.pools.differential import Member, PoolTest
from peakdriver.selection.pools.genes import find_pool_genes
from peakdriver.selection.pools.phenotype_test import run_pool_test


@dataclass(frozen=True, eq=False, repr=False)
class Pool:
    """The result of `pool_cohorts`: a pool's genes.tsv and genes_by_cohort.tsv."""

    cohorts: Mapping[str, Drivers]
    genes: pd.DataFrame
    genes_by_cohort: pd.DataFrame

    def differential(self, phenotype: str | None = None, **options: Any) -> pd.DataFrame:
        """Return differential/{test}.tsv. `phenotype` and `options` are those of `test`.

        Raises:
            InputError: The workflow would skip the test.
        """
        return get_tested_genes(self.test(phenotype, **options).test)

    def test(
        self,
        phenotype: str | None = None,
        *,
        threads: int = 1,
        seed: int | None = None,
        **options: Any,
    ) -> PoolTest:
        """Test whether selection depends on `phenotype` within the cohorts, or between them.

        Args:
            phenotype: A column of the phenotypes, or "cohort" to compare the cohorts.
            threads: How many cores to use. The results do not depend on it.
            seed: Seeds the signature fit of a test between cohorts.
            options: The other keys of a test in the sample sheet.

        Returns:
            The combined `test`, and the rows of the single `cohorts`.
        """
        members = {
            name: Member(drivers.cohort.annotation.cohort, drivers.selection)
            for name, drivers in self.cohorts.items()
        }
        reference = next(iter(self.cohorts.values())).cohort.reference
        return run_pool_test(
            members,
            self.genes,
            build_test(threads, phenotype=phenotype, **options),
            reference.coding,
            reference.genome,
            gene_covariates=reference.gene_covariates,
            seed=validate_arguments(RandomSettings, "differential", seed=seed).seed,
            threads=threads,
        )

    def __repr__(self) -> str:
        return f"<Pool: {len(self.cohorts)} cohorts>"


def pool_cohorts(cohorts: Mapping[str, Drivers]) -> Pool:
    """Test genes over several cohorts, and in each with the others as its prior.

    Args:
        cohorts: Two or more results of `find_drivers` on one reference, by name.

    Returns:
        The pool's tables, with methods for the differential tests.
    """
    is_named = isinstance(cohorts, Mapping) and len(cohorts) > 1
    if not is_named or not all(isinstance(drivers, Drivers) for drivers in cohorts.values()):
        cause = "it needs two or more cohorts by name"
        raise InputError("pool_cohorts", cause, "Pass it {name: find_drivers(cohort), ...}")
    coding, *other_codings = (drivers.cohort.reference.coding for drivers in cohorts.values())
    if not all(coding.genes.equals(other_coding.genes) for other_coding in other_codings):
        raise InputError("pool_cohorts", "the cohorts have different genes", "Use one reference")
    counts = {name: drivers.analysis.coding.counts for name, drivers in cohorts.items()}
    return Pool(dict(cohorts), *find_pool_genes(counts, coding))
