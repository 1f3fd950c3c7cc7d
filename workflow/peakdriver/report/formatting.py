"""Format numbers and lists for sentences."""

import re
from collections.abc import Iterable

import pandas as pd


def format_count(number: float, noun: str) -> str:
    """Return `number`, rounded, and `noun` in agreement with it, as in "1,204 sites"."""
    plural = re.sub(r"(?<=[^aeiou])y$", "ie", noun) + "s"
    return f"{round(number):,} {noun if round(number) == 1 else plural}"


def format_number(value: float) -> str:
    """Return `value` to three significant digits or, from 100, as an integer with commas."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def format_list(names: Iterable[str], *, max_count: int = 12) -> str:
    """Return `names` as "a, b and c" or, well beyond `max_count` of them, as "a, b and 7 more"."""
    items = list(names)
    if len(items) > max_count + 1:
        items = [*items[:max_count], f"{len(items) - max_count:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def capitalise(text: str) -> str:
    """Return `text` with its first letter in upper case, and the others unchanged."""
    return text[:1].upper() + text[1:]


def format_percent(fraction: float) -> str:
    """Return `fraction` as "54%" or, if it is small, as "0.4%"."""
    if 0 < fraction < 0.0005:
        return "under 0.1%"
    return f"{fraction:.1%}" if 0 < fraction < 0.095 else f"{fraction:.0%}"


def format_length(bases: float) -> str:
    """Return a length of `bases` bp in bp, kb or Mb."""
    if bases >= 1e6:
        return f"{format_number(bases / 1e6)} Mb"
    return f"{format_number(bases / 1e3)} kb" if bases >= 1e3 else f"{bases:.0f} bp"


def format_peak_title(peak: pd.Series) -> str:
    """Return a panel's title: the nearest gene of `peak` with its TSS distance, and its locus.

    `peak` is a row of sites.tsv or regions.tsv. The locus counts from 1, as in a genome browser.
    """
    if pd.notna(peak.get("position")):
        locus = f"{peak['chrom']}:{peak['position'] + 1:,.0f}"
    else:
        locus = f"{peak['chrom']}:{peak['start'] + 1:,}–{peak['end']:,}"
    if pd.isna(distance := peak.get("gene_distance")):
        return locus
    return f"{peak['gene']}, {format_length(abs(distance))} from TSS\n{locus}"


def format_panel_title(peaks: pd.DataFrame, chrom: str, start: int, end: int) -> str:
    """Return the title of the most significant of `peaks`; without any, `chrom`:`start`–`end`."""
    if peaks.empty:
        return f"{chrom}:{start + 1:,}–{end:,}"
    return format_peak_title(peaks.loc[peaks["p"].idxmin()])
