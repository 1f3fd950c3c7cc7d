from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from job import job
from peakdriver.io.alignments.reads import Reads
from peakdriver.io.genome import read_contigs
from peakdriver.peaks.annotations import read_blacklist
from peakdriver.peaks.assays.evidence import AssayEvidence
from peakdriver.peaks.assays.inference import resolve_assay
from peakdriver.peaks.fragments.build import make_fragments
from peakdriver.peaks.fragments.model import Fragments

snakemake: Any

with job(snakemake):
    files, settings, output = snakemake.input, snakemake.params, snakemake.output
    # Every sample of a comparison has the same evidence, and so reaches the same decision.
    assay = resolve_assay(
        list(map(AssayEvidence.load, files.replicate_evidence)),
        list(map(AssayEvidence.load, files.control_evidence)),
        assay=settings.assay,
        target=settings.target,
    )
    lanes = map(Reads.load, files.reads)
    chip, control = make_fragments(
        [[next(lanes) for _ in range(count)] for count in settings.lanes],
        [Reads.load(path) for path in files.control],
        assay=assay,
        fragment_length=settings.fragment_length,
        duplicates=settings.duplicates,
        blacklist=partial(read_blacklist, files.blacklist) if files.blacklist else None,
        reference=read_contigs(files.contigs) if files.contigs else None,
        overwrite=True,
        threads=snakemake.threads,
    )
    with ThreadPoolExecutor(snakemake.threads) as pool:
        list(pool.map(Fragments.save, (chip, control), (output.chip, output.control)))
