import sys
from pathlib import Path

import yaml
from running import peakdriver, read_directory_contents, run_command

from peakdriver.config.peaks import PeakSettings
from peakdriver.io.output_directory import MANIFEST_NAME

READS = ["data/factor_1.bam", "data/factor_2.bam", "--control", "data/input.bam"]


def test_call_writes_the_workflows_tables(demo, tmp_path):
    tmp_path /= "factor"
    sample = yaml.safe_load((demo / "config" / "samples.yaml").read_text())["chip"]["factor"]
    options = [f"--region={region}" for region in sample["regions"]]
    options += ["--fasta", "data/genome.fa.gz", "--genes", "data/genes.gtf.gz", "--out", tmp_path]
    output = peakdriver(demo, "call", *READS, *options)
    actual, expected = (
        read_directory_contents(tmp_path),
        read_directory_contents(demo / "results" / "peaks" / "factor"),
    )
    tables = {name for name in expected if name.suffix != ".bw"}
    assert set(actual) == {*tables, Path(MANIFEST_NAME)}
    assert [name.name for name in tables if actual[name] != expected[name]] == []
    sites = (tmp_path / "sites.tsv").read_text().count("\n") - 1
    assert f"{sites:,} sites" in output


def test_every_setting_is_an_option_and_is_checked(demo, tmp_path):
    text = peakdriver(demo, "call", "--help")
    assert all(f"--{key.replace('_', '-')} " in text for key in PeakSettings.model_fields)
    output = peakdriver(demo, "call", *READS, "--profile", "gama", "--out", tmp_path, fails=True)
    assert output.startswith("peakdriver call: profile is 'gama'. Make it learned or gamma")


def test_the_public_names_load_nothing_until_they_are_used(tmp_path):
    code = (
        "import sys, peakdriver\n"
        "assert not {'numpy', 'yaml', 'snakemake'} & set(sys.modules)\n"
        "assert all(getattr(peakdriver, name).__name__ == name for name in peakdriver.__all__)\n"
        "assert not hasattr(peakdriver, 'misspelt')"
    )
    run_command(tmp_path, sys.executable, "-c", code)
