from typing import Any

from job import job
from peakdriver.io.gene_models.tss import TranscriptionStartSites
from peakdriver.io.json_files import read_json
from peakdriver.io.tables import write_table
from peakdriver.peaks.fragments.model import Fragments
from peakdriver.studies.consensus import Consensus
from peakdriver.studies.outputs.exports import write_igv_session
from peakdriver.studies.outputs.groups import assign_groups
from peakdriver.studies.outputs.signal import list_anchors, measure_signal

snakemake: Any

with job(snakemake):
    files, settings, output = snakemake.input, snakemake.params, snakemake.output
    consensus = Consensus.load(files.consensus)
    groups = assign_groups(consensus.libraries, read_json(files.summary)["design_columns"])
    tss = TranscriptionStartSites.load(files.tss[0]) if files.tss else None
    regions = dict(zip(settings.region_names, files.regions, strict=True))
    anchor_sets = list_anchors(consensus, tss, regions)
    signal = measure_signal(consensus, map(Fragments.load, files.chip), groups, anchor_sets)
    signal.save(output.signal)
    write_table(signal.tabulate_profiles(), output.profiles)
    write_igv_session(consensus, groups, settings.contrasts, output.session)
