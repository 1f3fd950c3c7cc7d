"""Read aligned reads in any format, told apart by content and not by name."""

import re

from peakdriver.errors import InputError
from peakdriver.io.alignments.bam import read_bam, read_through_htslib
from peakdriver.io.alignments.reads import Reads
from peakdriver.io.text import PathLike, open_binary


def detect_format(path: PathLike) -> str:
    """Return "bam", "cram", "sam" or "bed", from the first bytes of the file at `path`."""
    with open_binary(path) as handle:
        start = handle.read(1 << 16)
    if start.startswith(b"BAM\1"):
        return "bam"
    if re.match(rb"CRAM[\1-\4]", start):
        return "cram"
    if re.match(rb"@(HD|SQ|RG|PG|CO)\t", start):
        return "sam"
    if start.startswith((b"@", b">")):
        raise InputError(path, "these reads are not aligned", "Align them, and give the BAM file")
    if re.match(rb"\S+\t\d+\t\S+\t\d+\t\d+\t(\*|(\d+[MIDNSHP=X])+)\t", start):
        raise InputError(path, "this SAM file has no header", "Write it with `samtools view -h`")
    return "bed"


def read_alignments(
    path: PathLike, *, min_mapq: int = 10, has_reference: bool = True, threads: int = 1
) -> Reads:
    """Read BAM, SAM, CRAM, BED, tagAlign or BEDPE, in any order and without an index.

    Args:
        path: The file, whose content gives its format.
        min_mapq: Alignments with a lower mapping quality are dropped.
        has_reference: Whether a FASTA file is given. CRAM is rejected without one, since its build
            could not be checked.
        threads: The number of cores that decompress BAM.

    Returns:
        The reads, sorted by locus.

    Raises:
        InputError: The file is damaged, empty or ambiguous.
    """
    file_format = detect_format(path)
    if file_format == "cram" and not has_reference:
        raise InputError(path, "CRAM needs its reference", "Set reference.fasta")
    if file_format == "bam":
        return read_bam(path, min_mapq=min_mapq, threads=threads)
    if file_format != "bed":
        return read_through_htslib(path, min_mapq=min_mapq, cram=file_format == "cram")
    # Imported here, so that reading a BAM file does not wait for Arrow to load.
    from peakdriver.io.alignments.bed import read_bed_reads

    return read_bed_reads(path, min_mapq=min_mapq)
