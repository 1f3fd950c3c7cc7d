"""Each condition's coverage along the most significant features: loci.tsv."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from peakdriver.io.contigs import to_locus
from peakdriver.studies.design import REFERENCE, TREATED
from peakdriver.studies.pooling import Sample

# Enough points for a smooth curve in a figure's panel.
_POINT_COUNT = 150
# In bp. A feature is drawn with a flank of its own width, but of at least this.
_MIN_FLANK = 600


def compute_locus_coverage(
    samples: Sequence[Sample], features: pd.DataFrame, groups: np.ndarray, size_factors: np.ndarray
) -> pd.DataFrame:
    """Compute each condition's coverage, for a library of size factor 1.

    Args:
        samples: The samples, each of which lies in one group.
        features: Rows of sites.tsv.
        groups: Each library's group, as in `Comparison`.
        size_factors: Each library's size factor.

    Returns:
        The table of loci.tsv.
    """
    tables = []
    for feature in features.to_dict("records"):
        flank = max(_MIN_FLANK, feature["end"] - feature["start"])
        span = max(0, feature["start"] - flank), feature["end"] + flank
        positions = np.linspace(*span, _POINT_COUNT).astype(np.int64)
        columns = {"name": feature["name"], "chrom": feature["chrom"], "position": positions}
        tables.append(pd.DataFrame(columns))
    if not tables:
        return pd.DataFrame(columns=["name", "chrom", "position", TREATED, REFERENCE])
    table = pd.concat(tables, ignore_index=True)
    steps = np.repeat([np.ptp(part["position"]) // _POINT_COUNT for part in tables], _POINT_COUNT)
    coverage, library_index = {group: np.zeros(len(table)) for group in groups}, 0
    for sample in samples:
        chip = sample.load_chip()
        loci = to_locus(chip.contigs.get_index(table["chrom"]), table["position"].to_numpy())
        half_widths = np.maximum(chip.length // 2, steps)
        first_rows, end_rows = np.searchsorted(
            chip.centres, [loci - half_widths, loci + half_widths]
        )
        coverage[groups[library_index]] += (end_rows - first_rows) * chip.length / (2 * half_widths)
        library_index += len(chip.libraries)
    for group in (TREATED, REFERENCE):
        table[group] = (coverage[group] / size_factors[groups == group].sum()).round(2)
    return table
