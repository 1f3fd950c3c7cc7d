"""Time a large panel study through `peakdriver run selection` on two cores.

Usage: python benchmarks/panel_speed.py DIRECTORY [SAMPLE_COUNT ...]

The study is a cBioPortal directory with copy number and survival, and has ten tests. It is written
to DIRECTORY, where it is reused.
"""

import multiprocessing
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from cohort_designs import CLINICAL_PANEL_SIZE, TEST_COUNT, simulate_panel_cohort
from measure import print_jobs, run_workflow
from selection_studies import simulate_world

from peakdriver.io.tables import write_table

SAMPLE_COUNTS = (5000, 50_000)
# The mean fraction of genes with a copy-number call, and the probabilities of -2, -1, 1 and 2.
_MEAN_ALTERED_FRACTION = 0.2
_CALL_PROBABILITIES = (0.03, 0.47, 0.45, 0.05)


def write_study(directory: Path, sample_count: int) -> None:
    """Write the reference, panel.txt and the study of `sample_count` samples to `directory`."""
    directory.mkdir(parents=True, exist_ok=True)
    world, rng = simulate_world(directory, genes=CLINICAL_PANEL_SIZE), np.random.default_rng(1)
    genes = world.reference.genes["gene"]
    (directory / "panel.txt").write_text("\n".join(genes))
    maf, phenotypes = simulate_panel_cohort(world, sample_count, rng=rng)
    clinical = phenotypes.rename(columns={"sample": "SAMPLE_ID"}).assign(
        OS_MONTHS=rng.exponential(30, sample_count).round(1),
        OS_STATUS=rng.choice(["1:DECEASED", "0:LIVING"], sample_count),
    )
    shape = len(genes), sample_count
    is_altered = rng.random(shape) < rng.uniform(0, 2 * _MEAN_ALTERED_FRACTION, sample_count)
    calls = is_altered * rng.choice([-2, -1, 1, 2], shape, p=_CALL_PROBABILITIES)
    matrix = pd.DataFrame(calls, genes.rename("Hugo_Symbol"), clinical["SAMPLE_ID"])
    (directory / "study").mkdir(exist_ok=True)
    matrix.to_csv(directory / "study/data_cna.txt", sep="\t")
    write_table(clinical, directory / "study/data_clinical_sample.txt")
    write_table(maf, directory / "study/data_mutations.txt")


def time_study(directory: Path, sample_count: int) -> None:
    """Print the time and memory of the study in `directory`, which is written if it is missing."""
    if not (directory / "study/data_mutations.txt").exists():
        # In a process of its own, since a child's peak memory starts at its parent's.
        writer = multiprocessing.Process(target=write_study, args=(directory, sample_count))
        writer.start()
        writer.join()
    names = [f"marker_{index}" for index in range(TEST_COUNT)]
    cohort = {
        "mutations": "study",
        "panel_genes": "panel.txt",
        "synonymous": "absent",
        "tests": {name: {"phenotype": name, "adjust_for": ["age"]} for name in names},
    }
    reference = {"fasta": "genome.fa", "genes": "genes.gtf"}
    cost = run_workflow(directory, {"cohorts": {"panel": cohort}}, "selection", reference=reference)
    print(f"{sample_count:,} samples: {cost.seconds:.1f} s, {cost.megabytes:.0f} MB")
    print_jobs(directory)


if __name__ == "__main__":
    for count in [int(argument) for argument in sys.argv[2:]] or SAMPLE_COUNTS:
        time_study(Path(sys.argv[1], str(count)), count)
