from typing import Any

from job import job
from peakdriver.peaks.fragments.model import Fragments
from peakdriver.studies.consensus import Consensus
from peakdriver.studies.outputs.exports import write_scaled_track

snakemake: Any

with job(snakemake):
    libraries = Consensus.load(snakemake.input.consensus).libraries.set_index("library")
    size_factor = libraries["size_factor"][snakemake.wildcards.library]
    write_scaled_track(Fragments.load(snakemake.input.chip), size_factor, snakemake.output.track)
