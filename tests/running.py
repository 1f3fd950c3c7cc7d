"""Run the command as a user does."""

import os
import re
import subprocess
import sys

import pytest

COMMAND = [sys.executable, "-m", "peakdriver"]


def run_command(directory, *command, fails=False, env=None):
    process = subprocess.run(
        command, cwd=directory, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    assert bool(process.returncode) == fails, process.stdout
    assert "Traceback" not in process.stdout, process.stdout
    return process.stdout


def peakdriver(directory, *arguments, **options):
    return run_command(directory, *COMMAND, *arguments, **options)


def list_logged_rules(output):
    """The rules in Snakemake's log. A dry run indents those of a group."""
    return set(re.findall(r"^ *(?:local)?rule (\w+):", output, re.MULTILINE)) - {"all"}


def skip_unless_ci(reason):
    """Skip a test that lacks a dependency, except in CI, which must run every test."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def replace_in_file(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def read_directory_contents(directory):
    return {p.relative_to(directory): p.read_bytes() for p in directory.rglob("*") if p.is_file()}
