"""Results that one stage of the selection pipeline passes to another, at full precision."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from peakdriver.io.store.saved import Saved
from peakdriver.selection.weights.model import Weights


@dataclass(frozen=True)
class GeneSelection(Saved):
    """The input of a differential test: genes.tsv or regulatory.tsv (`genes`), and `weights`."""

    genes: pd.DataFrame
    weights: Weights


class ElementTest(NamedTuple):
    """regulatory.tsv or elements/{name}.tsv with weights (`selection`), and its JSON `summary`."""

    selection: GeneSelection
    summary: dict[str, Any]


@dataclass(frozen=True)
class SavedTable(Saved):
    """A result `table` before it is rounded for its TSV file."""

    table: pd.DataFrame
