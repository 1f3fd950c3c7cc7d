from pathlib import Path
from typing import Any

from job import job
from peakdriver.peaks.fragments.model import Fragments
from peakdriver.peaks.pipeline import Enrichment, PeakFit
from peakdriver.peaks.tracks import Tracks

snakemake: Any

with job(snakemake):
    files = snakemake.input
    tracks = Tracks(
        Fragments.load(files.chip),
        Fragments.load(files.control),
        Enrichment.load(files.enrichment).candidates.background,
        PeakFit.load(files.fit).peak_type.name,
    )
    tracks.write(Path(snakemake.output.coverage).parent, threads=snakemake.threads)
