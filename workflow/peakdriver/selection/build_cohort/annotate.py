"""Each event's genes and consequences, from the sequence alone."""

import numpy as np
import pandas as pd

from peakdriver.genomics.intervals import find_overlaps
from peakdriver.io.genome import UNKNOWN_BASE, Genome
from peakdriver.selection.build_cohort.events import Events
from peakdriver.selection.codes import (
    REVERSE_TYPE,
    Consequence,
    VariantType,
    get_codon_consequence,
    get_snv_type,
    get_trinucleotide_contexts,
    substitute_base,
)
from peakdriver.selection.reference import CodingReference

_WORST_FIRST = [
    Consequence.FRAMESHIFT,
    Consequence.NONSENSE,
    Consequence.SPLICE,
    Consequence.START_LOST,
    Consequence.STOP_LOST,
    Consequence.INFRAME,
    Consequence.MISSENSE,
    Consequence.SYNONYMOUS_SHARED,
    Consequence.SYNONYMOUS,
]
_RANK = np.argsort(_WORST_FIRST)


def describe_events(events: Events, genome: Genome) -> pd.DataFrame:
    """Return the table of `events` with plus-strand ref, alt and type from `genome`.

    Its consequence is that outside genes: noncoding, or unchecked beside an N.
    """
    table = events.table
    locus, is_snv = table["locus"].to_numpy(), (table["kind"] == VariantType.SNV).to_numpy()
    alt = np.full(len(table), -1, np.int8)
    alt[events.changes["event"]] = events.changes["alt"]
    ref, context = (
        genome.get_bases(locus).astype(np.int8),
        get_trinucleotide_contexts(genome, locus),
    )
    return table.assign(
        ref=np.where(is_snv & (ref != UNKNOWN_BASE), ref, -1),
        alt=np.where(is_snv, alt, -1),
        type=np.where(is_snv, get_snv_type(context, alt), -1),
        consequence=np.where(context < 0, Consequence.UNCHECKED, Consequence.NONCODING).astype(
            "u1"
        ),
    )


def find_hits(
    events: Events, event_table: pd.DataFrame, reference: CodingReference
) -> pd.DataFrame:
    """Annotate each event with the genes that it falls in.

    Args:
        events: From `find_events`.
        event_table: From `describe_events`.
        reference: The genes.

    Returns:
        A row for each event and gene, an event's worst consequence first: event, gene, type (on
        the gene's strand), consequence, codon, `offset` in the CDS, and for a substitution in a
        codon its bases `before` and `after` (otherwise -1).
    """
    hits = pd.concat(
        [_find_substitution_hits(events, reference), _find_indel_hits(events.table, reference)]
    )
    hits = hits.assign(rank=_RANK[hits["consequence"]])
    hits = hits.sort_values(["event", "rank", "gene", "codon"]).drop_duplicates(["event", "gene"])
    snv_type = event_table["type"].to_numpy()[hits["event"]]
    is_minus_strand = reference.genes["strand"].to_numpy()[hits["gene"]] < 0
    hits["type"] = np.where(is_minus_strand & (snv_type >= 0), REVERSE_TYPE[snv_type], snv_type)
    dtypes = {"gene": "i4", "codon": "i4", "type": "i2", "consequence": "u1", "before": "i1"}
    return hits.drop(columns="rank").reset_index(drop=True).astype(dtypes | {"after": "i1"})


def _find_substitution_hits(events: Events, reference: CodingReference) -> pd.DataFrame:
    segments, loci = reference.segments, events.changes["locus"].to_numpy()
    change, segment = find_overlaps(
        loci, loci + 1, segments["start"].to_numpy(), segments["end"].to_numpy()
    )
    site, offset = reference.find_base_index(segment, loci[change])
    is_known = reference.context[site] >= 0
    change, segment, site, offset = (
        change[is_known],
        segment[is_known],
        site[is_known],
        offset[is_known],
    )
    alt = events.changes["alt"].to_numpy(int)[change]
    alt = np.where(segments["strand"].to_numpy()[segment] > 0, alt, 3 - alt)
    before = reference.codon_bases[site].astype(int)
    hits = pd.DataFrame(
        {
            "event": events.changes["event"].to_numpy()[change],
            "gene": segments["gene"].to_numpy()[segment],
            "codon": offset // 3,
            "offset": offset,
            "splice": segments["splice"].to_numpy()[segment],
            "after": substitute_base(before, offset % 3, alt) - before,
        }
    )
    # The bases of an MNV that share a codon act together.
    after = before + hits.groupby(["event", "gene", "codon", "splice"])["after"].transform("sum")
    splice = hits.pop("splice").to_numpy()
    after = np.where(splice, before, after)
    consequence = get_codon_consequence(before, after, is_first_codon=offset < 3)
    consequence[splice] = Consequence.SPLICE
    is_snv = events.table["kind"].to_numpy()[hits["event"]] == VariantType.SNV
    step = get_snv_type(reference.context[site], alt) % 3
    return hits.assign(
        consequence=np.where(is_snv, reference.consequence[site, step], consequence),
        before=np.where(splice, -1, before),
        after=np.where(splice, -1, after),
    )


def _find_indel_hits(events: pd.DataFrame, reference: CodingReference) -> pd.DataFrame:
    indels = events[events["kind"] >= VariantType.INSERTION]
    starts, ends = reference.segments["start"].to_numpy(), reference.segments["end"].to_numpy()
    indel, segment = find_overlaps(
        indels["locus"].to_numpy(), indels["end"].to_numpy(), starts, ends
    )
    indels, segments = indels.iloc[indel], reference.segments.iloc[segment]
    first_locus = np.maximum(indels["locus"].to_numpy(), starts[segment])
    site, offset = reference.find_base_index(segment, first_locus)
    is_splice = segments["splice"].to_numpy()
    # A deletion that removes a splice site has no reading frame, whatever exonic bases it has.
    keys = [indel, segments["gene"].to_numpy()]
    removes_site = pd.Series(is_splice & (indels["kind"] == VariantType.DELETION).to_numpy())
    is_splice = is_splice | removes_site.groupby(keys).transform("any").to_numpy(bool)
    consequence = np.select(
        [is_splice, indels["length"].to_numpy() % 3 != 0],
        [Consequence.SPLICE, Consequence.FRAMESHIFT],
        Consequence.INFRAME,
    )
    hits = pd.DataFrame(
        {
            "event": indels.index,
            "gene": segments["gene"].to_numpy(),
            "codon": offset // 3,
            "offset": offset,
            "consequence": consequence,
            "before": -1,
            "after": -1,
        }
    )
    return hits[reference.context[site] >= 0]
