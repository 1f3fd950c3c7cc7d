"""Writing and common columns of the tables in results/peaks/{sample}/."""

from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
import pandas as pd

from peakdriver.io.contigs import Contigs, position_of
from peakdriver.io.json_files import write_json
from peakdriver.io.tables import write_table
from peakdriver.io.text import PathLike, create_binary
from peakdriver.peaks.quality.replicates import SUPPORT_P, ReplicateSupport
from peakdriver.stats.multiple_testing import MIN_P_VALUE

# The BED format's limit, which narrowPeak and broadPeak share.
MAX_BED_SCORE = 1000


@dataclass(frozen=True, eq=False)
class Outputs:
    """A stage's results. A field whose metadata has a "file" is written to that file."""

    @classmethod
    def list_file_names(cls) -> list[str]:
        """List the names of the files that hold the fields."""
        return [member.metadata["file"] for member in fields(cls) if "file" in member.metadata]

    def write(self, directory: PathLike) -> None:
        """Write each field's file into `directory`, which is created if needed.

        Existing files are overwritten. Results that users write wrap this in `replace_outputs`.
        """
        for member in fields(self):
            if "file" not in member.metadata:
                continue
            path, content = Path(directory, member.metadata["file"]), getattr(self, member.name)
            if path.suffix == ".json":
                write_json(content, path)
            elif isinstance(content, str):
                with create_binary(path) as handle:
                    handle.write(content.encode())
            else:
                write_table(content, path, header=path.suffix == ".tsv")


def tabulate_intervals(contigs: Contigs, starts: np.ndarray, ends: np.ndarray) -> pd.DataFrame:
    """Return the loci `starts` and `ends` as `chrom`, `start` and `end`, clipped to `contigs`."""
    start, end = position_of(contigs.clip(starts)), position_of(contigs.clip(ends))
    return pd.DataFrame({"chrom": contigs.get_names(starts), "start": start, "end": end})


def format_peak_names(prefix: str, rows: np.ndarray) -> pd.Series:
    """Return 1-based names for 0-based `rows`: with `prefix` "island", row 0 is island_1."""
    return f"{prefix}_" + pd.Series(rows + 1).astype("str")


def convert_log_probability(log_p: np.ndarray) -> np.ndarray:
    """Return p or q from its natural log `log_p`, floored at `MIN_P_VALUE`."""
    return np.maximum(np.exp(log_p), MIN_P_VALUE)


def build_replicate_columns(replicates: ReplicateSupport | None) -> dict[str, np.ndarray]:
    """Return `support`, `idr`, and the reads and p of each of `replicates`; none for None."""
    if replicates is None:
        return {}
    p = convert_log_probability(replicates.log_p)
    columns = {"support": (p < SUPPORT_P).sum(axis=1), "idr": replicates.idr}
    for replicate in range(p.shape[1]):
        columns[f"reads_{replicate + 1}"] = replicates.reads[:, replicate].round(1)
        columns[f"p_{replicate + 1}"] = p[:, replicate]
    return columns
