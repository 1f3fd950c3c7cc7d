from typing import Any

from job import job
from peakdriver.io.json_files import write_json
from peakdriver.snakemake_support.manifests import validate_inputs_unchanged
from peakdriver.snakemake_support.provenance import build_provenance

snakemake: Any

with job(snakemake):
    params = snakemake.params
    validate_inputs_unchanged(params.manifest_paths)
    record = build_provenance(params.settings, params.code_hashes, snakemake.input.user_inputs)
    write_json(record, snakemake.output.record)
