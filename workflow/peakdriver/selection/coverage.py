"""Which tumours were sequenced where, in a cohort of several panels or capture kits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import betaincc

from peakdriver.errors import InputError, suggest_name
from peakdriver.genomics.intervals import (
    Intervals,
    find_contained,
    intersect_intervals,
    merge_intervals,
)
from peakdriver.io.phenotypes import find_phenotype
from peakdriver.selection.codes import Consequence
from peakdriver.selection.reference import CodingReference

# A panel with less of a gene than this would cost the comparison more bases than it adds tumours.
_MIN_COMPARED_FRACTION = 0.5
# If more of a panel's tumours than this have one call and hardly any none, those are missing.
_MAX_SINGLE_CALL_FRACTION = 0.02
# What a cBioPortal study writes in place of a gene panel.
_WHOLE_EXOME_LABELS = ("WES", "WXS", "WGS", "WES/WGS", "WXS/WGS")
# A phenotype that shifts a gene's relative depth by this coefficient of variation, as between two
# groups that differ by a fifth, shifts its driver frequency detectably.
_MAX_DEPTH_VARIATION = 0.1
# A shift that is less significant than this is noise, which the test's variance includes.
_MAX_DEPTH_P = 0.01


class Panels(NamedTuple):
    """What was sequenced, as merged loci, for each value of the phenotype `column`.

    Tumours with any other value were sequenced everywhere, as exomes among panels are. `source`
    names the setting in errors. If it `is_study`, cBioPortal's rules apply: a tumour without a
    value is an exome, and `regions` may have unused panels but must have every used one.
    """

    column: str
    regions: Mapping[str, Intervals]
    source: str = "covered"
    is_study: bool = False


@dataclass(frozen=True)
class Coverage:
    """Each tumour's `panel`, which is a column of `fraction` and an item of `regions`.

    `fraction` (genes × panels) is how much of a gene's callable bases a panel holds. Tumours
    are compared in a gene only if their panel holds at least half of it, and only on the bases
    that all such panels hold, which are the fraction `common` of the gene.
    """

    panel: np.ndarray
    regions: list[Intervals]
    fraction: np.ndarray
    common: np.ndarray

    @property
    def compared(self) -> np.ndarray:
        """Genes × panels: whether the panel's tumours enter that gene's differential tests."""
        return self.fraction >= _MIN_COMPARED_FRACTION

    def is_comparable(self, gene: np.ndarray, tumour: np.ndarray, locus: np.ndarray) -> np.ndarray:
        """Return which mutations are in a compared tumour, on a base of every compared panel.

        `gene`, `tumour` and `locus` have one item for each mutation.
        """
        compared = self.compared[gene]
        is_compared_tumour = compared[np.arange(len(gene)), self.panel[tumour]]
        return is_compared_tumour & (_find_containing_panels(self.regions, locus) | ~compared).all(
            axis=1
        )

    def compute_callable_fraction(self, rates: np.ndarray) -> np.ndarray:
        """Return each gene's callable fraction of mutations, given the tumours' `rates`."""
        return self.fraction @ np.bincount(self.panel, rates, len(self.regions)) / rates.sum()

    def intersect_panels(self) -> Intervals:
        """Return the intervals that every panel contains."""
        return reduce(intersect_intervals, self.regions)


def assign_panels(
    panels: Panels, phenotypes: pd.DataFrame, tumours: Sequence[str], *, whole_genome: Intervals
) -> tuple[np.ndarray, list[Intervals]]:
    """Assign each tumour to a panel, matching phenotype values in any letter case.

    Args:
        panels: The regions of each value of a phenotype column.
        phenotypes: A row for each tumour.
        tumours: Their names, for error messages.
        whole_genome: The regions of tumours whose value is not in `panels`.

    Returns:
        Each tumour's panel index, and each panel's regions.
    """
    values = find_phenotype(phenotypes, panels.column, source=panels.source)
    if panels.is_study:
        values = values.fillna(_WHOLE_EXOME_LABELS[0])
        panels = _select_study_panels(panels, values)
    if values.isna().any():
        raise InputError(
            panels.source,
            f"{values.isna().sum():,} tumours, such as {tumours[values.isna().argmax()]}, have no "
            f"{panels.column}, so what was sequenced in them is not known",
            f"Give every tumour a value of {panels.column}",
        )
    panel = np.full(len(values), len(panels.regions))
    for panel_index, value in enumerate(panels.regions):
        is_member = (values.str.casefold() == value.casefold()).to_numpy()
        if not is_member.any():
            cause = f"no tumour's {panels.column} is {value!r}"
            raise InputError(panels.source, cause, suggest_name(value, sorted(values.unique())))
        panel[is_member] = panel_index
    regions = [*panels.regions.values(), whole_genome]
    return panel, regions[: panel.max() + 1]


def _select_study_panels(panels: Panels, values: pd.Series) -> Panels:
    """Return the `panels` that `values` name, or raise `InputError` if one has no file."""
    names = [name for name in values.unique() if name.upper() not in _WHOLE_EXOME_LABELS]
    if missing := [name for name in names if name not in panels.regions]:
        raise InputError(
            panels.source,
            f"it names the gene panel {missing[0]}, which is the stable_id of no file in the study",
            f"Add data_gene_panel_{missing[0]}.txt to the directory, or set panel_genes",
        )
    return panels._replace(regions={name: panels.regions[name] for name in names})


def merge_panel_regions(regions: Sequence[Intervals]) -> Intervals:
    """Return the union of the panels' `regions`."""
    starts, ends = np.concatenate(regions, axis=1)
    return merge_intervals(starts, ends)


def _find_containing_panels(regions: Sequence[Intervals], loci: np.ndarray) -> np.ndarray:
    return np.column_stack([find_contained(intervals, loci) for intervals in regions])


def measure_coverage(
    panel: np.ndarray, regions: list[Intervals], reference: CodingReference, covered: Intervals
) -> Coverage:
    """Return the fraction of each gene that each panel contains.

    Args:
        panel: Each tumour's index into `regions`.
        regions: Each panel's merged loci.
        reference: The genes.
        covered: The union of `regions`; bases outside it are ignored.
    """
    gene_count = len(reference.genes)
    fraction, common = np.zeros((gene_count, len(regions))), np.zeros(gene_count)
    for bases in reference.iterate_batches(covered):
        is_contained = _find_containing_panels(regions, bases.locus)
        length = np.maximum(np.bincount(bases.gene, minlength=gene_count), 1)
        for panel_index in range(len(regions)):
            fraction[:, panel_index] += (
                np.bincount(bases.gene, is_contained[:, panel_index], gene_count) / length
            )
        in_all = (is_contained | (fraction[bases.gene] < _MIN_COMPARED_FRACTION)).all(axis=1)
        common += np.bincount(bases.gene, in_all, gene_count) / length
    return Coverage(panel, regions, fraction, common)


def find_depth_confounded_genes(depth: np.ndarray, phenotype: np.ndarray) -> np.ndarray:
    """Return a mask of the genes whose depth, relative to a tumour's mean, follows a phenotype.

    Args:
        depth: Mean depths, as genes × tumours.
        phenotype: Centred columns, with a row for each tumour.
    """
    relative = depth / depth.mean(axis=0, dtype=float)
    relative /= relative.mean(axis=1, keepdims=True) + 1e-300
    explained = ((relative @ np.linalg.qr(phenotype)[0]) ** 2).sum(axis=1) / len(phenotype)
    r_squared = np.minimum(explained / (relative.var(axis=1) + 1e-12), 1)
    tumour_count, column_count = phenotype.shape
    # The F test, since R² has a beta distribution under the null.
    p = betaincc(column_count / 2, max(tumour_count - column_count - 1, 1) / 2, r_squared)
    return (explained > _MAX_DEPTH_VARIATION**2) & (p < _MAX_DEPTH_P)


def align_panels(
    tumours: pd.DataFrame, events: pd.DataFrame, coverage: Coverage, *, all_listed: bool
) -> pd.DataFrame:
    """Return `tumours` with a `burden` on one scale for all panels, and which are `comparable`.

    A panel's calls are mostly drivers, so its burden cannot be scaled up by size. It only ranks
    the panel's tumours, and each takes the burden of that rank on the panel with most mutations.
    Synonymous mutations where both panels were sequenced then set the level. `all_listed` says that
    tumours without a call are among `tumours`, as with a `sequenced` list. `events` and
    `coverage` are the cohort's.
    """
    panel, burden = coverage.panel, tumours["burden"].to_numpy(float, copy=True)
    largest_panel = int(np.bincount(panel, burden).argmax())
    synonymous = events[events["consequence"] == Consequence.SYNONYMOUS]
    comparable = np.ones(len(panel), bool)
    for panel_index in np.unique(panel):
        is_member = panel == panel_index
        unmutated_count, single_call_count = (
            np.sum(burden[is_member] == 0),
            np.sum(burden[is_member] == 1),
        )
        if (
            not all_listed
            and single_call_count > max(2, _MAX_SINGLE_CALL_FRACTION * is_member.sum())
            and unmutated_count < single_call_count / 10
        ):
            # Those with no call on this panel are unknown, so exclude them on the other panels too.
            mutated_tumours = events["tumour"][
                find_contained(coverage.regions[panel_index], events["locus"].to_numpy())
            ]
            comparable &= is_member | np.isin(np.arange(len(panel)), mutated_tumours)
        if panel_index != largest_panel:
            ranks = (pd.Series(burden[is_member]).rank() - 0.5) / is_member.sum()
            relative_rate = _estimate_relative_rate(
                synonymous, coverage, panel_index, largest_panel
            )
            burden[is_member] = relative_rate * np.quantile(burden[panel == largest_panel], ranks)
    return tumours.assign(burden=np.round(burden).astype(np.int64), comparable=comparable)


def _estimate_relative_rate(
    synonymous: pd.DataFrame, coverage: Coverage, panel_index: int, other_index: int
) -> float:
    """Return the ratio of two panels' synonymous rates, shrunk to 1 by one standard error."""
    regions = [coverage.regions[panel_index], coverage.regions[other_index]]
    in_both = synonymous["tumour"][
        _find_containing_panels(regions, synonymous["locus"].to_numpy()).all(axis=1)
    ]
    by_tumour = np.bincount(in_both, minlength=len(coverage.panel))
    counts = [by_tumour[coverage.panel == panel] for panel in (panel_index, other_index)]
    totals = np.array([panel_counts.sum() + 0.5 for panel_counts in counts])
    log_ratio = np.log(totals[0] / len(counts[0]) / (totals[1] / len(counts[1])))
    standard_error = np.sqrt(
        np.sum([np.sum(panel_counts**2) + 0.5 for panel_counts in counts] / totals**2)
    )
    return float(np.exp(np.sign(log_ratio) * max(abs(log_ratio) - standard_error, 0)))
