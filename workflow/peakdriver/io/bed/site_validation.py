"""Detect binding sites of another genome whose coordinates fit inside the reference's contigs."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from peakdriver.errors import InputError
from peakdriver.genomics.intervals import find_contained
from peakdriver.io.contigs import Contigs, contig_of, normalise_contig_name
from peakdriver.io.genome import Genome
from peakdriver.io.genome_builds import SAME_BUILD_HINT

# Longer than a masked repeat, and as long as the human reference's usual gap.
_MIN_GAP_LENGTH = 50_000
# A contig with more N than this is masked or partial, and its N may hide real sequence.
_MAX_GAP_FRACTION = 0.5
# No read maps to a gap, while another genome's sites fall there at about the uniform rate. Masked
# pseudoautosomal regions and a few stray sites stay under this multiple of that rate.
_MAX_RELATIVE_GAP_RATE = 0.1
_MIN_GAP_SITE_COUNT = 5
# Sites on this many chromosomes are genome-wide, and no subset.
_MIN_AUTOSOME_COUNT = 15
# So many sites are never missing by sampling, even from gene-poor chromosomes.
_MIN_EXPECTED_SITE_COUNT = 20


def validate_sites_on_genome(sites: Mapping[str, pd.DataFrame], genome: Genome) -> None:
    """Check that each set of sites could have been called on `genome`.

    Args:
        sites: Tables with the locus `centre`, by the name that a message gives them.
        genome: The cohort's reference.

    Raises:
        InputError: Sites lie in assembly gaps, or cover a genome with fewer chromosomes.
    """
    for source, table in sites.items():
        centres = table["centre"].to_numpy(np.int64)
        cause = _describe_gap_sites(centres, genome) or _describe_empty_autosomes(
            centres, genome.contigs
        )
        if cause:
            cause += ", so they are from another species or genome build"
            raise InputError(source, cause, SAME_BUILD_HINT)


def _describe_gap_sites(centres: np.ndarray, genome: Genome) -> str:
    starts, ends = genome.find_gaps(min_length=_MIN_GAP_LENGTH)
    lengths = genome.contigs.lengths
    gap_lengths = np.bincount(contig_of(starts), ends - starts, len(lengths))
    gap_fractions = (gap_lengths / np.maximum(lengths, 1))[contig_of(centres)]
    is_assembled = gap_fractions < _MAX_GAP_FRACTION
    gap_site_count = find_contained((starts, ends), centres[is_assembled]).sum()
    uniform_count = gap_fractions[is_assembled].sum()
    if gap_site_count < max(_MIN_GAP_SITE_COUNT, _MAX_RELATIVE_GAP_RATE * uniform_count):
        return ""
    return f"{gap_site_count:,} of its sites lie in gaps of reference.fasta, where no read can map"


def _describe_empty_autosomes(centres: np.ndarray, contigs: Contigs) -> str:
    keys = map(normalise_contig_name, contigs.names)
    indexes = {int(key): index for index, key in enumerate(keys) if key.isdecimal()}
    numbers = sorted(indexes)
    # Numbered scaffolds are no karyotype.
    if numbers != list(range(1, len(numbers) + 1)) or not numbers:
        return ""
    autosomes = [indexes[number] for number in numbers]
    counts = np.bincount(contig_of(centres), minlength=len(contigs))[autosomes]
    covered_count, lengths = np.count_nonzero(counts), contigs.lengths[autosomes]
    if not _MIN_AUTOSOME_COUNT <= covered_count < len(counts) - 1 or counts[covered_count:].any():
        return ""
    density = counts.sum() / lengths[:covered_count].sum()
    if density * lengths[covered_count:].sum() < _MIN_EXPECTED_SITE_COUNT:
        return ""
    return (
        f"its sites cover chromosomes 1 to {covered_count}, and none of "
        f"{covered_count + 1} to {len(counts)} of reference.fasta"
    )
