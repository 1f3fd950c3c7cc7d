from pathlib import Path
from typing import Any

from job import job
from peakdriver.peaks.fragments.model import Fragments
from peakdriver.peaks.islands.tables import tabulate_islands
from peakdriver.peaks.pipeline import Enrichment

snakemake: Any

with job(snakemake):
    tables = tabulate_islands(
        Enrichment.load(snakemake.input.enrichment).candidates,
        Fragments.load(snakemake.input.chip).contigs,
        cutoff=snakemake.params.cutoff,
    )
    tables.write(Path(snakemake.output.depths).parent)
