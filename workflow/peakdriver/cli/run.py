"""`peakdriver run`: the workflow, then a summary of its findings or the cause of its failure."""

import sys
import time
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from peakdriver.caches import configure_run_caches
from peakdriver.snakemake_support.fork_server import start_fork_server
from peakdriver.snakemake_support.job_logs import read_failures

if TYPE_CHECKING:
    from peakdriver.snakemake_support.job_graph import JobGraph
    from peakdriver.snakemake_support.logger_plugin import RunState


def run_workflow(arguments: Sequence[str]) -> bool:
    """Run the workflow in the working directory.

    Args:
        arguments: Snakemake's arguments. `--verbose` shows Snakemake's own log; given twice, it
            is also passed on.

    Returns:
        Whether the run succeeded.
    """
    start_time = time.time()
    configure_run_caches(Path.cwd())
    arguments = list(arguments)
    if verbose := "--verbose" in arguments:
        arguments.remove("--verbose")
    is_dry_run = not {"-n", "--dry-run", "--dryrun"}.isdisjoint(arguments)
    with nullcontext(False) if is_dry_run else start_fork_server() as can_fork:
        # Imported here, so that the server imports its libraries while Snakemake imports its own.
        from peakdriver.snakemake_support.job_graph import LOADED_GRAPHS
        from peakdriver.snakemake_support.launch import run_snakemake
        from peakdriver.snakemake_support.logger_plugin import RUN_STATE

        succeeded = run_snakemake(arguments, can_fork=can_fork, verbose=verbose)
    if not RUN_STATE.has_started:
        for warning in RUN_STATE.warnings:
            print(warning, file=sys.stderr)
    elif succeeded:
        _print_summary(LOADED_GRAPHS[-1], RUN_STATE)
    else:
        _print_failure(LOADED_GRAPHS[-1].directory / "logs", RUN_STATE, start_time)
    return succeeded


def _print_summary(graph: "JobGraph", state: "RunState") -> None:
    from peakdriver.cli.summary import summarise_run

    if not state.job_count:
        print("Nothing to be done: the results are up to date.")
    paths = [str(path) for job in graph.workflow.dag.jobs for path in [*job.output, *job.log]]
    existing_paths = [path for path in paths if (graph.directory / path).exists()]
    print(*summarise_run(graph.project, graph.directory, existing_paths, state.warnings), sep="\n")


def _print_failure(log_directory: Path, state: "RunState", start_time: float) -> None:
    if state.is_interrupted:
        print("Stopped. The same command goes on from here.", file=sys.stderr)
        return
    failures = read_failures(log_directory, since=start_time) if state.has_failed_job else None
    if failures is None or failures.truncated_logs or not failures.causes:
        # No job logged its own cause, so Snakemake's or the scheduler's message is the best.
        for error in dict.fromkeys(state.errors):
            print(error, file=sys.stderr)
    if failures is not None:
        print(failures, file=sys.stderr)
