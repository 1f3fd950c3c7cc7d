"""The demo: a simulated genome, ChIP-seq reads and tumour cohorts, with their ground truth."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from peakdriver.genomics.intervals import find_contained, merge_intervals
from peakdriver.io.contigs import position_of, to_locus
from peakdriver.io.gene_models import read_gene_models
from peakdriver.io.genome import Genome, pack_genome
from peakdriver.io.tables import write_table
from peakdriver.selection.build_reference import build_reference
from peakdriver.simulate.genome import SimulatedGenome, simulate_genome
from peakdriver.simulate.motifs import build_degenerate_matrix, plant_motifs
from peakdriver.simulate.reads import (
    Landscape,
    draw_spaced_sites,
    simulate_landscape,
    simulate_library,
)
from peakdriver.simulate.tumours import SimulatedCohort, simulate_cohort

# Written last, so that it also marks a finished demo.
TRUTH = "truth/genes.tsv"
SITES = 900
# This many sites have a second one, too close for a window count to resolve.
PAIRS = 40
PAIR_DISTANCE = 90
MOTIF_FRACTION = 0.7
TUMOURS = 300
# The second cohort is too small to find every driver alone.
FEW_TUMOURS = 25
PATHWAY_GENES = 20

CONFIG = """\
samples: config/samples.yaml
seed: 1
reference:
  fasta: data/genome.fa.gz
  genes: data/genes.gtf.gz
peaks:
  fdr: 0.05
selection:
  model: driver
  fdr: 0.1
"""
LIBRARIES = """\
library,reads,control,condition,batch
resting_1,data/factor_1.bam,data/input.bam,resting,first
resting_2,data/factor_2.bam,data/input.bam,resting,second
stimulated_1,data/stimulated_1.bam,data/input.bam,stimulated,first
stimulated_2,data/stimulated_2.bam,data/input.bam,stimulated,second
"""
SHEET = """\
chip:
  factor:
    reads: [data/factor_1.bam, data/factor_2.bam]
    control: data/input.bam
    regions: ["{region}"]  # two sites {distance} bp apart
  stimulated:
    reads: [data/stimulated_1.bam, data/stimulated_2.bam]
    control: data/input.bam
contrasts:
  stimulation: {{treated: stimulated, reference: factor}}
studies:
  response:  # the same libraries as a table, which takes any design
    libraries: config/libraries.csv
    design: "~ batch + condition"
    contrasts:
      stimulated_vs_resting: [condition, stimulated, resting]
cohorts:
  tumours:
    mutations: data/tumours.maf.gz
    phenotypes: data/phenotypes.tsv
    peaks: [factor]
    gene_sets: data/pathways.gmt
    tests:
      subtype: {{phenotype: subtype, adjust_for: [age, sex]}}
  few:  # too small to find every driver alone
    mutations: data/few.maf.gz
pools:
  both:
    cohorts: [tumours, few]
"""


def _write_stimulated(
    data: Path, landscape: Landscape, sites: np.ndarray, strength: np.ndarray, seed: int
) -> np.ndarray:
    """Write two replicates of a second condition, and return each site's true log₂ fold change."""
    rng = np.random.default_rng([seed, 1])
    log2_fold = rng.choice([2, -2, 0], len(sites), p=[0.12, 0.08, 0.8])
    for number, ip_efficiency in enumerate([0.8, 1.2], 1):
        mean = strength * 2.0**log2_fold * ip_efficiency * rng.lognormal(0, 0.15, len(sites))
        simulate_library(
            landscape,
            background=60_000,
            sites=sites,
            site_reads=rng.poisson(mean),
            duplicates=0.02,
            seed=seed + 10 + number,
        ).write_bam(data / f"stimulated_{number}.bam")
    return log2_fold


def _plant_motif(genome: SimulatedGenome, sites: np.ndarray, seed: int) -> None:
    """Put a degenerate motif under most of the sites, leaving the genes as they are."""
    rng, exons = np.random.default_rng([seed, 2]), genome.exons
    contig = genome.contigs.get_index(exons["chrom"])
    starts, ends = (to_locus(contig, exons[edge].to_numpy()) for edge in ("start", "end"))
    in_gene = find_contained(merge_intervals(starts - 20, ends + 20), sites)
    motif_sites = sites[(rng.random(len(sites)) < MOTIF_FRACTION) & ~in_gene]
    plant_motifs(
        genome,
        build_degenerate_matrix(),
        motif_sites,
        rng.choice([1, -1], len(motif_sites)),
        seed=seed,
    )


def _write_pathways(path: Path, cohort: SimulatedCohort, genes: pd.Series, seed: int) -> None:
    """The planted pathway, a set that one strong driver carries, and sets of passengers."""
    passengers = genes[~genes.isin([*cohort.pathway, *cohort.truth["gene"]])]
    shuffled = np.random.default_rng([seed, 2]).permutation(passengers.tolist())
    carried, *others = shuffled[: 7 * PATHWAY_GENES].reshape(7, -1)
    sets = {"weak_drivers": cohort.pathway, "one_driver": [cohort.truth["gene"][0], *carried]}
    sets |= {f"passengers_{number}": list(members) for number, members in enumerate(others, 1)}
    path.write_text(
        "".join("\t".join([name, "made up", *members]) + "\n" for name, members in sets.items())
    )


def write_demo(directory: Path, *, seed: int = 1) -> None:
    """Write data/, config/ and truth/ under `directory`."""
    data, rng = directory / "data", np.random.default_rng(seed)
    simulated = simulate_genome(contigs=4, length=3_000_000, genes=300, seed=seed)
    simulated.write_gtf(data / "genes.gtf.gz")
    contigs = simulated.contigs

    singles = draw_spaced_sites(contigs, SITES, seed=seed)
    paired = rng.choice(SITES, PAIRS, replace=False)
    sites = np.concatenate([singles, singles[paired] + PAIR_DISTANCE])
    strength = rng.gamma(2.5, 14, SITES)
    strength[paired] = np.maximum(strength[paired], 40)
    strength = np.concatenate([strength, strength[paired]])
    _plant_motif(simulated, sites, seed)
    simulated.write_fasta(data / "genome.fa.gz")
    landscape = simulate_landscape(contigs, altered=0.1, pileups=10, seed=seed)
    reads = rng.poisson(strength, (2, len(sites)))
    for number, counts in enumerate(reads, 1):
        simulate_library(
            landscape,
            background=60_000,
            sites=sites,
            site_reads=counts,
            duplicates=0.02,
            seed=seed + number,
        ).write_bam(data / f"factor_{number}.bam")
    control = simulate_library(landscape, background=150_000, duplicates=0.02, seed=seed)
    control.write_bam(data / "input.bam")
    log2_fold = _write_stimulated(data, landscape, sites, strength, seed)

    with TemporaryDirectory() as temporary_directory:
        pack_genome(data / "genome.fa.gz", Path(temporary_directory, "genome"))
        genome = Genome(Path(temporary_directory, "genome"))
        reference = build_reference(read_gene_models(data / "genes.gtf.gz"), genome)
        starts, ends = (reference.genes[edge].to_numpy()[:, None] for edge in ("start", "end"))
        eligible = ~((singles > starts - 500) & (singles < ends + 500)).any(axis=0)
        eligible[paired] = False
        driver = singles[np.argmax(strength[:SITES] * eligible)]
        cohort = simulate_cohort(
            genome,
            reference,
            tumours=TUMOURS + FEW_TUMOURS,
            burden=400,
            sites=sites,
            driver_site=driver,
            pathway_genes=PATHWAY_GENES,
            seed=seed,
        )
    is_few = cohort.mutations["Tumor_Sample_Barcode"].isin(cohort.phenotypes["sample"][TUMOURS:])
    write_table(cohort.mutations[~is_few], data / "tumours.maf.gz")
    write_table(cohort.mutations[is_few], data / "few.maf.gz")
    write_table(cohort.phenotypes[:TUMOURS], data / "phenotypes.tsv")
    _write_pathways(data / "pathways.gmt", cohort, reference.genes["gene"], seed)

    truth = pd.DataFrame(
        {"chrom": contigs.get_names(sites), "position": position_of(sites), "reads": reads.sum(0)}
    )
    chrom, position, _ = truth.iloc[paired[0]]
    region = f"{chrom}:{position - 450}-{position + 550}"
    (directory / "config").mkdir(exist_ok=True)
    (directory / "config" / "config.yaml").write_text(CONFIG)
    (directory / "config" / "libraries.csv").write_text(LIBRARIES)
    sheet = SHEET.format(region=region, distance=PAIR_DISTANCE)
    (directory / "config" / "samples.yaml").write_text(sheet)
    truth["log2_fold"] = log2_fold
    write_table(truth.iloc[np.argsort(sites)], directory / "truth" / "sites.tsv")
    write_table(cohort.truth, directory / TRUTH)
