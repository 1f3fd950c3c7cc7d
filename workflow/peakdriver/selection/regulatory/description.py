"""The tables that describe the sites' null: each site, and each sample's rate by distance."""

from typing import Any

import numpy as np
import pandas as pd

from peakdriver.io.contigs import contig_of, position_of
from peakdriver.io.genome import Genome
from peakdriver.selection.background.track_effects import assign_folds
from peakdriver.selection.regulatory.elements import Elements
from peakdriver.selection.regulatory.site_profile import (
    RateProfile,
    describe_profile,
    describe_step,
)


def describe_sites(elements: Elements, genes: pd.DataFrame, genome: Genome) -> pd.DataFrame:
    """Return regulatory_sites.tsv: the windows of `elements` on `genome`, and their `genes`.

    `distance` is in bp downstream of the TSS.
    """
    sites = elements.sites
    centre, site_genes = sites["centre"].to_numpy(), genes.reindex(sites["gene"])
    return pd.DataFrame(
        {
            "sample": elements.samples.astype(object)[sites["sample"]],
            "chrom": genome.contigs.get_names(centre),
            "position": position_of(centre),
            "start": position_of(genome.contigs.clip(centre - sites["half_width"].to_numpy())),
            "end": position_of(genome.contigs.clip(centre + sites["half_width"].to_numpy() + 1)),
            "gene": site_genes["gene"].to_numpy(),
            "distance": pd.array(
                (centre - site_genes["tss"].to_numpy()) * site_genes["strand"].to_numpy(), "Int64"
            ),
        }
    )


def describe_samples(
    elements: Elements,
    profiles: list[RateProfile],
    observed: np.ndarray,
    expected: np.ndarray,
    *,
    neutral: np.ndarray,
    tested: np.ndarray,
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Build site_profile.tsv, and each sample's part of regulatory.json.

    Args:
        elements: The sites.
        profiles: Each sample's rate profile.
        observed: Mutation counts, sites × distance bins.
        expected: Those that the flanks predict.
        neutral: A mask of the sites of genes without an excess.
        tested: A mask of the sites with any callable base.
    """
    sites, samples = elements.sites, elements.samples.tolist()
    curves, steps = [], {}
    for number, (name, profile) in enumerate(zip(samples, profiles, strict=True)):
        is_sample = (sites["sample"] == number).to_numpy()
        counts, mean = observed[is_sample & neutral], expected[is_sample & neutral]
        curves.append(describe_profile(profile, counts.sum(axis=0), mean.sum(axis=0)))
        folds = assign_folds(contig_of(sites["centre"].to_numpy()[is_sample & neutral]))
        steps[name] = {"sites": is_sample.sum(), "sites_tested": tested[is_sample].sum()}
        steps[name] |= describe_step(profile, counts, mean, folds=folds)
    return pd.concat(curves, keys=samples, names=["sample"]).reset_index(level=0), steps
