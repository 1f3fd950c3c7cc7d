"""Simulated libraries as `Reads` and `Fragments`, without a file."""

from dataclasses import replace

import numpy as np

from peakdriver.io.alignments.reads import encode_layout
from peakdriver.io.alignments.sorting import ReadBuffer
from peakdriver.io.contigs import Contigs
from peakdriver.peaks.fragments.model import Fragments


def build_reads(library, *, paired=False, flags=0):
    buffer = ReadBuffer()
    far_end = 0 if paired else library.reverse * (library.lengths - 1)
    layouts = library.lengths if paired else library.reverse.astype(int)
    buffer.append(library.starts + far_end, encode_layout(layouts, flags))
    return buffer.finish("reads", library.contigs, read_length=library.read_length, removed={})


def build_fragments(centres, strands):
    """Single reads on one contig, extended to 200 bp, from their sorted centres."""
    codes, none = encode_layout(strands, 0).astype(np.uint16), np.zeros(0, np.int64)
    contigs = Contigs(["1"], np.zeros(1, np.int64))
    return Fragments(centres, codes, contigs, 200, "config", [], (none, none), [])


def split_reads(reads, parts=2, seed=1):
    part = np.random.default_rng(seed).integers(parts, size=len(reads))
    return [
        replace(reads, loci=reads.loci[part == i], codes=reads.codes[part == i])
        for i in range(parts)
    ]
