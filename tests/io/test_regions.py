import numpy as np
import pytest

from peakdriver.errors import InputError
from peakdriver.io.bed.regions import read_bed
from peakdriver.io.bed.sites import read_called_sites, read_peaks
from peakdriver.io.contigs import Contigs


@pytest.mark.parametrize(
    ("rest", "centre"),
    [
        ("50 20 18 100", 1100),
        ("50 20 18 100 3.1 3.5 1000 2000 25 100 1000 1900 25 100", 1100),
        ("50 20 18 100 TP53", 1100),
        ("50 20 18 3 3 1000 2000 25 1000 1900 25", 1500),
        ("1000 2000 0 2 10,10, 0,990,", 1500),
    ],
)
def test_summits_of_narrowpeak_and_idr_but_not_of_bed12(tmp_path, rest, centre):
    (tmp_path / "peaks").write_text(f"chr1 1000 2000 . 0 . {rest}\n".replace(" ", "\t"))
    assert read_bed(tmp_path / "peaks")["centre"].tolist() == [centre]


def test_an_interval_list_counts_from_one(tmp_path):
    header = "".join(f"@SQ\tSN:chr{number}\tLN:900\n" for number in range(3000))
    (tmp_path / "panel").write_text(f"@HD\tVN:1.6\n{header}chr1\t101\t200\t+\tt1\n")
    assert read_bed(tmp_path / "panel").to_numpy().tolist() == [["chr1", 100, 200, "t1", "+", 150]]


@pytest.mark.parametrize(("length", "position"), [(900, 50), (0, 1500)])
def test_sites_of_another_genome_are_refused(tmp_path, length, position):
    genome = Contigs(["10"], np.array([1000]))
    (tmp_path / "contigs").write_text(f"chrom\tlength\nchr10\t{length}\n")
    row = f"chr10\t{position}\t{position}\t{position + 1}\n"
    (tmp_path / "sites").write_text(f"chrom\tposition\tci_low\tci_high\n{row}")
    with pytest.raises(InputError, match="different genome builds"):
        read_called_sites(tmp_path / "sites", tmp_path / "contigs", genome)
    (tmp_path / "peaks").write_text("chr10\t1500\t1600\n")
    with pytest.raises(InputError, match="different genome builds"):
        read_peaks(tmp_path / "peaks", genome)
