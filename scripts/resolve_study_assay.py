from dataclasses import asdict
from typing import Any

from job import job
from peakdriver.io.json_files import write_json
from peakdriver.peaks.assays.evidence import AssayEvidence
from peakdriver.peaks.assays.inference import resolve_assay

snakemake: Any

with job(snakemake):
    assay = resolve_assay(
        list(map(AssayEvidence.load, snakemake.input.replicate_evidence)),
        list(map(AssayEvidence.load, snakemake.input.control_evidence)),
        assay=snakemake.params.assay,
        target=snakemake.params.target,
    )
    write_json(asdict(assay), snakemake.output.assay)
