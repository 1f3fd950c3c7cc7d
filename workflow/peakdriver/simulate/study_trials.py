"""Simulated studies of three conditions and two batches, with unequal library quality."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from peakdriver.config.studies import LibraryRow, StudySettings
from peakdriver.io.contigs import to_locus
from peakdriver.peaks.fragments.build import make_fragments
from peakdriver.simulate.contrast_trials import convert_to_reads
from peakdriver.simulate.nuisance_reads import (
    PEAK_TYPES,
    SPIKE_IN_CONTIG,
    Chromatin,
    Protocol,
    build_genome,
    sequence_library,
    simulate_chromatin,
)
from peakdriver.simulate.nuisance_trials import NUISANCES, Nuisance, Tally, tally_calls
from peakdriver.simulate.reads import Library
from peakdriver.studies.consensus import StudyTables, tabulate_study
from peakdriver.studies.counting import Counts
from peakdriver.studies.formulas import parse_design
from peakdriver.studies.libraries import count_library, gather_libraries
from peakdriver.studies.pipeline import compare_counts
from peakdriver.studies.plan import build_counting_plan
from peakdriver.studies.pooling import Sample
from peakdriver.studies.tables import Contrast

CONDITIONS = ("A", "B", "C")
DESIGN = "~ batch + condition"
_PLANTED_FOLD = 3
# The standard deviation of a peak's natural log between the batches.
_BATCH_SD = 0.3
# A library's depth and IP efficiency are each log-uniform within this factor of the standard.
_QUALITY_RANGE = 2.0
# The range of a library's mean number of PCR copies.
_COPY_RANGE = (1.0, 1.5)


@dataclass(frozen=True)
class SimulatedStudy:
    """A study with its ground truth.

    Attributes:
        chromatin: Condition A's peaks.
        signs: For each condition, each peak's direction of change from A.
        rows: The table of libraries.
        libraries: Each library's fragments, by name.
        protocols: Each library's protocol, by name.
        inputs: Each condition's input, if the nuisance has inputs.
    """

    chromatin: Chromatin
    signs: dict[str, np.ndarray]
    rows: dict[str, LibraryRow]
    libraries: dict[str, Library]
    protocols: dict[str, Protocol]
    inputs: dict[str, Library]

    def score_calls(self, calls: pd.DataFrame, condition: str) -> Tally:
        """Score `calls` (`start`, `end`, `log2_fold`) of `condition` against A."""
        starts, ends = (to_locus(0, calls[edge].to_numpy(np.int64)) for edge in ("start", "end"))
        call_signs = np.sign(calls["log2_fold"].to_numpy())
        return tally_calls((starts, ends), call_signs, self.chromatin.peaks, self.signs[condition])


def simulate_batched_study(
    shape: str,
    *,
    changed_fraction: float,
    nuisance: Nuisance = NUISANCES["none"],
    replicate_count: int = 4,
    seed: int = 1,
) -> SimulatedStudy:
    """Simulate conditions A, B and C, whose replicates alternate between two batches.

    Args:
        shape: A key of `PEAK_TYPES`.
        changed_fraction: In B and in C, half of this fraction of peaks rise threefold, half fall.
        nuisance: B has its `treated` protocol, and A and C its `reference` protocol.
        replicate_count: The libraries of each condition.
        seed: Seeds the peaks and the reads.

    Returns:
        The study.
    """
    rng = np.random.default_rng(seed)
    chromatin = simulate_chromatin(PEAK_TYPES[shape], rng)
    peak_count = len(chromatin.mean_fragments)
    batch_folds = np.ones(peak_count), rng.lognormal(0, _BATCH_SD, peak_count)
    study = SimulatedStudy(chromatin, {}, {}, {}, {}, {})
    for condition in CONDITIONS:
        signs = np.zeros(peak_count)
        changed_count = 0 if condition == "A" else round(changed_fraction * peak_count)
        signs[:changed_count] = np.resize([1, -1], changed_count)
        study.signs[condition] = signs = rng.permutation(signs)
        protocol = nuisance.treated if condition == "B" else nuisance.reference
        if nuisance.has_inputs:
            study.inputs[condition] = sequence_library(chromatin.scale_peaks(0), protocol, rng)
        for index in range(replicate_count):
            name, batch = f"{condition}{index + 1}", index % 2
            depth, efficiency = _QUALITY_RANGE ** rng.uniform(-1, 1, 2)
            study.protocols[name] = replace(
                protocol,
                depth=protocol.depth * depth,
                ip_efficiency=protocol.ip_efficiency * efficiency,
                mean_copies=protocol.mean_copies * rng.uniform(*_COPY_RANGE),
            )
            peaks = chromatin.scale_peaks(batch_folds[batch] * _PLANTED_FOLD**signs)
            study.libraries[name] = sequence_library(peaks, study.protocols[name], rng)
            metadata = {"batch": f"batch{batch + 1}", "condition": condition}
            study.rows[name] = LibraryRow([name], [], [], None, metadata)
    return study


@dataclass(frozen=True)
class CountedStudy:
    """The `counts` and `samples` of a simulated study, whose `rows` a test may relabel."""

    counts: Counts
    samples: list[Sample]
    rows: dict[str, LibraryRow]

    def relabel(self, **conditions: str) -> "CountedStudy":
        """Return the study with the libraries that `conditions` names moved to other conditions."""
        rows = dict(self.rows)
        for name, condition in conditions.items():
            rows[name] = replace(
                rows[name], metadata=rows[name].metadata | {"condition": condition}
            )
        return replace(self, rows=rows)

    def tabulate(self) -> StudyTables:
        """Return the study's tables under `DESIGN`."""
        design = parse_design(DESIGN, self.rows, "simulation")
        return tabulate_study(self.counts, self.rows, design, StudySettings(design=DESIGN))

    def test_contrast(self, terms: Sequence[str], min_log2_fold: float = 0.0) -> Contrast:
        """Test the contrast `terms` under `DESIGN`, against the threshold `min_log2_fold`."""
        comparisons = parse_design(DESIGN, self.rows, "simulation").build_comparisons(terms)
        return compare_counts(
            self.counts, self.samples, comparisons, StudySettings(), min_log2_fold=min_log2_fold
        )


def count_simulated_study(study: SimulatedStudy) -> CountedStudy:
    """Count `study` in memory, under the default settings and with the genome's sequence."""
    samples = []
    for name, library in study.libraries.items():
        condition, is_paired = name[0], study.protocols[name].is_paired
        controls = []
        if study.inputs:
            controls.append(convert_to_reads(study.inputs[condition], condition, is_paired))
        fragments = make_fragments([[convert_to_reads(library, name, is_paired)]], controls)
        samples.append(Sample.from_fragments(name, *fragments))
    settings, has_spike_in = StudySettings(), study.protocols["A1"].spike_in_amount > 0
    plan = build_counting_plan(
        samples,
        settings,
        spike_in=SPIKE_IN_CONTIG if has_spike_in else None,
        genome=build_genome()[0],
    )
    libraries = [count_library(one, plan, [], duplicates=settings.duplicates) for one in samples]
    return CountedStudy(gather_libraries(plan, libraries, study.rows), samples, study.rows)
