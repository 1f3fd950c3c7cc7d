"""Name a matrix: by its consensus, and by the most similar matrix of a library."""

from collections.abc import Sequence

import numpy as np

from peakdriver.io.motifs import MotifMatrix

# Unrelated motifs score about 0.6, and one factor's matrices from two studies 0.85 or more.
_MIN_SIMILARITY = 0.75
_IUPAC = {"AG": "R", "CT": "Y", "GT": "K", "AC": "M", "CG": "S", "AT": "W"}


def build_consensus(probabilities: np.ndarray) -> str:
    """Return the IUPAC consensus of `probabilities` (positions × 4), by Cavener's (1987) rules."""
    letters = []
    for row in probabilities:
        first_base, second_base = np.argsort(-row, kind="stable")[:2]
        if row[first_base] > 0.5 and row[first_base] > 2 * row[second_base]:
            letters.append("ACGT"[first_base])
        elif row[first_base] + row[second_base] > 0.75:
            letters.append(_IUPAC["".join(sorted("ACGT"[first_base] + "ACGT"[second_base]))])
        else:
            letters.append("N")
    return "".join(letters)


def compute_similarity(first_matrix: np.ndarray, second_matrix: np.ndarray) -> float:
    """Return the correlation of `first_matrix` and `second_matrix` at the best shift and strand.

    Each is positions × 4, and is padded with uniform base frequencies.
    """
    first_matrix, second_matrix = first_matrix - 0.25, second_matrix - 0.25
    overlaps = [
        np.correlate(first_matrix.ravel(), strand.ravel(), "full")[3::4].max()
        for strand in (second_matrix, second_matrix[::-1, ::-1])
    ]
    return float(
        max(overlaps) / max(np.linalg.norm(first_matrix) * np.linalg.norm(second_matrix), 1e-9)
    )


def find_closest_motif(
    matrix: MotifMatrix, library: Sequence[MotifMatrix]
) -> tuple[MotifMatrix, float] | None:
    """Return the matrix of `library` most similar to `matrix` and its similarity, or None."""
    scores = [
        compute_similarity(matrix.probabilities, reference.probabilities) for reference in library
    ]
    if max(scores, default=0) < _MIN_SIMILARITY:
        return None
    return library[int(np.argmax(scores))], max(scores)
