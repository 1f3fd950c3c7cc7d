import errno
import os
from pathlib import Path

import pytest
from running import read_directory_contents

from peakdriver.errors import InputError
from peakdriver.io.output_directory import MANIFEST_NAME, replace_outputs
from peakdriver.io.text import create_binary

BIGWIG = b"\x26\xfc\x8f\x88"
RELEASE_0_2_FILES = {
    "qc.json": b'{\n "shape": "sites",\n "fragment_length": 200\n}',
    "sites.tsv": b"chrom\tposition\tci_low\tci_high\tisland\n",
    "peaks.broadPeak": b"",
    "coverage.bw": BIGWIG,
    "cpm.bw": BIGWIG,
    "enrichment.bw": BIGWIG,
}


def write_files(directory, files):
    for name, data in files.items():
        with create_binary(directory / name) as handle:
            handle.write(data)


def write_outputs(directory, files, **options):
    with replace_outputs(directory, **options) as staging:
        write_files(staging, files)


def read_files(directory):
    files = {str(path): data for path, data in read_directory_contents(directory).items()}
    return {name: data for name, data in files.items() if name != MANIFEST_NAME}


def test_stale_outputs_are_removed_and_other_files_stay(tmp_path):
    write_outputs(tmp_path, {"a": b"1", "tracks/stale": b"1", "edited": b"1"})
    write_files(tmp_path, {"notes": b"mine", "edited": b"mine"})
    write_outputs(tmp_path, {"a": b"2"})
    assert read_files(tmp_path) == {"a": b"2", "notes": b"mine", "edited": b"mine"}


@pytest.mark.parametrize("earlier_files", [{}, {"a": b"1"}, {"a": b"1", "b": b"1"}])
def test_a_users_file_is_never_overwritten(tmp_path, earlier_files):
    write_outputs(tmp_path, earlier_files)
    (tmp_path / "b").write_bytes(b"mine")
    before = read_directory_contents(tmp_path)
    with pytest.raises(InputError, match=r"/b: .*not as peakdriver wrote it"):
        write_outputs(tmp_path, {"a": b"2", "b": b"2"})
    assert read_directory_contents(tmp_path) == before


@pytest.mark.parametrize("name", ["a", "other"])
def test_an_input_is_neither_replaced_nor_removed(tmp_path, name):
    write_outputs(tmp_path / "out", {"a": b"1"})
    (tmp_path / "link").symlink_to(tmp_path / "out" / "a")
    with pytest.raises(InputError, match="is an input"):
        write_outputs(tmp_path / "out", {name: b"2"}, input_paths=[tmp_path / "link"])
    assert read_files(tmp_path / "out") == {"a": b"1"}


def test_a_full_disk_names_the_file_and_changes_nothing(tmp_path):
    write_outputs(tmp_path, {"a": b"1", "b": b"1"})
    before = read_directory_contents(tmp_path)
    with pytest.raises(OSError, match="No space") as caught, replace_outputs(tmp_path) as staging:
        write_files(staging, {"a": b"2"})
        with create_binary(staging / "b"):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    assert caught.value.filename == str(tmp_path / "b")
    assert read_directory_contents(tmp_path) == before


@pytest.mark.parametrize("rename_count", range(1, 6))
def test_an_interrupt_after_any_rename_restores_the_old_files(tmp_path, monkeypatch, rename_count):
    write_outputs(tmp_path, {"a": b"1", "b": b"1"})
    replace, renamed = Path.replace, []

    def replace_then_interrupt(source, target):
        renamed.append(replace(source, target))
        if len(renamed) == rename_count:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), replace_outputs(tmp_path) as staging:
        write_files(staging, {"a": b"2", "c": b"2"})
        monkeypatch.setattr(Path, "replace", replace_then_interrupt)
    assert read_files(tmp_path) == {"a": b"1", "b": b"1"}
    write_outputs(tmp_path, {"a": b"3"})
    assert read_files(tmp_path) == {"a": b"3"}


def test_outputs_without_a_manifest_are_recognised_by_their_headers(tmp_path):
    write_files(tmp_path, RELEASE_0_2_FILES | {"regions.tsv": b"mine"})
    with pytest.raises(InputError, match=r"regions\.tsv"):
        write_outputs(tmp_path, {"regions.tsv": b"2"})
    write_outputs(tmp_path, {"sites.tsv": b"2"})
    assert read_files(tmp_path) == {"sites.tsv": b"2", "regions.tsv": b"mine"}


def test_a_lone_track_without_a_manifest_is_the_users(tmp_path):
    write_files(tmp_path, {name: RELEASE_0_2_FILES[name] for name in ("qc.json", "coverage.bw")})
    write_outputs(tmp_path, {"qc.json": b"2"})
    assert read_files(tmp_path) == {"qc.json": b"2", "coverage.bw": BIGWIG}
