"""`peakdriver call`: one sample's tables, for use in other pipelines."""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path

from peakdriver.cli.interrupts import exit_on_interrupt, unwind_on_interrupt
from peakdriver.cli.summary import describe_failed_checks, describe_sample
from peakdriver.config.json_schema import build_json_schema, describe_expected_value
from peakdriver.config.peaks import ChipSample, PeakSettings
from peakdriver.config.validation import validate_settings
from peakdriver.errors import InputError

# No stage is faster with more, and a cluster node's other cores may belong to other jobs.
DEFAULT_THREADS = 4
_FILE_OPTIONS = ("fasta", "genes", "blacklist", "motifs", "known_sites")


def run_call(arguments: Sequence[str]) -> None:
    """Run `peakdriver call` with the command-line `arguments` that follow its name."""
    with exit_on_interrupt():
        options = vars(_build_parser().parse_args(arguments))
        raw_settings = {name: options.pop(name) for name in PeakSettings.model_fields}
        settings = validate_settings(PeakSettings, raw_settings, source="peakdriver call")
        directory, coverage = options.pop("out"), options.pop("coverage")
        # As in the workflow's jobs: sums split over threads round differently.
        os.environ["OPENBLAS_NUM_THREADS"] = "1"
        from peakdriver.cli.compiling import announce_compiling
        from peakdriver.io.output_directory import validate_output_directory
        from peakdriver.io.store.scratch import spill_large_arrays
        from peakdriver.peaks.calling import Peaks, call_peaks

        input_paths = [*options["reads"], *options["control"]]
        input_paths += filter(None, map(options.get, _FILE_OPTIONS))
        # Writing checks this again, but only after the computation.
        validate_output_directory(directory, Peaks.list_file_names(), input_paths=input_paths)
        directory.mkdir(parents=True, exist_ok=True)
        with announce_compiling(), spill_large_arrays():
            peaks = call_peaks(options.pop("reads"), **options, **dict(settings))
            try:
                with unwind_on_interrupt():
                    peaks.write(directory, coverage=coverage)
            except OSError as error:
                cause = f"it cannot be written ({error.strerror}), so no output was replaced"
                hint = "Free some space, or choose another output directory"
                raise InputError(error.filename or directory, cause, hint) from None
    print(describe_sample(directory / "qc.json"))
    for warning in describe_failed_checks(directory / "qc.json"):
        print(f"Warning: {warning}")


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="peakdriver call",
        description="Call one sample's peaks, and write the tables that the workflow would.",
    )
    add = parser.add_argument
    add("reads", nargs="+", metavar="READS", help="BAM, SAM, CRAM or BED; one for each replicate")
    add("--out", type=Path, required=True, metavar="DIR", help="output directory")
    add("--control", action="append", default=[], metavar="FILE", help="input or IgG; may repeat")
    add("--fasta", metavar="FILE", help="the genome; needed for CRAM and motifs")
    add("--genes", metavar="FILE", help="GTF or GFF3 file, to name each peak's nearest gene")
    add("--blacklist", metavar="FILE", help="BED file of regions where nothing is called")
    add("--motifs", metavar="FILE", help="motif library, to name the discovered motifs")
    add("--known-sites", metavar="SITES", help=ChipSample.model_fields["known_sites"].description)
    text = "region for scan_profiles.tsv, such as chr1:1001-2000; may repeat"
    add("--region", action="append", default=[], dest="regions", metavar="REGION", help=text)
    add("--coverage", action="store_true", help="also write the three bigWig tracks")
    threads = min(DEFAULT_THREADS, os.cpu_count() or 1)
    add(
        "--threads",
        type=_parse_thread_count,
        default=threads,
        metavar="N",
        help=f"default: {threads}",
    )
    settings = parser.add_argument_group("settings, as under `peaks` in the config")
    for name, schema in build_json_schema(PeakSettings)["properties"].items():
        text = f"{schema['description']} Takes {describe_expected_value(schema)}"
        if schema["default"] is not None:
            text += f"; default: {str(schema['default']).lower()}"
        option = "--" + name.replace("_", "-")
        settings.add_argument(
            option, metavar="VALUE", help=text.replace("%", "%%").replace("`", "") + "."
        )
    return parser


def _parse_thread_count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError("give a whole number, at least 1")
    return int(text)
