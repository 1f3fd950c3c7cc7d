"""The files that describe a sample's islands."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from peakdriver.io.contigs import Contigs
from peakdriver.peaks.islands.candidate_regions import CandidateRegions
from peakdriver.peaks.islands.enrichment import fit_enrichment
from peakdriver.peaks.islands.power import tabulate_power
from peakdriver.peaks.outputs import MAX_BED_SCORE, Outputs, format_peak_names, tabulate_intervals


@dataclass(frozen=True, eq=False)
class IslandTables(Outputs):
    """docs/reference/peak-outputs.md describes each file."""

    depths: pd.DataFrame = field(metadata={"file": "depths.tsv"})
    depths_by_contig: pd.DataFrame = field(metadata={"file": "depths_by_contig.tsv"})
    islands: pd.DataFrame = field(metadata={"file": "islands.bed"})
    contigs: pd.DataFrame = field(metadata={"file": "contigs.tsv"})
    enrichment: dict[str, Any] = field(metadata={"file": "enrichment.json"})
    power: pd.DataFrame = field(metadata={"file": "power.tsv"})


def tabulate_islands(
    candidates: CandidateRegions, contigs: Contigs, *, cutoff: int | str = "auto"
) -> IslandTables:
    """Return the island tables of `candidates` on `contigs`, fitted from the depth `cutoff`."""
    counts, islands = candidates.depths, candidates.candidates
    depths = pd.DataFrame({"depth": counts.depth, "islands": counts.islands})
    total_depths = depths.groupby("depth", as_index=False).sum()
    depths.insert(0, "chrom", pd.Categorical.from_codes(counts.contig, contigs.names))
    fit = fit_enrichment(candidates, cutoff=cutoff)
    return IslandTables(
        depths=total_depths,
        depths_by_contig=depths,
        islands=tabulate_intervals(contigs, islands.starts, islands.ends).assign(
            name=format_peak_names("island", np.arange(len(islands))),
            score=np.minimum(islands.depths, MAX_BED_SCORE),
        ),
        contigs=pd.DataFrame({"chrom": contigs.names, "length": contigs.lengths}),
        enrichment=fit,
        power=tabulate_power(fit),
    )
