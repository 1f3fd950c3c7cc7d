"""A Snakemake logger plugin that shows a run's progress, and keeps its warnings for the end."""

import logging
import re
import sys
import time
from dataclasses import dataclass, field
from typing import Any

from snakemake_interface_logger_plugins.base import LogHandlerBase
from snakemake_interface_logger_plugins.common import LogEvent

from peakdriver.caches import COMPILATION_NOTICE, is_numba_cache_empty

# Output that is not a terminal gets this many progress lines.
PROGRESS_LINE_COUNT = 4


@dataclass
class RunState:
    """What Snakemake's log has said so far."""

    has_started: bool = False
    has_failed_job: bool = False
    is_interrupted: bool = False
    job_count: int = 0
    warnings: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


# Snakemake creates the handler, so `peakdriver run` reads its outcome from here.
RUN_STATE = RunState()


class LogHandler(LogHandlerBase):
    """Replaces Snakemake's stream handler. Commands that run no job print as usual."""

    writes_to_stream = True
    writes_to_file = False
    has_filter = False
    has_formatter = False
    needs_rulegraph = False

    def __post_init__(self) -> None:
        self._running_jobs: dict[int, str] = {}
        self._done_count = 0
        self._start_time = time.monotonic()
        self._progress: Any = None

    def emit(self, record: logging.LogRecord) -> None:
        """Update the display, or `RUN_STATE`, from one of Snakemake's log records."""
        event, details, text = getattr(record, "event", None), vars(record), str(record.msg)
        RUN_STATE.has_started |= event == LogEvent.WORKFLOW_STARTED
        if record.levelno == logging.WARNING:
            RUN_STATE.warnings.append(text.strip())
        elif not RUN_STATE.has_started:
            if not text.startswith("Assuming unrestricted shared filesystem"):
                print(self.format(record), file=sys.stderr)
        elif record.levelno >= logging.ERROR:
            RUN_STATE.has_failed_job |= event in (LogEvent.JOB_ERROR, LogEvent.GROUP_ERROR)
            RUN_STATE.errors.append(self.format(record).strip())
        elif event == LogEvent.RUN_INFO and "stats" in details:
            self._start_display(details["stats"]["total"])
        elif event == LogEvent.JOB_INFO:
            self._running_jobs[details["jobid"]] = _format_job_name(details)
        elif event == LogEvent.JOB_FINISHED:
            self._running_jobs.pop(details["job_id"], None)
        elif event == LogEvent.PROGRESS:
            self._record_progress(details["done"], details["total"])
        elif text.startswith("Terminating processes on user request"):
            RUN_STATE.is_interrupted = True
        self._update_display()

    def close(self) -> None:
        """Leave the last state of the display on the screen."""
        if self._progress:
            self._running_jobs.clear()
            self._update_display()
            self._progress.stop()
            self._progress = None
        super().close()

    def _start_display(self, job_count: int) -> None:
        RUN_STATE.job_count = job_count
        if is_numba_cache_empty():
            print(COMPILATION_NOTICE, file=sys.stderr)
        if not sys.stderr.isatty():
            print(f"Running {job_count} steps; logs/ has the details.", file=sys.stderr)
        elif not self._progress:
            self._progress = _create_progress_bar()
            self._progress.add_task("")
            self._progress.start()

    def _record_progress(self, done_count: int, job_count: int) -> None:
        previous_line, current_line = (
            PROGRESS_LINE_COUNT * count // job_count for count in (self._done_count, done_count)
        )
        self._done_count, RUN_STATE.job_count = done_count, job_count
        if current_line > previous_line and not self._progress:
            minutes, seconds = divmod(round(time.monotonic() - self._start_time), 60)
            print(f"{done_count} of {job_count} steps, {minutes}:{seconds:02d}", file=sys.stderr)

    def _update_display(self) -> None:
        if self._progress:
            self._progress.update(
                self._progress.task_ids[0],
                completed=self._done_count,
                total=RUN_STATE.job_count,
                description=", ".join(self._running_jobs.values()),
            )


def _create_progress_bar() -> Any:
    # Only a terminal needs rich.
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
    from rich.table import Column

    return Progress(
        BarColumn(bar_width=20),
        TextColumn("{task.completed} of {task.total} steps"),
        TimeElapsedColumn(),
        # Names come from the user, so they are not markup.
        TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True, ratio=1)),
        console=Console(stderr=True),
        expand=True,
        refresh_per_second=2,
    )


def _format_job_name(details: dict[str, Any]) -> str:
    # A decoded file's name ends in a hash.
    names = [re.sub(r"-[0-9a-f]{12}$", "", value) for value in details["wildcards"].values()]
    return " ".join([details["rule_name"], *names])
