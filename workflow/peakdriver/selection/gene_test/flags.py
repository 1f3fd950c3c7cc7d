"""The `flag` column of genes.tsv: why some of a gene's calls count for less, or not at all."""

from collections import defaultdict

import numpy as np

from peakdriver.io.mutations.filter_status import FilterStatus
from peakdriver.selection.background.model import Background
from peakdriver.selection.classes import INDEL_TYPE


def describe_discounts(background: Background) -> np.ndarray:
    """Return a text for each gene of `background`, which is empty if all its calls count."""
    reasons: dict[int, list[str]] = defaultdict(list)
    if (calls := background.suspect_calls) is not None:
        artefacts = calls[calls["fate"] == FilterStatus.ARTEFACT]
        sites = artefacts.groupby(["gene", "codon", "in_repeat"]).size().reset_index()
        for gene, codon, in_repeat, count in sites.itertuples(index=False):
            site = f"{'a repeat' if in_repeat else 'one allele'} at codon {codon + 1}"
            reasons[gene].append(f"low allele fractions in {site} (calls removed: {count})")
        for gene, count in (
            calls["gene"][calls["fate"] == FilterStatus.GERMLINE].value_counts().items()
        ):
            reasons[gene].append(f"germline leak (calls removed: {count})")
    indels = background.mutations[background.mutations["type"] == INDEL_TYPE]
    for gene, count in indels["gene"][indels.duplicated(["gene", "locus"])].value_counts().items():
        reasons[gene].append(f"indels that recur at one position (calls discounted: {count})")
    return np.array(["; ".join(reasons[gene]) for gene in range(len(background.genes))], str)
