"""Run Snakemake in this process, with this package's logger and executor plugins."""

import io
import logging
import os
import re
import shutil
import sys
from collections.abc import Sequence
from contextlib import redirect_stderr
from typing import Any

from snakemake.cli import args_to_api, parse_args
from snakemake.logging import logger
from snakemake_interface_executor_plugins.registry import ExecutorPluginRegistry
from snakemake_interface_logger_plugins.registry import LoggerPluginRegistry

from peakdriver.errors import suggest_name
from peakdriver.paths import ROOT
from peakdriver.snakemake_support import executor_plugin, logger_plugin
from peakdriver.snakemake_support.job_logs import LOG_ONLY_VARIABLE

TARGETS = ["all", "peaks", "selection"]
_PLUGIN_NAME = "peakdriver"


def run_snakemake(arguments: Sequence[str], *, can_fork: bool, verbose: bool) -> bool:
    """Run the workflow in the working directory.

    Args:
        arguments: Snakemake's command-line arguments.
        can_fork: Whether the fork server is running.
        verbose: Show Snakemake's own log instead of the progress display.

    Returns:
        Whether Snakemake succeeded.
    """
    parser, options = _parse_arguments(arguments)
    if options.executor == "slurm" and not options.dryrun:
        _validate_slurm_account(options)
    needs_full_log = (
        verbose
        or options.dryrun
        or options.quiet is not None
        or options.debug_dag
        or options.logger
        or options.printshellcmds
    )
    if not needs_full_log:
        os.environ[LOG_ONLY_VARIABLE] = "1"
        LoggerPluginRegistry().register_plugin(_PLUGIN_NAME, logger_plugin)
        options.logger = [_PLUGIN_NAME]
    deploys_software = (
        options.software_deployment_method
        or options.use_conda
        or options.use_apptainer
        or options.use_envmodules
    )
    if can_fork and options.executor in (None, "local") and not deploys_software:
        ExecutorPluginRegistry().register_plugin(_PLUGIN_NAME, executor_plugin)
        options.executor = _PLUGIN_NAME
    logger.addFilter(_report_unknown_target)
    return args_to_api(options, parser)


def _parse_arguments(arguments: Sequence[str]) -> tuple[Any, Any]:
    """Return Snakemake's parser and options, without its notice of which profile it uses."""
    try:
        with redirect_stderr(io.StringIO()) as messages:
            return parse_args(["--snakefile", str(ROOT / "workflow" / "Snakefile"), *arguments])
    except SystemExit as exit_request:
        # The error comes after a page of usage.
        sys.exit(exit_request.code and messages.getvalue().rpartition(": error: ")[2].strip())
    except Exception as error:
        sys.exit(str(error))


def _validate_slurm_account(options: Any) -> None:
    """The Slurm plugin calls sacct to guess an account, and hangs if there is no such command."""
    has_account = "slurm_account" in (options.default_resources or {})
    if not has_account and not shutil.which("sacct"):
        sys.exit("Slurm's sacct is not installed here. Set slurm_account in the Slurm profile.")


def _report_unknown_target(record: logging.LogRecord) -> bool:
    """A log filter that replaces Snakemake's MissingRuleException with one line."""
    match = re.search(r"No rule to produce (.*?)( \(if you use|\.?$)", str(record.msg), re.M)
    if match:
        print(f"{match[1]} is not a target. {suggest_name(match[1], TARGETS)}.", file=sys.stderr)
    return not match
