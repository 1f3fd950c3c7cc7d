from typing import Any

from job import job
from peakdriver.io.json_files import read_json
from peakdriver.report.page import read_sections, write_page

snakemake: Any

with job(snakemake):
    write_page(
        read_sections(snakemake.input.sections),
        [read_json(path) for path in snakemake.input.provenance],
        snakemake.output.page,
    )
