from typing import Any

from job import job
from peakdriver.io.tables import write_table
from peakdriver.selection.findings.all_tests import join_tests
from peakdriver.selection.results import SavedTable

snakemake: Any

with job(snakemake):
    tables = (SavedTable.load(path).table for path in snakemake.input.tests)
    tests = dict(zip(snakemake.params.names, tables, strict=True))
    write_table(join_tests(tests), snakemake.output.tests)
