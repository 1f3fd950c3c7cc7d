"""A contrast of two conditions from Python, through the stages of `pipeline`."""

from collections.abc import Mapping, Sequence
from typing import Any

from peakdriver.config.contrasts import ContrastEntry, check_contrast, merge_peak_settings
from peakdriver.config.validation import validate_arguments, validate_thread_count
from peakdriver.errors import InputError, InputErrors
from peakdriver.io.gene_models.tss import read_tss
from peakdriver.io.genome import load_genome
from peakdriver.io.motifs import read_motifs
from peakdriver.io.text import PathLike, check_file
from peakdriver.peaks.calling import Peaks, harmonise_assay
from peakdriver.studies.pipeline import Annotations, compare_samples, count_samples
from peakdriver.studies.pooling import Sample
from peakdriver.studies.tables import Contrast

Condition = Peaks | Sequence[Peaks] | Mapping[str, Peaks]
_FUNCTION = "compare_conditions"


def _name_samples(argument_name: str, value: Condition) -> dict[str, Peaks]:
    samples: dict[str, Any] = {argument_name: value}
    if isinstance(value, Mapping):
        samples = {str(name): peaks for name, peaks in value.items()}
    elif isinstance(value, list | tuple):
        samples = {f"{argument_name}{number}": peaks for number, peaks in enumerate(value, 1)}
    if not all(isinstance(peaks, Peaks) for peaks in samples.values()):
        raise InputError(
            _FUNCTION, f"{argument_name} is not a sample", "Pass it what call_peaks returns"
        )
    return samples


def load_annotations(
    fasta: PathLike | None, genes: PathLike | None, motifs: PathLike | None
) -> Annotations:
    """Read the genome `fasta`, the gene models `genes` and the library `motifs`, where given."""
    for path in filter(None, [fasta, genes, motifs]):
        check_file(path)
    return Annotations(
        tss=read_tss(genes) if genes else None,
        motif_library=read_motifs(motifs) if motifs else [],
        genome=load_genome(fasta) if fasta else None,
    )


def compare_conditions(
    treated: Condition,
    reference: Condition,
    *,
    blocks: Sequence[str | int] = (),
    normalise: str | None = None,
    spike_in: str | None = None,
    fdr: float | None = None,
    fasta: PathLike | None = None,
    genes: PathLike | None = None,
    motifs: PathLike | None = None,
    threads: int = 1,
) -> Contrast:
    """Find the sites or regions that change between conditions. The tables equal the workflow's.

    Args:
        treated: What `call_peaks` returned for the condition in which sites are gained or lost:
            one sample, a list, or a dict by name. The samples' replicates are the replicates.
        reference: The same for the condition that it is compared with.
        blocks: The pair or batch of each replicate, the treated ones first.
        normalise: What is taken not to change: "auto" (the default), "sites", "background"
            or "spike_in".
        spike_in: The contigs of a spike-in genome, as a pattern such as "dm6_*".
        fdr: The false discovery rate at which sites are called gained or lost; 0.05 by default.
        fasta: The genome, to correct each library's GC bias, and for motifs.
        genes: Gene models in GTF or GFF3, to name the gene nearest to each site or region.
        motifs: A MEME or JASPAR library, to name the motifs that are found.
        threads: The number of threads. The results do not depend on it.

    Returns:
        The tables of results/contrasts/{name}/.

    Raises:
        InputError: An argument does not fit the sheet's schema, or the design cannot be tested.
    """
    validate_thread_count(threads, _FUNCTION)
    treated_peaks = _name_samples("treated", treated)
    reference_peaks = _name_samples("reference", reference)
    entry = validate_arguments(
        ContrastEntry,
        _FUNCTION,
        treated=list(treated_peaks),
        reference=list(reference_peaks),
        blocks=blocks,
        normalise=normalise,
        spike_in=spike_in,
        fdr=fdr,
    )
    peaks_by_name = treated_peaks | reference_peaks
    chip = {name: peaks.settings for name, peaks in peaks_by_name.items()}
    if errors := list(check_contrast(entry, chip, label="the contrast", source=_FUNCTION)):
        raise InputErrors(errors)

    annotations = load_annotations(fasta, genes, motifs)
    fragments = harmonise_assay(list(peaks_by_name.values()))
    samples = [
        Sample.from_fragments(name, *pair) for name, pair in zip(chip, fragments, strict=True)
    ]
    settings = merge_peak_settings(list(chip.values()))
    counts = count_samples(
        samples, settings, spike_in=entry.spike_in, genome=annotations.genome, threads=threads
    )
    if not settings.find_motifs:
        annotations = annotations._replace(genome=None)
    return compare_samples(counts, samples, entry, annotations)
