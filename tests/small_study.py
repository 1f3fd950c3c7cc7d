"""A small genome with neutral mutations, for tests of the readers and the annotation."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from peakdriver.io.gene_models import read_gene_models
from peakdriver.io.genome import Genome, pack_genome
from peakdriver.io.mutations.calls import read_calls
from peakdriver.selection.build_cohort.assembly import build_cohort
from peakdriver.selection.build_reference import build_reference
from peakdriver.selection.reference import CodingReference
from peakdriver.simulate.genome import simulate_genome

FIVE_COLUMNS = ["Chromosome", "Position", "Ref", "Alt", "SampleID"]


@dataclass
class Study:
    directory: object
    sequences: dict
    exons: pd.DataFrame
    genome: Genome
    reference: CodingReference

    def build_snv(self, chrom, start, tumour, step=1):
        ref = self.sequences[chrom][start]
        return [chrom, start + 1, ref, "ACGT"[("ACGT".index(ref) + step) % 4], tumour]

    def draw_neutral_calls(self, *, tumours=30, calls_per_tumour=40, exons=None, seed=1):
        rng, exons = np.random.default_rng(seed), self.exons if exons is None else exons
        lengths = (exons["end"] - exons["start"]).to_numpy()
        drawn_exons = exons.iloc[
            rng.choice(len(exons), tumours * calls_per_tumour, p=lengths / lengths.sum())
        ]
        starts = rng.integers(drawn_exons["start"], drawn_exons["end"])
        return [
            self.build_snv(chrom, start, f"T{row // calls_per_tumour:02d}", rng.integers(1, 4))
            for row, (chrom, start) in enumerate(zip(drawn_exons["chrom"], starts, strict=True))
        ]

    def annotate(self, rows, **options):
        path = self.directory / "calls.tsv"
        pd.DataFrame(rows, columns=FIVE_COLUMNS).to_csv(path, sep="\t", index=False)
        return self.annotate_files([path], **options)

    def annotate_files(self, paths, **options):
        calls = read_calls(paths, contigs=self.genome.contigs)
        return build_cohort(calls, self.reference, self.genome, **options)


def load_reference(directory, fasta, gtf):
    pack_genome(fasta, directory / "genome.arrays")
    genome = Genome(directory / "genome.arrays")
    return genome, build_reference(read_gene_models(gtf), genome)


def build_study(directory):
    simulated = simulate_genome(contigs=3, length=400_000, genes=120)
    simulated.write_fasta(directory / "genome.fa")
    simulated.write_gtf(directory / "genes.gtf")
    sequences = {
        name: "".join(np.array(list("ACGT"))[codes])
        for name, codes in zip(simulated.contigs.names, simulated.sequences, strict=True)
    }
    loaded = load_reference(directory, directory / "genome.fa", directory / "genes.gtf")
    return Study(directory, sequences, simulated.exons, *loaded)
