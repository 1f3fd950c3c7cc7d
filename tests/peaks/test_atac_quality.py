import numpy as np
import pandas as pd
import pytest
from reads_in_memory import build_reads

from peakdriver.io.alignments import read_alignments
from peakdriver.io.contigs import Contigs
from peakdriver.io.gene_models.tss import TranscriptionStartSites
from peakdriver.peaks.calling import call_peaks
from peakdriver.peaks.fragments.build import make_fragments
from peakdriver.peaks.quality.atac import TSS_RADIUS, measure_atac_quality
from peakdriver.report.sample.quality import add_library_quality
from peakdriver.report.section import Section
from peakdriver.simulate.reads import Library

pytestmark = pytest.mark.slow

CONTIGS = Contigs(["chr1"], np.array([1_000_000]))
TSS_POSITIONS = np.arange(10_000, 990_000, 10_000)
STRANDS = np.resize([1, -1], len(TSS_POSITIONS))
TSS = TranscriptionStartSites(
    "genes", pd.DataFrame({"gene": "g", "chrom": "chr1", "strand": STRANDS, "tss": TSS_POSITIONS})
)


def simulate_atac(*, shift=(0, 0), promoter_count=100, hotspot=None):
    """Return pairs that each have one insertion at a preferred position, and those positions."""
    rng = np.random.default_rng(1)
    insertions = np.repeat(rng.integers(1000, 999_000, 10_000), 4)
    insertions = np.append(insertions, np.repeat(TSS_POSITIONS - 30 * STRANDS, promoter_count))
    if hotspot:
        insertions = np.append(insertions, rng.integers(hotspot, hotspot + 3000, 60_000))
    partners = insertions + rng.choice([-1, 1], len(insertions)) * rng.integers(
        40, 300, len(insertions)
    )
    starts = np.minimum(insertions, partners) - 4 + shift[0]
    ends = np.maximum(insertions, partners) + 5 + shift[1]
    library = Library(CONTIGS, starts, ends - starts, np.zeros(len(starts), bool), 30)
    return library, np.append(insertions, partners)


def measure_library(library, tss=TSS):
    reads = build_reads(library, paired=True)
    return measure_atac_quality(make_fragments([[reads]], duplicates="keep")[0], tss)


@pytest.mark.parametrize(
    ("shift", "is_shifted"), [((0, 0), False), ((4, -4), True), ((4, -5), True)]
)
def test_tss_enrichment_equals_a_plain_count_whether_or_not_ends_are_shifted(shift, is_shifted):
    library, insertions = simulate_atac(shift=shift)
    quality = measure_library(library)
    distances = np.abs((insertions[:, None] - TSS_POSITIONS) * STRANDS + 0.5)
    expected = 2 * np.sum(distances < 50) / np.sum((distances > 1900) & (distances < 2000))
    assert quality.tn5_shifted is is_shifted
    assert quality.tss_enrichment == pytest.approx(expected, rel=0.02)
    assert abs(quality.tss_profile.argmax() - TSS_RADIUS + 30) <= (shift[1] == -5)
    fraction = quality.to_dict()["nucleosome_free_fraction"]
    assert fraction == pytest.approx(np.mean(library.lengths < 100), abs=1e-4)


def test_an_artefact_at_one_tss_gives_no_enrichment():
    library, _ = simulate_atac(promoter_count=0, hotspot=TSS_POSITIONS[5] - 1500)
    assert measure_library(library).tss_enrichment == pytest.approx(1, abs=0.2)


def test_a_low_tss_enrichment_warns_and_is_plotted(tmp_path):
    rows = [
        f'chr1\tx\ttranscript\t{start + 1}\t{start + 500}\t.\t+\t.\tgene_id "g{start}";\n'
        for start in TSS_POSITIONS + 5000
    ]
    (tmp_path / "genes.gtf").write_text("".join(rows))
    simulate_atac()[0].write_bed(tmp_path / "atac.bedpe", paired=True)
    peaks = call_peaks(tmp_path / "atac.bedpe", assay="atac", genes=tmp_path / "genes.gtf")
    (check,) = [check for check in peaks.qc["checks"] if check["name"] == "tss_enrichment"]
    assert check["verdict"] == "warn" and check["value"] == pytest.approx(1, abs=0.3)
    section = Section("peaks", "x", tmp_path)
    add_library_quality(section, peaks.qc, peaks.regions)
    assert {"fragment_lengths", "tss_enrichment"} <= {
        p.stem for p in section.figure_directory.iterdir()
    }


@pytest.mark.parametrize(("name", "expected"), [("GL1", 25.3), ("GL2", 6.7), ("GL3", 13.6)])
def test_real_tss_enrichment_equals_an_independent_count(real_data, name, expected):
    directory = real_data / "studies/atac_qc"
    bed = pd.read_csv(directory / "hg19_chr1_tss.bed.gz", sep="\t", header=None)
    columns = {"gene": bed[3], "chrom": bed[0], "strand": np.where(bed[5] == "+", 1, -1)}
    tss = TranscriptionStartSites("genes", pd.DataFrame(columns | {"tss": bed[1]}))
    reads = read_alignments(directory / f"{name}.frag.bed.gz")
    quality = measure_atac_quality(make_fragments([[reads]], duplicates="keep")[0], tss)
    assert quality.tn5_shifted is False
    assert quality.tss_enrichment == pytest.approx(expected, rel=0.03)
