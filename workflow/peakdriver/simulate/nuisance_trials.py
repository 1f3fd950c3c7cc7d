"""The nuisance matrix for reads: each analysis against each confounded technical difference."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from peakdriver.config.peaks import PeakSettings
from peakdriver.genomics.intervals import Intervals, find_overlaps
from peakdriver.io.contigs import to_locus
from peakdriver.peaks.fragments.build import make_fragments
from peakdriver.peaks.fragments.model import Fragments
from peakdriver.simulate.contrast_trials import compare_simulated, convert_to_reads
from peakdriver.simulate.nuisance_reads import (
    PEAK_TYPES,
    SPIKE_IN_CONTIG,
    Chromatin,
    Protocol,
    build_genome,
    sequence_library,
    simulate_chromatin,
)
from peakdriver.studies.features import find_features
from peakdriver.studies.pipeline import count_samples
from peakdriver.studies.pooling import Sample
from peakdriver.studies.tables import Contrast

# In bp: a call matches a planted peak that it comes this close to.
_MATCH_DISTANCE = 100
_PLANTED_FOLD = 3


class Nuisance(NamedTuple):
    """The protocols of the `treated` condition and the `reference`, or of a ChIP and its control.

    With `has_inputs`, each condition of a contrast has an input under its own protocol.
    """

    treated: Protocol
    reference: Protocol = Protocol()
    has_inputs: bool = False


NUISANCES = {
    "none": Nuisance(Protocol()),
    "depth": Nuisance(Protocol(depth=2), Protocol(depth=0.5)),
    "duplicates": Nuisance(Protocol(mean_copies=3)),
    "GC bias": Nuisance(Protocol(gc_slope=5)),
    "fragment length": Nuisance(Protocol(fragment_length=300), Protocol(fragment_length=150)),
    "read length": Nuisance(Protocol(read_length=100), Protocol(read_length=36)),
    "paired ends": Nuisance(Protocol(is_paired=True)),
    "signal-to-noise": Nuisance(Protocol(ip_efficiency=0.5), Protocol(ip_efficiency=1.5)),
    "spike-in amount": Nuisance(Protocol(spike_in_amount=3), Protocol(spike_in_amount=1), True),
    "copy number": Nuisance(Protocol(is_aneuploid=True)),
    "copy number, inputs": Nuisance(Protocol(is_aneuploid=True), has_inputs=True),
}


class Tally(NamedTuple):
    """The number of calls and of false ones, and of planted effects and those that were found."""

    call_count: int
    false_count: int
    planted_count: int
    found_count: int


def tally_calls(
    calls: Intervals, call_signs: np.ndarray, peaks: Intervals, peak_signs: np.ndarray
) -> Tally:
    """Count `calls` as true where `call_signs` equal the `peak_signs` of overlapping `peaks`."""
    call_rows, peak_rows = find_overlaps(
        *calls, peaks[0] - _MATCH_DISTANCE, peaks[1] + _MATCH_DISTANCE
    )
    is_match = call_signs[call_rows] == peak_signs[peak_rows]
    true_count, found_count = (len(np.unique(rows[is_match])) for rows in (call_rows, peak_rows))
    planted_count = int(np.count_nonzero(peak_signs))
    return Tally(len(call_signs), len(call_signs) - true_count, planted_count, found_count)


def _sequence_sample(
    name: str,
    chromatin: Chromatin,
    protocols: Sequence[Protocol],
    control_protocol: Protocol | None,
    rng: np.random.Generator,
) -> tuple[Fragments, Fragments]:
    replicates = [
        [convert_to_reads(sequence_library(chromatin, one, rng), f"{name}_{index}", one.is_paired)]
        for index, one in enumerate(protocols)
    ]
    controls = []
    if control_protocol:
        control = sequence_library(chromatin.scale_peaks(0), control_protocol, rng)
        controls.append(convert_to_reads(control, f"{name}_input", control_protocol.is_paired))
    return make_fragments(replicates, controls)


def run_contrast_trial(
    shape: str,
    nuisance: Nuisance,
    *,
    changed_fraction: float = 0.0,
    global_fold: float = 1.0,
    replicate_count: int = 3,
    has_genome: bool = True,
    seed: int = 1,
) -> tuple[Contrast, Tally]:
    """Simulate two conditions, and compare them under the default settings.

    Args:
        shape: A key of `PEAK_TYPES`. The analysis is not told it.
        nuisance: The conditions' protocols.
        changed_fraction: Half of this fraction of the peaks rise threefold, and half fall.
        global_fold: A true change of every peak.
        replicate_count: The replicates of each condition.
        has_genome: Whether the analysis gets the sequence.
        seed: Seeds the peaks and the reads.
    """
    rng = np.random.default_rng(seed)
    reference = simulate_chromatin(PEAK_TYPES[shape], rng)
    signs = np.zeros(len(reference.mean_fragments))
    changed_count = round(changed_fraction * len(signs))
    signs[:changed_count] = np.resize([1, -1], changed_count)
    folds = global_fold * _PLANTED_FOLD ** rng.permutation(signs)

    def sequence_condition(name: str, chromatin: Chromatin, protocol: Protocol) -> Sample:
        control_protocol = protocol if nuisance.has_inputs else None
        protocols = [protocol] * replicate_count
        chip, control = _sequence_sample(name, chromatin, protocols, control_protocol, rng)
        return Sample.from_fragments(name, chip, control)

    samples = [
        sequence_condition("treated", reference.scale_peaks(folds), nuisance.treated),
        sequence_condition("reference", reference, nuisance.reference),
    ]
    counts = count_samples(
        samples,
        spike_in=SPIKE_IN_CONTIG if nuisance.treated.spike_in_amount else None,
        genome=build_genome()[0] if has_genome else None,
    )
    contrast = compare_simulated(counts, samples)
    calls = contrast.sites[contrast.sites["change"] != "none"]
    contig_indexes = counts.contigs.get_index(calls["chrom"])
    starts, ends = (to_locus(contig_indexes, calls[edge].to_numpy()) for edge in ("start", "end"))
    call_signs = np.sign(calls["log2_fold"].to_numpy())
    return contrast, tally_calls((starts, ends), call_signs, reference.peaks, np.sign(folds - 1))


def run_calling_trial(shape: str, nuisance: Nuisance, *, has_peaks: bool, seed: int = 1) -> Tally:
    """Call a ChIP under the `treated` protocol against an input under the `reference` protocol.

    Args:
        shape: A key of `PEAK_TYPES`. The analysis is not told it.
        nuisance: The two protocols.
        has_peaks: False for a ChIP without enrichment.
        seed: Seeds the peaks and the reads.
    """
    rng = np.random.default_rng(seed)
    chromatin = simulate_chromatin(PEAK_TYPES[shape], rng).scale_peaks(float(has_peaks))
    chip, control = _sequence_sample("chip", chromatin, [nuisance.treated], nuisance.reference, rng)
    features = find_features(chip, control, PeakSettings(), genome=build_genome()[0], threads=1)
    peak_signs = np.sign(chromatin.mean_fragments)
    calls = features.starts, features.ends
    return tally_calls(calls, np.ones(len(features)), chromatin.peaks, peak_signs)
