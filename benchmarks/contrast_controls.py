"""How often the negative control of contrasts fails on real data with nothing to find.

python benchmarks/contrast_controls.py DATA
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np

from peakdriver.io.alignments import read_alignments
from peakdriver.io.alignments.reads import Reads
from peakdriver.io.genome import load_genome
from peakdriver.peaks.assays.evidence import summarise_reads
from peakdriver.peaks.assays.inference import resolve_assay
from peakdriver.peaks.fragments.build import make_fragments
from peakdriver.simulate.contrast_trials import compare_simulated
from peakdriver.studies.pipeline import count_samples
from peakdriver.studies.pooling import Sample

# A pattern that matches one library is split at random. One that matches several is partitioned
# in every way, except into the true conditions if there are two. Values are the FASTA, if any.
SOURCES = {
    "chip/human_ctcf.bed.gz": None,
    "chip/human_ctcf.bedpe.gz": None,
    "chip/mouse_ctcf.bed.gz": None,
    "assays/cebpb_znf143/cebpb_rep1.bed.gz": "hg38_chr19.rebuilt.fa.gz",
    "assays/cebpb_znf143/znf143.frag.bed.gz": "hg38_chr19.rebuilt.fa.gz",
    "assays/fly/gaf.bed.gz": "dm6.small.fa.gz",
    "assays/fly/cutrun_a.frag.bed.gz": "dm6.small.fa.gz",
    "assays/k562_histones/H3K4me3.frag.bed.gz": None,
    "assays/k562_histones/H3K27me3.frag.bed.gz": None,
    "assays/atac/*.frag.bed.gz": None,
    "studies/histones/H3K4me3.bed.gz": None,
    "studies/histones/H3K36me3.bed.gz": None,
    "studies/ctcf_tip/chip.bed.gz": "hg38_chr10.rebuilt.fa.gz",
    "studies/fear/FC*.bed.gz": None,
    "studies/fear/HC*.bed.gz": None,
    "studies/ctcf_exo/rep*.bed.gz": "hg19_chr2.rebuilt.fa.gz",
    "studies/atac_zebrafish/*.frag.bed.gz": None,
    "assays/ecoli/*_chip.frag.bed.gz": "MG1655.fa.gz",
    "assays/er/*_ER_*.bed.gz": None,
    "assays/yeast_h3k4me3/*.bed.gz": None,
}
ONE_CONDITION = ("studies/fear", "studies/ctcf_exo")
SPLIT_COUNT = 4

Sides = tuple[list[Reads], list[Reads]]


def split_library(reads: Reads) -> Sides:
    """Split a library into two pairs of libraries. Copies of a read stay together."""
    is_new = np.append(True, (np.diff(reads.loci) != 0) | (reads.codes[1:] != reads.codes[:-1]))
    labels = np.random.default_rng(1).integers(SPLIT_COUNT, size=is_new.sum())[is_new.cumsum() - 1]
    parts = [
        replace(reads, loci=reads.loci[rows], codes=reads.codes[rows], path=f"part_{label}")
        for label in range(SPLIT_COUNT)
        for rows in [labels == label]
    ]
    return parts[:2], parts[2:]


def partition_libraries(libraries: list[Reads], *, is_one_condition: bool) -> Iterator[Sides]:
    for pair in list(combinations(range(len(libraries)), 2))[not is_one_condition : 3]:
        others = [reads for index, reads in enumerate(libraries) if index not in pair]
        yield [libraries[index] for index in pair], others


def build_samples(sides: Sides) -> list[Sample]:
    assay = resolve_assay([summarise_reads(reads) for side in sides for reads in side])

    def build_sample(name: str, libraries: list[Reads]) -> Sample:
        chip, control = make_fragments([[reads] for reads in libraries], assay=assay)
        return Sample.from_fragments(name, chip, control)

    return [build_sample("treated", sides[0]), build_sample("reference", sides[1])]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path)
    data_directory, results = parser.parse_args().data_directory, []
    for pattern, fasta_name in SOURCES.items():
        paths = sorted(data_directory.glob(pattern))
        libraries = [read_alignments(path) for path in paths]
        genome = load_genome(paths[0].with_name(fasta_name)) if fasta_name else None
        partitions = partition_libraries(
            libraries, is_one_condition=pattern.startswith(ONE_CONDITION)
        )
        for sides in partitions if len(libraries) > 1 else [split_library(libraries[0])]:
            samples = build_samples(sides)
            contrast = compare_simulated(count_samples(samples, genome=genome), samples)
            control = contrast.summary["negative_control"]
            results.append((control["passed"], (contrast.sites["change"] != "none").any()))
            inflation = control["statistic"] or np.nan
            print(f"{pattern:44} {control['passed']!s:5} {inflation:5.2f} {contrast}", flush=True)
    outcomes, has_calls = zip(*results, strict=True)
    print(
        f"Of {len(results)} analyses, {outcomes.count(False)} fail the control, "
        f"{outcomes.count(None)} cannot run it, and {sum(has_calls)} call anything."
    )


if __name__ == "__main__":
    main()
