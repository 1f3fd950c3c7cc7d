import shutil

import pytest
from running import peakdriver


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """A finished demo, which tests must not change."""
    directory = tmp_path_factory.mktemp("demo")
    (directory / "terminal.txt").write_text(peakdriver(directory, "demo", ".", "--cores", "2"))
    return directory


@pytest.fixture
def project(demo, tmp_path):
    """A copy of the finished demo, with its times and Snakemake's records."""
    return shutil.copytree(demo, tmp_path / "project")
