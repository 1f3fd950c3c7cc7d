"""De novo motifs at changed features, and their frequencies in gained and lost ones."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from peakdriver.io.contigs import Contigs, to_locus
from peakdriver.io.genome import Genome
from peakdriver.io.motifs import MotifMatrix
from peakdriver.peaks.motifs.fitting import find_motifs_at_summits
from peakdriver.peaks.motifs.names import build_consensus, find_closest_motif
from peakdriver.peaks.motifs.scoring import find_matches
from peakdriver.peaks.sequence import SampleGenome
from peakdriver.stats.multiple_testing import MIN_P_VALUE
from peakdriver.studies.ranking import rank_features

_COLUMNS = ["motif", "consensus", "best_match", "gained", "lost", "unchanged", "p"]
# Motif discovery needs at least this many changed features.
_MIN_CHANGED_COUNT = 30
# This many features give a group's fraction to within 1%.
_MAX_SCANNED_COUNT = 5000
# In bp from a site or summit: near enough for a partner's motif.
_SEARCH_RADIUS = 50


def _compute_fisher_p(first_flags: np.ndarray, second_flags: np.ndarray) -> float:
    """Test two boolean arrays for equal proportions, by Fisher's two-sided exact test."""
    if not len(first_flags) or not len(second_flags):
        return np.nan
    # Imported here because it takes two seconds, and most runs have no motif to test.
    from scipy.stats import fisher_exact

    table = [np.bincount(flags, minlength=2) for flags in (first_flags, second_flags)]
    return max(float(fisher_exact(table).pvalue), MIN_P_VALUE)


def compare_motifs(
    sites: pd.DataFrame,
    contigs: Contigs,
    genome: Genome | None,
    library: Sequence[MotifMatrix] = (),
) -> pd.DataFrame:
    """Discover motifs in gained and lost features together, and compare their frequencies.

    Args:
        sites: The table of sites.tsv.
        contigs: The contigs of the reads.
        genome: The sequence. Without it the table is empty.
        library: Known motifs, to name the discovered ones.

    Returns:
        The table of motifs.tsv.
    """
    ranked = rank_features(sites)
    if genome is None or (ranked["change"] != "none").sum() < _MIN_CHANGED_COUNT:
        return pd.DataFrame(columns=_COLUMNS)
    sequence = SampleGenome(genome, contigs)
    # The features with the largest p represent the unchanged ones.
    groups = [ranked[ranked["change"] == "gained"], ranked[ranked["change"] == "lost"]]
    groups.append(ranked[ranked["change"] == "none"][::-1])
    gained, lost, _ = loci = [
        to_locus(contigs.get_index(group["chrom"]), group["position"].to_numpy())[
            :_MAX_SCANNED_COUNT
        ]
        for group in groups
    ]
    interleaved_order = np.argsort(
        np.append(np.arange(len(gained)), np.arange(len(lost))), kind="stable"
    )
    discovered = find_motifs_at_summits(sequence, np.append(gained, lost)[interleaved_order])
    rows = []
    for matrix in (motif.matrix for motif in discovered.motifs):
        flags = [
            np.isin(
                range(len(values)),
                find_matches([matrix], sequence, values, within=_SEARCH_RADIUS).locus,
            )
            for values in loci
        ]
        closest = find_closest_motif(matrix, library)
        name = closest and (closest[0].label or closest[0].name)
        fractions = [values.mean().round(4) if len(values) else np.nan for values in flags]
        rows.append(
            [
                matrix.name,
                build_consensus(matrix.probabilities),
                name,
                *fractions,
                _compute_fisher_p(*flags[:2]),
            ]
        )
    return pd.DataFrame(rows, columns=_COLUMNS).astype({"best_match": "str"})
