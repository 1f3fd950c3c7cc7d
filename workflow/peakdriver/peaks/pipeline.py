"""The stages of peak calling, which the workflow, the Python interface and studies all use.

1. `fragments.build.make_fragments` filters and extends reads, under the `assays` decision.
2. `find_enrichment` fits the background, and finds candidate regions and the peak type.
3. `fit_peaks` locates and tests the peaks of that type, and fits motifs.
4. `tabulate_sample` runs the negative control and QC, and builds the output tables.

`fit_sample` runs stages 2 and 3 in one process. A workflow rule runs one stage, and receives only
that stage's settings, so the stages take them as arguments without defaults.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from peakdriver.config.peaks import PeakSettings
from peakdriver.io.indexed_fasta import ReferenceSequence
from peakdriver.io.motifs import MotifMatrix
from peakdriver.io.store.saved import Saved
from peakdriver.peaks.annotations import KnownSites
from peakdriver.peaks.fragments.model import Fragments
from peakdriver.peaks.islands.candidate_regions import CandidateRegions, find_candidate_regions
from peakdriver.peaks.motifs.tables import MotifTables, tabulate_motifs
from peakdriver.peaks.peak_set import PeakSet
from peakdriver.peaks.quality.checks import assess_quality
from peakdriver.peaks.quality.negative_control import NegativeControl, run_negative_control
from peakdriver.peaks.regions.domains import call_domains
from peakdriver.peaks.regions.narrow import call_regions
from peakdriver.peaks.regions.peak_type import (
    DOMAINS,
    REGIONS,
    SITES,
    PeakTypeDecision,
    decide_peak_type,
    merge_peak_types,
)
from peakdriver.peaks.regions.tables import PeakTables, tabulate_peaks
from peakdriver.peaks.sites.placement import Sites, fit_sites
from peakdriver.peaks.sites.tables import SiteTables, tabulate_sites

if TYPE_CHECKING:
    from peakdriver.io.gene_models.tss import TranscriptionStartSites

# Motifs are learned from the regions that pass this false discovery rate, whatever `fdr` is.
MOTIF_FDR = 0.05


@dataclass(frozen=True)
class Enrichment(Saved):
    """The result of `find_enrichment`.

    Attributes:
        candidates: The candidate regions and the background model.
        peak_type: The peak type of this sample alone, with its evidence.
        domains: The domains, if the decision had to call them.
    """

    candidates: CandidateRegions
    peak_type: PeakTypeDecision
    domains: PeakSet | None


@dataclass(frozen=True)
class PeakFit(Saved):
    """The result of `fit_peaks`: every peak that was tested, significant or not.

    Attributes:
        peak_type: The peak type that was called.
        sites: The sites, which are none for other peak types, with the read profile and motifs.
        regions: The regions or domains; None for sites.
    """

    peak_type: PeakTypeDecision
    sites: Sites
    regions: PeakSet | None


@dataclass(frozen=True)
class FittedSample:
    """A sample's `chip` and `control` fragments, its `genome`, and the results of its stages."""

    chip: Fragments
    control: Fragments
    genome: ReferenceSequence | None
    candidates: CandidateRegions
    fit: PeakFit

    @property
    def sites(self) -> Sites:
        """Every fitted site."""
        return self.fit.sites

    @property
    def genome_size(self) -> float:
        """The effective genome size in bp."""
        return self.candidates.window_count * self.chip.length

    def select_peaks(self, fdr: float) -> PeakSet:
        """Return the sites, regions or domains that pass the false discovery rate `fdr`."""
        if self.fit.regions is not None:
            return self.fit.regions.select_significant(fdr)
        sites, half_width = self.sites, self.chip.length // 2
        (summits, summit_starts, summit_ends), test = sites.positions, sites.significance
        return PeakSet(
            peak_type=SITES,
            starts=summits - half_width,
            ends=summits + half_width + 1,
            summits=summits,
            summit_starts=summit_starts,
            summit_ends=summit_ends,
            reads=sites.reads + test.background,
            background=test.background,
            log_p=test.log_p,
            log_q=test.log_q,
            replicates=test.replicates,
        )[sites.get_called_indices(fdr)]


def find_enrichment(
    chip: Fragments,
    control: Fragments,
    *,
    shape: str,
    genome: ReferenceSequence | None,
    threads: int,
) -> Enrichment:
    """Fit the background, find the candidate regions, and decide the peak type.

    Args:
        chip: The ChIP's fragments.
        control: The control's fragments, which may be empty.
        shape: The `shape` setting.
        genome: The sequence, which gives the background a GC trend.
        threads: The number of threads.

    Returns:
        The input of `fit_peaks`.
    """
    candidates = find_candidate_regions(chip, control, genome=genome, threads=threads)
    domains = None

    def call_and_keep_domains() -> PeakSet:
        nonlocal domains
        domains = call_domains(chip, control)
        return domains

    peak_type = decide_peak_type(chip, control, candidates, call_and_keep_domains, shape=shape)
    return Enrichment(candidates, peak_type, domains)


def fit_peaks(
    chip: Fragments,
    control: Fragments,
    enrichment: Enrichment,
    compared: Sequence[Enrichment] = (),
    *,
    profile: str,
    find_motifs: bool,
    known_sites: str | KnownSites | list[MotifMatrix] | None,
    genome: ReferenceSequence | None,
    threads: int,
) -> PeakFit:
    """Locate and test the peaks, and fit their motifs.

    Args:
        chip: The ChIP's fragments.
        control: The control's fragments, which may be empty.
        enrichment: From `find_enrichment`.
        compared: The same for all compared samples, which get one peak type; none if it is alone.
        profile: The `profile` setting.
        find_motifs: The `find_motifs` setting.
        known_sites: An IUPAC motif, or the result of `read_known_sites`.
        genome: The sequence that `find_enrichment` had.
        threads: The number of threads.

    Returns:
        Every peak that was tested.

    Raises:
        InputError: The peak type cannot be inferred.
    """
    peak_type = merge_peak_types(
        enrichment.peak_type,
        [sample.peak_type for sample in compared],
        source=chip.libraries[0].files[0]["path"],
    )
    candidates, regions, motif_regions = enrichment.candidates, None, None
    if peak_type.name == REGIONS:
        regions = call_regions(chip, control, candidates, genome)
        significant = regions.select_significant(MOTIF_FDR)
        motif_regions = significant[np.argsort(significant.log_p, kind="stable")]
    elif peak_type.name == DOMAINS:
        regions = enrichment.domains or call_domains(chip, control)
    if regions is not None:
        candidates = replace(candidates, candidates=candidates.candidates[:0])
    sites = fit_sites(
        chip,
        control,
        candidates,
        profile=profile,
        known_sites=known_sites,
        genome=genome,
        find_motifs=find_motifs,
        regions=motif_regions,
        threads=threads,
    )
    return PeakFit(peak_type, sites, regions)


def fit_sample(
    chip: Fragments,
    control: Fragments,
    settings: PeakSettings,
    *,
    known_sites: str | KnownSites | list[MotifMatrix] | None = None,
    genome: ReferenceSequence | None = None,
    threads: int = 1,
) -> FittedSample:
    """Run `find_enrichment` and `fit_peaks`.

    Args:
        chip: The ChIP's fragments.
        control: The control's fragments, which may be empty.
        settings: Of these, `shape`, `profile` and `find_motifs` are used.
        known_sites: An IUPAC motif, or the result of `read_known_sites`.
        genome: The sequence, for motifs and the background's GC trend.
        threads: The number of threads.

    Returns:
        The sample, before the negative control.
    """
    enrichment = find_enrichment(
        chip, control, shape=settings.shape, genome=genome, threads=threads
    )
    fit = fit_peaks(
        chip,
        control,
        enrichment,
        profile=settings.profile,
        find_motifs=settings.find_motifs,
        known_sites=known_sites,
        genome=genome,
        threads=threads,
    )
    return FittedSample(chip, control, genome, enrichment.candidates, fit)


def calibrate_peaks(sample: FittedSample, fdr: float) -> tuple[FittedSample, NegativeControl]:
    """Run the negative control at the false discovery rate `fdr`.

    Returns:
        The `sample`, with empirical q-values if the negative control failed, and its outcome.

    Raises:
        InputError: The control is more enriched than the ChIP.
    """
    outcome = run_negative_control(
        sample.chip,
        sample.control,
        sample.select_peaks(fdr),
        profile=sample.sites.profile,
        genome_size=sample.genome_size,
        fdr=fdr,
        genome=sample.genome,
    )
    if outcome.passed:
        return sample, outcome
    fit = sample.fit
    sites = replace(fit.sites, significance=outcome.recalibrate(fit.sites.significance))
    regions = fit.regions and outcome.recalibrate(fit.regions)
    return replace(sample, fit=replace(fit, sites=sites, regions=regions)), outcome


def tabulate_sample(
    sample: FittedSample,
    *,
    fdr: float,
    profile: str,
    has_known_sites: bool,
    tss: "TranscriptionStartSites | None" = None,
    motif_library: Sequence[MotifMatrix] = (),
) -> tuple[PeakTables, SiteTables, MotifTables]:
    """Run the negative control and QC, and tabulate the significant peaks.

    Args:
        sample: The fitted sample.
        fdr: The `fdr` setting.
        profile: The `profile` setting. QC warns of any setting that had no effect.
        has_known_sites: Whether `known_sites` was set.
        tss: Transcription start sites, to name each peak's nearest gene.
        motif_library: Matrices, to name the discovered motifs.

    Returns:
        The tables of peaks of any type, of sites, and of motifs.

    Raises:
        InputError: The control is more enriched than the ChIP.
    """
    sample, negative_control = calibrate_peaks(sample, fdr)
    chip, sites, peaks = sample.chip, sample.sites, sample.select_peaks(fdr)
    unused_settings = []
    if peaks.peak_type != SITES and profile != PeakSettings().profile:
        unused_settings.append(
            f"`profile` is not used: it places sites, and the shape is {peaks.peak_type}"
        )
    if peaks.peak_type == DOMAINS and has_known_sites:
        unused_settings.append("`known_sites` is not used, because the shape is domains")
    if motif_library and sample.genome is None:
        unused_settings.append("`motifs` is not used, because motif discovery needs `fasta`")
    qc = assess_quality(
        chip,
        sample.control,
        sample.candidates,
        sample.fit.peak_type,
        peaks,
        sites,
        negative_control=negative_control,
        unused_settings=unused_settings,
        tss=tss,
    )
    return (
        tabulate_peaks(chip, peaks, qc, tss=tss),
        tabulate_sites(chip, sample.candidates, sites, fdr=fdr, genes=tss),
        tabulate_motifs(sites.motifs, sites.get_called_indices(fdr), library=motif_library),
    )
