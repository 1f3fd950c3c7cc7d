"""A simulated study's exports, signal and report section, through the workflow and Python."""

import subprocess
import sys
from xml.etree import ElementTree

import h5py
import numpy as np
import pandas as pd
import pybigtools
import pytest
import yaml

import peakdriver
from peakdriver.errors import InputError
from peakdriver.io.json_files import read_json
from peakdriver.io.motifs import MotifMatrix, format_meme
from peakdriver.io.tables import read_result
from peakdriver.simulate.genome import simulate_genome
from peakdriver.simulate.motifs import build_degenerate_matrix, plant_motifs
from peakdriver.simulate.reads import draw_spaced_sites, simulate_landscape, simulate_library

pytestmark = pytest.mark.slow

DEPTHS = {"A1": 1, "A2": 2, "B1": 1, "B2": 1}
GAINED_COUNT = 40


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    """The inputs of a study whose first sites have a motif, and are gained in condition B."""
    directory, rng = tmp_path_factory.mktemp("study"), np.random.default_rng(1)
    genome = simulate_genome(contigs=1, length=1_000_000, genes=100)
    sites = draw_spaced_sites(genome.contigs, 200)
    matrices = [
        build_degenerate_matrix(word, certainty=0.97) for word in ("ATGACTCAGCA", "CCGGAAGTG")
    ]
    plant_motifs(genome, matrices[0], sites[:GAINED_COUNT], np.ones(GAINED_COUNT))
    genome.write_fasta(directory / "genome.fa")
    genome.write_gtf(directory / "genes.gtf")
    motifs = [MotifMatrix(f"m{n}", f"TF{n}", matrix, 100) for n, matrix in enumerate(matrices)]
    (directory / "motifs.meme").write_text(format_meme(motifs, np.full(4, 0.25)))
    genes = genome.exons["gene"].unique()
    sets = {"first": genes[:15], "last": genes[-15:]}
    (directory / "sets.gmt").write_text(
        "".join("\t".join([name, "na", *members]) + "\n" for name, members in sets.items())
    )
    # The site is 500 bp upstream of each interval's centre.
    rows = [
        f"1\t{site + 490 * sign - 10}\t{site + 490 * sign + 10}\t.\t0\t{strand}\n"
        for site, (sign, strand) in zip(sites, [(1, "+"), (-1, "-")] * 100, strict=True)
    ]
    (directory / "regions.bed").write_text("".join(rows))
    landscape, strengths = simulate_landscape(genome.contigs, altered=0), rng.uniform(30, 160, 200)
    for seed, (name, depth) in enumerate(DEPTHS.items()):
        folds = np.where(np.arange(200) < GAINED_COUNT, 2 if name[0] == "B" else 0.4, 1)
        reads = rng.poisson(depth * strengths * folds)
        library = simulate_library(
            landscape,
            background=10_000 * depth,
            sites=sites,
            site_reads=reads,
            duplicates=0,
            seed=seed,
        )
        library.write_bed(directory / f"{name}.bed")
    rows = [f"{name},{directory / name}.bed,{name[0]}\n" for name in DEPTHS]
    (directory / "libraries.csv").write_text("library,reads,condition\n" + "".join(rows))
    return directory


def build_settings(directory):
    reference = {"fasta": "genome.fa", "genes": "genes.gtf", "motifs": "motifs.meme"}
    settings = {"gene_sets": str(directory / "sets.gmt"), "find_motifs": False}
    settings["signal_regions"] = {"mine": str(directory / "regions.bed")}
    return {key: str(directory / name) for key, name in reference.items()}, settings


@pytest.fixture(scope="module")
def study(directory):
    reference, settings = build_settings(directory)
    return peakdriver.analyse_study(directory / "libraries.csv", **reference, **settings)


def test_anndata_holds_the_counts_and_both_tables(study, tmp_path):
    study.write_anndata(tmp_path / "counts.h5ad")
    with h5py.File(tmp_path / "counts.h5ad") as file:
        assert file.attrs["encoding-type"] == "anndata"
        assert file["X"][:].T.tolist() == study.counts[list(DEPTHS)].to_numpy().tolist()
        assert file["obs/_index"].asstr()[:].tolist() == list(DEPTHS)
        assert file["var/_index"].asstr()[:].tolist() == study.counts["peak"].tolist()
        genes = file["var/gene/categories"].asstr()[:][file["var/gene/codes"][:]]
        assert genes.tolist() == study.annotate_peaks()["gene"].tolist()


def test_tracks_and_profiles_are_scaled_by_the_size_factor(study, tmp_path):
    study.write_tracks(tmp_path)
    summits = study.consensus.summits
    heights = [
        pybigtools.open(str(tmp_path / f"{name}.bw"))
        .values("chr1", 0, summits.max() + 1, fillna=0)[summits]
        .mean()
        for name in ("A1", "A2")
    ]
    assert heights[1] == pytest.approx(heights[0], rel=0.05)
    profiles = study.measure_signal_profiles().set_index(["regions", "library", "distance"])[
        "coverage"
    ]
    assert profiles["peaks", "A2", 0] == pytest.approx(heights[1], rel=0.1)
    assert profiles["mine"]["A2"].idxmax() == -500


def test_a_method_without_its_reference_names_the_argument(study):
    bare = type(study)(**vars(study) | {"annotations": study.annotations._replace(tss=None)})
    with pytest.raises(InputError, match="Pass genes to analyse_study"):
        bare.annotate_peaks()


def test_the_workflow_gives_the_same_tables_and_reports_the_planted_enrichments(directory, study):
    reference, settings = build_settings(directory)
    entry = {"libraries": "libraries.csv", "contrasts": {"b_vs_a": ["condition", "B", "A"]}}
    config = {"reference": reference, "samples": "samples.yaml"}
    (directory / "samples.yaml").write_text(yaml.safe_dump({"studies": {"s": entry | settings}}))
    (directory / "config").mkdir()
    (directory / "config/config.yaml").write_text(yaml.safe_dump(config))
    subprocess.run(
        [sys.executable, "-m", "peakdriver", "run", "--cores", "1"], cwd=directory, check=True
    )

    results, contrast = directory / "results/studies/s", study.test_contrast("condition", "B", "A")
    tables = {
        "annotation": study.annotate_peaks(),
        "signal_profiles": study.measure_signal_profiles(),
        "contrasts/b_vs_a/motif_enrichment": study.test_motifs(contrast),
        "contrasts/b_vs_a/gene_set_enrichment": study.test_gene_sets(contrast),
    }
    for stem, table in tables.items():
        actual, expected = (
            item.select_dtypes("number").astype(float)
            for item in (read_result(results / f"{stem}.tsv"), table)
        )
        pd.testing.assert_frame_equal(actual, expected, rtol=1e-3)
    section = read_json(directory / "work/report/studies/s.json")
    details = {finding["lead"]: finding["detail"] for finding in section["findings"]}
    assert details["Known motifs enriched in the gained peaks of b_vs_a:"] == "TF0."
    assert details["Gene sets enriched in the gained peaks of b_vs_a:"] == "first."
    stems = {path.stem for path in (directory / "results/figures/studies/s").iterdir()}
    assert {"pca", "correlation", "b_vs_a_ma", "b_vs_a_volcano", "changes", "signal_3"} <= stems
    resources = list(ElementTree.parse(results / "igv_session.xml").iter("Resource"))
    assert len(resources) == 7 and all((results / item.get("path")).is_file() for item in resources)
