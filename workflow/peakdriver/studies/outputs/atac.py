"""The ATAC-seq metrics of a study's libraries."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from peakdriver.io.gene_models.tss import TranscriptionStartSites
from peakdriver.peaks.assays.model import ATAC
from peakdriver.peaks.fragments.model import Fragments
from peakdriver.peaks.quality.atac import measure_atac_quality
from peakdriver.studies.consensus import Consensus

_COLUMNS = ["tn5_shifted", "tss_enrichment", "median_fragment_length"]
_COLUMNS += ["nucleosome_free_fraction", "mononucleosome_fraction"]


def measure_libraries(
    consensus: Consensus, fragments: Iterable[Fragments], tss: TranscriptionStartSites | None
) -> dict[str, dict[str, Any]]:
    """Measure each library of an ATAC-seq study.

    Args:
        consensus: The study's assay and libraries.
        fragments: Each library's, in the order of `consensus.libraries`; loaded one at a time.
        tss: The transcription start sites, for the TSS enrichment.

    Returns:
        The metrics and curves by library, as in a sample's qc.json; empty for another assay.
    """
    if consensus.assay != ATAC:
        return {}
    results = (measure_atac_quality(library, tss) for library in fragments)
    return {
        name: quality.to_dict() | quality.get_curves()
        for name, quality in zip(consensus.libraries["library"], results, strict=True)
    }


def tabulate_atac_quality(libraries: dict[str, dict[str, Any]]) -> pd.DataFrame:
    """Return atac_qc.tsv, from the `libraries` that `measure_libraries` returned."""
    rows = [{"library": name, **metrics} for name, metrics in libraries.items()]
    return pd.DataFrame(rows, columns=["library", *_COLUMNS])
