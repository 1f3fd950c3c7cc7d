"""Read the user's known sites and blacklist as loci on a sample's contigs.

The BED reader is imported lazily, because it imports pandas.
"""

from typing import NamedTuple

import numpy as np

from peakdriver.errors import InputError
from peakdriver.io.contigs import Contigs
from peakdriver.io.motifs import MAX_MOTIF_WIDTH, MotifMatrix, is_motif_file, read_motifs
from peakdriver.io.text import PathLike

# Each matrix is scanned around every site, and competes with the others for the sites.
_MAX_MATRIX_COUNT = 20


class KnownSites(NamedTuple):
    """Candidate sites as loci, in order of `centre`, each with a `strand` of +, - or a dot."""

    start: np.ndarray
    end: np.ndarray
    centre: np.ndarray
    strand: np.ndarray


def read_known_matrices(path: PathLike) -> list[MotifMatrix]:
    """Return the validated matrices of the motif file `path`, for `known_sites`."""
    matrices = read_motifs(path)
    if len(matrices) > _MAX_MATRIX_COUNT:
        raise InputError(
            path,
            f"it holds {len(matrices):,} motifs, and known_sites takes at most {_MAX_MATRIX_COUNT}",
            "Keep only the factor's motifs, and set a library as reference.motifs",
        )
    names = [matrix.name for matrix in matrices]
    for matrix in matrices:
        if matrix.width > MAX_MOTIF_WIDTH:
            cause = f"motif {matrix.name} is over {MAX_MOTIF_WIDTH} positions wide"
            raise InputError(path, cause, "Trim its flanks")
        if names.count(matrix.name) > 1:
            raise InputError(path, f"two motifs are named {matrix.name}", "Rename one")
    return matrices


def read_known_sites(path: PathLike, contigs: Contigs) -> KnownSites | list[MotifMatrix]:
    """Return the motif matrices in `path`, or its distinct BED intervals as loci on `contigs`."""
    if is_motif_file(path):
        return read_known_matrices(path)
    from peakdriver.io.bed.regions import convert_to_loci, read_bed

    table = convert_to_loci(read_bed(path), contigs, against="the reads").drop_duplicates(
        ["start", "end"]
    )
    table = table.sort_values("centre", kind="stable")
    start, end, centre = (table[name].to_numpy(np.int64) for name in ("start", "end", "centre"))
    return KnownSites(start, end, centre, table["strand"].to_numpy(str))


def read_blacklist(path: PathLike, contigs: Contigs) -> tuple[np.ndarray, np.ndarray]:
    """Return the start and end loci on `contigs` of the blacklist `path`, which may have none."""
    from peakdriver.io.bed.regions import convert_to_loci, read_bed
    from peakdriver.io.genome_builds import validate_contig_naming

    table = read_bed(path)
    validate_contig_naming(
        table["chrom"].unique().tolist(), contigs, source=path, against="the reads"
    )
    table = convert_to_loci(
        table[contigs.get_index(table["chrom"]) >= 0], contigs, against="the reads"
    )
    return table["start"].to_numpy(np.int64), table["end"].to_numpy(np.int64)
