"""What every script shares: its log, and one message instead of a traceback for bad input.

Scripts import this first, because it makes the library importable.
"""

import gc
import logging
import os
import resource
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

_ROOT = Path(__file__).resolve().parents[1]
_START_TIME = time.monotonic()
# A job that runs longer than this also logs its progress to the terminal.
QUIET_SECONDS = 10

# A conda environment has the library's dependencies, but not the library.
sys.path.append(str(_ROOT.parent if (_ROOT / "__init__.py").exists() else _ROOT / "workflow"))
# Sums split over threads round differently, and results must not depend on the core count.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
# Imports make many objects and little garbage, so collecting as often as usual only costs time.
gc.set_threshold(200_000)


@contextmanager
def job(snakemake: Any) -> Iterator[None]:
    """Log to the rule's file, and record the job's manifest.

    Beside Snakemake's own log, the terminal also gets warnings, and the progress of a slow job.
    """
    from peakdriver.errors import InputError
    from peakdriver.snakemake_support.job_logs import (
        FAILURE_MARKER,
        LOG_ONLY_VARIABLE,
        SUCCESS_MARKER,
    )
    from peakdriver.snakemake_support.manifests import record_manifest

    name = " ".join([snakemake.rule, *snakemake.wildcards])
    terminal = logging.StreamHandler()
    terminal.setFormatter(logging.Formatter("%(job)s: %(message)s", defaults={"job": name}))
    terminal.addFilter(
        lambda record: (
            record.levelno < logging.ERROR
            and (record.levelno > logging.INFO or time.monotonic() - _START_TIME > QUIET_SECONDS)
        )
    )
    file = logging.FileHandler(snakemake.log[0], "w", "utf-8")
    logging.basicConfig(handlers=[file], format="%(asctime)s %(levelname)s %(message)s")
    log = logging.getLogger("peakdriver")
    log.setLevel(logging.INFO)
    if not (is_log_only := LOG_ONLY_VARIABLE in os.environ):
        log.addHandler(terminal)
    log.info("started")
    try:
        with record_manifest(snakemake.params, snakemake.input):
            yield
    except InputError as error:
        log.error("%s%s", FAILURE_MARKER, error)
        sys.exit(1 if is_log_only else f"Error: {error}")
    except Exception as error:
        log.exception("%s%s: %r. See %s", FAILURE_MARKER, name, error, snakemake.log[0])
        if is_log_only:
            sys.exit(1)
        raise
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = memory >> (20 if sys.platform == "darwin" else 10)
    log.info("%s%.1f s, using %d MB", SUCCESS_MARKER, time.monotonic() - _START_TIME, megabytes)
    # Spares a final garbage collection at exit.
    gc.freeze()
