"""Peak calling from Python, through the stages of `pipeline`."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import pandas as pd

from peakdriver.config.assays import merge_declarations
from peakdriver.config.peaks import ChipSample, PeakSettings, check_sample, is_iupac_motif
from peakdriver.config.validation import validate_arguments, validate_thread_count
from peakdriver.errors import InputError, InputErrors
from peakdriver.io.alignments import read_alignments
from peakdriver.io.alignments.reads import Reads
from peakdriver.io.gene_models.tss import read_tss
from peakdriver.io.genome import Genome
from peakdriver.io.indexed_fasta import open_sequence
from peakdriver.io.motifs import read_motifs
from peakdriver.io.output_directory import replace_outputs
from peakdriver.io.text import PathLike, check_file
from peakdriver.peaks.annotations import read_blacklist, read_known_sites
from peakdriver.peaks.assays.evidence import AssayEvidence, summarise_reads
from peakdriver.peaks.assays.inference import resolve_assay
from peakdriver.peaks.assays.model import Assay
from peakdriver.peaks.fragments.build import make_fragments
from peakdriver.peaks.fragments.model import Fragments, LibrarySummary
from peakdriver.peaks.islands.tables import IslandTables, tabulate_islands
from peakdriver.peaks.motifs.tables import MotifTables
from peakdriver.peaks.pipeline import fit_sample, tabulate_sample
from peakdriver.peaks.regions.peak_type import SITES
from peakdriver.peaks.regions.tables import PeakTables
from peakdriver.peaks.sites.scan_profiles import compute_scan_profiles
from peakdriver.peaks.sites.tables import SiteTables
from peakdriver.peaks.tracks import Tracks

Paths = PathLike | Sequence[PathLike]


@dataclass(frozen=True, eq=False, repr=False)
class Peaks(PeakTables, SiteTables, MotifTables, IslandTables):
    """One sample's results, each named after its file in docs/reference/peak-outputs.md.

    The tables are `sites`, `regions`, `narrow_peaks`, `broad_peaks`, `reproducible`, `summits`,
    `known_sites`, `profile`, `forecast`, `islands`, `depths`, `depths_by_contig`, `contigs`,
    `power`, `scan_profiles`, `motifs`, `motif_density` and `motif_profile`; `qc` and `enrichment`
    are dicts, and `motifs_meme` is text. Positions count from 0.
    `settings` are the `peaks` settings that it was called with, `input_paths` its input files, and
    `evidence` the summaries of its replicates' and its controls' files.
    """

    scan_profiles: pd.DataFrame = field(metadata={"file": "scan_profiles.tsv"})
    tracks: Tracks
    settings: ChipSample
    input_paths: tuple[str, ...]
    evidence: tuple[list[AssayEvidence], list[AssayEvidence]]

    @property
    def fragments(self) -> Fragments:
        """The ChIP's usable fragments."""
        return self.tracks.chip

    def __repr__(self) -> str:
        shape, verdict = self.qc["shape"], self.qc["verdict"]
        return f"<Peaks: {self.qc[shape]:,} {shape}; quality verdict {verdict}>"

    def write(self, directory: PathLike, *, coverage: bool = True) -> None:
        """Write results/peaks/{sample}/'s files into `directory`, with bigWigs if `coverage`."""
        with replace_outputs(directory, input_paths=self.input_paths) as staging_directory:
            super().write(staging_directory)
            if coverage:
                self.tracks.write(staging_directory)


def call_peaks(
    reads: PathLike | Sequence[Paths],
    *,
    control: Paths | None = None,
    fasta: PathLike | None = None,
    genes: PathLike | None = None,
    blacklist: PathLike | None = None,
    known_sites: PathLike | None = None,
    motifs: PathLike | None = None,
    regions: str | Sequence[str] = (),
    threads: int = 1,
    **settings: Any,
) -> Peaks:
    """Call one sample's binding sites, regions or domains. The tables equal the workflow's.

    Args:
        reads: BAM, SAM, CRAM, BED, tagAlign or BEDPE: one path, or a list of replicates. An inner
            list is the lanes of one replicate.
        control: Input, IgG or knock-out reads: one path, or a list that is pooled.
        fasta: The genome. It checks the reads' build, and gives the background a GC trend.
            CRAM and motifs need it.
        genes: Gene models in GTF or GFF3, to name the gene nearest to each site or region.
        blacklist: A BED file of regions whose reads and sites are excluded.
        known_sites: An IUPAC motif such as CANNTG, or a MEME, JASPAR or BED file.
        motifs: A MEME or JASPAR library, to name the discovered motifs.
        regions: Regions for `scan_profiles`, such as chr17:31927395-31928306 (1-based, inclusive).
        threads: The number of threads. The results do not depend on it.
        settings: Any keys of the config's `peaks`, with the same defaults: `assay`, `target`,
            `shape`, `min_mapq`, `fragment_length` (bp), `duplicates`, `cutoff`, `profile`,
            `find_motifs` and `fdr`.

    Returns:
        The tables of results/peaks/{sample}/.

    Raises:
        InputError: An argument does not fit the config's schema, or a file is unusable.
    """
    validate_thread_count(threads, "call_peaks")
    files = {"reads": reads, "control": control, "known_sites": known_sites, "regions": regions}
    sample = validate_arguments(ChipSample, "call_peaks", **files, **settings)
    if errors := list(
        check_sample(sample, name="reads", has_fasta=bool(fasta), source="call_peaks")
    ):
        raise InputErrors(errors)
    assay, target = merge_declarations({"the sample": sample}, "call_peaks")
    paths = sample.read_paths + sample.control
    reference_paths = [fasta, genes, blacklist, motifs, sample.known_sites_path]
    input_paths = tuple(str(path) for path in [*paths, *reference_paths] if path)
    for path in input_paths:
        check_file(path)
    motif_library = read_motifs(motifs) if motifs else []

    # Decoding files in parallel is more efficient than several threads for each file.
    read_file = partial(
        read_alignments,
        min_mapq=sample.min_mapq,
        has_reference=bool(fasta),
        threads=max(1, threads // len(paths)),
    )
    with ThreadPoolExecutor(threads) as pool:
        tss_future = pool.submit(read_tss, genes) if genes else None
        genome_future = pool.submit(open_sequence, fasta) if fasta else None
        reads_by_path = dict(zip(paths, pool.map(read_file, paths), strict=True))
        summaries = list(pool.map(summarise_reads, reads_by_path.values()))
    evidence = summaries[: len(sample.read_paths)], summaries[len(sample.read_paths) :]
    tss = tss_future.result() if tss_future else None
    genome = genome_future.result() if genome_future else None
    if tss:
        for path in paths:
            tss.validate_build(reads_by_path[path].contigs, against=path)
    chip, controls = make_fragments(
        [[reads_by_path.pop(lane) for lane in lanes] for lanes in sample.reads],
        [reads_by_path.pop(path) for path in sample.control],
        assay=resolve_assay(*evidence, assay=assay, target=target),
        fragment_length=sample.fragment_length,
        duplicates=sample.duplicates,
        blacklist=partial(read_blacklist, blacklist) if blacklist else None,
        reference=genome.contigs if genome else None,
        overwrite=True,
        threads=threads,
    )
    known: Any = sample.known_motif
    if sample.known_sites_path:
        known = read_known_sites(sample.known_sites_path, chip.contigs)
    fitted = fit_sample(chip, controls, sample, known_sites=known, genome=genome, threads=threads)
    candidates = fitted.candidates
    peak_tables, site_tables, motif_tables = tabulate_sample(
        fitted,
        fdr=sample.fdr,
        profile=sample.profile,
        has_known_sites=sample.known_sites is not None,
        tss=tss,
        motif_library=motif_library,
    )
    return Peaks(
        **vars(tabulate_islands(candidates, chip.contigs, cutoff=sample.cutoff)),
        **vars(peak_tables),
        **vars(site_tables),
        **vars(motif_tables),
        scan_profiles=compute_scan_profiles(chip, candidates, fitted.sites, sample.regions),
        tracks=Tracks(chip, controls, candidates.background, fitted.fit.peak_type.name),
        settings=sample,
        input_paths=input_paths,
        evidence=evidence,
    )


def _rebuild_fragments(peaks: Peaks, assay: Assay) -> tuple[Fragments, Fragments]:
    """Read a sample's files again, and apply the duplicate model of `assay`."""
    settings = peaks.settings

    def read_lanes(library: LibrarySummary) -> list[Reads]:
        paths = [file["path"] for file in library.files]
        return [read_alignments(path, min_mapq=settings.min_mapq) for path in paths]

    return make_fragments(
        list(map(read_lanes, peaks.fragments.libraries)),
        [read_lanes(library)[0] for library in peaks.tracks.control.libraries],
        assay=assay,
        fragment_length=settings.fragment_length,
        duplicates=settings.duplicates,
        blacklist=lambda _: peaks.fragments.blacklist,
        overwrite=True,
    )


def harmonise_assay(samples: Sequence[Peaks]) -> list[tuple[Fragments, Fragments]]:
    """Decide one assay for `samples` that were called separately, and are now compared.

    Returns:
        Each sample's ChIP and control fragments under that assay. A sample's files are read again
        only if its duplicate model changes.

    Raises:
        InputError: The samples declare different assays, or the assay cannot be inferred.
    """
    settings = {peaks.input_paths[0]: peaks.settings for peaks in samples}
    name, target = merge_declarations(settings, "compare_conditions")
    replicates, controls = (
        list(
            {
                summary.path: summary for peaks in samples for summary in peaks.evidence[role]
            }.values()
        )
        for role in range(2)
    )
    assay = resolve_assay(replicates, controls, assay=name, target=target)
    fragments = []
    for peaks in samples:
        chip, control = peaks.fragments, peaks.tracks.control
        if (chip.assay.name, chip.assay.linear_amplification) == (
            assay.name,
            assay.linear_amplification,
        ):
            fragments.append((replace(chip, assay=assay), replace(control, assay=assay)))
        else:
            fragments.append(_rebuild_fragments(peaks, assay))
    return fragments


def _list_reads(argument_name: str, value: Reads | Sequence[Reads]) -> list[Reads]:
    libraries = list(value) if isinstance(value, list | tuple) else [value]
    if not all(isinstance(library, Reads) for library in libraries):
        hint = "Pass what `read_alignments` returns, or pass paths to `call_peaks`"
        raise InputError("call_sites", f"{argument_name} are not reads", hint)
    return libraries  # type: ignore[return-value]


def call_sites(
    replicates: Reads | Sequence[Reads],
    controls: Reads | Sequence[Reads] = (),
    *,
    motif: str | None = None,
    genome: Genome | None = None,
    threads: int = 1,
    **settings: Any,
) -> pd.DataFrame:
    """Call the same peaks as `call_peaks`, from reads in memory.

    Args:
        replicates: The reads of each replicate, from `read_alignments`.
        controls: The reads of each control library.
        motif: An IUPAC motif, as for `known_sites`. It needs `genome`.
        genome: The packed genome, for motifs and the background's GC trend.
        threads: The number of threads. The results do not depend on it.
        settings: Those of `call_peaks`, except `min_mapq` and `cutoff`.

    Returns:
        The table of sites.tsv. For regions or domains it is that of regions.tsv, with the summit
        also as `position`, and the first and last base as `ci_low` and `ci_high`.

    Raises:
        InputError: An argument is invalid, or the reads are unusable.
    """
    validate_thread_count(threads, "call_sites")
    if unused_keys := sorted({"min_mapq", "cutoff"} & settings.keys()):
        hint = "Pass it to `call_peaks`; `read_alignments` also takes min_mapq"
        raise InputError("call_sites", f"{unused_keys[0]} has no effect here", hint)
    peak_settings = validate_arguments(PeakSettings, "call_sites", **settings)
    if motif is not None and not is_iupac_motif(motif):
        raise InputError("call_sites", f"motif is {motif!r}", "Use IUPAC letters, as in CANNTG")
    assay, target = merge_declarations({"the sample": peak_settings}, "call_sites")
    if not (libraries := _list_reads("replicates", replicates)):
        raise InputError("call_sites", "replicates is empty", "Pass at least one library")
    chip, control = make_fragments(
        [[reads] for reads in libraries],
        _list_reads("controls", controls),
        assay=assay,
        target=target,
        fragment_length=peak_settings.fragment_length,
        duplicates=peak_settings.duplicates,
        threads=threads,
    )
    peak_tables, site_tables, _ = tabulate_sample(
        fit_sample(chip, control, peak_settings, known_sites=motif, genome=genome, threads=threads),
        fdr=peak_settings.fdr,
        profile=peak_settings.profile,
        has_known_sites=motif is not None,
    )
    if peak_tables.qc["shape"] == SITES:
        return site_tables.sites
    table = peak_tables.regions
    return table.assign(position=table["summit"], ci_low=table["start"], ci_high=table["end"] - 1)
