"""The `peakdriver` command: its subcommands, and the summary at the end of a run."""

from peakdriver.cli.commands import main

__all__ = ["main"]
