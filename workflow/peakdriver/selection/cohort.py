"""An annotated cohort: all that the selection models know of the user's files."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from peakdriver.genomics.intervals import Intervals
from peakdriver.io.store.saved import Saved
from peakdriver.selection.codes import Consequence
from peakdriver.selection.copy_number.calls import CopyNumber
from peakdriver.selection.coverage import Coverage


@dataclass(frozen=True)
class Samples:
    """The samples of a cohort whose tumours are patients.

    Attributes:
        table: Each sample's name (`sample`), row of `Cohort.tumours` (`tumour`) and `burden`.
        phenotypes: The same rows as `table`, as text.
        calls: A row for each `mutation` of `Cohort.events` and each `sample` (a row of `table`)
            in which it was called.
        coverage: As `Cohort.coverage`, with a `panel` for each sample.
        depth: Mean sequencing depth, as genes × samples; None unless it is given by sample.
    """

    table: pd.DataFrame
    phenotypes: pd.DataFrame
    calls: pd.DataFrame
    coverage: Coverage | None = None
    depth: np.ndarray | None = None


@dataclass(frozen=True)
class Cohort(Saved):
    """The tumours that enter the tests, with their mutations.

    Attributes:
        events: A row for each mutation and gene that it falls in, or one row with `gene` -1.
            `tumour` and `gene` are row indices. `locus` and `end` are half-open. `ref` and `alt`
            are plus-strand bases, and `type` is on the gene's strand; all are -1 unless `kind` is
            an SNV. `consequence` is a `Consequence`, `codon` counts from 0, and `length` is the
            bases gained or lost. `before` and `after` are a substituted codon's bases. `first`
            marks one row of each mutation, and `in_repeat` an indel in a tandem repeat.
        tumours: `tumour`, `patient`, `coding` mutations, and `burden`: all mutations, also those
            outside genes or on N. With several panels, `align_panels` has made burden comparable.
            If there is a column `comparable`, only the tumours that it marks enter differential
            tests.
        phenotypes: The same rows as `tumours`, as text.
        opportunities: Possible SNVs within `covered`, as genes × types × consequences.
        covered: The callable regions of any tumour. It is the user's if `declared_covered`, and
            otherwise None, for everything, or the contigs that have calls.
        coverage: How that differs between tumours; None if it does not.
        genes: The reference's `gene` names, with the loci `start` and `end` of each.
        copy_number: The tumours' amplifications and deep deletions, if the cohort has them.
        all_values: The distinct values of each phenotype column, also in the rows of no tumour
            here. They tell a misspelt level from one that this cohort happens to lack.
        long_changes: `ref`, `alt` and `protein_change` of each coding indel and MNV, by `gene`,
            `tumour` and `locus`.
        suspect_calls: Coding calls whose `fate` is artefact or germline, which are not in `events`,
            and used ones with an allele fraction as low as an artefact's. They have `gene`,
            `codon`, `consequence`, `locus`, `alt`, `in_repeat` and `tumour`.
        samples: With the `patient` key, each patient's samples. `tumours` then has a row for each
            patient, and `events` has each of a patient's mutations once, with its `mutation` ID.
            With this or `depth`, events have a `clone`, which is 0 in a clonal tumour and positive
            in a polyclonal one. Only events of one tumour and clone can have arisen together.
        depth: Mean sequencing depth, as genes × tumours, or genes × 1 if they share it.
        hypermutator_events: The coding `events` of hypermutators, which count only at hotspots.
            Their `tumour` identifies the patient, and may be beyond the rows of `tumours`.
    """

    events: pd.DataFrame
    tumours: pd.DataFrame
    phenotypes: pd.DataFrame
    opportunities: np.ndarray
    covered: Intervals | None = None
    declared_covered: bool = False
    coverage: Coverage | None = None
    genes: pd.DataFrame = field(default_factory=pd.DataFrame)
    all_values: dict[str, list[str]] = field(default_factory=dict)
    long_changes: pd.DataFrame = field(default_factory=pd.DataFrame)
    suspect_calls: pd.DataFrame | None = None
    samples: Samples | None = None
    depth: np.ndarray | None = None
    hypermutator_events: pd.DataFrame | None = None
    copy_number: CopyNumber | None = None

    @property
    def has_synonymous(self) -> bool:
        """False if synonymous calls are declared absent, and so have no `opportunities`."""
        return bool(self.opportunities[:, :, Consequence.SYNONYMOUS].any())

    def compute_callable_fraction(self, rates: np.ndarray) -> np.ndarray:
        """Return each gene's callable fraction of mutations, given the tumours' `rates`.

        With `depth`, it is multiplied by the gene's depth over the mean depth.
        """
        fraction = np.ones(len(self.opportunities))
        if self.coverage:
            fraction = self.coverage.compute_callable_fraction(rates)
        if self.depth is None:
            return fraction
        sizes = self.opportunities.sum(axis=(1, 2))
        # A tumour's rate already includes its overall depth.
        depth = self.depth * (sizes.sum() / (sizes @ self.depth))
        if depth.shape[1] == 1:
            return fraction * depth[:, 0]
        if self.coverage:
            depth *= self.coverage.fraction[:, self.coverage.panel]
        return depth @ rates / rates.sum()
