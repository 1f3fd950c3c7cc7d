"""Differential tests within a pool's cohorts, or between them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from peakdriver.config.selection import DifferentialTest
from peakdriver.errors import InputError
from peakdriver.io.phenotypes import encode_phenotype
from peakdriver.io.tables import parse_numbers
from peakdriver.selection.cohort import Cohort
from peakdriver.selection.differential.burden import add_q_values, combine_p_values
from peakdriver.selection.differential.genes import COLUMNS, DifferentialTables
from peakdriver.selection.phenotype_design import apply_levels, get_phenotype_column, is_paired
from peakdriver.selection.phenotype_test import PhenotypeTest, run_phenotype_test
from peakdriver.selection.pools.meta_analysis import combine_cohorts, combine_negative_controls
from peakdriver.selection.results import GeneSelection
from peakdriver.selection.weights.model import list_selected_genes

POOL_COLUMNS = (*COLUMNS, "cohorts", "p_heterogeneity")
# Between cohorts, all tumours share one background and one set of weights.
_UNUSED_BETWEEN_COHORTS = ["tracks", "peaks", "sample_covariates", "weights"]


class Member(NamedTuple):
    """One cohort of a pool, with its weights and its genes.tsv."""

    cohort: Cohort
    selection: GeneSelection


class PoolTest(NamedTuple):
    """A pool's test, and `cohorts`: each cohort's own row for the genes that have a q."""

    test: PhenotypeTest
    cohorts: pd.DataFrame


def run_within_cohorts(
    members: Mapping[str, Member],
    pool_genes: pd.DataFrame,
    test: DifferentialTest,
    *,
    threads: int = 1,
) -> PoolTest:
    """Run a test in each cohort that has its columns, and combine the results.

    Args:
        members: The cohorts, by name.
        pool_genes: The pool's genes.tsv. q corrects for its selected genes.
        test: An entry of `tests`, with the `selection` settings that it inherits.
        threads: Changes no result.

    Returns:
        The combined test, and each cohort's rows.
    """
    usable, skipped = _find_usable_members(members, test)
    fdr = test.fdr
    selected = list_selected_genes(pool_genes, fdr=fdr)
    results = {}
    for name, cohort_test in _align_levels(usable, test).items():
        result = _test_member(usable[name], pool_genes, cohort_test, threads)
        if result.summary["skipped"]:
            skipped[name] = result.summary["skipped"]
        else:
            results[name] = result
    summary = _summarise_cohorts(results, test, skipped)
    parts = results or {next(iter(usable)): result}
    rows, levels, drivers = (
        pd.concat(tables, keys=parts, names=["cohort"]).reset_index(level=0).reset_index(drop=True)
        for tables in zip(*(part.tables for part in parts.values()), strict=True)
    )
    genes = combine_cohorts(rows, levels if summary["kind"] == "levels" else None)
    genes = add_q_values(genes, genes["gene"].isin(selected).to_numpy(), fdr=fdr)
    summary = result.summary | summary | {"family": genes["q"].notna().sum()}
    genes = genes.reindex(columns=POOL_COLUMNS).sort_values(["p", "gene"], ignore_index=True)
    cohort_rows = rows[rows["gene"].isin(selected)].drop(columns="q").reset_index(drop=True)
    return PoolTest(PhenotypeTest(DifferentialTables(genes, levels, drivers), summary), cohort_rows)


def run_between_cohorts(
    merged: Member, pool_genes: pd.DataFrame, test: DifferentialTest, *, threads: int = 1
) -> PoolTest:
    """Test the phenotype `cohort` in a pool's tumours, `merged` into one cohort.

    The other arguments and the result are those of `run_within_cohorts`.
    """
    result = _test_member(merged, pool_genes, test, threads)
    genes = result.tables.genes
    # Passenger rates differ between tissues, which must not be called differential selection.
    any_selection = merged.selection.genes.set_index("gene")["p"].reindex(genes["gene"]).to_numpy()
    genes = genes.assign(
        **{name: genes[name].clip(lower=any_selection) for name in ("p_adjusted", "p_unadjusted")}
    )
    genes["p"] = combine_p_values(genes)
    genes = add_q_values(genes, genes["q"].notna().to_numpy(), fdr=test.fdr)
    genes = genes.reindex(columns=POOL_COLUMNS).sort_values(["p", "gene"], ignore_index=True)
    no_rows = pd.DataFrame(columns=["cohort", *COLUMNS]).drop(columns="q")
    summary = result.summary | {"unused_cohort_settings": _UNUSED_BETWEEN_COHORTS}
    return PoolTest(PhenotypeTest(result.tables._replace(genes=genes), summary), no_rows)


def _test_member(
    member: Member, pool_genes: pd.DataFrame, test: DifferentialTest, threads: int
) -> PhenotypeTest:
    """Run one cohort's test, in which the pool's q decides which genes are under selection."""
    genes = member.selection.genes
    genes = genes.assign(q=genes["gene"].map(pool_genes.set_index("gene")["q"]))
    selection = replace(member.selection, genes=genes)
    return run_phenotype_test(member.cohort, selection, test, threads=threads)


def _find_usable_members(
    members: Mapping[str, Member], test: DifferentialTest
) -> tuple[dict[str, Member], dict[str, str]]:
    """Return the cohorts that have the test's columns, and what each of the others lacks."""
    columns = [*filter(None, [test.phenotype]), *test.adjust_for]
    usable, skipped = {}, {}
    for name, member in members.items():
        if is_paired(member.cohort, test):
            cause = f"it is compared within the patients of {name}, which a pool cannot combine"
            raise InputError(f"phenotype {test.phenotype}", cause, "Move the test to that cohort")
        try:
            for column in columns:
                get_phenotype_column(member.cohort, column)
        except InputError as error:
            skipped[name] = error.cause
            last_error = error
        else:
            usable[name] = member
    if not usable:
        raise last_error
    if test.phenotype is not None:
        # A listed value that one cohort lacks is no misspelling if another has it.
        phenotypes = {
            name: get_phenotype_column(member.cohort, test.phenotype)
            for name, member in usable.items()
        }
        values = pd.concat(phenotypes).dropna().astype("str").unique().tolist()
        for name, member in usable.items():
            cohort = replace(member.cohort, all_values={str(phenotypes[name].name): values})
            usable[name] = member._replace(cohort=cohort)
    return usable, skipped


def _align_levels(
    members: Mapping[str, Member], test: DifferentialTest
) -> dict[str, DifferentialTest]:
    """Return each cohort's version of `test`, with one reference level for all."""
    if test.phenotype is None:
        return dict.fromkeys(members, test)
    columns = {
        name: get_phenotype_column(member.cohort, test.phenotype)
        for name, member in members.items()
    }
    all_values = pd.concat([column.astype("str") for column in columns.values()], ignore_index=True)
    reference = None
    if test.order is None:
        all_values, regrouped = apply_levels(all_values, test), test.levels is not None
        reference = encode_phenotype(
            all_values, reference=test.reference, as_categories=regrouped
        ).reference
    tests = {}
    for name, column in columns.items():
        tests[name] = test.model_copy(update={"reference": None})
        cohort = members[name].cohort
        tested = np.all(
            [get_phenotype_column(cohort, covariate).notna() for covariate in test.adjust_for],
            axis=0,
        )
        tested = tested & cohort.tumours.get("comparable", True)
        if reference and _has_level(
            apply_levels(column, test).where(np.broadcast_to(tested, len(column))), reference
        ):
            tests[name] = test.model_copy(update={"reference": reference})
    return tests


def _has_level(column: pd.Series, level: str) -> bool:
    try:
        encode_phenotype(column, reference=level)
    except InputError:
        return False
    return True


def _summarise_cohorts(
    results: Mapping[str, PhenotypeTest], test: DifferentialTest, skipped: dict[str, str]
) -> dict[str, Any]:
    """Return the keys of test.json that describe the whole pool."""
    summaries = [result.summary for result in results.values()]
    membership = {"cohorts": list(results), "cohorts_left_out": skipped}
    if not summaries:
        reasons = "; ".join(f"in {name}, {reason}" for name, reason in list(skipped.items())[:3])
        return membership | {"skipped": f"no cohort can be tested ({reasons})", "kind": None}
    # A level is spelt as in the first cohort that has it.
    sizes = pd.Series(
        [n for summary in summaries for n in summary["levels"].values()],
        [level for summary in summaries for level in summary["levels"]],
        dtype=int,
    )
    spelling = {level.casefold(): level for level in reversed(sizes.index)}
    levels = sizes.groupby(lambda level: spelling[level.casefold()], sort=False).sum().to_dict()
    is_number = any(summary["kind"] == "continuous" for summary in summaries)
    if is_number and parse_numbers(pd.Series(list(levels), dtype="str")).isna().any():
        raise InputError(
            f"phenotype {summaries[0]['phenotype']}",
            f"it is a number in some cohorts, and in others text such as {next(iter(levels))}",
            "Code it alike in all, or join its values with `levels`",
        )
    return (
        summaries[0]
        | membership
        | {
            "tumours": sum(summary["tumours"] for summary in summaries),
            "kind": "continuous" if is_number else "levels" if len(levels) > 2 else "binary",
            "levels": {} if is_number else levels,
            "negative_control": combine_negative_controls(
                {name: result.summary["negative_control"] for name, result in results.items()}
            ),
        }
    )
