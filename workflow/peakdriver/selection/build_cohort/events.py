"""From rows of calls to distinct mutation events, each checked against the genome."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.util import hash_pandas_object

from peakdriver.errors import InputError
from peakdriver.genomics.intervals import Intervals, expand_ranges, find_contained
from peakdriver.io.contigs import MAX_POSITION, to_locus
from peakdriver.io.genome import UNKNOWN_BASE, Genome, encode_bases
from peakdriver.io.mutations.calls import Calls
from peakdriver.io.mutations.exclusions import Exclusions
from peakdriver.io.mutations.filter_status import FilterStatus
from peakdriver.selection.build_cohort.indels import align_indels
from peakdriver.selection.codes import VariantType
from peakdriver.selection.reference import CodingReference

# A wrong build mismatches at three alleles in four.
MAX_MISMATCH_FRACTION = 0.05
# The same limit for one tumour, whose few calls give a noisier fraction.
MAX_TUMOUR_MISMATCH_FRACTION = 0.3
# A few mismatches are patched bases or typing errors, in a cohort of any size.
MAX_IGNORED_MISMATCH_COUNT = 4
# Indels are a few percent of calls, so more unreadable rows than this may be all of them.
MAX_UNREADABLE_FRACTION = 0.01
# A few unreadable rows change no result, in a cohort of any size.
MAX_UNREADABLE_COUNT = 10
_ALLELE = re.compile("[ACGT]+|-")
# Structural variants, a VCF's missing or overlapped allele, and unknown bases: no misread indels.
_NOT_SMALL_VARIANT = re.compile(r"[<.*].*|.*[][.]|[][].*|[ACGT]*N[ACGTN]*", re.IGNORECASE)


@dataclass
class Events:
    """Distinct mutations, and the filter status of each row of the calls.

    `table` has tumour (a code of the calls' tumour column), locus, end, kind, length (bases gained
    or lost), and whether an indel is `in_repeat`. An insertion spans the two bases beside it.
    `changes` has event, locus and alt for each base of each substitution. `inserted` has the new
    bases of each indel, indexed by event. Per row, `event` is -1 where there is none.
    """

    table: pd.DataFrame
    changes: pd.DataFrame
    inserted: pd.Series
    event: np.ndarray
    status: np.ndarray
    alleles_checked: int


def find_events(
    calls: Calls,
    genome: Genome,
    reference: CodingReference,
    *,
    regions: Sequence[Intervals],
    panel: np.ndarray,
) -> Events:
    """Put MAF and VCF alleles in one form, drop repeats, and join adjacent SNVs of a tumour.

    Args:
        calls: From `read_calls`.
        genome: The sequence that reference alleles are checked against.
        reference: The genes, by which indels are aligned.
        regions: Each panel's callable regions; empty if everything was sequenced.
        panel: The index into `regions` of each category of the calls' tumour column.

    Returns:
        The distinct events, and each row's event and `FilterStatus`.
    """
    rows = calls.rows
    status = rows["fate"].to_numpy().copy()

    def exclude_rows(mask: np.ndarray, reason: FilterStatus | np.ndarray) -> None:
        np.copyto(status, reason, where=mask & (status == FilterStatus.USED), casting="unsafe")

    pair, alleles = _tabulate_allele_pairs(rows)
    allele_status = alleles["fate"].to_numpy(np.uint8)[pair]
    _validate_readable(
        calls, (allele_status == FilterStatus.UNREADABLE_ALLELE) & (status == FilterStatus.USED)
    )
    exclude_rows(allele_status != FilterStatus.USED, allele_status)
    contig = genome.contigs.get_index(rows["chrom"].cat.categories)[rows["chrom"].cat.codes]
    exclude_rows(contig < 0, FilterStatus.UNKNOWN_CONTIG)
    locus = to_locus(contig, np.minimum(rows["position"].to_numpy() - 1, MAX_POSITION))
    del contig
    is_checked, is_mismatch = _check_alleles(
        locus, pair, alleles, genome, status == FilterStatus.USED
    )
    _validate_build(calls, is_checked, is_mismatch)
    exclude_rows(is_mismatch, FilterStatus.REFERENCE_MISMATCH)
    locus += alleles["shift"].to_numpy(int)[pair]
    lost, gained = (alleles[name].str.len().to_numpy(np.int32) for name in ("lost", "gained"))
    tumour = rows["tumour"].cat.codes.to_numpy(np.int32)
    for panel_index, covered in enumerate(regions):
        is_outside = (panel == panel_index)[tumour]
        first_locus = locus[is_outside]
        last_locus = first_locus + np.where(lost > 0, lost - 1, 1)[pair[is_outside]]
        is_outside[is_outside] = ~(
            find_contained(covered, first_locus) | find_contained(covered, last_locus)
        )
        exclude_rows(is_outside, FilterStatus.NOT_COVERED)

    event, is_first_row = np.full(len(rows), -1, np.int32), np.zeros(len(rows), bool)
    is_indel = (lost != gained)[pair]

    row: np.ndarray = np.flatnonzero((status == FilterStatus.USED) & ~is_indel).astype(np.int32)
    row_index, offset, alt = _expand_alleles(alleles["gained"], pair[row])
    row = row[row_index]
    base = locus[row] + offset
    del row_index, offset
    order, distinct = _sort_distinct(tumour[row], base, alt)
    row, base, alt = row[order], base[order], alt[order]
    del order
    starts_event = distinct.copy()
    starts_event[1:] &= (tumour[row[1:]] != tumour[row[:-1]]) | (np.diff(base) != 1)
    event_index = np.cumsum(starts_event, dtype=np.int32) - 1
    event[row], is_first_row[row[distinct]] = event_index, True
    changes = pd.DataFrame(
        {
            "event": event_index[distinct],
            "locus": base[distinct],
            "alt": alt[distinct].astype(np.int8),
        },
        copy=False,
    )
    span = np.bincount(changes["event"])
    substitutions = {
        "tumour": tumour[row[starts_event]],
        "locus": base[starts_event],
        "end": base[starts_event] + span,
        "kind": np.where(span > 1, VariantType.MNV, VariantType.SNV).astype(np.uint8),
        "length": np.zeros(len(span), np.int32),
        "in_repeat": np.zeros(len(span), bool),
    }

    row = np.flatnonzero((status == FilterStatus.USED) & is_indel)
    aligned = align_indels(
        locus[row], alleles[["lost", "gained"]].iloc[pair[row]], genome, reference
    )
    locus[row] = aligned["locus"]
    allele_code, _ = pd.factorize(aligned["gained"], sort=True)
    order, distinct = _sort_distinct(tumour[row], locus[row], lost[pair[row]], allele_code)
    row = row[order]
    event[row] = len(span) + np.cumsum(distinct) - 1
    row, aligned = row[distinct], aligned.iloc[order[distinct]]
    is_first_row[row] = True
    change = (gained - lost)[pair[row]]
    indels = {
        "tumour": tumour[row],
        "locus": locus[row],
        "end": locus[row] + np.where(lost > 0, lost, 2)[pair[row]],
        "kind": np.where(change > 0, VariantType.INSERTION, VariantType.DELETION).astype(np.uint8),
        "length": np.abs(change),
        "in_repeat": aligned["in_repeat"].to_numpy(),
    }
    inserted = aligned["gained"].set_axis(len(span) + np.arange(len(row)))
    exclude_rows(~is_first_row, FilterStatus.REPEATED_ROW)
    table = {name: np.concatenate([substitutions.pop(name), indels[name]]) for name in indels}
    return Events(
        pd.DataFrame(table, copy=False), changes, inserted, event, status, int(is_checked.sum())
    )


def hash_alleles(events: Events) -> np.ndarray:
    """Return a 64-bit hash of each of `events`, equal for one allele in any tumour or file."""
    table, changes = events.table, events.changes
    hashes = hash_pandas_object(table[["locus", "end", "kind"]], index=False).to_numpy(copy=True)
    base_hashes = hash_pandas_object(changes[["alt", "locus"]], index=False).to_numpy()
    np.add.at(hashes, changes["event"].to_numpy(), base_hashes)
    hashes[events.inserted.index] += hash_pandas_object(events.inserted, index=False).to_numpy()
    return hashes.view(np.int64)


def find_excluded_events(
    events: pd.DataFrame, exclude: Exclusions, genome: Genome, reference: CodingReference
) -> np.ndarray:
    """Return which events have a listed allele, or start in a listed interval.

    Args:
        events: Each one's `locus`, and its `allele` from `hash_alleles`.
        exclude: From `read_exclusions`.
        genome: The sequence that the listed alleles are checked against.
        reference: The genes, by which listed indels are aligned as the calls are.
    """
    if exclude.intervals:
        return find_contained(exclude.intervals, events["locus"].to_numpy())
    if exclude.alleles is None or exclude.alleles.rows.empty:
        return np.zeros(len(events), bool)
    listed = find_events(exclude.alleles, genome, reference, regions=[], panel=np.zeros(0, int))
    return events["allele"].isin(hash_alleles(listed)).to_numpy()


def _tabulate_allele_pairs(rows: pd.DataFrame) -> tuple[np.ndarray, pd.DataFrame]:
    """Return each row's index in a table of the distinct trimmed allele pairs, and that table."""
    refs, alts = (rows[name].cat.categories.str.upper().to_numpy(object) for name in ("ref", "alt"))
    pair, keys = pd.factorize(
        rows["ref"].cat.codes.to_numpy(np.int64) * len(alts) + rows["alt"].cat.codes.to_numpy()
    )
    ref, alt = np.divmod(keys, max(1, len(alts)))
    trimmed = list(map(_trim_alleles, refs[ref], alts[alt]))
    table = pd.DataFrame(trimmed, columns=["fate", "ref", "shift", "lost", "gained"])
    return pair.astype(np.int32), table.astype(dict.fromkeys(["ref", "lost", "gained"], "str"))


def _trim_alleles(ref: str, alt: str) -> tuple[FilterStatus, str, int, str, str]:
    """Return the status, the bases to check, the change's offset, and the bases lost and gained."""
    if alt == "INS" and _ALLELE.fullmatch(ref):
        # The inserted bases are not given. Most insertions are of one.
        return FilterStatus.USED, ref.strip("-"), 0, "", "N"
    ref, alt = _standardise_indel(ref, alt)
    if not (_ALLELE.fullmatch(ref) and _ALLELE.fullmatch(alt)):
        return FilterStatus.UNREADABLE_ALLELE, "", 0, "", ""
    if ref == alt:
        return FilterStatus.NO_CHANGE, "", 0, "", ""
    ref, alt = ref.strip("-"), alt.strip("-")
    shorter, tail, head = min(len(ref), len(alt)), 0, 0
    # The first base is spared at first, since in a VCF it only anchors an indel.
    while tail < shorter - 1 and ref[-1 - tail] == alt[-1 - tail]:
        tail += 1
    while head + tail < shorter and ref[head] == alt[head]:
        head += 1
    while head + tail < shorter and ref[-1 - tail] == alt[-1 - tail]:
        tail += 1
    lost, gained = ref[head : len(ref) - tail], alt[head : len(alt) - tail]
    # An insertion is placed at the base before it, as in a MAF.
    shift = head - 1 if ref and not lost else head
    return FilterStatus.USED, ref, shift, lost, gained


def _standardise_indel(ref: str, alt: str) -> tuple[str, str]:
    """Return the alleles of VarScan's +T and -T, or of INS and DEL for no base, as in a MAF."""
    if len(alt) > 1 and alt[0] in "+-":
        return (ref, ref + alt[1:]) if alt[0] == "+" else (ref + alt[1:], ref)
    return "-" if ref == "INS" else ref, "-" if alt == "DEL" else alt


def _validate_readable(calls: Calls, is_unreadable: np.ndarray) -> None:
    """Raise `InputError` if so many passing rows are unreadable that results would lack indels."""
    rows = calls.rows[is_unreadable]
    for name in ("ref", "alt"):
        # A table's "." is an indel's empty allele, but as ALT in a VCF it is no variant.
        is_other = rows[name].astype("str").str.fullmatch(_NOT_SMALL_VARIANT)
        rows = rows[~is_other | ((rows[name] == ".") & (name == "ref"))]
    passing_count = (calls.rows["fate"] == FilterStatus.USED).sum()
    if len(rows) > max(MAX_UNREADABLE_COUNT, MAX_UNREADABLE_FRACTION * passing_count):
        row = rows.iloc[0]
        raise InputError(
            calls.source,
            f"{len(rows):,} rows have alleles that are not bases, such as {row['ref'][:20]!r} to "
            f"{row['alt'][:20]!r} on line {row['line']} of {row['file']}",
            "Write alleles with A, C, G and T, and '-' for the empty allele of an indel",
        )


def _expand_alleles(
    sequences: pd.Series, indices: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return, for every base of `sequences[indices]`, its index in `indices`, offset and code."""
    lengths = sequences.str.len().to_numpy(int)
    row_index, offset = expand_ranges(0, lengths[indices])
    return (
        row_index,
        offset,
        encode_bases("".join(sequences))[
            (np.cumsum(lengths) - lengths)[indices[row_index]] + offset
        ],
    )


def _sort_distinct(*keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the stable order by `keys`, and which sorted entries differ from the previous one."""
    order = np.lexsort(keys[::-1])
    distinct = np.arange(len(order)) == 0
    for key in keys:
        distinct[1:] |= np.diff(key[order]) != 0
    return order, distinct


def _check_alleles(
    locus: np.ndarray, pair: np.ndarray, alleles: pd.DataFrame, genome: Genome, is_used: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return which rows' reference alleles can be checked, and which differ from the genome."""
    is_checked, is_mismatch = np.zeros(len(locus), bool), np.zeros(len(locus), bool)
    for rows in np.array_split(np.flatnonzero(is_used), len(locus) // 2_000_000 + 1):
        row_index, offset, expected = _expand_alleles(alleles["ref"], pair[rows])
        actual = genome.get_bases(locus[rows[row_index]] + offset)
        is_checked[rows[row_index[actual != UNKNOWN_BASE]]] = True
        is_mismatch[rows[row_index[(actual != UNKNOWN_BASE) & (actual != expected)]]] = True
        is_mismatch[rows[genome.contigs.clip(locus[rows], inside=True) != locus[rows]]] = True
    return is_checked | is_mismatch, is_mismatch


def _validate_build(calls: Calls, is_checked: np.ndarray, is_mismatch: np.ndarray) -> None:
    tumour = calls.rows["tumour"].cat
    checked_counts, mismatch_counts = (
        np.bincount(tumour.codes, weights) for weights in (is_checked, is_mismatch)
    )
    is_suspect = (mismatch_counts > MAX_IGNORED_MISMATCH_COUNT) & (
        mismatch_counts > MAX_TUMOUR_MISMATCH_FRACTION * checked_counts
    )
    if is_mismatch.sum() > min(
        max(MAX_IGNORED_MISMATCH_COUNT, MAX_MISMATCH_FRACTION * is_checked.sum()),
        is_checked.sum() / 2,
    ):
        scope = (
            f"{is_mismatch.sum():,} of the {is_checked.sum():,} reference alleles that can be "
            "checked"
        )
    elif is_suspect.any():
        is_mismatch = is_mismatch & is_suspect[tumour.codes]
        names = ", ".join(tumour.categories[np.flatnonzero(is_suspect)[:3]])
        scope = f"many reference alleles of {is_suspect.sum()} tumours ({names})"
    else:
        return
    row = calls.rows.iloc[is_mismatch.argmax()]
    raise InputError(
        calls.source,
        f"{scope} differ from reference.fasta, such as {row['ref'][:20]} at {row['chrom']}:"
        f"{row['position']} on line {row['line']}, so the calls seem to be of another build",
        "Use the FASTA and genes of their genome build, or lift them over; positions count from 1",
    )
