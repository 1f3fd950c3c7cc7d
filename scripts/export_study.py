from typing import Any

from job import job
from peakdriver.io.gene_models.features import GeneFeatures
from peakdriver.io.gene_models.tss import TranscriptionStartSites
from peakdriver.io.json_files import write_json
from peakdriver.io.tables import write_table
from peakdriver.peaks.fragments.model import Fragments
from peakdriver.studies.consensus import Consensus
from peakdriver.studies.outputs.annotation import annotate_peaks
from peakdriver.studies.outputs.atac import measure_libraries, tabulate_atac_quality
from peakdriver.studies.outputs.exports import write_anndata

snakemake: Any

with job(snakemake):
    files, output = snakemake.input, snakemake.output
    consensus, tss, annotation = Consensus.load(files.consensus), None, None
    if files.tss:
        tss, features = (
            TranscriptionStartSites.load(files.tss[0]),
            GeneFeatures.load(files.features[0]),
        )
        annotation = annotate_peaks(
            consensus.names, consensus.summits, consensus.contigs, tss, features
        )
        write_table(annotation, output.annotation[0])
    write_anndata(consensus, annotation, output.anndata)
    atac_quality = measure_libraries(consensus, map(Fragments.load, files.chip), tss)
    write_json(atac_quality, output.atac_quality)
    write_table(tabulate_atac_quality(atac_quality), output.atac_table)
