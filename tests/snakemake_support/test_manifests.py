import os

import pytest

from peakdriver.errors import InputError
from peakdriver.snakemake_support import manifests
from peakdriver.snakemake_support.manifests import (
    ManifestPlan,
    find_changed_inputs,
    read_manifest,
    record_manifest,
    validate_inputs_unchanged,
)


@pytest.fixture
def plan(tmp_path):
    (tmp_path / "input").write_bytes(b"a" * 100_000)
    (tmp_path / "provenance").touch()
    return ManifestPlan(
        str(tmp_path / "manifest"), [str(tmp_path / "input")], [str(tmp_path / "provenance")]
    )


@pytest.mark.parametrize("max_hashed_bytes", [10, 10**6], ids=["large", "small"])
def test_new_content_counts_as_a_change_and_a_copy_does_not(
    plan, tmp_path, monkeypatch, max_hashed_bytes
):
    monkeypatch.setattr(manifests, "MAX_HASHED_BYTES", max_hashed_bytes)
    with record_manifest({"manifest": plan}, plan.user_inputs):
        pass
    timestamps = (0, (tmp_path / "input").stat().st_mtime_ns)
    for byte, expected_paths in ((b"a", []), (b"b", plan.user_inputs)):
        (tmp_path / "new").write_bytes(byte * 100_000)
        os.utime(tmp_path / "new", ns=timestamps)
        (tmp_path / "new").replace(tmp_path / "input")
        assert find_changed_inputs(read_manifest(plan.path)) == expected_paths
    with pytest.raises(InputError, match="changed during the run"):
        validate_inputs_unchanged([plan.path])


def test_a_failed_job_leaves_neither_manifest_nor_provenance(plan, tmp_path):
    (tmp_path / "manifest").write_text("{}")
    with pytest.raises(KeyError), record_manifest({"manifest": plan}, plan.user_inputs):
        raise KeyError
    assert [path.name for path in tmp_path.iterdir()] == ["input"]
