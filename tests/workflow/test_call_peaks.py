import yaml

from peakdriver.peaks.calling import call_peaks


def test_call_peaks_writes_the_workflow_s_files_byte_for_byte(demo, tmp_path, monkeypatch):
    monkeypatch.chdir(demo)
    tmp_path /= "factor"
    sample = yaml.safe_load((demo / "config" / "samples.yaml").read_text())["chip"]["factor"]
    call_peaks(**sample, fasta="data/genome.fa.gz", genes="data/genes.gtf.gz").write(tmp_path)
    expected = sorted((demo / "results" / "peaks" / "factor").glob("[!.]*"))
    assert sorted(path.name for path in tmp_path.glob("[!.]*")) == [path.name for path in expected]
    for path in expected:
        assert (tmp_path / path.name).read_bytes() == path.read_bytes(), path.name
