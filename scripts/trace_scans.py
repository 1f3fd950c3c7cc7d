from typing import Any

from job import job
from peakdriver.io.tables import write_table
from peakdriver.peaks.fragments.model import Fragments
from peakdriver.peaks.pipeline import Enrichment, PeakFit
from peakdriver.peaks.sites.scan_profiles import compute_scan_profiles

snakemake: Any

with job(snakemake):
    files = snakemake.input
    table = compute_scan_profiles(
        Fragments.load(files.chip),
        Enrichment.load(files.enrichment).candidates,
        PeakFit.load(files.fit).sites,
        snakemake.params.regions,
    )
    write_table(table, snakemake.output.profiles)
