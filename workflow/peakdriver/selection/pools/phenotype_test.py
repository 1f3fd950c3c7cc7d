"""One entry of a pool's `tests`, within its cohorts or between them."""

from collections.abc import Mapping

import pandas as pd

from peakdriver.config.selection import DifferentialTest
from peakdriver.io.genome import Genome
from peakdriver.selection.pools.differential import (
    Member,
    PoolTest,
    run_between_cohorts,
    run_within_cohorts,
)
from peakdriver.selection.pools.merging import COHORT_COLUMN, analyse_merged
from peakdriver.selection.reference import CodingReference


def run_pool_test(
    members: Mapping[str, Member],
    genes: pd.DataFrame,
    test: DifferentialTest,
    reference: CodingReference,
    genome: Genome,
    *,
    gene_covariates: pd.DataFrame | None,
    seed: int,
    threads: int = 1,
) -> PoolTest:
    """Run one entry of a pool's `tests`.

    Args:
        members: The cohorts, by name.
        genes: The pool's genes.tsv, whose selected genes get a q.
        test: The entry, with the `selection` settings that it inherits.
        reference: The coding genes. It and the next three serve only the phenotype `cohort`,
            which needs a background for all tumours together.
        genome: The sequence of `reference`.
        gene_covariates: Predictors of the mutation rate by gene, or None.
        seed: Seeds the signature fit.
        threads: Changes no result.

    Returns:
        The combined test, and each cohort's rows.
    """
    if (test.phenotype or "").casefold() != COHORT_COLUMN:
        # Within a cohort, its name is the same for every tumour.
        covariates = [name for name in test.adjust_for if name.casefold() != COHORT_COLUMN]
        return run_within_cohorts(
            members, genes, test.model_copy(update={"adjust_for": covariates}), threads=threads
        )
    cohorts = {name: member.cohort for name, member in members.items()}
    merged = analyse_merged(cohorts, reference, genome, gene_covariates=gene_covariates, seed=seed)
    return run_between_cohorts(merged, genes, test, threads=threads)
