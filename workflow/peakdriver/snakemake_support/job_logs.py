"""Jobs' failures and warnings, read from their logs, since a cluster shows them nowhere else."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

FAILURE_MARKER = "failed: "
SUCCESS_MARKER = "finished in "
_WARNING_MARKER = " WARNING "
# Set while `peakdriver run` draws its progress, so that jobs write only to their logs.
LOG_ONLY_VARIABLE = "PEAKDRIVER_LOG_ONLY"


@dataclass(frozen=True)
class Failures:
    """The distinct causes that jobs logged, and the logs of jobs that were killed."""

    causes: list[str]
    truncated_logs: list[Path]

    def __str__(self) -> str:
        killed_messages = [
            f"{log}: the job was stopped from outside, as for lack of memory or time. "
            "Give it more with --set-resources, or run again with --retries 2."
            for log in self.truncated_logs
        ]
        return "\n".join(f"Error: {cause}" for cause in self.causes + killed_messages)


def read_failures(log_directory: Path, *, since: float) -> Failures:
    """Return the failures in the logs under `log_directory` written after the Unix time `since`."""
    causes, truncated_logs = [], []
    for log in sorted(log_directory.rglob("*.log")):
        if log.stat().st_mtime >= since:
            text = log.read_text("utf-8", "replace")
            _, marker, message = text.partition(f" ERROR {FAILURE_MARKER}")
            if marker:
                causes.append(message.partition("\nTraceback")[0].strip())
            elif SUCCESS_MARKER not in text:
                truncated_logs.append(log)
    return Failures(list(dict.fromkeys(causes)), truncated_logs)


def read_warnings(logs: Iterable[Path]) -> list[str]:
    """Return each warning in `logs`, prefixed with the name of its sample or cohort."""
    return [
        f"{log.parent.name}: {line.partition(_WARNING_MARKER)[2]}"
        for log in logs
        for line in log.read_text("utf-8", "replace").splitlines()
        if _WARNING_MARKER in line
    ]
