from typing import Any

from job import job
from peakdriver.io.json_files import read_json, write_json
from peakdriver.io.tables import write_table
from peakdriver.selection.pipeline import run_element_tests
from peakdriver.selection.regulatory.background import ElementBackground

snakemake: Any

with job(snakemake):
    background = ElementBackground.load(snakemake.input.background)
    fit_summary = read_json(snakemake.input.fit_summary)
    selection, summary = run_element_tests(background, fit_summary, snakemake.params.options)
    selection.save(snakemake.output.selection)
    write_table(selection.genes, snakemake.output.genes)
    write_json(summary, snakemake.output.summary)
