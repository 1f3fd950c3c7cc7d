"""Run one entry of a cohort's `tests`."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from peakdriver.config.selection import DifferentialTest, SelectionSettings
from peakdriver.selection.build_cohort.unequal_coverage import validate_equal_coverage
from peakdriver.selection.cohort import Cohort
from peakdriver.selection.copy_number.phenotype import find_event_genes
from peakdriver.selection.coverage import find_depth_confounded_genes
from peakdriver.selection.differential.genes import DifferentialTables, run_differential_test
from peakdriver.selection.gene_lookup import find_gene_indices, find_overlapping_genes
from peakdriver.selection.paired.contrasts import build_paired_design
from peakdriver.selection.paired.genes import describe_paired_design, run_paired_test
from peakdriver.selection.phenotype_design import (
    build_test_design,
    get_phenotype_column,
    is_paired,
    validate_listed_values,
)
from peakdriver.selection.question import Design, choose_family
from peakdriver.selection.results import GeneSelection
from peakdriver.selection.weights.model import Weights

# A group that covers less of the genome than this, relative to the other tumours, has a burden that
# cannot be compared with theirs. Above it, the negative control withholds the uncovered genes.
_MIN_RELATIVE_COVERAGE = 0.7


@dataclass(frozen=True)
class PhenotypeTest:
    """The `tables` of one differential test, and its `summary`, which is test.json."""

    tables: DifferentialTables
    summary: dict[str, Any]


@dataclass(frozen=True)
class PreparedTest:
    """A validated `design`, a mask of the genes that `is_excluded`, and the start of test.json."""

    design: Design
    is_excluded: np.ndarray
    summary: dict[str, Any]


def prepare_test(
    cohort: Cohort, test: DifferentialTest, *, check_coverage: bool = True
) -> PreparedTest:
    """Build the design of one entry of `tests`.

    Args:
        cohort: The tumours and their phenotypes.
        test: The entry, with the `selection` settings that it inherits.
        check_coverage: Whether the groups must have similar callable regions for mutations.

    Returns:
        The design. A `mutated` test excludes its genes and those that overlap them, since they
        have mutations in common.

    Raises:
        InputError: A column or level is misspelt, or the groups' callable regions differ.
    """
    is_excluded = np.zeros(len(cohort.opportunities), bool)
    if event := test.copy_number_event:
        # Copy number changes how many of a gene's mutations arise and are called.
        names = find_event_genes(cohort, *event)["gene"]
        is_excluded, name = cohort.genes["gene"].isin(names).to_numpy(), " or ".join(event[1])
    elif test.phenotype is None:
        genes = find_gene_indices(cohort, test.mutated_genes)
        is_excluded, name = find_overlapping_genes(cohort, genes), " or ".join(test.mutated or [])
    elif is_paired(cohort, test):
        name = test.phenotype
    else:
        name, column = test.phenotype, get_phenotype_column(cohort, test.phenotype)
        all_values = cohort.all_values.get(str(column.name), column)
        validate_listed_values(pd.Series(all_values, name=column.name), test)
    design = build_test_design(cohort, test)
    if check_coverage and not design.skipped:
        groups = _list_group_members(design, name, len(cohort.tumours))
        validate_equal_coverage(
            f"phenotype {name}", cohort, groups, max_coverage=_MIN_RELATIVE_COVERAGE
        )
    summary = {
        "phenotype": name,
        "adjust_for": test.adjust_for,
        **dict(test.extract(SelectionSettings)),
    }
    summary |= {"mutated": test.mutated, "order": test.order}
    summary |= {"amplified": test.amplified, "deleted": test.deleted}
    summary |= {"regrouped": test.levels, **design.build_summary()}
    if cohort.depth is not None and cohort.depth.shape[1] > 1 and not design.skipped:
        is_confounded = find_depth_confounded_genes(
            cohort.depth[:, design.tumours], design.phenotype
        )
        is_excluded = is_excluded | is_confounded
        summary["depth_confounded_genes"] = cohort.genes["gene"][is_confounded].tolist()
    return PreparedTest(design, is_excluded, summary)


def run_phenotype_test(
    cohort: Cohort,
    selection: GeneSelection,
    test: DifferentialTest,
    *,
    listed: Sequence[str] | None = None,
    coding: GeneSelection | None = None,
    threads: int = 1,
) -> PhenotypeTest:
    """Test whether selection on each gene, or on its binding sites, depends on a phenotype.

    Args:
        cohort: The tumours and their phenotypes.
        selection: The test for any selection, and the weights.
        test: An entry of `tests`, with the `selection` settings that it inherits.
        listed: The only genes to test. By default all are tested, and selected ones get a q.
        coding: If `selection` is of non-coding elements, that of the coding genes.
        threads: Changes no result.

    Returns:
        The tables of `differential/`, and test.json.
    """
    prepared, weights = prepare_test(cohort, test), selection.weights
    if test.mixture_scale == "fixed" and test.model != "mixture":
        message = "mixture_scale: fixed has no effect on model: %s; it applies to model: mixture"
        logging.getLogger(__name__).warning(message, test.model)
    family, unknown_genes = choose_family(
        selection.genes, weights.names, listed=listed, fdr=test.fdr
    )
    summary = prepared.summary
    if is_paired(cohort, test):
        if test.model != "driver":
            logging.getLogger(__name__).warning("a paired test ignores model: %s", test.model)
        design = build_paired_design(cohort, test)
        summary = summary | describe_paired_design(design, test)
        is_confounded = np.zeros(len(cohort.genes), bool)
        for contrast in design.contrasts:
            is_confounded |= contrast.is_depth_confounded
        confounded_genes = cohort.genes["gene"][is_confounded]
        if cohort.samples and cohort.samples.depth is not None:
            summary["depth_confounded_genes"] = confounded_genes.tolist()
        is_unlisted = ~np.isin(weights.names, family) & bool(listed)
        tables, control = run_paired_test(
            cohort,
            drop_genes(weights, is_unlisted | np.isin(weights.names, confounded_genes)),
            design,
            test,
            family=family,
            selections=[selection, *filter(None, [coding])],
        )
    else:
        tables, control = run_differential_test(
            # Named elements are not the reference's genes, so rows are matched by name.
            drop_genes(weights, np.isin(weights.names, cohort.genes["gene"][prepared.is_excluded])),
            prepared.design,
            family=family,
            selection=selection.genes,
            only_family=listed is not None,
            coding=coding,
            threads=threads,
            **get_test_options(test),
        )
    summary = summary | {
        "family": tables.genes["q"].notna().sum(),
        "unknown_genes": unknown_genes,
    }
    summary["negative_control"] = None
    if control:
        withheld = weights.names[control.is_withheld & np.isin(weights.names, family)].tolist()
        summary["negative_control"] = control.build_summary() | {"withheld_genes": withheld}
    return PhenotypeTest(tables, summary)


def get_test_options(settings: SelectionSettings) -> dict[str, Any]:
    """Return the arguments of `run_differential_test` that the `selection` settings decide."""
    return {
        "model": settings.model,
        "fit_scale": settings.mixture_scale == "fitted",
        "fdr": settings.fdr,
    }


def drop_genes(weights: Weights, is_excluded: np.ndarray) -> Weights:
    """Return `weights` without the mutations of the genes in the mask `is_excluded`."""
    return replace(weights, mutations=weights.mutations[~is_excluded[weights.mutations["gene"]]])


def _list_group_members(design: Design, name: str, tumour_count: int) -> dict[str, np.ndarray]:
    """Return a mask of the tumours of each level, or of a number's lower and upper half."""
    columns = dict(zip(design.levels or ["low", "high"], design.split_groups().T > 0, strict=True))
    return {
        f"the tumours whose {name} is {level}": np.isin(
            np.arange(tumour_count), design.tumours[rows]
        )
        for level, rows in columns.items()
    }
