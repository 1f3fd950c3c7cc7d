"""A whole study from Python, through the same stages as the workflow's rules."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from peakdriver.config.library_table import read_library_table
from peakdriver.config.studies import LibraryRow, StudySettings, check_study
from peakdriver.config.validation import validate_arguments, validate_thread_count
from peakdriver.errors import InputErrors
from peakdriver.io.alignments import read_alignments
from peakdriver.io.alignments.reads import Reads
from peakdriver.io.output_directory import replace_outputs
from peakdriver.io.text import PathLike, check_file
from peakdriver.peaks.annotations import read_blacklist
from peakdriver.peaks.assays.evidence import AssayEvidence, summarise_reads
from peakdriver.peaks.assays.inference import resolve_assay
from peakdriver.peaks.fragments.build import make_fragments
from peakdriver.studies.comparing import load_annotations
from peakdriver.studies.consensus import StudyTables, tabulate_study
from peakdriver.studies.counting import Counts, LibraryCounts
from peakdriver.studies.formulas import StudyDesign, parse_design
from peakdriver.studies.libraries import MAX_POOLED_FRAGMENTS, count_library, gather_libraries
from peakdriver.studies.outputs.methods import StudyOutputMethods
from peakdriver.studies.pipeline import Annotations, compare_counts
from peakdriver.studies.plan import build_counting_plan
from peakdriver.studies.pooling import Sample
from peakdriver.studies.tables import Contrast

_FUNCTION = "analyse_study"


@dataclass(frozen=True, eq=False, repr=False)
class Study(StudyTables, StudyOutputMethods):
    """A study's results. docs/guide/studies.md describes each file.

    `peaks` is consensus.bed; `counts`, `libraries`, `pca` and `correlation` are the tables of those
    names; and `summary` is study.json. `samples` load each library's fragments from
    `work_directory`, which is deleted with this object.
    """

    settings: StudySettings
    design: StudyDesign
    library_counts: Counts
    samples: list[Sample]
    annotations: Annotations
    input_paths: tuple[str, ...]
    work_directory: TemporaryDirectory[str]

    def test_contrast(self, *terms: Any, min_log2_fold: float | None = None) -> Contrast:
        """Test a contrast, as under the study's `contrasts`.

        Args:
            terms: A column, its treated level and its reference level; or a column alone, for any
                difference between its levels or for its slope. They may be given as one list.
            min_log2_fold: The threshold of the test; by default the study's.

        Returns:
            The tables of results/studies/{study}/contrasts/{name}/.

        Raises:
            InputError: A column or level is unknown, or the design cannot estimate the contrast.
        """
        if len(terms) == 1 and isinstance(terms[0], list | tuple):
            terms = tuple(terms[0])
        threshold = self.settings.min_log2_fold if min_log2_fold is None else min_log2_fold
        checked = validate_arguments(StudySettings, "test_contrast", min_log2_fold=threshold)
        genome = self.annotations.genome if self.settings.find_motifs else None
        return compare_counts(
            self.library_counts,
            self.samples,
            self.design.build_comparisons(list(map(str, terms))),
            self.settings,
            self.annotations._replace(genome=genome),
            min_log2_fold=checked.min_log2_fold,
        )

    def write(self, directory: PathLike) -> None:
        """Write the study's own tables into `directory`, all of them or none."""
        with replace_outputs(directory, input_paths=self.input_paths) as staging_directory:
            super().write(staging_directory)

    def __repr__(self) -> str:
        peaks = f"{len(self.peaks):,} {self.summary['shape']}"
        return f"<Study: {peaks} in {len(self.samples)} libraries; {self.settings.design}>"


def _extend_libraries(
    rows: Mapping[str, LibraryRow],
    settings: StudySettings,
    annotations: Annotations,
    blacklist: PathLike | None,
    directory: Path,
    threads: int,
) -> tuple[list[Sample], dict[str, Path]]:
    """Decode each file once, and save each library's fragments, so that few are in memory.

    Returns:
        The libraries, and the file of decoded reads for each input path.
    """
    genome = annotations.genome
    paths = dict.fromkeys(path for row in rows.values() for path in row.paths)
    decoded_paths = {path: directory / f"{index}.reads" for index, path in enumerate(paths)}

    def decode_file(path: str) -> AssayEvidence:
        reads = read_alignments(path, min_mapq=settings.min_mapq, has_reference=bool(genome))
        reads.save(decoded_paths[path])
        return summarise_reads(reads)

    def extend_library(index: int, name: str) -> Sample:
        chip, control = make_fragments(
            [[Reads.load(decoded_paths[path]) for path in rows[name].reads]],
            [Reads.load(decoded_paths[path]) for path in rows[name].control],
            assay=assay,
            fragment_length=settings.fragment_length,
            duplicates=settings.duplicates,
            blacklist=partial(read_blacklist, blacklist) if blacklist else None,
            reference=genome.contigs if genome else None,
            overwrite=True,
        )
        chip.save(chip_path := directory / f"{index}.chip")
        control.save(control_path := directory / f"{index}.control")
        return Sample.from_files(name, chip_path, control_path)

    with ThreadPoolExecutor(threads) as executor:
        evidence = dict(zip(paths, executor.map(decode_file, paths), strict=True))
        assay = resolve_assay(
            [evidence[path] for row in rows.values() for path in row.reads],
            list({path: evidence[path] for row in rows.values() for path in row.control}.values()),
            assay=settings.assay,
            target=settings.target,
        )
        return list(executor.map(extend_library, range(len(rows)), rows)), decoded_paths


def analyse_study(
    libraries: PathLike | pd.DataFrame,
    *,
    fasta: PathLike | None = None,
    genes: PathLike | None = None,
    blacklist: PathLike | None = None,
    motifs: PathLike | None = None,
    threads: int = 1,
    **settings: Any,
) -> Study:
    """Call a study's consensus peaks, and count and compare its libraries.

    The tables equal the workflow's. The reads are kept in a temporary directory (`TMPDIR`), at
    about 20 bytes each.

    Args:
        libraries: The table of libraries, as a file or a DataFrame.
        fasta: The genome, to correct each library's GC bias, and for motifs.
        genes: Gene models in GTF or GFF3, to name each peak's nearest gene.
        blacklist: A BED file of regions whose reads are excluded.
        motifs: A MEME or JASPAR library, to name the discovered motifs.
        threads: The number of threads. The results do not depend on it.
        settings: A study's keys, with the same defaults: `design`, `min_log2_fold`, `peaks`,
            `normalise`, `spike_in`, `fdr`, and those of the config's `peaks`, such as `assay`.

    Returns:
        The study, whose `test_contrast` tests any contrast of its design.

    Raises:
        InputError: An argument or a file is invalid, or the design is confounded.
    """
    validate_thread_count(threads, _FUNCTION)
    study = validate_arguments(StudySettings, _FUNCTION, **settings)
    is_frame = isinstance(libraries, pd.DataFrame)
    file_paths = [None if is_frame else libraries, study.peaks, fasta, genes, blacklist, motifs]
    input_paths = [str(path) for path in file_paths if path]
    for path in input_paths:
        check_file(path)
    rows, source = read_library_table(libraries), _FUNCTION if is_frame else libraries
    if errors := list(check_study(study, rows, has_fasta=bool(fasta), source=source)):
        raise InputErrors(errors)
    design = parse_design(study.design, rows, source)
    annotations = load_annotations(fasta, genes, motifs)

    work_directory = TemporaryDirectory(prefix="peakdriver-")
    samples, decoded_paths = _extend_libraries(
        rows, study, annotations, blacklist, Path(work_directory.name), threads
    )
    plan = build_counting_plan(
        samples,
        study,
        spike_in=study.spike_in,
        peaks=study.peaks,
        max_fragments=MAX_POOLED_FRAGMENTS,
        genome=annotations.genome,
        threads=threads,
    )

    def count_with_spike_in(sample: Sample) -> LibraryCounts:
        lanes = [Reads.load(decoded_paths[path]) for path in rows[sample.name].spike_in_reads]
        return count_library(sample, plan, lanes, duplicates=study.duplicates)

    with ThreadPoolExecutor(threads) as executor:
        counts = gather_libraries(plan, list(executor.map(count_with_spike_in, samples)), rows)
    for decoded_path in decoded_paths.values():
        decoded_path.unlink()
    return Study(
        **vars(tabulate_study(counts, rows, design, study)),
        settings=study,
        design=design,
        library_counts=counts,
        samples=samples,
        annotations=annotations,
        input_paths=(*input_paths, *decoded_paths),
        work_directory=work_directory,
    )
