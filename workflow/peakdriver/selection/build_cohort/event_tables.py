"""The tables of a `Cohort`, from events and their gene hits.

Throughout, `events` is from `describe_events`, `hits` is from `find_hits`, and `is_used_tumour`
is a mask over the tumours. The results index tumours among those used.
"""

import numpy as np
import pandas as pd

from peakdriver.io.mutations.filter_status import FilterStatus


def locate_changes(
    changes: pd.DataFrame, events: pd.DataFrame, hits: pd.DataFrame, is_used_tumour: np.ndarray
) -> pd.DataFrame:
    """Return the used tumours' rows of `changes`, a part of `hits`, with gene, tumour and locus."""
    change_hits = hits.loc[changes.index]
    tumour, locus = (events[name].to_numpy()[change_hits["event"]] for name in ("tumour", "locus"))
    located = changes.assign(
        gene=change_hits["gene"], tumour=(np.cumsum(is_used_tumour) - 1)[tumour], locus=locus
    )
    return located[is_used_tumour[tumour]].reset_index(drop=True)


def join_worst_hits(
    events: pd.DataFrame, hits: pd.DataFrame, rows: pd.DataFrame, row_event: np.ndarray
) -> pd.DataFrame:
    """Return `events` with each one's worst hit, and the read counts of its first row.

    `row_event` is the event of each of the calls' `rows`, or -1.
    """
    worst = hits.drop_duplicates("event")
    columns = {name: np.full(len(events), -1, np.int32) for name in ("gene", "codon")}
    columns |= {name: events[name].to_numpy().copy() for name in ("type", "consequence")}
    for name, values in columns.items():
        values[worst["event"]] = worst[name]
    used_rows = np.flatnonzero(row_event >= 0)[::-1]
    for name in ("alt_count", "depth"):
        columns[name] = np.full(len(events), -1, np.int32)
        columns[name][row_event[used_rows]] = rows[name].to_numpy()[used_rows]
    return events.assign(**columns, first=True)


def list_suspect_calls(
    events: pd.DataFrame,
    hits: pd.DataFrame,
    is_used_tumour: np.ndarray,
    event_status: np.ndarray,
    is_low_fraction: np.ndarray,
) -> pd.DataFrame:
    """Return `Cohort.suspect_calls`, from each event's `event_status` and `is_low_fraction`."""
    is_suspect = np.isin(event_status, [FilterStatus.ARTEFACT, FilterStatus.GERMLINE])
    is_suspect |= is_low_fraction & (event_status == FilterStatus.USED)
    hits = hits[is_suspect[hits["event"]]]
    event = hits["event"].to_numpy()
    columns = {name: events[name].to_numpy()[event] for name in ("locus", "alt", "in_repeat")}
    tumour = (np.cumsum(is_used_tumour) - 1)[events["tumour"].to_numpy()[event]]
    table = hits[["gene", "codon", "consequence"]]
    return table.assign(**columns, tumour=tumour, fate=event_status[event]).reset_index(drop=True)


def tabulate_gene_events(
    events: pd.DataFrame, hits: pd.DataFrame, is_used_tumour: np.ndarray, is_used: np.ndarray
) -> pd.DataFrame:
    """Return `Cohort.events`: a row for each `is_used` event and gene, or one with gene -1."""
    outside = np.ones(len(events), bool)
    outside[hits["event"]] = False
    event = np.concatenate([hits["event"], np.flatnonzero(outside)], dtype=np.int32)
    tumour = events["tumour"].to_numpy()[event]
    order = np.lexsort([event, events["locus"].to_numpy()[event], tumour])
    order = order[is_used[event[order]]]
    event, in_gene = event[order], order < len(hits)
    columns = {name: events[name].to_numpy()[event] for name in events}
    columns["tumour"] = (np.cumsum(is_used_tumour, dtype=np.int32) - 1)[columns["tumour"]]
    for name in hits.columns.drop("event"):
        if name not in columns:
            columns[name] = np.full(len(event), -1, hits[name].dtype)
        columns[name][in_gene] = hits[name].to_numpy()[order[in_gene]]
    return pd.DataFrame(columns | {"first": np.diff(event, prepend=-1) != 0}, copy=False)
