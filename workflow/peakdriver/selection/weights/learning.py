"""A cohort's scores and weights, from the `weights` entry of its sample sheet."""

from typing import Any, NamedTuple

import pandas as pd

from peakdriver.config.cohorts import WeightSettings
from peakdriver.io.contigs import Contigs
from peakdriver.io.tracks import Track
from peakdriver.selection.background.model import Background
from peakdriver.selection.cohort import Cohort
from peakdriver.selection.gene_test.excess import find_selected_genes
from peakdriver.selection.reference import CodingReference
from peakdriver.selection.weights.model import (
    Scores,
    Weights,
    assemble_weights,
    clear_drivers,
    fit_class_weights,
)
from peakdriver.selection.weights.scores import fit_scores


class LearnedWeights(NamedTuple):
    """The weights, with weights.tsv and weights.json."""

    weights: Weights
    table: pd.DataFrame
    summary: dict[str, Any]


def learn_scores(
    cohort: Cohort,
    reference: CodingReference,
    contigs: Contigs,
    background: Background,
    options: WeightSettings,
) -> Scores | None:
    """Learn the effects of the user's scores, from the genes that are significant without them.

    Args:
        cohort: The annotated mutations.
        reference: The coding genes.
        contigs: The contigs of the score tracks.
        background: The neutral rates.
        options: The sample sheet's `weights`.

    Returns:
        The factors on missense SNVs, or None if `options` has no scores.
    """
    entries = options.scores
    if not entries:
        return None
    selected = clear_drivers(background, find_selected_genes(background))
    by_class = fit_class_weights(
        background, selected, gamma=options.gamma_by_consequence, rescale=options.rescale
    )
    tracks = {
        name: Track(score.file, contigs, column=score.column) for name, score in entries.items()
    }
    return fit_scores(
        cohort,
        reference,
        background,
        tracks,
        by_class=by_class.excess,
        selected=selected,
        fixed_effects={name: score.effect for name, score in entries.items()},
    )


def learn_weights(
    background: Background,
    selection: pd.DataFrame,
    scores: Scores | None,
    options: WeightSettings,
) -> LearnedWeights:
    """Weight each possible mutation by its class, its scores and its recurrence.

    Args:
        background: The coding mutations and their neutral rates.
        selection: genes.tsv, whose high-confidence drivers are learned from.
        scores: From `learn_scores`.
        options: The sample sheet's `weights`.

    Returns:
        The weights, with weights.tsv and weights.json.
    """
    selected = clear_drivers(background, selection)
    by_class = fit_class_weights(
        background, selected, gamma=options.gamma_by_consequence, rescale=options.rescale
    )
    weights = assemble_weights(
        background, by_class.excess, hotspots=options.hotspots, scores=scores
    )
    summary = by_class.summary | ({"scores": scores.effects} if scores else {})
    return LearnedWeights(weights, by_class.build_table(background), summary)
