import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time

from running import (
    COMMAND,
    list_logged_rules,
    peakdriver,
    read_directory_contents,
    replace_in_file,
    run_command,
)

from peakdriver.paths import ROOT

BOOKKEEPING = {"record_provenance", "write_report"}


def list_planned_rules(project):
    return list_logged_rules(peakdriver(project, "run", "--dry-run")) - BOOKKEEPING


def test_a_second_run_does_nothing(project):
    assert "Nothing to be done" in peakdriver(project, "demo", ".")


def test_the_selection_model_reruns_only_the_differential_tests(project):
    replace_in_file(project / "config" / "config.yaml", "model: driver", "model: mixture")
    rules = list_planned_rules(project)
    assert {"test_differential", "test_regulatory_differential", "draw_cohort"} <= rules
    assert not rules & {"read_alignments", "annotate_mutations", "fit_background", "test_genes"}
    assert "Nothing to be done" in peakdriver(project, "run", "peaks")


def test_without_snakemakes_records_an_edit_reruns_what_it_affects_and_no_more(project):
    shutil.rmtree(project / ".snakemake")
    sites = project / "results" / "peaks" / "factor" / "sites.tsv"
    before = sites.read_text().count("\n")
    replace_in_file(project / "config" / "config.yaml", "fdr: 0.05", "fdr: 1e-30")
    executed_rules = list_logged_rules(peakdriver(project, "run", "peaks", "--verbose"))
    assert not executed_rules & {"read_alignments", "scan_islands", "write_coverage"}
    assert 1 < sites.read_text().count("\n") < before
    # Provenance speaks for all of a sample's results, so those outside the target are renewed.
    assert {"draw_sample", "record_provenance"} <= executed_rules
    record = json.loads((project / "results" / "provenance" / "peaks.json").read_text())
    assert record["settings"]["chip"]["factor"]["settings"]["fdr"] == 1e-30


def test_an_input_replaced_by_one_of_the_same_size_and_date_is_read_again(project):
    table = project / "data" / "phenotypes.tsv"
    timestamps = table.stat().st_atime_ns, table.stat().st_mtime_ns
    table.write_bytes(table.read_bytes().replace(b"\t0\t", b"\t1\t", 1))
    os.utime(table, ns=timestamps)
    rules = list_planned_rules(project)
    assert {"annotate_mutations", "test_differential"} <= rules
    assert not rules & {"pack_genome", "read_alignments"}


def test_stale_results_of_renamed_items_are_named_and_kept(project):
    replace_in_file(project / "config" / "samples.yaml", "subtype: {", "renamed: {")
    shutil.copytree(project / "results/peaks/factor", project / "results/peaks/earlier")
    before = read_directory_contents(project / "results")
    output = peakdriver(project, "run", "peaks")
    listed_paths = re.search("provenance: (.*)\\. Delete", output)[1].split(", ")
    assert {"results/peaks/earlier", "results/selection/tumours/differential/subtype.tsv"} < {
        *listed_paths
    }
    assert all("earlier" in path or "subtype" in path for path in listed_paths)
    assert read_directory_contents(project / "results") == before


def test_adding_a_sample_leaves_the_others_alone(project):
    def read_mtimes():
        directories = ["work", "results/peaks", "results/selection", "results/figures"]
        files = [path for directory in directories for path in (project / directory).rglob("*")]
        files = [path for path in files if "manifests" not in path.parts]
        return {path: path.stat().st_mtime_ns for path in files if path.is_file()}

    before = read_mtimes()
    sample = "chip:\n  001: {reads: data/factor_1.bam, control: data/input.bam}\n"
    replace_in_file(project / "config" / "samples.yaml", "chip:\n", sample)
    assert "read_alignments" not in list_logged_rules(peakdriver(project, "run", "--verbose"))
    assert before.items() < read_mtimes().items()
    assert ">001</a>" in (project / "results" / "report.html").read_text()


def test_a_change_to_the_library_reruns_the_steps_that_use_it(project, tmp_path):
    for name in ("workflow", "scripts", "envs"):
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("__pycache__"))
    with (tmp_path / "workflow" / "peakdriver" / "report" / "section.py").open("a") as file:
        file.write("CHANGED = True\n")
    command = [sys.executable, "-m", "snakemake", "-n", "-s", tmp_path / "workflow" / "Snakefile"]
    rules = list_logged_rules(run_command(project, *command)) - BOOKKEEPING
    assert {"draw_sample", "draw_cohort"} <= rules
    assert all(step.startswith("draw_") for step in rules)


def test_a_killed_run_resumes_to_the_same_bytes_elsewhere_on_one_core(demo, tmp_path):
    directory = tmp_path / "étude 2"
    for name in ("config", "data"):
        shutil.copytree(demo / name, directory / name)
    process = subprocess.Popen(
        [*COMMAND, "run"], cwd=directory, stderr=subprocess.DEVNULL, start_new_session=True
    )
    log = directory / "logs" / "selection" / "tumours" / "fit_background.log"
    while not log.exists() and process.poll() is None:
        time.sleep(0.02)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    assert not (directory / "results" / "report.html").exists()
    peakdriver(directory, "run", "--unlock")
    peakdriver(directory, "run", "--cores", "1")
    expected_files, actual_files = (
        read_directory_contents(demo / "results"),
        read_directory_contents(directory / "results"),
    )
    assert [
        name
        for name in expected_files | actual_files
        if expected_files.get(name) != actual_files.get(name)
    ] == []
