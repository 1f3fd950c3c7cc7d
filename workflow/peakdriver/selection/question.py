"""The design of a differential test: its phenotype, covariates and tested genes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from peakdriver.errors import InputError
from peakdriver.io.phenotypes import (
    EncodedPhenotype,
    encode_covariate,
    encode_phenotype,
    find_phenotype,
    is_integer_coded,
)
from peakdriver.selection.gene_lookup import match_genes
from peakdriver.selection.weights.model import list_selected_genes
from peakdriver.stats.regression import orthonormalise_columns, standardise_columns

#: With fewer tumours, no gene could reach a small p.
MIN_TUMOUR_COUNT = 10
# Prior SDs of the log odds per SD of log burden, and of its square.
_BURDEN_SD = (1.0, 0.5)
# The prior SD of the log odds per SD of a covariate in `adjust_for`.
_COVARIATE_SD = 2.0
# A phenotype with this rank correlation with burden is burden itself.
_MAX_BURDEN_CORRELATION = 0.95


@dataclass(frozen=True)
class Design:
    """A phenotype and its covariates, for the tumours in which all of them are known.

    Attributes:
        tumours: Their rows in the cohort.
        names: Their names.
        labels: Their phenotypes, as the user wrote them.
        phenotype: Centred columns: one for a number, or one for each level but the reference.
        covariates: Ones, the user's covariates made uncorrelated, then the terms of burden.
        precision: The normal prior of each covariate's coefficient, as 1 / variance.
        unit: How many of the user's units one step of `phenotype` is.
        levels: The reference first; empty for a number.
        burden_term_count: How many of the last columns of `covariates` are terms of burden.
        adjust_for_burden: The setting. With "both", p also requires the unadjusted test.
        skipped: Why there can be no test, or None.
        reading: How the phenotype was read: as "categories", a "number", an "order", or a
            "trend over codes", which is a number that takes only a few whole values.
        covariate_readings: Each covariate's: "categories", "number" or "codes as categories".
    """

    tumours: np.ndarray
    names: np.ndarray
    labels: np.ndarray
    phenotype: np.ndarray
    covariates: np.ndarray
    precision: np.ndarray
    unit: float = 1.0
    levels: list[str] = field(default_factory=list)
    burden_term_count: int = 0
    adjust_for_burden: bool | Literal["both"] = "both"
    skipped: str | None = None
    reading: str | None = None
    covariate_readings: dict[str, str] = field(default_factory=dict)

    @property
    def burden_adjusted(self) -> bool:
        """Whether `covariates` has terms of burden."""
        return self.burden_term_count > 0

    def add_burden_terms(self, terms: np.ndarray) -> Self:
        """Return the design with standardised `terms` that only the adjusted test includes."""
        return replace(
            self,
            covariates=np.column_stack([self.covariates, terms]),
            precision=np.append(self.precision, np.full(terms.shape[1], _BURDEN_SD[0] ** -2)),
            burden_term_count=self.burden_term_count + terms.shape[1],
        )

    def drop_burden_terms(self) -> Self:
        """Return the same design with only the intercept and the user's covariates."""
        column_count = len(self.precision) - self.burden_term_count
        return replace(
            self,
            covariates=self.covariates[:, :column_count],
            precision=self.precision[:column_count],
            burden_term_count=0,
        )

    def split_groups(self) -> np.ndarray:
        """Return tumours × groups, 0 or 1: the levels, or a number's lower and upper half."""
        if self.levels:
            return self.build_level_indicators()
        values = self.phenotype[:, 0]
        median = np.median(values)
        is_high = values > median if median < values.max() else values >= median
        return np.column_stack([~is_high, is_high]).astype(float)

    def build_level_indicators(self) -> np.ndarray:
        """Return tumours × levels, 0 or 1, with the reference level first."""
        indicators = self.phenotype > 0
        return np.column_stack([~indicators.any(axis=1), indicators]).astype(float)

    def build_summary(self) -> dict[str, Any]:
        """Return the keys of test.json that describe the design."""
        sizes = self.build_level_indicators().sum(axis=0).astype(int) if self.levels else []
        return {
            "skipped": self.skipped,
            "tumours": len(self.tumours),
            "kind": ["continuous", None, "binary", "levels"][min(3, len(self.levels))],
            "reference": self.levels[0] if self.levels else None,
            "levels": dict(zip(self.levels, sizes, strict=True)),
            "burden_adjusted": self.burden_adjusted,
            "read_as": self.reading,
            "covariates_read_as": self.covariate_readings,
        }


def _build_burden_terms(burden: np.ndarray) -> np.ndarray:
    linear = standardise_columns(np.log(burden[:, None] + 0.5))
    square = linear**2 - linear * np.mean(linear**3)
    return np.column_stack([linear, standardise_columns(np.round(square, 9))])


def _is_burden_equivalent(values: np.ndarray, burden: np.ndarray) -> bool:
    """Return whether `values` rank the tumours as `burden` does, or split them by it."""
    if values.shape[1] > 1:
        return False
    ranks = standardise_columns(pd.DataFrame({"a": values[:, 0], "b": burden}).rank().to_numpy())
    max_correlation = np.mean(np.sort(ranks[:, 0]) * np.sort(ranks[:, 1]))
    correlation = abs(np.mean(ranks[:, 0] * ranks[:, 1]))
    return bool(correlation > _MAX_BURDEN_CORRELATION or correlation > 0.995 * max_correlation > 0)


def _encode_order(column: pd.Series, order: Sequence[str]) -> EncodedPhenotype:
    steps = pd.Index(order).get_indexer(column).astype(float)
    kind = "continuous" if np.ptp(steps) else "constant"
    return EncodedPhenotype(kind, steps[:, None], [str(column.name)], None)


def _describe_encoding(column: pd.Series, encoded: EncodedPhenotype) -> str:
    if encoded.kind != "continuous":
        return "categories"
    return "trend over codes" if is_integer_coded(column) else "number"


def pose_question(
    tumours: pd.DataFrame,
    phenotype: pd.Series,
    *,
    covariates: Sequence[pd.Series] = (),
    reference: str | None = None,
    adjust_for_burden: bool | Literal["both"] = "both",
    as_categories: bool = False,
    order: Sequence[str] = (),
) -> Design:
    """Build the design of a differential test.

    Args:
        tumours: The cohort's table, with `tumour` and `burden`.
        phenotype: Text or numbers for the same rows, with NA where there is none.
        covariates: More such columns, to adjust for.
        reference: The level that the others are compared with.
        adjust_for_burden: Add log burden and its square, unless the phenotype is burden itself.
            With "both", the test without them must be significant too.
        as_categories: Read the phenotype as categories even if they are numbers.
        order: All the phenotype's values from lowest to highest, for a trend per step.

    Returns:
        The design. If no test is possible, `skipped` gives the reason.
    """
    is_complete = np.all([column.notna() for column in (phenotype, *covariates)], axis=0)
    is_complete &= np.asarray(tumours.get("comparable", True))
    rows, burden = np.flatnonzero(is_complete), tumours["burden"].to_numpy()[is_complete]
    ones, labels = np.ones((len(rows), 1)), phenotype[is_complete].to_numpy(object)
    design = Design(
        rows, tumours["tumour"].to_numpy()[is_complete], labels, ones, ones, np.zeros(1)
    )
    if len(rows) < MIN_TUMOUR_COUNT:
        return replace(design, skipped=f"only {len(rows)} tumours have all the values needed")
    phenotype, covariates = phenotype[is_complete], [column[is_complete] for column in covariates]
    if order:
        encoded, reading = _encode_order(phenotype, order), "order"
    else:
        encoded = encode_phenotype(phenotype, reference=reference, as_categories=as_categories)
        reading = _describe_encoding(phenotype, encoded)
    if encoded.kind == "constant":
        return replace(design, skipped=f"{phenotype.name} is the same in every tumour")

    values = encoded.values - encoded.values.mean(axis=0)
    unit = np.ptp(values) if len(np.unique(encoded.values)) == 2 else 2 * values.std()
    levels = [] if encoded.reference is None else [encoded.reference, *encoded.names]
    unit = 1.0 if levels else float(unit)
    columns, prior_sds, encoded_covariates = (
        [ones],
        [np.inf],
        list(map(encode_covariate, covariates)),
    )
    readings = {
        str(column.name): "codes as categories"
        if is_integer_coded(column)
        else _describe_encoding(column, covariate)
        for column, covariate in zip(covariates, encoded_covariates, strict=True)
    }
    if covariates:
        columns.append(
            orthonormalise_columns(
                np.column_stack([covariate.values for covariate in encoded_covariates])
            )
        )
        prior_sds += [_COVARIATE_SD] * columns[-1].shape[1]
    burden_term_count = 0
    if adjust_for_burden and np.ptp(burden) > 0 and not _is_burden_equivalent(values, burden):
        burden_term_count = 2 if len(np.unique(burden)) > 2 else 1
        columns.append(_build_burden_terms(burden)[:, :burden_term_count])
        prior_sds += _BURDEN_SD[:burden_term_count]
    terms = np.column_stack(columns)
    design = replace(
        design,
        phenotype=values / unit,
        covariates=terms,
        precision=np.array(prior_sds) ** -2.0,
        unit=unit,
        levels=levels,
        burden_term_count=burden_term_count,
        adjust_for_burden=adjust_for_burden,
        reading=reading,
        covariate_readings=readings,
    )
    all_terms = np.column_stack([terms, values])
    if len(rows) < all_terms.shape[1] + MIN_TUMOUR_COUNT // 2:
        return replace(design, skipped=f"{len(rows)} tumours are too few for so many terms")
    if (
        orthonormalise_columns(all_terms).shape[1]
        < orthonormalise_columns(terms).shape[1] + values.shape[1]
    ):
        return replace(design, skipped=f"the covariates determine {phenotype.name}")
    return design


def encode_covariates(phenotypes: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """Return the columns `names` of `phenotypes` as numbers, with indicators for their levels."""
    table = phenotypes[[]].copy()
    for name in names:
        encoded = encode_covariate(find_phenotype(phenotypes, name))
        prefix = "" if encoded.reference is None else f"{name}: "
        table[[prefix + level for level in encoded.names]] = encoded.values
    return table


def choose_family(
    results: pd.DataFrame, names: np.ndarray, *, listed: Sequence[str] | None, fdr: float
) -> tuple[np.ndarray, list[str]]:
    """Choose the multiple-testing set: the genes that q corrects for.

    Args:
        results: genes.tsv or regulatory.tsv.
        names: All gene names.
        listed: The user's genes, in any letter case; or None for those under selection.
        fdr: The false discovery rate at which a gene of `results` is under selection.

    Returns:
        The names in the set, and the `listed` genes that are not among `names`.
    """
    if listed is None:
        return list_selected_genes(results, fdr=fdr), []
    matches = dict(zip(listed, match_genes(listed, names), strict=True))
    if not any(matches.values()):
        raise InputError(
            "genes",
            f"none of the listed genes ({', '.join(listed[:3])}) is in the gene models",
            f"Use their symbols, such as {names[0]}",
        )
    unknown = [name for name, match in matches.items() if not match]
    return np.array([name for name in matches.values() if name], str), unknown
