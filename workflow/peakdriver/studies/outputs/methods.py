"""The methods of Python's `Study` that interpret and export it, as the workflow's rules do."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from peakdriver.config.studies import StudySettings
from peakdriver.errors import InputError
from peakdriver.io.gene_models.features import read_gene_features
from peakdriver.io.genes.sets import read_gene_sets
from peakdriver.io.text import PathLike
from peakdriver.peaks.fragments.model import Fragments
from peakdriver.peaks.sequence import SampleGenome
from peakdriver.studies.consensus import Consensus
from peakdriver.studies.outputs.annotation import annotate_peaks
from peakdriver.studies.outputs.atac import measure_libraries, tabulate_atac_quality
from peakdriver.studies.outputs.changes import compute_mean_counts
from peakdriver.studies.outputs.exports import write_anndata, write_scaled_track
from peakdriver.studies.outputs.gene_sets import compute_gene_set_enrichment
from peakdriver.studies.outputs.groups import assign_groups
from peakdriver.studies.outputs.motif_enrichment import compute_motif_enrichment
from peakdriver.studies.outputs.signal import list_anchors, measure_signal
from peakdriver.studies.pipeline import Annotations
from peakdriver.studies.pooling import Sample
from peakdriver.studies.tables import Contrast


def _build_missing_error(method: str, arguments: str) -> InputError:
    return InputError(method, f"it needs {arguments}", f"Pass {arguments} to analyse_study")


class StudyOutputMethods:
    """A mixin of `Study`. docs/guide/study-outputs.md describes each result."""

    consensus: Consensus
    samples: list[Sample]
    annotations: Annotations
    settings: StudySettings
    summary: dict[str, Any]

    def _load_fragments(self) -> Iterator[Fragments]:
        return (sample.load_chip() for sample in self.samples)

    def annotate_peaks(self) -> pd.DataFrame:
        """Return annotation.tsv. The study must have `genes`."""
        peaks, tss = self.consensus, self.annotations.tss
        if tss is None:
            raise _build_missing_error("annotate_peaks", "genes")
        return annotate_peaks(
            peaks.names, peaks.summits, peaks.contigs, tss, read_gene_features(tss.source)
        )

    def test_motifs(self, contrast: Contrast) -> pd.DataFrame:
        """Return motif_enrichment.tsv for `contrast`. The study must have `fasta` and `motifs`."""
        peaks, (_, genome, matrices) = self.consensus, self.annotations
        if genome is None or not matrices:
            raise _build_missing_error("test_motifs", "fasta and motifs")
        changes, sequence = contrast.sites["change"].to_numpy(), SampleGenome(genome, peaks.contigs)
        return compute_motif_enrichment(
            peaks.summits, changes, compute_mean_counts(peaks), matrices, sequence
        )

    def test_gene_sets(self, contrast: Contrast) -> pd.DataFrame:
        """Return gene_set_enrichment.tsv for `contrast`. It needs `genes` and `gene_sets`."""
        peaks, tss, path = self.consensus, self.annotations.tss, self.settings.gene_sets
        if tss is None or path is None:
            raise _build_missing_error("test_gene_sets", "genes and gene_sets")
        changes, counts = contrast.sites["change"].to_numpy(), compute_mean_counts(peaks)
        return compute_gene_set_enrichment(
            peaks.summits, peaks.contigs, changes, counts, read_gene_sets(path), tss
        )

    def measure_atac_quality(self) -> pd.DataFrame:
        """Return atac_qc.tsv, which is empty for another assay."""
        libraries = measure_libraries(self.consensus, self._load_fragments(), self.annotations.tss)
        return tabulate_atac_quality(libraries)

    def measure_signal_profiles(self) -> pd.DataFrame:
        """Return signal_profiles.tsv: around the peaks, any TSSs, and `signal_regions`."""
        groups = assign_groups(self.consensus.libraries, self.summary["design_columns"])
        anchors = list_anchors(self.consensus, self.annotations.tss, self.settings.signal_regions)
        return measure_signal(
            self.consensus, self._load_fragments(), groups, anchors
        ).tabulate_profiles()

    def write_anndata(self, path: PathLike) -> None:
        """Write counts.h5ad to `path`, with the annotation if the study has `genes`."""
        write_anndata(self.consensus, self.annotate_peaks() if self.annotations.tss else None, path)

    def write_tracks(self, directory: PathLike) -> None:
        """Write {library}.bw into `directory` for each library, scaled by its size factor."""
        for sample, size_factor in zip(
            self.samples, self.consensus.libraries["size_factor"], strict=True
        ):
            write_scaled_track(
                sample.load_chip(), size_factor, Path(directory, f"{sample.name}.bw")
            )
