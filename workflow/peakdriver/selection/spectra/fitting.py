"""Each tumour's mutation spectrum, estimated without the mutations that may be drivers."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from peakdriver.io.genome import Genome
from peakdriver.io.store.saved import Saved
from peakdriver.selection.classes import (
    INDELS,
    MISSENSE,
    N_TYPES,
    SYNONYMOUS,
    TRUNCATING,
    compute_class_exposure,
    get_mutation_types,
    select_coding_mutations,
)
from peakdriver.selection.codes import CHANNEL, CHANNEL_NAMES, N_SNV_TYPES, VariantType
from peakdriver.selection.cohort import Cohort
from peakdriver.selection.rate_prior import screen_without_synonymous
from peakdriver.selection.spectra.naming import compute_context_enrichment, name_signatures
from peakdriver.selection.spectra.signatures import fit_signatures, shrink_proportions
from peakdriver.stats.count_tests import Count, condition_on_neutral
from peakdriver.stats.regression import count_index_pairs, fit_size

# A gene with an excess at this p is excluded from every fit of the background.
_CANDIDATE_P = 1e-3
# The screen takes indels to vary this much between genes, since it cannot yet leave drivers out.
_SCREEN_INDEL_SIZE = 2.0


@dataclass(frozen=True)
class Spectra(Saved):
    """`composition`, tumours × types, is each tumour's fraction of mutations in a type's channel.

    `passenger` marks the genes without a significant excess. `counts` (channels), `profiles`
    (signatures × channels) and `signature_fractions` (tumours × signatures) describe the SNVs.
    """

    composition: np.ndarray
    passenger: np.ndarray
    counts: np.ndarray
    profiles: np.ndarray
    signature_fractions: np.ndarray


class SignatureTables(NamedTuple):
    """signatures.tsv by channel, signature_shares.tsv by tumour, and signature_names.tsv."""

    profiles: pd.DataFrame
    shares: pd.DataFrame
    names: pd.DataFrame


def tabulate_signatures(
    spectra: Spectra, cohort: Cohort, genome: Genome, catalogue: pd.DataFrame | None
) -> SignatureTables:
    """Return the tables of the signatures in `spectra`, for `cohort` on `genome`.

    Signatures take the names of a `catalogue` from `read_catalogue` where they match it.
    """
    enrichment = 1 if catalogue is None else compute_context_enrichment(cohort, genome)
    names = name_signatures(spectra.profiles, catalogue, enrichment)
    columns = ("signature_" + names["signature"]).tolist()
    channels = pd.DataFrame({"channel": CHANNEL_NAMES, "mutations": spectra.counts})
    return SignatureTables(
        channels.join(pd.DataFrame(spectra.profiles.T, columns=columns)),
        cohort.tumours[["tumour", "burden"]].join(
            pd.DataFrame(spectra.signature_fractions, columns=columns)
        ),
        names,
    )


def screen_passengers(mutations: pd.DataFrame, exposure: np.ndarray) -> np.ndarray:
    """Return a mask of the genes without a significant excess under a preliminary background.

    `mutations` are the coding ones, and `exposure` is genes × types × consequence classes.
    """
    gene_count, _, class_count = exposure.shape
    distinct = mutations.drop_duplicates(["gene", "locus", "alt"])
    by_type = np.bincount(distinct["type"], minlength=N_TYPES)
    rates = (by_type + 0.1) / (np.einsum("gtc->t", exposure, dtype=float) + 1)
    expected = np.einsum("gtc,t->gc", exposure, rates)
    observed = count_index_pairs(mutations["gene"], mutations["class"], (gene_count, class_count))
    if not expected[:, SYNONYMOUS].any():
        return screen_without_synonymous(observed, expected)
    indels, expected_indels = observed[:, INDELS].sum(1), expected[:, INDELS].sum(1)
    expected *= (observed[:, SYNONYMOUS].sum() + 0.5) / (expected[:, SYNONYMOUS].sum() + 1e-9)
    size = fit_size(observed[:, SYNONYMOUS], expected[:, SYNONYMOUS])
    counts = [Count(indels, expected_indels, np.full(gene_count, _SCREEN_INDEL_SIZE))]
    for part in ([MISSENSE], TRUNCATING):
        counts.append(
            condition_on_neutral(
                observed[:, part].sum(axis=1),
                expected[:, part].sum(axis=1),
                neutral=observed[:, SYNONYMOUS],
                expected_neutral=expected[:, SYNONYMOUS],
                size=size,
            )
        )
    return np.min([count.compute_upper_tail() for count in counts], axis=0) > _CANDIDATE_P


def fit_spectra(cohort: Cohort, *, seed: int) -> Spectra:
    """Fit the signatures of `cohort`, and each tumour's fractions of SNV channels, MNVs and indels.

    `seed` chooses the mutations that are held out to decide the number of signatures.
    """
    mutations = select_coding_mutations(cohort.events, cohort.opportunities)
    exposure = compute_class_exposure(cohort.opportunities)
    exposure *= cohort.compute_callable_fraction(cohort.tumours["burden"].to_numpy())[:, None, None]
    passenger = screen_passengers(mutations, exposure)
    events = cohort.events[cohort.events["first"]]
    is_candidate = ~np.append(passenger, True)[events["gene"].to_numpy()]
    events = events[~is_candidate | (events["consequence"] == SYNONYMOUS)]
    tumour, types, tumour_count = (
        events["tumour"].to_numpy(),
        get_mutation_types(events),
        len(cohort.tumours),
    )
    has_context = (types >= 0) & (types < N_SNV_TYPES)
    counts = count_index_pairs(
        tumour[has_context], CHANNEL[types[has_context]], (tumour_count, len(CHANNEL_NAMES))
    )
    signatures = fit_signatures(counts, seed=seed)
    variant_fractions = shrink_proportions(
        count_index_pairs(
            tumour, np.minimum(events["kind"], VariantType.INSERTION), (tumour_count, 3)
        )
    )
    composition = np.column_stack(
        [signatures.spectra[:, CHANNEL] * variant_fractions[:, :1], variant_fractions[:, 1:]]
    )
    return Spectra(composition, passenger, counts.sum(0), signatures.profiles, signatures.fractions)
