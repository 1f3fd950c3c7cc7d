"""Time a command, or a run of the workflow rule by rule."""

import os
import re
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

PEAKDRIVER = Path(sys.executable).parent / "peakdriver"


@dataclass(frozen=True, order=True)
class Cost:
    seconds: float
    megabytes: float


def measure(command: list[Any], directory: Path) -> Cost:
    """Wall time, and the peak memory of the largest process."""
    log, started = directory / "command.log", time.perf_counter()
    with log.open("w") as output:
        process = subprocess.Popen(map(str, command), cwd=directory, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{command} failed:\n{log.read_text()[-3000:]}")
    return Cost(time.perf_counter() - started, usage.ru_maxrss / 1024)


def run_workflow(
    directory: Path, sheet: dict[str, Any], target: str, *, resume: bool = False, **config: Any
) -> Cost:
    """Time `peakdriver run` on two cores, start-up included; from nothing unless `resume`."""
    for output_directory in () if resume else ("results", "work", "logs", ".snakemake"):
        shutil.rmtree(directory / output_directory, ignore_errors=True)
    (directory / "config").mkdir(parents=True, exist_ok=True)
    (directory / "config/samples.yaml").write_text(yaml.safe_dump(sheet))
    settings = {"samples": "config/samples.yaml", **config}
    (directory / "config/config.yaml").write_text(yaml.safe_dump(settings))
    cost = measure([PEAKDRIVER, "run", target, "-c", 2], directory)
    # Jobs are forked from a server, whose memory the system does not report to this process.
    return Cost(cost.seconds, max(job.megabytes for job in [cost, *read_jobs(directory).values()]))


def read_jobs(directory: Path) -> dict[str, Cost]:
    """Each job's time and peak memory, from its log."""
    costs = {}
    for log in sorted((directory / "logs").rglob("*.log"), key=lambda path: path.stat().st_mtime):
        if match := re.search(r"finished in (\S+) s, using (\d+) MB", log.read_text()):
            name = str(log.relative_to(directory / "logs").with_suffix(""))
            costs[name] = Cost(float(match[1]), float(match[2]))
    return costs


def print_jobs(directory: Path) -> None:
    for name, cost in read_jobs(directory).items():
        print(f"    {name:56} {cost.seconds:6.1f} s {cost.megabytes:6.0f} MB")
