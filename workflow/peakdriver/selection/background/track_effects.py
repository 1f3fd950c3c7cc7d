"""How tracks of values along the genome change the rate at single bases."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.special import ndtri

from peakdriver.errors import InputError
from peakdriver.selection.codes import N_SNV_CONSEQUENCES, N_SNV_TYPES
from peakdriver.selection.reference import CodingBases

# Enough bases to estimate a track's effect more precisely than a cohort's mutations can.
_SAMPLED_BASES = 600_000
# Parts of the genome that are held out in turn.
_FOLD_COUNT = 5
# A few outliers would otherwise dominate a log-linear fit.
_TRIMMED_FRACTION = 1e-4
# Of the log rate ratio across a track's whole range.
_PRIOR_SD = 2.0


class ValueTrack(Protocol):
    """Anything that gives a value at each locus, or for each of its new bases `alts`."""

    def get_values(self, loci: np.ndarray, alts: np.ndarray | None = None) -> np.ndarray:
        """Return a value for each of `loci`, or loci × 3 for their `alts`; NaN if missing."""


@dataclass(frozen=True)
class TrackColumns:
    """Tracks as centred columns. A missing value counts as the track's mean."""

    tracks: Mapping[str, ValueTrack]
    centre: np.ndarray
    limits: np.ndarray

    def standardise(self, raw: np.ndarray) -> np.ndarray:
        """Return `raw` values, with tracks on the last axis, clipped and centred."""
        return np.nan_to_num(np.clip(raw, *self.limits) - self.centre)

    def get_base_features(self, loci: np.ndarray, alts: np.ndarray) -> np.ndarray:
        """Return the features of `loci` and their `alts`, as loci × 3 × tracks."""
        return self.standardise(_read_tracks(self.tracks, loci, alts))

    def get_snv_features(self, mutations: pd.DataFrame) -> np.ndarray:
        """Return the features at the `locus` and `alt` of `mutations`, as SNVs × tracks."""
        alts = np.repeat(mutations[["alt"]].to_numpy(), 3, axis=1)
        return self.get_base_features(mutations["locus"].to_numpy(), alts)[:, 0]


class MutationSample(NamedTuple):
    """Possible or observed mutations: the gene of each, its mass, and its features."""

    gene: np.ndarray
    mass: np.ndarray
    features: np.ndarray

    def take(self, genes: np.ndarray, columns: np.ndarray) -> "MutationSample":
        """Return the mutations in the mask `genes`, with only the feature `columns`."""
        rows = genes[self.gene]
        return MutationSample(self.gene[rows], self.mass[rows], self.features[rows][:, columns])


def _read_tracks(
    tracks: Mapping[str, ValueTrack], loci: np.ndarray, alts: np.ndarray
) -> np.ndarray:
    return np.stack([track.get_values(loci, alts) for track in tracks.values()], axis=-1)


def sample_bases(
    batches: Iterable[CodingBases],
    tracks: Mapping[str, ValueTrack],
    compute_mass: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray],
    *,
    bases: float,
) -> tuple[MutationSample, TrackColumns]:
    """Sample evenly spaced possible mutations, weighted to represent all of them.

    Args:
        batches: The bases to sample from.
        tracks: The tracks to read at them, by name.
        compute_mass: The expected count of an SNV, from its gene, type and consequence.
        bases: The approximate number of bases in `batches`.

    Returns:
        The sampled possible SNVs, and the tracks as centred columns.
    """
    # A stride that three divides would see only one position of every codon.
    stride = int(bases // _SAMPLED_BASES) + 1
    stride += stride % 3 == 0
    parts = []
    for batch in batches:
        rows = slice(None, None, stride)
        gene = np.repeat(batch.gene[rows, None], 3, axis=1)
        mass = stride * compute_mass(gene, batch.type[rows], batch.consequence[rows])
        raw = _read_tracks(tracks, batch.locus[rows], batch.alt[rows])
        parts.append((gene[mass > 0], mass[mass > 0], raw[mass > 0]))
    gene, mass, raw = (np.concatenate(part) for part in zip(*parts, strict=True))
    for name, has_values in zip(tracks, np.isfinite(raw).any(axis=0), strict=True):
        if not has_values:
            raise InputError(
                name,
                "it has no value at the coding bases that were sequenced",
                "Check its genome build, or leave it out",
            )
    limits = np.nanquantile(raw, [_TRIMMED_FRACTION, 1 - _TRIMMED_FRACTION], axis=0)
    features = TrackColumns(tracks, np.nanmean(np.clip(raw, *limits), axis=0, dtype=float), limits)
    return MutationSample(gene, mass, features.standardise(raw)), features


def _compute_log_likelihood(
    coefficients: np.ndarray, possible: MutationSample, observed: MutationSample, size: float
) -> tuple[float, np.ndarray, np.ndarray]:
    """Return the log likelihood, its gradient and the information matrix.

    Each gene's Gamma(size, size) effect is integrated out. The last coefficient is the intercept.
    """
    gene_count = max(possible.gene.max(initial=0), observed.gene.max(initial=0)) + 1
    design_matrix = np.column_stack([possible.features, np.ones(len(possible.gene))])
    rate = possible.mass * np.exp(design_matrix @ coefficients)
    gene_sum_matrix = csr_array(
        (rate, possible.gene, np.arange(len(rate) + 1)), shape=(len(rate), gene_count)
    ).T
    sums = gene_sum_matrix @ design_matrix
    # A gene that the sample missed is uninformative.
    mass = observed.mass * (sums[observed.gene, -1] > 0)
    total, counts = size + sums[:, -1], size + np.bincount(observed.gene, mass, gene_count)
    observed_sums = np.append(mass @ observed.features, mass.sum())
    information = np.einsum(
        "ni,nj->ij",
        design_matrix * (rate * (counts / total)[possible.gene])[:, None],
        design_matrix,
    )
    return (
        observed_sums @ coefficients - counts @ np.log(total),
        observed_sums - (counts / total) @ sums,
        information - np.einsum("gi,gj->ij", sums * (counts / total**2)[:, None], sums),
    )


def fit_effects(
    possible: MutationSample, observed: MutationSample, *, size: float
) -> tuple[np.ndarray, np.ndarray]:
    """Fit the natural-log rate ratio per unit of each feature.

    Args:
        possible: A sample of the possible mutations.
        observed: The observed mutations.
        size: α of the gene effect. A value near 0 compares bases only within their gene.

    Returns:
        The coefficients, with the intercept last, and their standard errors.
    """
    span = np.ptp(possible.features, axis=0) if len(possible.gene) else possible.features.sum(0)
    span = np.append(np.where(span > 0, span, 1), 1)
    precision = np.diag((span / _PRIOR_SD) ** 2)
    coefficients = np.zeros(len(span))
    for _ in range(50):
        _, gradient, information = _compute_log_likelihood(coefficients, possible, observed, size)
        covariance = np.linalg.inv(information + precision)
        step = covariance @ (gradient - precision @ coefficients)
        length = np.abs(step * span).max()
        coefficients += step / max(1, length)
        if length < 1e-3:
            break
    return coefficients, np.sqrt(np.diag(covariance))


def assign_folds(contig: np.ndarray) -> np.ndarray:
    """Return a fold for each item: by its `contig`, or in consecutive runs if there is only one."""
    distinct, index = np.unique(contig, return_inverse=True)
    if len(distinct) > 1:
        return index % _FOLD_COUNT
    return np.arange(len(contig)) * _FOLD_COUNT // len(contig)


def compute_held_out_gains(
    possible: MutationSample, observed: MutationSample, *, size: float, folds: np.ndarray
) -> np.ndarray:
    """Return the log likelihood that each feature adds in held-out genes.

    `folds` has each gene's fold. `possible`, `observed` and `size` are as for `fit_effects`.
    """

    def compute_held_out_likelihood(columns: np.ndarray) -> float:
        total = 0.0
        for fold in np.unique(folds):
            training = [points.take(folds != fold, columns) for points in (possible, observed)]
            coefficients, _ = fit_effects(*training, size=size)
            held_out = [points.take(folds == fold, columns) for points in (possible, observed)]
            total += _compute_log_likelihood(coefficients, held_out[0], held_out[1], size)[0]
        return total

    columns = np.arange(possible.features.shape[1])
    return compute_held_out_likelihood(columns) - np.array(
        [compute_held_out_likelihood(np.delete(columns, k)) for k in columns]
    )


def describe_effects(
    kind: str, names: Iterable[str], coefficients: np.ndarray, errors: np.ndarray
) -> pd.DataFrame:
    """Return rows of covariates.tsv: log rate ratios with 95% intervals.

    Args:
        kind: The value of the `kind` column.
        names: The covariates' names.
        coefficients: Their natural-log rate ratios.
        errors: The standard errors of those.
    """
    margin = ndtri(0.975) * errors
    return pd.DataFrame(
        {
            "kind": kind,
            "covariate": pd.Series(list(names), dtype="str"),
            "effect": coefficients,
            "ci_low": coefficients - margin,
            "ci_high": coefficients + margin,
            "held_out_gain": np.nan,
        }
    )


def weight_opportunities(
    batches: Iterable[CodingBases],
    features: TrackColumns,
    coefficients: np.ndarray,
    *,
    genes: int,
    weights: Sequence[Callable[[np.ndarray], np.ndarray]] = (np.exp,),
) -> np.ndarray:
    """Sum weights over the possible SNVs.

    Args:
        batches: The bases.
        features: The tracks, as centred columns.
        coefficients: β, one for each track.
        genes: The number of genes in the reference.
        weights: Functions of features · β.

    Returns:
        The sums, as weights × genes × types × consequences.
    """
    totals = np.zeros((len(weights), genes, N_SNV_TYPES, N_SNV_CONSEQUENCES), np.float32)
    for batch in batches:
        if not len(batch.gene):
            continue
        is_counted = batch.consequence < N_SNV_CONSEQUENCES
        predictor = (features.get_base_features(batch.locus, batch.alt) @ coefficients)[is_counted]
        first_gene = batch.gene.min()
        batch_totals = totals[:, first_gene : batch.gene.max() + 1]
        cell = (batch.gene[:, None] - first_gene) * N_SNV_TYPES + batch.type
        cell = (cell * N_SNV_CONSEQUENCES + batch.consequence)[is_counted]
        for total, weight_function in zip(batch_totals, weights, strict=True):
            total += np.bincount(cell, weight_function(predictor), total.size).reshape(total.shape)
    return totals
