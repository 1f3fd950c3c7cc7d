"""Enrichment of gene sets among the genes of changed peaks.

A gene with a long regulatory domain holds many peaks, and so more often a changed one. As in
ChIP-Enrich (Welch and others 2014), the unit is therefore the gene, compared with similar genes.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from peakdriver.errors import InputError
from peakdriver.io.contigs import Contigs
from peakdriver.io.gene_models.tss import TranscriptionStartSites
from peakdriver.stats.enrichment import assign_quantile_bins, compute_stratified_enrichment
from peakdriver.studies.outputs.changes import assign_strength_bins, tabulate_directions

COLUMNS = ["gene_set", "change", "genes", "observed", "expected", "enrichment", "p", "q"]
COLUMNS += ["changed_genes"]
# In bp: a regulatory domain ends at most this far from its TSS, as in GREAT.
MAX_TSS_DISTANCE = 1_000_000
# A set with fewer genes that have a peak cannot be significant, and would only raise the others' q.
MIN_GENE_COUNT = 5
# Genes are compared if their numbers of peaks differ by less than about this factor.
_PEAK_COUNT_RATIO = 1.25
# Given its number of peaks, a domain's length adds little, so a few bins suffice.
_LENGTH_BIN_COUNT = 3


def measure_regulatory_domains(tss: TranscriptionStartSites) -> pd.Series:
    """Return, by gene, the bp that are nearer to one of its `tss` than to any other gene's."""
    table = tss.table.sort_values(["chrom", "tss", "gene"]).drop_duplicates(["chrom", "tss"])
    positions = table.groupby("chrom")["tss"]
    sides = [(positions.diff() / 2).fillna(table["tss"]), (-positions.diff(-1) / 2).fillna(np.inf)]
    lengths = sides[0].clip(upper=MAX_TSS_DISTANCE) + sides[1].clip(upper=MAX_TSS_DISTANCE)
    return lengths.groupby(table["gene"]).sum()


def compute_gene_set_enrichment(
    summits: np.ndarray,
    contigs: Contigs,
    changes: np.ndarray,
    mean_counts: np.ndarray,
    gene_sets: Mapping[str, Sequence[str]],
    tss: TranscriptionStartSites,
) -> pd.DataFrame:
    """Build a contrast's gene_set_enrichment.tsv.

    Args:
        summits: The locus of each tested peak.
        contigs: The contigs of those loci.
        changes: Each peak's `change`: "none", or a direction such as "gained".
        mean_counts: Each peak's mean normalised count.
        gene_sets: Gene symbols by set name. Case is ignored, so that human sets match mouse genes.
        tss: The transcription start sites. A peak belongs to the gene of the nearest.

    Returns:
        A row for each set and direction, with `COLUMNS`, the most significant first. Of the set's
        `genes` with a peak, `observed` have a changed one, where similar genes predict `expected`.

    Raises:
        InputError: No gene of any set is in the annotation.
    """
    symbols = {name: {gene.upper() for gene in genes} for name, genes in gene_sets.items()}
    lengths = measure_regulatory_domains(tss)
    if not lengths.index.str.upper().isin(set().union(*symbols.values())).any():
        raise InputError(
            "gene_sets",
            f"none of its genes is in {tss.source}, which has genes such as {lengths.index[0]}",
            "Give sets of gene symbols for the same species",
        )
    peaks = pd.DataFrame(tss.find_nearest_genes(summits, contigs))
    is_assigned = (peaks["gene_distance"].abs() <= MAX_TSS_DISTANCE).to_numpy(bool, na_value=False)
    peaks = peaks.assign(change=changes, mean_count=mean_counts)[is_assigned]
    genes = peaks.groupby("gene")["mean_count"].agg(["size", "max"])
    strata = np.column_stack(
        [
            np.log(genes["size"].to_numpy()) // np.log(_PEAK_COUNT_RATIO),
            assign_quantile_bins(lengths[genes.index].to_numpy(), _LENGTH_BIN_COUNT),
            assign_strength_bins(genes["max"].to_numpy()),
        ]
    )
    index_by_symbol = {gene.upper(): index for index, gene in enumerate(genes.index)}
    members = {}
    for name, set_symbols in symbols.items():
        indices = [index_by_symbol[symbol] for symbol in set_symbols if symbol in index_by_symbol]
        if len(indices) >= MIN_GENE_COUNT:
            members[name] = np.sort(indices)

    def test_direction(change: str) -> pd.DataFrame:
        is_changed = genes.index.isin(peaks["gene"][peaks["change"] == change])
        return compute_stratified_enrichment(list(members.values()), is_changed, strata).assign(
            gene_set=list(members),
            genes=list(map(len, members.values())),
            changed_genes=[
                ",".join(genes.index[rows[is_changed[rows]]]) for rows in members.values()
            ],
        )

    return tabulate_directions(peaks["change"].to_numpy(), test_direction, COLUMNS)
