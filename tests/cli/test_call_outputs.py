import signal
import subprocess
import sys

import pytest
from running import peakdriver


def test_a_users_file_is_rejected_before_any_read_is_decoded(tmp_path):
    (tmp_path / "regions.tsv").write_text("mine")
    output = peakdriver(tmp_path, "call", "absent.bam", "--out", ".", fails=True)
    assert output.startswith("regions.tsv: an output has this name")


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("context", ["exit_on_interrupt", "unwind_on_interrupt"])
def test_a_signal_gives_one_line_and_leaves_no_temporary_file(tmp_path, context, signal_number):
    code = f"""
import signal, tempfile
from peakdriver.cli.interrupts import {context}
signal.signal(signal.SIGINT, signal.default_int_handler)
tempfile.tempdir = "."
with {context}(), tempfile.TemporaryDirectory():
    signal.raise_signal({int(signal_number)})
"""
    result = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True)
    assert (result.returncode, result.stderr) == (128 + signal_number, b"Interrupted.\n")
    assert not list(tmp_path.iterdir())
