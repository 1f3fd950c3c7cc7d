"""Each peak's nearest gene and feature class."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from peakdriver.io.contigs import Contigs
from peakdriver.io.gene_models.features import GENIC_CLASSES, INTERGENIC, GeneFeatures
from peakdriver.io.gene_models.tss import TranscriptionStartSites

PROMOTER = "promoter"
FEATURE_CLASSES = (PROMOTER, *GENIC_CLASSES, INTERGENIC)
# In bp from a TSS: ChIPseeker's innermost promoter class.
PROMOTER_RADIUS = 1000


def annotate_peaks(
    names: Sequence[str] | np.ndarray,
    summits: np.ndarray,
    contigs: Contigs,
    tss: TranscriptionStartSites,
    features: GeneFeatures,
) -> pd.DataFrame:
    """Build annotation.tsv.

    Args:
        names: The peaks' names.
        summits: Their summits, as loci on `contigs`.
        contigs: The reads' contigs.
        tss: The transcription start sites.
        features: The exons, UTRs and transcript spans of the same annotation.

    Returns:
        `peak`, the `gene` with the nearest TSS, `tss_distance` in bp (negative upstream), and
        the `feature` class at the summit.
    """
    nearest = tss.find_nearest_genes(summits, contigs)
    distance = nearest["gene_distance"]
    is_promoter = (distance.abs() <= PROMOTER_RADIUS).to_numpy(bool, na_value=False)
    classes = np.where(is_promoter, PROMOTER, features.classify_loci(summits, contigs))
    columns = {"gene": nearest["gene"], "tss_distance": distance, "feature": classes}
    return pd.DataFrame({"peak": names, **columns})
