"""The `peakdriver` command."""

import argparse
import atexit
import gc
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from peakdriver import __version__
from peakdriver.errors import InputError
from peakdriver.paths import ROOT

TEMPLATES = {
    "config.yaml": ROOT / "config" / "config.yaml",
    "samples.yaml": ROOT / "config" / "samples.yaml",
    "slurm/config.yaml": ROOT / "workflow" / "profiles" / "slurm" / "config.yaml",
}


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command with `arguments`, by default those of the process."""
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    # Imports make many objects and little garbage, so collecting as often as usual only costs time,
    # as does a final collection at exit.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    # argparse would reorder or swallow some of Snakemake's arguments, so it never sees them.
    forwarded_arguments: list[str] = []
    if arguments[:1] == ["run"]:
        run_and_exit(arguments[1:])
    if arguments[:1] == ["call"]:
        # Its options come from the settings models, which the other commands need not wait for.
        arguments, forwarded_arguments = arguments[:1], arguments[1:]
    if arguments[:1] == ["demo"] and not {"-h", "--help"} & set(arguments):
        parsed_count = 2 if arguments[1:] and not arguments[1].startswith("-") else 1
        arguments, forwarded_arguments = arguments[:parsed_count], arguments[parsed_count:]
    options = _build_parser().parse_args(arguments)
    try:
        if options.command == "init":
            write_templates(options.directory)
        elif options.command == "call":
            from peakdriver.cli.call import run_call

            run_call(forwarded_arguments)
        elif options.command == "compile":
            from peakdriver.cli.precompile import run_compile

            run_compile()
        elif options.command == "demo":
            run_demo(options.directory, forwarded_arguments)
        else:
            from peakdriver.cli.check import run_check

            run_check(options.configfile)
    except (InputError, OSError) as error:
        sys.exit(str(error))


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="peakdriver",
        description="Place ChIP-seq binding sites, and test genes and their sites for selection.",
    )
    parser.add_argument("--version", action="version", version=f"peakdriver {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser(
        "run",
        help="run the workflow here; takes Snakemake's arguments, and a target: "
        "all, peaks or selection; --verbose shows Snakemake's log",
    )
    commands.add_parser("call", help="call one sample's peaks, with no project or Snakemake")
    text = "compile and cache the numerical kernels now, as when building a container"
    commands.add_parser("compile", help=text, description=text)
    for name, default, text in (
        ("init", ".", "write a commented config/ to edit; never overwrites"),
        ("demo", "demo", "simulate a study and run it; further arguments go to Snakemake"),
    ):
        command = commands.add_parser(name, help=text, description=text)
        command.add_argument(
            "directory", nargs="?", type=Path, default=Path(default), help=f"default: {default}"
        )
    text = "check the config, the sample sheet and each file's header, and list every problem"
    commands.add_parser("check", help=text, description=text).add_argument(
        "--configfile", type=Path, help="default: config/config.yaml"
    )
    return parser


def write_templates(directory: Path) -> None:
    """`peakdriver init`: write an example config/ under `directory`, and overwrite nothing."""
    for name, template in TEMPLATES.items():
        path = directory / "config" / name
        if path.exists():
            print(f"Kept {path}")
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(template.read_bytes())
            print(f"Wrote {path}")
    print("List your files in config/samples.yaml, then: peakdriver check && peakdriver run")


def run_demo(directory: Path, arguments: Sequence[str]) -> None:
    """`peakdriver demo`: simulate a project in `directory`, and run it with `arguments`."""
    from peakdriver.simulate.demo import TRUTH, write_demo

    if not (directory / TRUTH).exists():
        if (directory / "config").exists():
            raise InputError(directory, "it already holds a project", "Name another directory")
        print(f"Simulating reads and tumours in {directory}", flush=True)
        write_demo(directory)
    os.chdir(directory)
    run_and_exit(arguments)


def run_and_exit(arguments: Sequence[str]) -> NoReturn:
    """`peakdriver run`: run the workflow with Snakemake's `arguments`, and exit with its status."""
    from peakdriver.cli.run import run_workflow

    sys.exit(0 if run_workflow(arguments) else 1)
