"""Each shape's files, tracks and section of the report, against the reads themselves."""

import json

import numpy as np
import pandas as pd
import pybigtools
import pytest

from peakdriver.genomics.intervals import merge_intervals
from peakdriver.io.bed.sites import read_called_sites
from peakdriver.io.contigs import Contigs
from peakdriver.peaks.calling import call_peaks
from peakdriver.report.sample.section import describe_sample
from peakdriver.simulate.reads import draw_spaced_sites, simulate_landscape, simulate_library
from peakdriver.simulate.regions import Marks, simulate_marked_library

BASES, TSS_POSITIONS = 1_000_000, np.arange(1000, 1_000_000, 50_000)
GENOME = Contigs(["chr1"], np.array([BASES]))
LANDSCAPE = simulate_landscape(GENOME, altered=0)
POSITIONS, FOLD = draw_spaced_sites(GENOME, 10), 8
WIDTHS = {"regions": 1500, "domains": 20_000}


def simulate_chip(shape, seed):
    if shape == "sites":
        sites = np.append(POSITIONS, POSITIONS[0] + 120)
        return simulate_library(LANDSCAPE, background=20_000, sites=sites, site_reads=90, seed=seed)
    marks = Marks(POSITIONS, POSITIONS + WIDTHS[shape], np.full(len(POSITIONS), FOLD))
    return simulate_marked_library(LANDSCAPE, marks, fragments=20_000, seed=seed)


@pytest.fixture(scope="module", params=["sites", "regions", "domains"])
def sample(request, tmp_path_factory):
    shape, root = request.param, tmp_path_factory.mktemp("results")
    libraries = [simulate_chip(shape, seed) for seed in (1, 2)]
    paths = [root / f"{name}.bedpe" for name in ("first", "second", "input")]
    control = simulate_library(LANDSCAPE, background=40_000, seed=3)
    for library, path in zip([*libraries, control], paths, strict=True):
        library.write_bed(path, paired=True)
    row = '1\t.\tgene\t{0}\t{1}\t.\t+\t.\tgene_id "G{0}";\n'
    (root / "genes.gtf").write_text("".join(row.format(s + 1, s + 900) for s in TSS_POSITIONS))
    peaks = call_peaks(paths[:2], control=paths[2], genes=root / "genes.gtf", duplicates="remove")
    peaks.write(root / "peaks" / "a")
    spans = [np.unique([one.starts, one.starts + one.lengths], axis=1) for one in libraries]
    starts, ends = np.hstack(spans)
    return shape, peaks, root / "peaks" / "a", (starts, ends)


def test_regions_count_their_fragments_and_name_their_genes(sample):
    shape, peaks, _, (starts, ends) = sample
    regions, centres = peaks.regions, (starts + ends) // 2
    assert (peaks.qc["shape"], len(regions)) == (shape, len(POSITIONS))
    assert len(peaks.sites) == (len(POSITIONS) + 1 if shape == "sites" else 0)
    for row in regions.itertuples():
        assert row.start <= row.summit < row.end
        assert row.reads == ((centres >= row.start) & (centres < row.end)).sum()
        nearest = TSS_POSITIONS[np.abs(TSS_POSITIONS - row.summit).argmin()]
        assert (row.gene, row.gene_distance) == (f"G{nearest + 1}", row.summit - nearest)
    assert peaks.qc["frip"] == pytest.approx(regions["reads"].sum() / len(centres))
    if shape != "sites":
        assert regions["enrichment"].median() == pytest.approx(FOLD, rel=0.15)
        assert not {"nsc", "rsc"} & {check["name"] for check in peaks.qc["checks"]}


def test_each_shape_fills_its_own_encode_file(sample):
    shape, peaks, directory, _ = sample
    full, empty = ("broad", "narrow") if shape == "domains" else ("narrow", "broad")
    assert (directory / f"peaks.{empty}Peak").read_text() == ""
    table, summits, reproducible = (
        pd.read_csv(directory / name, sep="\t", header=None)
        for name in (f"peaks.{full}Peak", "summits.bed", "reproducible.narrowPeak")
    )
    assert table.shape == (peaks.qc[shape], 9 if shape == "domains" else 10)
    assert summits[1].tolist() == (reproducible[1] + reproducible[9]).tolist()
    assert summits[3].tolist() == table[3].tolist()
    row = json.loads((directory / "peakdriver_mqc.json").read_text())["data"]["a"]
    assert (row["shape"], row["peaks"]) == (shape, len(table))


def test_tracks_are_the_coverage_per_million_and_over_the_background(sample):
    shape, _, directory, (starts, ends) = sample
    edges = np.bincount(starts, minlength=BASES + 1) - np.bincount(ends, minlength=BASES + 1)
    first, last = starts.min(), ends.max()
    cpm, enrichment = (
        pybigtools.open(str(directory / name)).values("chr1", first, last, fillna=None)
        for name in ("cpm.bw", "enrichment.bw")
    )
    np.testing.assert_allclose(cpm, np.cumsum(edges)[first:last] * 1e6 / len(starts), rtol=1e-6)
    marked = np.zeros(len(cpm), bool)
    for position in POSITIONS - first:
        marked[position - 300 : position + WIDTHS.get(shape, 0) + 300] = True
    assert enrichment[~marked].mean() == pytest.approx(1, abs=0.1)
    if shape == "domains":
        assert enrichment[marked].mean() == pytest.approx(FOLD, rel=0.15)


def test_a_cohort_gets_every_base_of_the_regions(sample):
    shape, peaks, directory, _ = sample
    files = directory / "sites.tsv", directory / "contigs.tsv"
    intervals = read_called_sites(*files, GENOME, regions=directory / "regions.tsv")
    if shape == "sites":
        assert intervals["centre"].tolist() == peaks.sites["position"].tolist()
        return
    assert (intervals["end"] - intervals["start"]).max() <= 1000
    covered = merge_intervals(intervals["start"].to_numpy(), intervals["end"].to_numpy())
    assert np.transpose(covered).tolist() == peaks.regions[["start", "end"]].to_numpy().tolist()


@pytest.mark.parametrize("sample", ["regions", "domains"], indirect=True)
@pytest.mark.slow
def test_the_report_suits_the_shape(sample):
    shape, peaks, directory, _ = sample
    settings = peaks.settings
    reads = {"chip": peaks.fragments, "control": peaks.tracks.control}
    section = describe_sample(directory.parents[1], "a", settings=settings, **reads)
    titles = {block["title"] for block in section.blocks}
    assert section.findings[0]["lead"].endswith(shape)
    assert f"called as {shape}, because" in section.blocks[0]["text"]
    assert {"Heat map of reads", "Distance to the nearest TSS", "Reads and calls"} <= titles
    assert "Read profile" not in titles
