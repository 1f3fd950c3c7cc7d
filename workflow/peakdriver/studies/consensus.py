"""A study's tables: its consensus peaks, count matrix and library QC."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from peakdriver.config.studies import LibraryRow, StudySettings
from peakdriver.io.contigs import Contigs
from peakdriver.io.store.saved import Saved
from peakdriver.peaks.outputs import Outputs, tabulate_intervals
from peakdriver.studies.counting import Counts
from peakdriver.studies.formulas import StudyDesign
from peakdriver.studies.inference import fit_normalised
from peakdriver.studies.library_quality import (
    compute_principal_components,
    flag_libraries,
    transform_signal,
)
from peakdriver.studies.offsets import choose_offsets
from peakdriver.studies.size_factors import sum_signal
from peakdriver.studies.tables import tabulate_counts

# Of size factors, fractions and scores in the tables.
_DECIMALS = 4
# A factor with more levels, such as the patient, is scaled by signal alone: each level costs a fit.
_MAX_LEVEL_COUNT = 12


@dataclass(frozen=True)
class Consensus(Saved):
    """A study's peaks and their counts, for its figures and exports.

    Attributes:
        contigs: The contigs that the loci refer to.
        shape: The peak type.
        assay: The assay of all libraries.
        names: Each peak's name.
        starts: Each peak's first locus, sorted.
        ends: The loci after their last.
        summits: The loci of their summits.
        counts: Peaks × libraries of raw fragments.
        log2_signal: The same, less the background, normalised and on a log₂ scale.
        libraries: The table of libraries.tsv.
    """

    contigs: Contigs
    shape: str
    assay: str
    names: list[str]
    starts: np.ndarray
    ends: np.ndarray
    summits: np.ndarray
    counts: np.ndarray
    log2_signal: np.ndarray
    libraries: pd.DataFrame


@dataclass(frozen=True, eq=False, repr=False)
class StudyTables(Outputs):
    """The files of results/studies/{study}/, which docs/guide/studies.md describes."""

    peaks: pd.DataFrame = field(metadata={"file": "consensus.bed"})
    counts: pd.DataFrame = field(metadata={"file": "counts.tsv"})
    libraries: pd.DataFrame = field(metadata={"file": "libraries.tsv"})
    pca: pd.DataFrame = field(metadata={"file": "pca.tsv"})
    correlation: pd.DataFrame = field(metadata={"file": "correlation.tsv"})
    summary: dict[str, Any] = field(metadata={"file": "study.json"})
    consensus: Consensus


def _estimate_size_factors(
    counts: Counts, signal_sums: np.ndarray, design: StudyDesign, method: str
) -> np.ndarray:
    """Scale libraries by their signal, and the levels of each column as its contrasts do."""
    if counts.libraries[0].user_size_factor:
        return counts.get_matrix("user_size_factor")
    logs = np.log(signal_sums)
    designs = []
    for column, level_count in design.table.nunique().items():
        if level_count <= _MAX_LEVEL_COUNT or design.encode_columns()[column].dtype == float:
            # The first comparisons are those of each level with the first one.
            comparisons = design.build_comparisons([str(column)])[: level_count - 1]
            designs += [comparison.design for comparison in comparisons]
    if designs:
        weights = np.array([np.linalg.pinv(one.matrix)[-1] for one in designs])
        fitted_logs = np.log([fit_normalised(counts, one, method).size_factors for one in designs])
        terms = np.transpose([one.tested_term for one in designs])
        logs += (
            terms @ np.linalg.pinv(weights @ terms) @ (weights * (fitted_logs - logs)).sum(axis=1)
        )
    elif method != "sites" and counts.get_matrix("spike_in").any():
        logs = np.log(counts.get_matrix("spike_in"))
    elif method == "background":
        logs = np.log(counts.get_matrix("background_depth"))
    return np.exp(logs - logs.mean())


def _tabulate_libraries(
    counts: Counts, rows: Mapping[str, LibraryRow], size_factors: np.ndarray, flags: Sequence[str]
) -> pd.DataFrame:
    figures = pd.DataFrame(
        {"library": library.name, "size_factor": size_factor, **library.quality}
        | ({"spike_in": library.spike_in} if library.spike_in else {})
        for library, size_factor in zip(counts.libraries, size_factors, strict=True)
    ).round(_DECIMALS)
    figures["flag"] = pd.array(flags, "str")
    metadata = pd.DataFrame([row.metadata for row in rows.values()], figures.index, dtype="str")
    metadata = metadata.rename(columns={name: f"{name}_given" for name in figures})
    return pd.concat([figures[["library"]], metadata, figures.drop(columns="library")], axis=1)


def tabulate_study(
    counts: Counts, rows: Mapping[str, LibraryRow], design: StudyDesign, settings: StudySettings
) -> StudyTables:
    """Normalise and compare a study's libraries.

    Args:
        counts: The counts of the libraries, in the order of `rows`.
        rows: The table of libraries.
        design: The study's design.
        settings: Of these, `normalise` and `design` are used.

    Returns:
        The tables that do not depend on a contrast.
    """
    features, names, offsets = counts.features, list(rows), choose_offsets(counts).factors
    depths = counts.get_matrix("background_depth")
    signal_sums = sum_signal(
        counts.get_matrix("signal") / offsets, counts.get_matrix("added_variance"), depths
    )
    size_factors = _estimate_size_factors(counts, signal_sums, design, settings.normalise)
    signal = transform_signal(counts, size_factors * offsets)
    flags = flag_libraries(signal, signal_sums / depths, design)
    libraries = _tabulate_libraries(counts, rows, size_factors, flags)
    log2_signal = signal.values / np.log(2)
    scores, variance_fractions = compute_principal_components(log2_signal)
    component_names = [f"PC{index + 1}" for index in range(scores.shape[1])]
    correlations = np.corrcoef(log2_signal.T) if len(features) > 1 else np.eye(len(names))
    count_table = tabulate_counts(counts).rename(columns={"name": "peak"})
    intervals = tabulate_intervals(counts.contigs, features.starts, features.ends)

    def tabulate_by_library(values: np.ndarray, columns: list[str]) -> pd.DataFrame:
        return libraries[["library"]].join(
            pd.DataFrame(values.round(_DECIMALS) + 0.0, None, columns)
        )

    return StudyTables(
        peaks=intervals.assign(name=counts.feature_names),
        counts=count_table,
        libraries=libraries,
        pca=tabulate_by_library(scores, component_names),
        correlation=tabulate_by_library(correlations, names),
        summary={
            "shape": features.shape,
            "assay": counts.assay,
            "peaks": len(features),
            "libraries": len(names),
            "design": settings.design,
            "design_columns": list(design.table),
            "variance_explained": variance_fractions.round(_DECIMALS).tolist(),
            "flags": {name: flag for name, flag in zip(names, flags, strict=True) if flag},
        },
        consensus=Consensus(
            contigs=counts.contigs,
            shape=features.shape,
            assay=counts.assay,
            names=counts.feature_names.tolist(),
            starts=features.starts,
            ends=features.ends,
            summits=features.positions.position,
            counts=count_table[names].to_numpy(),
            log2_signal=log2_signal,
            libraries=libraries,
        ),
    )
