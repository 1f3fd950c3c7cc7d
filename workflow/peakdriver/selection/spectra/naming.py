"""Names for a cohort's signatures: those of a catalogue where they fit, and otherwise letters.

Numbers are never used, since they would be taken for COSMIC's.
"""

from string import ascii_uppercase

import numpy as np
import pandas as pd

from peakdriver.io.contigs import to_locus
from peakdriver.io.genome import Genome
from peakdriver.selection.codes import (
    CHANNEL,
    CHANNEL_NAMES,
    VariantType,
    get_trinucleotide_contexts,
)
from peakdriver.selection.cohort import Cohort
from peakdriver.selection.spectra.signatures import normalise_rows

# The cosine similarity at which two signatures are commonly taken to be the same.
_MIN_SIMILARITY = 0.9
# Enough catalogue signatures could imitate anything, so each must add this much similarity.
_MIN_SIMILARITY_GAIN = 0.02
# A longer mixture is no usable name.
_MAX_COMPONENT_COUNT = 3
# Gives the rarest context's frequency to within a few percent.
_SAMPLED_BASE_COUNT = 1_000_000


def name_signatures(
    profiles: np.ndarray, catalogue: pd.DataFrame | None = None, enrichment: np.ndarray | float = 1
) -> pd.DataFrame:
    """Name signatures after the catalogue's, where they match.

    Args:
        profiles: Signatures × channels.
        catalogue: From `read_catalogue`. It describes whole genomes.
        enrichment: From `compute_context_enrichment`.

    Returns:
        Each profile's `signature` name, its `closest` mixture, and their cosine `similarity`.
    """
    table = pd.DataFrame({"signature": list(ascii_uppercase[: len(profiles)])})
    if catalogue is None:
        return table.assign(closest=None, similarity=np.nan)
    references = normalise_rows(catalogue.loc[CHANNEL_NAMES].to_numpy().T * enrichment)
    matches = [_find_closest_mixture(profile, references) for profile in profiles]
    table["closest"] = ["+".join(catalogue.columns[components]) for components, _ in matches]
    table["similarity"] = [similarity for _, similarity in matches]
    names = table["closest"].where(table["similarity"] >= _MIN_SIMILARITY)
    names = names.mask(names.duplicated(keep=False), names + "_" + table["signature"])
    return table.assign(signature=names.fillna(table["signature"]))


def _find_closest_mixture(profile: np.ndarray, references: np.ndarray) -> tuple[list[int], float]:
    """A few rows of `known`, the largest weight first, and their mixture's cosine similarity."""
    # Importing scipy.optimize takes a third of a second, which only a catalogue should cost.
    from scipy.optimize import nnls

    def fit_mixture(components: list[int]) -> tuple[float, list[int]]:
        weights, distance = nnls(references[components].T, profile / np.linalg.norm(profile))
        ranked = [components[index] for index in np.argsort(-weights, kind="stable")]
        return float(np.sqrt(max(1 - distance**2, 0))), ranked

    def add_best_component(components: list[int]) -> tuple[float, list[int]]:
        return max(
            fit_mixture([*components, row])
            for row in range(len(references))
            if row not in components
        )

    similarity, components = add_best_component([])
    while len(components) < min(_MAX_COMPONENT_COUNT, len(references)):
        new_similarity, new_components = add_best_component(components)
        # The best single match is often a blend of the true components, so each is chosen again.
        for row in list(new_components):
            new_similarity, new_components = add_best_component(
                [index for index in new_components if index != row]
            )
        if new_similarity < similarity + _MIN_SIMILARITY_GAIN:
            break
        similarity, components = new_similarity, new_components
    return components, similarity


def compute_context_enrichment(cohort: Cohort, genome: Genome) -> np.ndarray:
    """Return each channel's context frequency in the regions of `cohort` over that in `genome`.

    The callable regions are taken to be coding in the same fraction as the cohort's SNVs.
    """
    lengths = genome.contigs.lengths
    offsets = np.linspace(0, lengths.sum() - 1, _SAMPLED_BASE_COUNT).astype(np.int64)
    contig = np.searchsorted(np.cumsum(lengths), offsets, "right")
    contexts = get_trinucleotide_contexts(
        genome, to_locus(contig, offsets - (np.cumsum(lengths) - lengths)[contig])
    )
    in_genome = np.bincount(contexts[contexts >= 0], minlength=64).repeat(3)
    in_genes = np.einsum("gtc->t", cohort.opportunities, dtype=float)
    coding, whole = (normalise_rows(np.bincount(CHANNEL, n) + 1.0) for n in (in_genes, in_genome))
    events = cohort.events
    snvs = events["gene"][
        events["first"] & (events["kind"] == VariantType.SNV) & (events["type"] >= 0)
    ]
    coding_fraction = (snvs >= 0).sum() / max(len(snvs), 1)
    return 1 + coding_fraction * (coding / whole - 1)
