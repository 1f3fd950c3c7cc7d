"""Run scripts in forks of one process that has imported the numerical libraries.

A new interpreter takes about a second to import them, which is most of a small job's time.
"""

import multiprocessing
import os
import runpy
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing import connection, forkserver, resource_tracker
from pathlib import Path
from typing import Any

import psutil

_CONTEXT = multiprocessing.get_context("forkserver")
# Starting a process also reaps the others. An exit code can be read only once, and a second
# thread that tried at the same time would report 255.
_REAP_LOCK = threading.Lock()


@contextmanager
def start_fork_server() -> Iterator[bool]:
    """Start the server for the duration of the block, and yield whether it is running."""
    # As in scripts/job.py, which runs too late for libraries that are already imported.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    _CONTEXT.set_forkserver_preload(["peakdriver.snakemake_support.preload"])
    # The server would start the resource tracker, which must not be taken for it below.
    resource_tracker.ensure_running()
    earlier_children = set(psutil.Process().children())
    try:
        forkserver.ensure_running()
    except OSError:
        # Its socket cannot be created under a very long TMPDIR. Jobs then start as usual.
        yield False
        return
    new_children = set(psutil.Process().children()) - earlier_children
    try:
        yield True
    finally:
        # Otherwise it would finish its imports after a run that had nothing to do.
        for server in new_children:
            server.terminate()


def run_script(script: str, snakemake: Any) -> None:
    """Run a rule's script in a fork, and wait for it.

    Args:
        script: The script's absolute path.
        snakemake: The object that the script reads as its global `snakemake`.

    Raises:
        subprocess.CalledProcessError: The script failed.
    """
    environment = dict(os.environ, TMPDIR=str(snakemake.resources.tmpdir))
    process = _CONTEXT.Process(target=_execute_script, args=(script, snakemake, environment))
    with _REAP_LOCK:
        process.start()
    connection.wait([process.sentinel])
    with _REAP_LOCK:
        process.join()
    if process.exitcode:
        raise subprocess.CalledProcessError(process.exitcode, script)


def _execute_script(script: str, snakemake: Any, environment: dict[str, str]) -> None:
    os.environ.update(environment)
    sys.path.append(str(Path(script).parent))
    try:
        runpy.run_path(script, {"snakemake": snakemake}, run_name="__main__")
    except KeyboardInterrupt:
        raise SystemExit(128 + signal.SIGINT) from None
