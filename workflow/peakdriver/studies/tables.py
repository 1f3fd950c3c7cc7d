"""The tables of a contrast."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from peakdriver.config.contrasts import DIRECTIONS
from peakdriver.io.contigs import position_of
from peakdriver.io.output_directory import replace_outputs
from peakdriver.io.tables import write_table
from peakdriver.io.text import PathLike
from peakdriver.peaks.outputs import MAX_BED_SCORE, Outputs, tabulate_intervals
from peakdriver.stats.multiple_testing import compute_q_values
from peakdriver.studies.changes import shrink_log2_folds
from peakdriver.studies.counting import Counts
from peakdriver.studies.design import REFERENCE, TREATED, Comparison
from peakdriver.studies.inference import Inference

# Of log₂ fold changes; far below any standard error.
_DECIMALS = 4


@dataclass(frozen=True, eq=False)
class SiteSet:
    """Features in the form of a sample's tables, for a cohort's `peaks`.

    As in a sample, `sites` is empty unless the shape is sites.
    """

    sites: pd.DataFrame
    regions: pd.DataFrame
    contigs: pd.DataFrame


@dataclass(frozen=True, eq=False, repr=False)
class Contrast(Outputs):
    """A contrast's results. docs/guide/contrasts.md describes each file.

    `sites`, `counts`, `motifs`, `loci` and `contigs` are the tables of those names, and `summary`
    is contrast.json. `gained` and `lost` may be given to `find_drivers` as `peaks`.
    """

    sites: pd.DataFrame = field(metadata={"file": "sites.tsv"})
    counts: pd.DataFrame = field(metadata={"file": "counts.tsv"})
    gained_bed: pd.DataFrame = field(metadata={"file": "gained.bed"})
    lost_bed: pd.DataFrame = field(metadata={"file": "lost.bed"})
    loci: pd.DataFrame = field(metadata={"file": "loci.tsv"})
    motifs: pd.DataFrame = field(metadata={"file": "motifs.tsv"})
    contigs: pd.DataFrame = field(metadata={"file": "contigs.tsv"})
    summary: dict[str, Any] = field(metadata={"file": "contrast.json"})

    @property
    def gained(self) -> SiteSet:
        """The gained features."""
        return self._select_changed("gained")

    @property
    def lost(self) -> SiteSet:
        """The lost features."""
        return self._select_changed("lost")

    def write(self, directory: PathLike) -> None:
        """Write the files of results/contrasts/{name}/ into `directory`, all of them or none."""
        with replace_outputs(directory) as staging_directory:
            super().write(staging_directory)

    def write_job_outputs(self, directory: PathLike, set_paths: Sequence[PathLike]) -> None:
        """Write a workflow job's files, which Snakemake removes itself if the job fails.

        Args:
            directory: The contrast's results directory.
            set_paths: Those of the gained sites and regions, and of the lost sites and regions.
        """
        super().write(directory)
        tables = self.gained.sites, self.gained.regions, self.lost.sites, self.lost.regions
        for table, path in zip(tables, set_paths, strict=True):
            write_table(table, path)

    def _select_changed(self, direction: str) -> SiteSet:
        changed = self.sites[self.sites["change"] == direction].reset_index(drop=True)
        bounds = {"ci_low": changed["position_low"], "ci_high": changed["position_high"]}
        sites = changed[["chrom", "position"]].assign(**bounds)
        if self.summary["shape"] != "sites":
            sites = sites[:0]
        return SiteSet(sites, changed[["chrom", "start", "end"]], self.contigs)

    def __repr__(self) -> str:
        call_counts = f"{len(self.gained_bed):,} gained and {len(self.lost_bed):,} lost"
        return f"<Contrast: {call_counts} of {len(self.sites):,} {self.summary['shape']}>"


def build_bed(sites: pd.DataFrame, direction: str) -> pd.DataFrame:
    """Return the rows of `sites` that changed in `direction` as BED6, scored by −10 log₁₀ q."""
    changed = sites[sites["change"] == direction].reset_index(drop=True)
    score = np.minimum(-10 * np.log10(changed["q"]), MAX_BED_SCORE).astype(int)
    return changed[["chrom", "start", "end", "name"]].assign(score=score, strand=".")


def tabulate_counts(counts: Counts) -> pd.DataFrame:
    """Return each feature's `name`, and its whole fragments in each library of `counts`."""
    fragments = counts.get_matrix("signal") + counts.get_matrix("background")
    fragments = np.maximum(fragments, 0).round().astype(np.int64)
    table = pd.DataFrame(fragments, columns=counts.get_matrix("name").tolist())
    table.insert(0, "name", counts.feature_names)
    return table


def _call_changes(table: pd.DataFrame, fdr: float) -> pd.Series:
    direction = np.where(table["log2_fold"] > 0, *DIRECTIONS)
    return pd.Series(np.where(table["q"] <= fdr, direction, "none"), dtype="str")


def build_site_table(counts: Counts, comparison: Comparison, inference: Inference) -> pd.DataFrame:
    """Tabulate one comparison.

    Args:
        counts: The libraries' counts.
        comparison: The comparison that was tested.
        inference: Its result.

    Returns:
        The input of `combine_site_tables`: sites.tsv without calls, and with p for q in the
        relative and absolute readings.
    """
    features, changes = counts.features, inference.changes.copy()
    position, low, high = map(position_of, features.positions)
    table = tabulate_intervals(counts.contigs, features.starts, features.ends)
    table.insert(1, "position", position)
    if comparison.label:
        changes["log2_fold_shrunk"] = shrink_log2_folds(changes)
    # A slope keeps its significant digits, whatever the unit of its column.
    decimals = _DECIMALS + max(0, round(np.log10(comparison.span)))
    for name in changes.filter(regex="^(log2|ci)_"):
        changes[name] = (changes[name] / comparison.span).round(decimals)
    other_readings = changes.filter(regex="_(relative|absolute)$")
    table = pd.concat([table, changes.drop(columns=other_readings.columns)], axis=1)
    table = table.assign(change="none", name=counts.feature_names)
    signal, offsets = counts.get_matrix("signal"), inference.offsets
    is_treated, is_reference = (comparison.groups == group for group in (TREATED, REFERENCE))
    for name, columns in ((TREATED, is_treated), (REFERENCE, is_reference)):
        mean_signal = signal[:, columns].sum(axis=1) / inference.size_factors[columns].sum()
        table[name] = np.maximum(mean_signal, 0).round(1)

    def compute_log2_ratio(logs: np.ndarray) -> np.ndarray:
        difference = logs[:, is_treated].mean(axis=1) - logs[:, is_reference].mean(axis=1)
        return (difference / np.log(2)).round(2) + 0.0

    library_names = np.append(counts.get_matrix("name"), "")
    outliers = np.column_stack([inference.estimates.outliers, np.ones(len(table), bool)])
    table = table.assign(
        log2_copy_ratio=compute_log2_ratio(offsets.log_copies),
        position_low=low,
        position_high=high,
        **dict(other_readings.items()),
        log2_gc_ratio=compute_log2_ratio(offsets.log_gc_bias),
        outlier=pd.array(library_names[outliers.argmax(axis=1)], "str"),
    )
    return table.assign(comparison=comparison.label) if comparison.label else table


def combine_site_tables(tables: Sequence[pd.DataFrame], fdr: float) -> tuple[pd.DataFrame, int]:
    """Test whether any comparison shows a change, by Simes's combination of each feature's p.

    Args:
        tables: From `build_site_table`, one for each comparison.
        fdr: The false discovery rate of the `change` column.

    Returns:
        The table of sites.tsv, where each row describes its most significant comparison, and the
        index of the comparison that the most significant tenth of the rows describe most often.
    """
    # Without replicates there is no p, and the largest change decides.
    keys = [table["p"].fillna(-table["log2_fold"].abs()) for table in tables]
    table_indexes, row_count = np.argmin(keys, axis=0), len(tables[0])
    sites = pd.concat(tables).iloc[table_indexes * row_count + np.arange(row_count)]
    sites = sites.reset_index(drop=True)
    multipliers = len(tables) / np.arange(1, len(tables) + 1)[:, None]
    for name in ("p", "p_relative", "p_absolute"):
        sites[name] = (np.sort([table[name] for table in tables], axis=0) * multipliers).min(axis=0)
    sites["q"] = compute_q_values(sites["p"].to_numpy())
    for name in ("p_relative", "p_absolute"):
        sites[name] = compute_q_values(sites[name].to_numpy())
    sites = sites.rename(columns={"p_relative": "q_relative", "p_absolute": "q_absolute"})
    sites["change"] = _call_changes(sites, fdr)
    top_rows = np.argsort(np.min(keys, axis=0), kind="stable")[: 1 + row_count // 10]
    return sites, int(np.bincount(table_indexes[top_rows], minlength=1).argmax())
