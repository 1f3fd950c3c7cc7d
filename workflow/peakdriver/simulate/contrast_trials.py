"""Run a contrast on a simulated study in memory, and score it against the truth."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from peakdriver.config.contrasts import ContrastEntry
from peakdriver.genomics.intervals import find_nearest
from peakdriver.io.alignments.reads import Reads, encode_layout
from peakdriver.io.alignments.sorting import ReadBuffer
from peakdriver.io.contigs import to_locus
from peakdriver.peaks.fragments.build import make_fragments
from peakdriver.simulate.conditions import SPIKE_IN, Study
from peakdriver.simulate.reads import Library
from peakdriver.studies.counting import Counts
from peakdriver.studies.pipeline import compare_samples, count_samples
from peakdriver.studies.pooling import Sample
from peakdriver.studies.tables import Contrast

# A call stands for the nearest true site within this many bp, beyond the width of the binding.
_MATCH_DISTANCE = 200


class Score(NamedTuple):
    """The number of `calls`, and fractions that score them.

    Attributes:
        found: Of true changes, those called with the correct sign (sensitivity).
        false: Of calls, the false ones.
        opposed: Of opposed sites, those called with the correct sign.
        covered: Of confidence intervals, those that contain the truth.
        unchanged_gained: Of unchanged sites, those called gained.
    """

    calls: int
    found: float
    false: float
    opposed: float
    covered: float
    unchanged_gained: float


def convert_to_reads(library: Library, path: str = "simulated", paired: bool = False) -> Reads:
    """Return `library` as the decoded reads of a file named `path`, single-end or `paired`."""
    buffer = ReadBuffer()
    far_end = 0 if paired else library.reverse * (library.lengths - 1)
    layouts = library.lengths if paired else library.reverse.astype(int)
    buffer.append(library.starts + far_end, encode_layout(layouts, 0))
    return buffer.finish(path, library.contigs, read_length=library.read_length, removed={})


def sequence_study(
    study: Study, *, controls: bool = True, paired: tuple[bool, bool] = (False, False)
) -> list[Sample]:
    """The treated and the reference sample, of which each may be `paired`-end."""

    def sequence_condition(condition_index: int, name: str) -> Sample:
        libraries = enumerate(study.draw_replicates(condition_index))
        chip, control = make_fragments(
            [
                [convert_to_reads(library, f"{name}_{n}", paired[condition_index])]
                for n, library in libraries
            ],
            [
                convert_to_reads(
                    study.draw_control(condition_index), f"{name}_input", paired[condition_index]
                )
            ]
            if controls
            else [],
        )
        return Sample.from_fragments(name, chip, control)

    return [sequence_condition(0, "treated"), sequence_condition(1, "reference")]


def compare_simulated(counts: Counts, samples: Sequence[Sample], **settings: Any) -> Contrast:
    """Compare the first of two `samples` with the second, under a contrast's `settings`."""
    entry = ContrastEntry(treated=[samples[0].name], reference=[samples[1].name], **settings)
    return compare_samples(counts, samples, entry)


def compare_study(
    study: Study,
    *,
    controls: bool = True,
    paired: tuple[bool, bool] = (False, False),
    blocks: Sequence[str] = (),
) -> Contrast:
    """The study's contrast under the default settings, with its spike-in if it has one."""
    samples = sequence_study(study, controls=controls, paired=paired)
    counts = count_samples(samples, spike_in=SPIKE_IN if study.design.spike_in else None)
    return compare_simulated(counts, samples, blocks=list(blocks))


def score_calls(study: Study, table: pd.DataFrame, *, fdr: float = 0.05) -> Score:
    """Score a table with the `chrom`, `position`, `log2_fold`, interval and `q` of sites.tsv."""

    def compute_fraction(flags: np.ndarray) -> float:
        return float(flags.mean()) if len(flags) else np.nan

    loci = to_locus(study.contigs.get_index(table["chrom"]), table["position"].to_numpy())
    order = np.argsort(loci, kind="stable")
    loci, table, max_distance = (
        loci[order],
        table.iloc[order],
        _MATCH_DISTANCE + study.design.width // 2,
    )
    calls = np.where(table["q"] < fdr, np.sign(table["log2_fold"]), 0)
    site = find_nearest(study.sites, loci)
    is_real = np.abs(study.sites[site] - loci) <= max_distance
    truth = np.where(is_real, study.log2_fold[site], 0)
    row = find_nearest(loci, study.sites)
    site_calls = np.where(np.abs(loci[row] - study.sites) <= max_distance, calls[row], 0)
    is_correct, changed = site_calls == np.sign(study.log2_fold), study.log2_fold != 0
    is_covered = ((table["ci_low"] <= truth) & (truth <= table["ci_high"])).to_numpy()
    return Score(
        calls=int(np.count_nonzero(calls)),
        found=compute_fraction(is_correct[changed]),
        false=compute_fraction((calls != np.sign(truth))[calls != 0]),
        opposed=compute_fraction(is_correct[study.opposed]),
        covered=compute_fraction(is_covered[is_real]),
        unchanged_gained=compute_fraction(site_calls[~changed] > 0),
    )
