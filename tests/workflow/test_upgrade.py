"""What each release made or documented still works. Its code comes from the git history."""

import io
import json
import os
import re
import shutil
import subprocess
import tarfile

import pytest
from running import peakdriver, skip_unless_ci

from peakdriver.paths import ROOT

RELEASE_COMMITS = {"0.1.0": "62a6a2b", "0.2.0": "07e06e7"}
SHEET = """
cohorts:
  tumours:
    mutations: data/tumours.maf.gz
    phenotypes: data/phenotypes.tsv
    tests:
      subtype: {phenotype: subtype, adjust_for: [age, sex]}
"""


@pytest.fixture(scope="module", params=RELEASE_COMMITS)
def release_directory(request, tmp_path_factory):
    commit = RELEASE_COMMITS[request.param]
    archive = subprocess.run(["git", "-C", ROOT, "archive", commit], capture_output=True)
    if archive.returncode:
        skip_unless_ci(f"commit {commit} is not in this copy's history")
    directory = tmp_path_factory.mktemp("release")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(directory, filter="data")
    return directory


def test_a_project_of_the_release_reruns_and_its_work_files_are_rebuilt(
    release_directory, demo, tmp_path
):
    shutil.copytree(demo / "data", tmp_path / "data")
    shutil.copytree(release_directory / "config", tmp_path / "config")
    (tmp_path / "config" / "samples.yaml").write_text(SHEET)
    reference = "reference={fasta: data/genome.fa.gz, genes: data/genes.gtf.gz}"
    tumours, test = (
        f"results/selection/tumours/{name}"
        for name in ("tumours.tsv", "differential/subtype/test.json")
    )
    release_environment = os.environ | {"PYTHONPATH": str(release_directory / "workflow")}
    peakdriver(tmp_path, "run", tumours, "--config", reference, env=release_environment)
    cohort_file = tmp_path / "work" / "selection" / "tumours" / "cohort.arrays"
    assert not cohort_file.read_bytes().startswith(b"ARROW1")
    peakdriver(tmp_path, "run", test, "--config", reference)
    assert cohort_file.read_bytes().startswith(b"ARROW1")
    # Of 300 tumours, one is a hypermutator.
    assert json.loads((tmp_path / test).read_text())["levels"] == {"0": 150, "1": 149}
    assert (tmp_path / tumours).read_bytes() == (demo / tumours).read_bytes()


def test_the_python_examples_of_the_release_still_work(release_directory, project, monkeypatch):
    monkeypatch.chdir(project)
    page, namespace = (release_directory / "docs" / "python.md").read_text(), {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.S)), namespace)
    assert len(namespace["sites"]) > 800
    assert (namespace["differential"]["q"] < 0.1).sum() == 3


def test_the_names_in_the_prose_of_the_python_page_still_work(demo):
    from peakdriver.io.contigs import contig_of, position_of, to_locus
    from peakdriver.selection.cohort import Cohort
    from peakdriver.selection.reference import CodingReference

    assert len(Cohort.load(demo / "work/selection/tumours/cohort.arrays").tumours) == 299
    assert len(CodingReference.load(demo / "work/coding.arrays").genes) == 300
    assert (contig_of(to_locus(2, 5)), position_of(to_locus(2, 5))) == (2, 5)
