"""Aligned reads in BAM, SAM, CRAM and BED formats."""

from peakdriver.io.alignments.formats import detect_format, read_alignments

__all__ = ["detect_format", "read_alignments"]
