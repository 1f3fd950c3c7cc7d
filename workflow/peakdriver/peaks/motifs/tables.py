"""The files that describe a sample's motifs."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from peakdriver.io.motifs import MotifMatrix, format_meme
from peakdriver.peaks.motifs.model import DENSITY_BIN_EDGES, FLANK_RADIUS, MotifSites
from peakdriver.peaks.motifs.names import build_consensus, find_closest_motif
from peakdriver.peaks.outputs import Outputs

_COLUMNS = {
    "motif": "str",
    "consensus": "str",
    "source": "str",
    "best_match": "str",
    "similarity": float,
    "enrichment": float,
    "sites": int,
    "share": float,
    "offset": int,
    "scatter": float,
}


@dataclass(frozen=True, eq=False)
class MotifTables(Outputs):
    """docs/guide/motifs.md describes each file."""

    motifs: pd.DataFrame = field(metadata={"file": "motifs.tsv"})
    motifs_meme: str = field(metadata={"file": "motifs.meme"})
    motif_density: pd.DataFrame = field(metadata={"file": "motif_density.tsv"})
    motif_profile: pd.DataFrame = field(metadata={"file": "motif_profile.tsv"})


def build_motif_columns(motif_sites: MotifSites, rows: np.ndarray) -> dict[str, pd.Series]:
    """Return `motif`, `motif_strand` and `motif_probability` for `rows` of `motif_sites`."""
    names = np.array([*(motif.matrix.name for motif in motif_sites.motifs), None], object)
    strands = np.array([None, "+", "-"], object)
    return {
        "motif": pd.Series(names[motif_sites.motif[rows]], dtype="str"),
        "motif_strand": pd.Series(strands[motif_sites.strand[rows]], dtype="str"),
        "motif_probability": pd.Series(motif_sites.probability[rows].round(4)),
    }


def _tabulate_curves(names: list[str], distances: np.ndarray, **curves: np.ndarray) -> pd.DataFrame:
    """One row for each motif and distance, from arrays of motifs × distances."""
    table = pd.DataFrame({"motif": pd.Series(np.repeat(names, len(distances)), dtype="str")})
    table["distance"] = np.tile(distances, len(names))
    return table.assign(**{name: values.ravel().round(4) for name, values in curves.items()})


def tabulate_motifs(
    motif_sites: MotifSites, called: np.ndarray, *, library: Sequence[MotifMatrix] = ()
) -> MotifTables:
    """Build the output tables of the motifs.

    Args:
        motif_sites: The motifs and the sites' assignment.
        called: Rows of the significant sites.
        library: Known matrices, which name the motifs.

    Returns:
        motifs.tsv, motifs.meme, motif_density.tsv and motif_profile.tsv.
    """
    rows, matrices = [], []
    for index, motif in enumerate(motif_sites.motifs):
        matrix, name, score = motif.matrix, None, np.nan
        if closest := find_closest_motif(matrix, library):
            name, score = closest[0].label or closest[0].name, round(closest[1], 3)
        matrices.append(
            replace(matrix, label=name) if name and not motif.is_user_supplied else matrix
        )
        site_count = int(np.count_nonzero(motif_sites.motif[called] == index))
        statistics = (
            round(motif.enrichment, 2),
            site_count,
            round(site_count / max(len(called), 1), 4),
        )
        source = "given" if motif.is_user_supplied else "learned"
        description = matrix.name, build_consensus(matrix.probabilities), source, name, score
        rows.append((*description, *statistics, *motif.spacing))
    names = [matrix.name for matrix in matrices]
    profiled = [index for index in range(len(names)) if motif_sites.profiles[index].any()]
    return MotifTables(
        motifs=pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS),
        motifs_meme=format_meme(matrices, motif_sites.background),
        motif_density=_tabulate_curves(
            names,
            (DENSITY_BIN_EDGES[1:] + DENSITY_BIN_EDGES[:-1]) // 2,
            matches_per_kb=np.array([motif.density for motif in motif_sites.motifs]),
        ),
        # An offset runs from a read's end to the motif, so for reads along it, it is reversed.
        motif_profile=_tabulate_curves(
            [names[index] for index in profiled],
            np.arange(-FLANK_RADIUS, FLANK_RADIUS + 1),
            along=motif_sites.profiles[profiled, 0, ::-1],
            against=motif_sites.profiles[profiled, 1],
        ),
    )
