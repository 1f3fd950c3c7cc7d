"""Survival times and event indicators, from the text columns of a phenotype table."""

import pandas as pd

from peakdriver.errors import InputError
from peakdriver.io.phenotypes import fold_levels
from peakdriver.io.tables import parse_numbers

_EVENT_CODES = {
    **dict.fromkeys(["1", "true", "yes", "event", "dead", "deceased", "died", "death"], 1.0),
    **dict.fromkeys(["recurred", "progressed", "recurred/progressed", "relapse"], 1.0),
    **dict.fromkeys(["0", "false", "no", "censored", "alive", "living", "diseasefree"], 0.0),
}


def parse_survival(time: pd.Series, event: pd.Series) -> pd.DataFrame:
    """Parse two columns from `read_phenotypes`.

    Args:
        time: The follow-up time, in any unit. A negative time counts as missing.
        event: 1 or 0, true or false, dead or alive, or cBioPortal's `1:DECEASED` and `0:LIVING`.

    Returns:
        `time`, and `event` as 1 or 0 for censored. Each is NaN where it is missing.

    Raises:
        InputError: A time is no number, or an event code is unknown.
    """
    time_cells, event_cells = (column.dropna().astype("str") for column in (time, event))
    times = parse_numbers(time_cells)
    if times.isna().any():
        raise InputError(
            f"survival time {time.name}",
            f"{time_cells[times.isna()].iloc[0]!r} is not a plain number",
            "Write the time to the event or to the last follow-up like 1234.5, or NA",
        )
    events = fold_levels(event_cells.str.replace(r"^([01]):.*", r"\1", regex=True)).map(
        _EVENT_CODES
    )
    if events.isna().any():
        raise InputError(
            f"survival event {event.name}",
            f"{event_cells[events.isna()].iloc[0]!r} could be an event or censoring",
            "Write 1 for an event and 0 for censoring",
        )
    return pd.DataFrame({"time": times.where(times >= 0), "event": events}, time.index, dtype=float)
