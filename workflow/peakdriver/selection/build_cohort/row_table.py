"""The rows of mutations.tsv.gz: every input row, with its annotation and filter status."""

from enum import IntEnum
from typing import Any

import numpy as np
import pandas as pd

from peakdriver.io.contigs import position_of
from peakdriver.io.mutations.filter_status import FilterStatus
from peakdriver.selection.codes import Consequence, VariantType, format_protein_changes


def describe_rows(
    rows: pd.DataFrame,
    event: np.ndarray,
    status: np.ndarray,
    events: pd.DataFrame,
    hits: pd.DataFrame,
    genes: pd.Series,
    long_changes: pd.DataFrame,
) -> pd.DataFrame:
    """Return mutations.tsv.gz: each input row with its position, worst consequence and status.

    Args:
        rows: `Calls.rows`.
        event: Each row's index in `events`, or -1.
        status: Each row's `FilterStatus`.
        events: From `describe_events`.
        hits: From `find_hits`.
        genes: The genes' names.
        long_changes: From `describe_long_changes`.
    """
    is_further_hit = hits["event"].duplicated()
    worst, other_hits = hits[~is_further_hit], hits[is_further_hit]
    hit = np.full(len(events) + 1, -1, np.int32)
    hit[worst["event"]] = np.arange(len(worst))
    hit = hit[event]

    def select_by_hit(values: Any) -> pd.Categorical:
        return pd.Categorical(values).take(hit, allow_fill=True)

    def select_by_event(values: np.ndarray) -> np.ndarray:
        return np.where(event >= 0, values.astype(np.int8)[event], -1)

    def get_positions(name: str) -> pd.arrays.IntegerArray:
        positions = position_of(events[name].to_numpy()).astype(np.uint32)
        return pd.arrays.IntegerArray(positions[event], event < 0)

    consequence = events["consequence"].to_numpy().copy()
    consequence[worst["event"]] = worst["consequence"]
    other_labels = pd.Series(
        genes.to_numpy(object)[other_hits["gene"]]
        + ":"
        + np.asarray(label_codes(other_hits["consequence"], Consequence), object),
        other_hits["event"],
    )
    columns = {
        **rows.drop(columns=["fate", "alt_count", "depth"]).rename(
            columns={"position": "input_position"}
        ),
        "start": get_positions("locus"),
        "end": get_positions("end"),
        "kind": label_codes(select_by_event(events["kind"].to_numpy()), VariantType),
        "gene": select_by_hit(pd.Categorical.from_codes(worst["gene"], genes)),
        "consequence": label_codes(select_by_event(consequence), Consequence),
        "protein_change": select_by_hit(
            format_protein_changes(worst).fillna(long_changes["protein_change"])
        ),
        "other_genes": select_by_hit(
            worst["event"].map(other_labels.groupby(level=0).agg(",".join))
        ),
        "fate": label_codes(status, FilterStatus),
    }
    return pd.DataFrame(columns, copy=False)


def label_codes(codes: Any, names: type[IntEnum]) -> pd.Categorical:
    """Return `codes` as their lower-case names in the enum `names`."""
    return pd.Categorical.from_codes(codes, [member.name.lower() for member in names])


def count_codes(codes: Any, names: type[IntEnum]) -> dict[str, int]:
    """Return how often each of `codes` occurs, by its lower-case name in the enum `names`."""
    return {names(code).name.lower(): int(n) for code, n in enumerate(np.bincount(codes)) if n}
