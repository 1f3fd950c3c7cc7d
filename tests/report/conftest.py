import numpy as np
import pandas as pd
import pytest

from peakdriver.io.json_files import read_json
from peakdriver.io.tables import write_table
from peakdriver.report.page import write_page
from peakdriver.report.section import Section
from peakdriver.report.style import FULL_WIDTH, HALF_WIDTH, create_figure

PROVENANCE = {
    "versions": {"peakdriver": "1", "python": "3", "snakemake": "9"},
    "settings": {"seed": 1},
    "inputs": [],
}


@pytest.fixture(scope="session")
def write_report(tmp_path_factory):
    """A function from sections to the path of their page, alone in a new directory."""

    def write_report(*sections):
        saved = []
        for section in sections:
            section.save(section.results / "section.json")
            saved.append(read_json(section.results / "section.json"))
        path = tmp_path_factory.mktemp("alone") / "report.html"
        write_page(saved, [PROVENANCE], path)
        return path

    return write_report


def make_sites(rng, size=2000):
    sites = pd.DataFrame(
        {
            "chrom": rng.choice(["chr1", "chr2", "chr10", "chr22", "chr2_random"], size),
            "position": rng.integers(1000, 240_000_000, size),
            "reads": rng.uniform(98, 103, size),
            "ci_low": rng.normal(0, 1, size),
            "change": rng.choice(["gained", "lost", "none"], size),
            "gene_distance": np.where(rng.random(size) < 0.1, np.nan, rng.integers(0, 1e8, size)),
            "q": np.sort(rng.uniform(0.098, 0.102, size)),
        }
    )
    sites.loc[0, ["chrom", "position", "reads"]] = "chr1", 20, 100.04
    return sites


def make_genes(rng):
    names = ["CTTNBP2", "TTN-AS1", "CHRM2", *(f"G{n}" for n in range(300)), "TTN", "BRCA2", "NA"]
    genes = pd.DataFrame({"gene": names})
    for number in range(14):
        genes[f"measurement_{number}"] = rng.random(len(names)) / 5000
    return genes.assign(p=np.linspace(4.9e-4, 1, len(names)), q=np.linspace(7.7e-5, 1, len(names)))


@pytest.fixture(scope="session")
def section(tmp_path_factory):
    """Tables of sites and of genes, which are also written as results, and two figures."""
    rng, section = np.random.default_rng(1), Section("peaks", "one", tmp_path_factory.mktemp("r"))
    section.directory.mkdir(parents=True)
    section.add_heading("Everything found")
    for name, table, fdr in (("sites", make_sites(rng), 0.1), ("genes", make_genes(rng), 0.2)):
        write_table(table, section.directory / f"{name}.tsv")
        section.add_table(table, name.capitalize(), file=f"{name}.tsv", fdr=fdr)
    for name, width in (("narrow", HALF_WIDTH), ("wide", FULL_WIDTH)):
        figure, axes = create_figure(width=width)
        axes.plot([0, 1])
        section.add_figure(name, figure, name.capitalize(), "A line.")
    section.methods = ["Sites were tested (Benjamini and Hochberg 1995)."]
    return section


@pytest.fixture(scope="session")
def report(write_report, section):
    return write_report(section)
