import gzip
import json
import os
import re
import shutil
import sys

import pytest
import yaml
from running import list_logged_rules, peakdriver, replace_in_file, run_command

from peakdriver.config.loading import load_project, read_config
from peakdriver.io.tables import read_result
from peakdriver.paths import ROOT

pytestmark = pytest.mark.slow
SNAKEMAKE = [sys.executable, "-m", "snakemake"]


def write_example_project(directory):
    """Uncomment every line of `init`'s example, and create its files empty."""
    peakdriver(directory, "init")
    for name in ("config.yaml", "samples.yaml"):
        path = directory / "config" / name
        path.write_text(re.sub(r"(?m)^( *)# (?=[ a-z])", r"\1", path.read_text()))
        for file in re.findall(r"\w+\.(?:bam|bed|tsv|meme|gmt|\w+\.gz)", path.read_text()):
            (directory / file).touch()
    (directory / "libraries.csv").write_text(
        "library,reads,batch,condition\na1,rep1.bam,x,A\nb1,treated1.bam,x,B\nb2,treated2.bam,y,B\n"
    )


def test_init_never_overwrites_and_its_example_is_valid(tmp_path, monkeypatch):
    peakdriver(tmp_path, "init")
    assert "nothing to do" in peakdriver(tmp_path, "run", fails=True)
    write_example_project(tmp_path)
    assert "Kept" in peakdriver(tmp_path, "init")
    assert "already holds a project" in peakdriver(tmp_path, "demo", ".", fails=True)
    monkeypatch.chdir(tmp_path)
    config = read_config("config/config.yaml")
    project = load_project(config)
    assert list(project.chip) == ["ctcf", "ctcf_treated"]
    assert list(project.cohorts) == ["luad", "lusc"]
    assert project == load_project({key: config[key] for key in ("samples", "reference")})


def test_check_lists_every_problem_at_once(project):
    assert "No problems" in peakdriver(project, "check")
    bam = project / "data" / "input.bam"
    bam.write_bytes(bam.read_bytes()[:100_000])
    (project / "data" / "factor_2.bam").unlink()
    (project / "data" / "tumours.maf.gz").write_bytes(gzip.compress(b"Chromosome\tPosition\n"))
    replace_in_file(project / "config" / "samples.yaml", "[age, sex]", "[agee]")
    lines = peakdriver(project, "check", fails=True).splitlines()
    # The sheet and the study's table both list the missing file.
    causes = [*["factor_2.bam' does not exist"] * 2, "truncated", "Reference_Allele", "meant age"]
    assert [cause in line for cause, line in zip(causes, lines, strict=True)] == [True] * 5


def test_check_reads_depth_and_exclude(project):
    sheet_path = project / "config" / "samples.yaml"
    sheet = yaml.safe_load(sheet_path.read_text())
    sheet["cohorts"]["tumours"] |= {"depth": "depth.tsv", "exclude": "exclude.tsv"}
    sheet_path.write_text(yaml.safe_dump(sheet))
    (project / "depth.tsv").write_text("gene\tdepth\nA\tdeep\n")
    (project / "exclude.tsv").write_text("chr\tpos\tref\talt\nchr1\tten\tA\tC\n")
    depth_error, exclude_error = peakdriver(project, "check", fails=True).splitlines()
    assert "depth.tsv" in depth_error and "'deep'" in depth_error
    assert "exclude.tsv" in exclude_error


def test_a_failed_job_shows_its_cause_and_leaves_no_output(project):
    maf = project / "data" / "tumours.maf.gz"
    maf.write_bytes(gzip.compress(gzip.decompress(maf.read_bytes()).replace(b"chr1", b"chr2"), 1))
    output = peakdriver(project, "run", "selection", fails=True)
    assert re.search(r"Error: data/tumours.maf.gz: .*another build", output[-900:])
    assert len(output.splitlines()) < 10
    assert not (project / "results" / "selection" / "tumours" / "mutations.tsv.gz").exists()
    assert [path.name for path in (project / "results" / "provenance").iterdir()] == ["peaks.json"]


def test_the_demo_ends_with_its_findings_within_forty_lines(demo):
    output = (demo / "terminal.txt").read_text()
    assert len(output.splitlines()) <= 40
    assert re.search(r"steps.*\nFindings\n.*binding sites.*The report is \S+html\n$", output, re.S)


def test_a_target_ends_with_its_own_findings(project):
    output = peakdriver(project, "run", "selection")
    genes = read_result(project / "results" / "selection" / "tumours" / "genes.tsv")
    selected = genes["gene"][genes["q"] <= 0.1]
    assert f"tumours: {len(selected)} genes under selection (q ≤ 0.1): {selected[0]}" in output


def test_a_mistyped_target_gets_one_line(project):
    output = peakdriver(project, "run", "peak", fails=True)
    assert output == "peak is not a target. Perhaps you meant peaks.\n"


def test_a_home_that_cannot_be_written_does_not_stop_a_run(project):
    (project / "home").touch()
    environment = {name: value for name, value in os.environ.items() if "XDG" not in name}
    output = peakdriver(project, "run", env=environment | {"HOME": str(project / "home")})
    assert "Nothing to be done" in output


def test_a_configfile_takes_nothing_from_the_default_one(project):
    (project / "other.yaml").write_text("samples: sheet.yaml\n")
    (project / "sheet.yaml").write_text("chip: {a: {reads: data/input.bam}}\n")
    replace_in_file(project / "config" / "config.yaml", "seed: 1", "misspelt: 1")
    assert "misspelt is not a known key" in peakdriver(project, "run", "-n", fails=True)
    assert "pack_genome" not in peakdriver(project, "run", "-n", "--configfile", "other.yaml")


def test_the_root_snakefile_has_the_default_target(project):
    (project / "results" / "report.html").unlink()
    assert list_logged_rules(run_command(project, *SNAKEMAKE, "-n", "-s", ROOT / "Snakefile")) == {
        "write_report"
    }


def test_as_a_module_with_a_prefix_and_reads_from_the_users_own_rule(demo, tmp_path):
    shutil.copytree(demo / "data", tmp_path / "data")
    sample = {"reads": [f"results/aligned/factor_{n}.bam" for n in (1, 2)]}
    sample["control"] = "data/input.bam"
    cohort = {"mutations": "results/aligned/tumours.maf.gz", "peaks": "factor"}
    sheet = {"chip": {"factor": sample}, "cohorts": {"tumours": cohort}}
    (tmp_path / "sheet.yaml").write_text(yaml.dump(sheet))
    config = read_config(demo / "config" / "config.yaml") | {"samples": "sheet.yaml"}
    (tmp_path / "Snakefile").write_text(
        "rule align:\n    input: 'data/{name}'\n    output: 'results/aligned/{name}'\n"
        "    shell: 'cp {input} {output}'\n\n"
        f"module sites:\n    snakefile: {str(ROOT / 'workflow' / 'Snakefile')!r}\n"
        f"    config: {config}\n    prefix: 'study'\n\n"
        "use rule * from sites as sites_*\n"
    )
    command = [*SNAKEMAKE, "sites_peaks", "sites_selection", "--cores", "2"]
    run_command(tmp_path, *command)
    for table in ("results/peaks/factor/sites.tsv", "results/selection/tumours/regulatory.tsv"):
        assert (tmp_path / "study" / table).read_bytes() == (demo / table).read_bytes()
    shutil.rmtree(tmp_path / ".snakemake")
    replace_in_file(tmp_path / "sheet.yaml", "peaks:", "site_window: 50\n    peaks:")
    planned_rules = list_logged_rules(run_command(tmp_path, *command, "--dry-run"))
    assert "sites_assign_sites" in planned_rules
    assert not planned_rules & {"align", "sites_read_alignments", "sites_annotate_mutations"}


def test_a_module_prefix_moves_none_of_the_users_files(tmp_path):
    write_example_project(tmp_path)
    sheet = yaml.safe_load((tmp_path / "config" / "samples.yaml").read_text())
    sheet["chip"]["ctcf"]["known_sites"] = "panel.bed"
    scores = {"scores": {"cadd": {"file": "luad.tsv"}}}
    paths = {"sequenced": "luad.tsv", "genes": "genes.tsv", "tracks": {"timing": "panel.bed"}}
    sheet["cohorts"]["luad"] |= paths | {"weights": scores, "peaks": ["ctcf", "panel.bed"]}
    (tmp_path / "config" / "samples.yaml").write_text(yaml.dump(sheet))
    (tmp_path / "Snakefile").write_text(
        f"module sites:\n    snakefile: {str(ROOT / 'workflow' / 'Snakefile')!r}\n"
        "    config: {}\n    prefix: 'study'\n\nuse rule * from sites as sites_*\n"
    )
    output = run_command(tmp_path, *SNAKEMAKE, "sites_all", "--dry-run")
    assert "sites_write_report" in list_logged_rules(output)
    assert set(re.findall(r"study/(\w+)", output)) == {"results", "work", "logs"}


def test_provenance_waits_for_a_file_that_is_requested_beside_a_target(project):
    track = "results/peaks/factor/cpm.bw"
    for path in (project / track).parent.glob("*.bw"):
        path.unlink()
    output = peakdriver(project, "run", "peaks", track, "--dry-run")
    assert track in re.search(r"rule record_provenance:\n *input: (.*)", output)[1]


def test_snakemakes_own_report(project):
    peakdriver(project, "run", "--report", "own.html")
    assert "rootogram" in (project / "own.html").read_text()


def test_provenance_names_settings_code_and_inputs(demo):
    record = json.loads((demo / "results" / "provenance" / "selection.json").read_text())
    assert record["settings"]["cohorts"]["tumours"]["settings"]["model"] == "driver"
    assert {"annotate_mutations", "test_differential"} <= set(record["code"])
    assert "data/tumours.maf.gz" in [file["path"] for file in record["inputs"] if file["sha256"]]


def test_the_conda_environment_has_the_pinned_versions():
    pinned = (ROOT / "envs" / "requirements.txt").read_text().split()
    environment = yaml.safe_load((ROOT / "envs" / "peakdriver.yaml").read_text())
    dependency_block = re.search(
        r"dependencies = \[(.*?)\n\]", (ROOT / "pyproject.toml").read_text(), re.S
    )
    pins = environment["dependencies"][-1]["pip"]
    assert set(pins) <= set(pinned)
    assert [pin.split("==")[0] for pin in pins] == re.findall(r'"([\w-]+)', dependency_block[1])
