import numpy as np
import pandas as pd
import pytest
from running import peakdriver as run_peakdriver
from selection_studies import simulate_world

import peakdriver
from peakdriver.io.contigs import position_of
from peakdriver.io.tables import read_result, write_table
from peakdriver.simulate.tumours import simulate_cohort

pytestmark = pytest.mark.slow
SHEET = """
cohorts:
  study:
    mutations: study
    elements: {promoters: promoters.bed}
    tests:
      subtype: {phenotype: subtype}
      amplicon: {amplified: %s}
"""


def write_study(directory):
    """Write a study whose first gene has a driver promoter, and its second an amplicon."""
    world, rng = simulate_world(directory, genes=80), np.random.default_rng(1)
    genes = world.reference.genes
    centres = (genes["tss"] - 200 * genes["strand"]).to_numpy()
    cohort = simulate_cohort(
        world.genome, world.reference, tumours=150, burden=40, driver_site=centres[0]
    )
    promoters = {"chrom": world.genome.contigs.get_names(centres)}
    promoters |= {"start": position_of(centres) - 150, "end": position_of(centres) + 150}
    table = pd.DataFrame(promoters).assign(name=genes["gene"])
    write_table(table, directory / "promoters.bed", header=False)
    clinical = cohort.phenotypes.rename(columns={"sample": "SAMPLE_ID"}).assign(
        OS_MONTHS=rng.exponential(30, 150), OS_STATUS=rng.choice(["1:DECEASED", "0:LIVING"], 150)
    )
    calls = rng.choice([-2, -1, 0, 1, 2], (80, 150), p=[0.02, 0.1, 0.76, 0.1, 0.02])
    calls[1, (clinical["subtype"] == 1) & (rng.random(150) < 0.5)] = 2
    calls = pd.DataFrame(calls, genes["gene"].rename("Hugo_Symbol"), clinical["SAMPLE_ID"])
    write_table(calls.reset_index(), directory / "study/data_cna.txt")
    write_table(clinical, directory / "study/data_clinical_sample.txt")
    write_table(cohort.mutations, directory / "study/data_mutations.txt")
    (directory / "config").mkdir()
    (directory / "config/samples.yaml").write_text(SHEET % genes["gene"][1])
    (directory / "config/config.yaml").write_text(
        "samples: config/samples.yaml\nreference: {fasta: genome.fa, genes: genes.gtf}\n"
    )
    return genes["gene"][:2]


def test_a_studys_copy_number_and_survival_reach_the_report_and_equal_pythons(tmp_path):
    promoter_gene, amplified_gene = write_study(tmp_path)
    assert "No problems" in run_peakdriver(tmp_path, "check")
    run_peakdriver(tmp_path, "run", "-c", "1")
    results = tmp_path / "results/selection/study"
    for table, gene in {
        "elements/promoters": promoter_gene,
        "element_differential/promoters/subtype": promoter_gene,
        "copy_number_differential/subtype": amplified_gene,
    }.items():
        top = read_result(results / f"{table}.tsv").iloc[0]
        assert top["gene"] == gene and top["q"] < 0.01
    page = (tmp_path / "results/report.html").read_text()
    for text in ("Kaplan-Meier", "Elements promoters", f"amplification of {amplified_gene}"):
        assert text in page

    reference = peakdriver.load_reference(tmp_path / "genome.fa", tmp_path / "genes.gtf")
    cohort = peakdriver.read_cohort(tmp_path / "study", reference)
    drivers = peakdriver.find_drivers(cohort, elements={"promoters": tmp_path / "promoters.bed"})
    for name, table in {
        "copy_number": cohort.copy_number,
        "copy_number_differential/subtype": drivers.test_copy_number("subtype").events,
        "differential/amplicon": drivers.differential(amplified=amplified_gene),
        "elements/promoters": drivers.elements["promoters"].genes,
        "survival": drivers.test_survival().genes,
    }.items():
        write_table(table, tmp_path / "table.tsv")
        assert (tmp_path / "table.tsv").read_text() == (results / f"{name}.tsv").read_text(), name
