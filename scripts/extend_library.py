import json
from functools import partial
from pathlib import Path
from typing import Any

from job import job
from peakdriver.io.alignments.reads import Reads
from peakdriver.io.genome import read_contigs
from peakdriver.peaks.annotations import read_blacklist
from peakdriver.peaks.assays.model import Assay
from peakdriver.peaks.fragments.build import make_fragments

snakemake: Any

with job(snakemake):
    files, settings = snakemake.input, snakemake.params
    chip, control = make_fragments(
        [list(map(Reads.load, files.reads))],
        list(map(Reads.load, files.control)),
        assay=Assay(**json.loads(Path(files.assay).read_bytes())),
        fragment_length=settings.fragment_length,
        duplicates=settings.duplicates,
        blacklist=partial(read_blacklist, files.blacklist) if files.blacklist else None,
        reference=read_contigs(files.contigs) if files.contigs else None,
        overwrite=True,
    )
    chip.save(snakemake.output.chip)
    control.save(snakemake.output.control)
