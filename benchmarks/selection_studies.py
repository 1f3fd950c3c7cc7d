"""The studies behind the selection benchmarks. The tests run smaller ones of the same."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from peakdriver.api import Reference, read_cohort
from peakdriver.config.cohorts import WeightSettings
from peakdriver.io.gene_models import read_gene_models
from peakdriver.io.genome import Genome, pack_genome
from peakdriver.io.tables import write_table
from peakdriver.selection.background.model import Background, fit_background
from peakdriver.selection.build_reference import build_reference
from peakdriver.selection.cohort import Cohort
from peakdriver.selection.differential.genes import find_differential_genes
from peakdriver.selection.gene_test.excess import find_selected_genes
from peakdriver.selection.question import pose_question
from peakdriver.selection.reference import CodingReference
from peakdriver.selection.spectra import fit_spectra
from peakdriver.selection.weights.learning import learn_weights
from peakdriver.selection.weights.model import Weights
from peakdriver.simulate.genome import simulate_genome
from peakdriver.simulate.tumours import (
    APOBEC,
    Tumours,
    draw_drivers,
    draw_excess,
    draw_passengers,
    draw_tumours,
    to_maf,
)
from peakdriver.stats.multiple_testing import compute_q_values

COHORTS = ("BLCA", "BRCA", "LUAD", "UCEC")
ALL_COHORTS: tuple[str, ...] = (
    *COHORTS,
    "ACC",
    "CHOL",
    "ESCA",
    "KIRC",
    "LAML",
    "LIHC",
    "MESO",
    "PAAD",
    "PRAD",
)
ALL_COHORTS += ("SARC", "THCA", "UCS")
FDR = 0.1
#: Cohort, phenotype, gene, the sign of the effect, and the p-value to beat.
KNOWN_BIOLOGY = [
    ("BRCA", "lobular", "CDH1", 1, 1e-10),
    ("BRCA", "lobular", "TP53", -1, 1e-4),
    ("BRCA", "er_positive", "TP53", -1, 1e-4),
    ("BRCA", "er_positive", "PIK3CA", 1, 1e-4),
    ("BLCA", "papillary", "FGFR3", 1, 1e-4),
    ("UCEC", "serous", "TP53", 1, 1e-4),
    ("UCEC", "serous", "PTEN", -1, 1e-4),
    ("LUAD", "ever_smoker", "KRAS", 1, 0.01),
    ("LUAD", "ever_smoker", "EGFR", -1, 0.01),
]


@dataclass(frozen=True)
class World:
    """A genome and its genes."""

    genome: Genome
    reference: CodingReference

    def read_cohort(self, mutations: Any, phenotypes: Any = None) -> Cohort:
        reference = Reference(self.genome, self.reference)
        return read_cohort(mutations, reference, phenotypes=phenotypes).annotation.cohort

    def annotate(self, tumours: Tumours, mutations: Sequence[pd.DataFrame]) -> Cohort:
        """Simulated mutations, through the same readers as a user's."""
        with tempfile.TemporaryDirectory() as directory:
            maf, phenotypes = Path(directory, "cohort.maf"), Path(directory, "phenotypes.tsv")
            write_table(to_maf(self.genome, tumours, mutations), maf)
            write_table(tumours.phenotypes, phenotypes)
            return self.read_cohort(maf, [phenotypes])


def load_world(fasta: Path, genes: Path, directory: Path) -> World:
    pack_genome(fasta, directory / "genome.arrays")
    genome = Genome(directory / "genome.arrays")
    return World(genome, build_reference(read_gene_models(genes), genome))


def load_real_world(data: Path, directory: Path) -> World:
    files = data / "reference"
    return load_world(files / "GRCh37.partial.fa.gz", files / "genes.genomic.gtf.gz", directory)


def simulate_world(directory: Path, *, genes: int = 200) -> World:
    simulated = simulate_genome(contigs=4, length=7500 * genes, genes=genes)
    simulated.write_fasta(directory / "genome.fa")
    simulated.write_gtf(directory / "genes.gtf")
    return load_world(directory / "genome.fa", directory / "genes.gtf", directory)


def read_real_cohort(world: World, data: Path, name: str) -> Cohort:
    files = data / "cohorts"
    return world.read_cohort(files / f"{name}.maf.tsv.gz", [files / f"{name}.phenotypes.tsv"])


@dataclass(frozen=True)
class Analysis:
    """A cohort with its test of each gene for selection, and its weights."""

    cohort: Cohort
    genes: pd.DataFrame
    weights: Weights

    @property
    def selected(self) -> np.ndarray:
        return self.genes["gene"][self.genes["q"] < FDR].to_numpy(str)

    def differential(
        self, phenotype: str | np.ndarray, *, adjust_for_burden: bool = True, **options: Any
    ) -> pd.DataFrame:
        """The test of a column of the phenotypes, or of simulated values, indexed by gene."""
        is_column = isinstance(phenotype, str)
        values = self.cohort.phenotypes[phenotype] if is_column else pd.Series(phenotype)
        design = pose_question(self.cohort.tumours, values, adjust_for_burden=adjust_for_burden)
        options.setdefault("family", self.selected)
        result = find_differential_genes(self.weights, design, selection=self.genes, **options)
        return result.genes.set_index("gene")


def fit_default_background(world: World, cohort: Cohort, **options: Any) -> Background:
    spectra = fit_spectra(cohort, seed=1)
    return fit_background(cohort, world.reference, spectra, **options).background


def analyse(world: World, cohort: Cohort, **options: Any) -> Analysis:
    """The workflow's steps with default settings. `options` go to `fit_background`."""
    background = fit_default_background(world, cohort, **options)
    genes = find_selected_genes(background)
    learned = learn_weights(background, genes, None, WeightSettings())
    return Analysis(cohort, genes, learned.weights)


def count_census(genes: Sequence[str], data: Path) -> tuple[int, list[str]]:
    """How many of `genes` are in the cancer gene census, and the others. CDKN2A counts once."""
    listed = (data / "reference" / "cancer_gene_census_v81.txt").read_text().split()
    symbols, census = ({name.split(".")[0] for name in names} for names in (genes, listed))
    return len(symbols.intersection(census)), sorted(symbols.difference(census))


def _draw_burden_correlate(burden: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    logs = np.log(burden + 1.0)
    return 0.6 * (logs - logs.mean()) / logs.std() + 0.8 * rng.normal(size=len(burden))


def _mark_upper_fraction(values: np.ndarray, fraction: float) -> np.ndarray:
    return (values > np.quantile(values, 1 - fraction)).astype(int)


#: Simulated phenotypes. Those that track burden have r = 0.6 with its log.
NULL_PHENOTYPES: dict[str, Callable[[np.ndarray, np.random.Generator], np.ndarray]] = {
    "two even groups": lambda burden, rng: _mark_upper_fraction(rng.random(len(burden)), 0.5),
    "a tenth of tumours": lambda burden, rng: _mark_upper_fraction(rng.random(len(burden)), 0.1),
    "a number": lambda burden, rng: rng.normal(size=len(burden)),
    "four uneven levels": lambda burden, rng: rng.choice(
        list("abcd"), len(burden), p=[0.5, 0.3, 0.15, 0.05]
    ),
    "tracks burden, a number": _draw_burden_correlate,
    "tracks burden, two groups": lambda burden, rng: _mark_upper_fraction(
        _draw_burden_correlate(burden, rng), 0.5
    ),
    "tracks burden, a tenth": lambda burden, rng: _mark_upper_fraction(
        _draw_burden_correlate(burden, rng), 0.1
    ),
}


def run_null_draws(
    analysis: Analysis, phenotype: str, *, repeats: int, seed: int = 1, **options: Any
) -> pd.DataFrame:
    """Differential results for `repeats` draws of one of the `NULL_PHENOTYPES`."""
    rng, burden = np.random.default_rng(seed), analysis.cohort.tumours["burden"].to_numpy()
    draws = (NULL_PHENOTYPES[phenotype](burden, rng) for _ in range(repeats))
    return pd.concat([analysis.differential(values, **options) for values in draws])


def run_shuffles(analysis: Analysis, values: np.ndarray, *, repeats: int) -> pd.DataFrame:
    """Differential results for `repeats` shuffles of a phenotype, each numbered as its `draw`."""
    rng = np.random.default_rng(1)
    return pd.concat(
        [analysis.differential(rng.permutation(values)).assign(draw=k) for k in range(repeats)]
    )


def plant_drivers(
    world: World, tumours: Tumours, probabilities: dict[int, Any], *, rng: np.random.Generator
) -> list[pd.DataFrame]:
    """Draw suppressor drivers, at each gene's `probabilities` in each tumour."""
    parts = []
    for gene, probability in probabilities.items():
        bases, selected = (
            world.reference.get_bases(np.array([gene])),
            rng.random(len(tumours.burden)) < probability,
        )
        excess = draw_excess(bases, "suppressor", rng=rng)
        parts.append(draw_drivers(bases, excess, tumours, selected, rng=rng))
    return parts


def run_signature_study(
    world: World, *, truth: str, seed: int, tumours: int = 1500
) -> pd.DataFrame:
    """A phenotype that tracks APOBEC, and 100 oncogenes with hotspots in APOBEC's contexts.

    With `truth` "rates", selection multiplies the rates, so APOBEC tumours get more drivers. With
    "extra", a tenth of all tumours get a driver whatever their signatures.
    """
    rng = np.random.default_rng(seed)
    cohort = draw_tumours(tumours, burden=100, rng=rng)
    parts = [draw_passengers(world.genome, cohort, rng=rng)]
    genes = rng.choice(len(world.reference.genes), 100, replace=False)
    for gene in genes:
        bases = world.reference.get_bases(np.array([gene]))
        excess = draw_excess(bases, "oncogene", rng=rng, signature=APOBEC)
        probability, mean = (0.5, 0.1) if truth == "rates" else (0.05, None)
        selected = rng.random(tumours) < probability
        parts.append(draw_drivers(bases, excess, cohort, selected, rng=rng, mean_drivers=mean))
    family = world.reference.genes["gene"].to_numpy(str)[genes]
    analysis = analyse(world, world.annotate(cohort, parts))
    return analysis.differential("exposure", family=family, only_family=True)


def run_power_study(
    world: World, *, pattern: str, strength: float, seed: int, tumours: int = 1500, **options: Any
) -> pd.DataFrame:
    """True and false discoveries by test, among 200 selected genes of which 50 are differential.

    Those are selected in 80% of one group and 20% of the other, and the rest in half of each.
    Selection multiplies the rates, and adds `strength` times the usual non-silent mutations.
    """
    rng = np.random.default_rng(seed)
    cohort = draw_tumours(tumours, burden=40, rng=rng)
    parts = [draw_passengers(world.genome, cohort, rng=rng)]
    per_base = cohort.burden.mean() / world.genome.contigs.lengths.sum()
    genes = rng.choice(len(world.reference.genes), 200, replace=False)
    for number, gene in enumerate(genes):
        bases = world.reference.get_bases(np.array([gene]))
        probability = 0.2 + 0.6 * cohort.phenotypes["subtype"].to_numpy() if number < 50 else 0.5
        parts.append(
            draw_drivers(
                bases,
                draw_excess(bases, pattern, rng=rng),
                cohort,
                rng.random(tumours) < probability,
                rng=rng,
                mean_drivers=strength * 0.75 * per_base * len(bases.locus),
            )
        )
    family = world.reference.genes["gene"].to_numpy(str)[genes]
    analysis = analyse(world, world.annotate(cohort, parts))
    table = analysis.differential("subtype", family=family, only_family=True, **options)
    tests = ["p", "p_fisher", "p_binomial", "p_regression"]
    is_significant = table[tests].apply(lambda p: compute_q_values(p.to_numpy()) < FDR)
    is_planted = is_significant.index.isin(family[:50])
    return pd.DataFrame(
        {"true": is_significant[is_planted].sum(), "false": is_significant[~is_planted].sum()}
    )
