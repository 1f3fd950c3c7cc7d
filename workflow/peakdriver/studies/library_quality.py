"""Compare a study's libraries with each other: PCA, swapped labels and outliers."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from peakdriver.studies.counting import Counts
from peakdriver.studies.formulas import StudyDesign, assign_levels

# The pseudo-count of the log transform, as a fraction of the median peak's signal.
_PSEUDO_COUNT_FRACTION = 0.25
# PCA and the flags use at most this many peaks.
_MAX_PEAK_COUNT = 5000
# Later components are noise in a study of any usual size.
_MAX_COMPONENT_COUNT = 10
# With fewer peaks, a library's mean squared residual is too noisy to flag it.
_MIN_PEAK_COUNT = 30
# A nominal biological variance of the natural log, for the libraries' relative weights.
_NOMINAL_DISPERSION = 0.2**2
# A new label must improve the fit across peaks by this many standard errors.
_MIN_RELABEL_Z_SCORE = 4
# The new labels must explain this many times the strongest residual structure that remains.
_MIN_EXPLAINED_RATIO = 2
# At most one library in this many is relabelled, but always up to two, as in one swap.
_LIBRARIES_PER_RELABEL = 6
# An outlier's residual variance is this many times the median library's.
_MAX_VARIANCE_RATIO = 3
# Libraries within this fraction of the largest residual variance cannot be told apart.
_TIE_FRACTION = 0.8
# A failed IP has under this fraction of the enrichment of its replicates' median.
_MIN_ENRICHMENT_FRACTION = 0.2


class LogSignal(NamedTuple):
    """Normalised signal on a variance-stabilised scale.

    Attributes:
        values: Peaks × libraries of natural logs, after a pseudo-count.
        noise_variances: Each library's expected variance of `values`, at the median peak.
    """

    values: np.ndarray
    noise_variances: np.ndarray


def transform_signal(counts: Counts, exposure: np.ndarray) -> LogSignal:
    """Return the log signal of `counts` over `exposure`, which is peaks × libraries."""
    signal = np.maximum(counts.get_matrix("signal"), 0)
    if not len(signal):
        return LogSignal(signal, np.ones(signal.shape[1]))
    means = (signal.sum(axis=1) / exposure.sum(axis=1))[:, None]
    pseudo_count = max(_PSEUDO_COUNT_FRACTION * np.median(means), 1 / np.median(exposure))
    variances = (means * exposure + counts.get_matrix("added_variance")) / exposure**2
    variances = (variances + _NOMINAL_DISPERSION * means**2) / (means + pseudo_count) ** 2
    noise_variances = np.maximum(np.median(variances, axis=0), _NOMINAL_DISPERSION / 10)
    return LogSignal(np.log(signal / exposure + pseudo_count), noise_variances)


def compute_principal_components(log2_signal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Run PCA on the most variable rows of the peaks × libraries matrix `log2_signal`.

    Returns:
        Libraries × components of scores, and the fraction of variance of each component.
    """
    centred = log2_signal - log2_signal.mean(axis=1, keepdims=True)
    centred = centred[np.argsort(-centred.var(axis=1), kind="stable")[:_MAX_PEAK_COUNT]]
    variances, vectors = np.linalg.eigh(centred.T @ centred)
    component_count = min(max(len(variances) - 1, 2), _MAX_COMPONENT_COUNT)
    variances, vectors = np.maximum(variances[::-1], 0), vectors[:, ::-1]
    # An eigenvector's sign is arbitrary.
    scores = vectors * np.where(vectors[0] > 0, -1, 1) * np.sqrt(variances)
    fractions = variances / max(variances.sum(), 1e-300)
    return scores[:, :component_count], fractions[:component_count]


def _build_residual_projection(matrix: np.ndarray) -> np.ndarray:
    return np.eye(len(matrix)) - matrix @ np.linalg.pinv(matrix)


def _list_relabellings(encoded: pd.DataFrame, column: str) -> Iterator[tuple[int, str]]:
    """Yield each library's index with each other level, unless its own would lose replication."""
    labels = encoded[column]
    sizes = labels.value_counts()
    for index, label in enumerate(labels):
        yield from ((index, level) for level in sizes.index if level != label and sizes[label] > 1)


def _find_swapped_labels(
    whitened: np.ndarray, weights: np.ndarray, design: StudyDesign, column: str
) -> dict[int, str]:
    """Relabel libraries greedily in `column`, and keep the labels that explain the residuals.

    Any hidden structure, such as library quality, makes some relabelling fit better. A true one
    also leaves no comparable structure behind.
    """
    original = encoded = design.encode_columns([column])
    rows_by_level = {
        level: design.build_matrix(assign_levels(encoded, {column: level})) * weights[:, None]
        for level in encoded[column].cat.categories
    }
    matrix, gram = design.build_matrix(encoded) * weights[:, None], whitened.T @ whitened
    projection = _build_residual_projection(matrix)
    degrees, original_squares = round(np.trace(projection)), (projection * gram).sum()
    if degrees < 2:
        return {}

    def relabel_matrix(candidate: tuple[int, str]) -> np.ndarray:
        index, level = candidate
        relabelled = matrix.copy()
        relabelled[index] = rows_by_level[level][index]
        return relabelled

    def sum_squares(candidate: tuple[int, str]) -> float:
        return (_build_residual_projection(relabel_matrix(candidate)) * gram).sum()

    labels, accepted_labels = dict[int, str](), dict[int, str]()
    for _ in range(max(2, len(matrix) // _LIBRARIES_PER_RELABEL)):
        candidates = [one for one in _list_relabellings(encoded, column) if one[0] not in labels]
        if not candidates:
            break
        index, level = min(candidates, key=sum_squares)
        matrix, encoded = relabel_matrix((index, level)), encoded.copy()
        encoded.loc[encoded.index[index], column] = labels[index] = level
        previous_projection, projection = projection, _build_residual_projection(matrix)
        gains = ((whitened @ (previous_projection - projection)) * whitened).sum(axis=1)
        if gains.mean() <= _MIN_RELABEL_Z_SCORE * gains.std() / np.sqrt(len(gains)):
            break
        eigenvalues = np.linalg.eigvalsh(projection @ gram @ projection)[-degrees:]
        remaining = eigenvalues[-1] - np.median(eigenvalues[:-1])
        explained = (original_squares - eigenvalues.sum()) / len(labels)
        min_sizes = np.minimum(original[column].value_counts(sort=False), 2)
        is_replicated = (encoded[column].value_counts(sort=False) >= min_sizes).all()
        if is_replicated and explained > _MIN_EXPLAINED_RATIO * remaining:
            accepted_labels = dict(labels)
    return accepted_labels


def _find_outliers(whitened: np.ndarray, matrix: np.ndarray) -> dict[int, float]:
    """Return the ratio of each outlier's residual variance to the median of the others'."""
    indexes, ratios = np.arange(len(matrix)), dict[int, float]()
    while True:
        projection = _build_residual_projection(matrix[indexes])
        # A library that alone determines a coefficient has no residual.
        has_residual = np.diag(projection) > 1e-6
        if np.trace(projection) < 1.5:
            return ratios
        variances = ((whitened[:, indexes] @ projection) ** 2).mean(axis=0)[has_residual]
        variances /= np.diag(projection)[has_residual]
        is_largest = variances >= _TIE_FRACTION * variances.max()
        if is_largest.all():
            return ratios
        ratio = variances.max() / max(np.median(variances[~is_largest]), 1e-12)
        # Outliers are a minority.
        if ratio < _MAX_VARIANCE_RATIO or 2 * (len(ratios) + is_largest.sum()) > len(matrix):
            return ratios
        outliers = indexes[has_residual][is_largest]
        ratios |= dict.fromkeys(outliers.tolist(), ratio)
        indexes = np.setdiff1d(indexes, outliers)


def flag_libraries(signal: LogSignal, enrichments: np.ndarray, design: StudyDesign) -> list[str]:
    """Flag libraries that contradict their labels.

    Args:
        signal: From `transform_signal`.
        enrichments: Each library's signal over its background depth.
        design: The study's design.

    Returns:
        For each library, its problem or an empty string.
    """
    flags, values = [""] * len(enrichments), signal.values
    if len(values) < _MIN_PEAK_COUNT:
        return flags
    encoded, weights = design.encode_columns(), signal.noise_variances**-0.5
    values = values[:: 1 + len(values) // _MAX_PEAK_COUNT]
    values = values - np.average(values, axis=1, weights=weights**2, keepdims=True)
    # A shift of all peaks belongs to the size factor, which a wrong label may have biased.
    whitened = (values - np.median(values, axis=0)) * weights
    factors = list(encoded.select_dtypes("category"))
    # Without its own variance, a few strongly changed peaks would decide for all.
    standardised = whitened / np.maximum(whitened.std(axis=1, keepdims=True), 1)
    for column in factors:
        for index, level in _find_swapped_labels(standardised, weights, design, column).items():
            label = design.table[column].iloc[index]
            flags[index] = f"swapped label: {column} is {label}, but it resembles {level}"
            encoded.loc[encoded.index[index], column] = level
    matrix = design.build_matrix(encoded) * weights[:, None]
    for index, ratio in _find_outliers(whitened, matrix).items():
        flags[index] = f"outlier: {ratio:.1f} times the residual variance of the other libraries"
    groupings = [encoded[name].to_numpy() for name in factors] or [np.zeros(len(flags))]
    for index, enrichment in enumerate(enrichments):
        is_peer = np.arange(len(flags)) != index
        peer_sets = [enrichments[is_peer & (groups == groups[index])] for groups in groupings]
        # Low enrichment that any factor explains, such as a knock-out's, is no failure.
        expected = min(np.median(peers) if len(peers) else 0 for peers in peer_sets)
        if enrichment < _MIN_ENRICHMENT_FRACTION * expected:
            flags[index] = f"outlier: {enrichment / expected:.0%} of its replicates' enrichment"
    return flags
