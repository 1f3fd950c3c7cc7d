"""The files that describe a sample's sites."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from peakdriver.io.contigs import Contigs, position_of
from peakdriver.peaks.fragments.model import Fragments
from peakdriver.peaks.islands.candidate_regions import CandidateRegions
from peakdriver.peaks.islands.power import forecast_sites
from peakdriver.peaks.motifs.tables import build_motif_columns
from peakdriver.peaks.outputs import (
    Outputs,
    build_replicate_columns,
    convert_log_probability,
    format_peak_names,
    tabulate_intervals,
)
from peakdriver.peaks.sites.placement import Sites
from peakdriver.peaks.sites.profiles import ReadProfile

if TYPE_CHECKING:
    from peakdriver.io.gene_models.tss import TranscriptionStartSites


@dataclass(frozen=True, eq=False)
class SiteTables(Outputs):
    """docs/reference/peak-outputs.md describes each file."""

    sites: pd.DataFrame = field(metadata={"file": "sites.tsv"})
    known_sites: pd.DataFrame = field(metadata={"file": "known_sites.tsv"})
    profile: pd.DataFrame = field(metadata={"file": "profile.tsv"})
    forecast: pd.DataFrame = field(metadata={"file": "forecast.tsv"})


def build_site_table(sites: Sites, rows: np.ndarray, contigs: Contigs) -> pd.DataFrame:
    """Return the `rows` of `sites` with the columns of sites.tsv, named by `contigs`."""
    test, reads = sites.significance, sites.reads[rows]
    table = pd.DataFrame({"chrom": contigs.get_names(sites.positions.position[rows])})
    for name, loci in sites.positions._asdict().items():
        table[name] = position_of(loci[rows])
    table["island"] = format_peak_names("island", sites.island[rows])
    table["reads"] = reads.round(1)
    table["enrichment"] = (1 + reads / test.background[rows]).round(2)
    table["p"] = convert_log_probability(test.log_p[rows])
    table["q"] = convert_log_probability(test.log_q[rows])
    table["background"] = test.background[rows].round(3)
    table["share"] = (reads / np.bincount(sites.island, sites.reads)[sites.island[rows]]).round(3)
    table["split_evidence"] = sites.split_evidence[rows].round(1)
    if test.replicates:
        table = table.assign(**build_replicate_columns(test.replicates[rows]))
    table["read_position"] = position_of(sites.read_position[rows])
    table = table.assign(**build_motif_columns(sites.motifs, rows))
    if known := sites.known:
        probability = known.best_probability[rows].round(4)
        for edge, loci in {"start": known.candidates.start, "end": known.candidates.end}.items():
            values = np.append(position_of(loci), 0)[known.best[rows]]
            table[f"known_{edge}"] = pd.Series(values, dtype="Int64").where(probability > 0)
        table["known_probability"] = probability
    return table


def _build_known_site_table(sites: Sites, rows: np.ndarray, contigs: Contigs) -> pd.DataFrame:
    """Each candidate's enrichment, and the probability that a called site sits on it."""
    known = sites.known
    if known is None:
        return pd.DataFrame(
            columns=["chrom", "start", "end", "strand", "enrichment", "probability"]
        )
    is_called = np.isin(known.site, rows)
    log_unbound = np.log1p(-np.minimum(known.probability[is_called], 1 - 1e-12))
    total = np.bincount(known.candidate[is_called], log_unbound, len(known.enrichment))
    return tabulate_intervals(contigs, known.candidates.start, known.candidates.end).assign(
        strand=known.candidates.strand,
        enrichment=known.enrichment.round(2),
        probability=np.nan if known.bound_fraction is None else -np.expm1(total).round(4),
    )


def _build_profile_table(profile: ReadProfile) -> pd.DataFrame:
    """The profile that the scan used, from one fragment length before the site to two after."""
    table = pd.DataFrame(
        {"offset": profile.offsets, "density": profile.density, "cuts": profile.cuts}
    )
    return table[table["offset"].between(-profile.length, 2 * profile.length)].reset_index(
        drop=True
    )


def tabulate_sites(
    chip: Fragments,
    candidate_regions: CandidateRegions,
    sites: Sites,
    *,
    fdr: float = 0.05,
    genes: "TranscriptionStartSites | None" = None,
) -> SiteTables:
    """Build the output tables of the significant sites.

    Args:
        chip: The ChIP fragments.
        candidate_regions: The candidate islands and the background model.
        sites: All fitted sites.
        fdr: The false discovery rate.
        genes: TSSs, to add each site's nearest gene.

    Returns:
        sites.tsv, known_sites.tsv, profile.tsv and forecast.tsv.
    """
    rows, test = sites.get_called_indices(fdr), sites.significance
    table = build_site_table(sites, rows, chip.contigs)
    if genes:
        table = table.assign(
            **genes.find_nearest_genes(sites.positions.position[rows], chip.contigs)
        )
    # Benjamini and Hochberg's procedure passes p up to this.
    threshold = fdr * max(len(rows), 1) / max(candidate_regions.window_count, len(rows) + 1)
    return SiteTables(
        sites=table,
        known_sites=_build_known_site_table(sites, rows, chip.contigs),
        profile=_build_profile_table(sites.profile),
        forecast=forecast_sites(
            sites.reads[rows],
            test.log_p[rows],
            test.background[rows],
            log_threshold=np.log(threshold),
        ),
    )
