"""The sample sheet's `cohorts` and `pools`."""

import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from peakdriver.config.fields import (
    ANY_CASE,
    NUMERIC,
    ONE_OR_MANY,
    InputPath,
    Number,
    OneOrMany,
    Settings,
    Text,
)
from peakdriver.config.selection import Condition, DifferentialTest, SelectionSettings

RateRatio = Annotated[float, Field(ge=1, le=1_000_000), NUMERIC]
PathsByValue = Annotated[dict[Text, InputPath], Field(min_length=1, max_length=100)]
PathsByColumn = Annotated[dict[Text, PathsByValue], Field(min_length=1, max_length=1)]


def _list_paths(setting: str | dict[str, dict[str, str]] | None) -> list[str]:
    if not isinstance(setting, dict):
        return [] if setting is None else [setting]
    return list(dict.fromkeys(path for paths in setting.values() for path in paths.values()))


class RateRatios(Settings):
    """Pre-trained rate ratios under selection, by consequence."""

    missense: RateRatio = Field(description="The rate ratio of missense mutations.")
    truncating: RateRatio = Field(description="The rate ratio of truncating mutations.")
    nonsense: RateRatio | None = Field(default=None, description="By default, `truncating`.")
    splice: RateRatio | None = Field(default=None, description="By default, `truncating`.")
    start_stop_lost: RateRatio | None = Field(default=None, description="By default, `missense`.")
    frameshift: RateRatio | None = Field(default=None, description="By default, `truncating`.")
    inframe: RateRatio | None = Field(default=None, description="By default, `missense`.")


class ScoreTrack(Settings):
    """A score of missense mutations, such as conservation or CADD."""

    file: InputPath = Field(description="A bigWig, or a bgzipped table of positions or intervals.")
    column: Text | None = Field(default=None, description="The table's column of scores.")
    effect: Number | None = Field(
        default=None,
        description="A pre-trained change of log(γ − 1) per unit of score; else it is learned.",
    )


class WeightSettings(Settings):
    """How much each mutation counts as evidence of selection in the differential tests."""

    hotspots: bool = Field(
        default=True, description="Upweight codons that are mutated in other tumours."
    )
    gamma: RateRatios | None = Field(
        default=None,
        description="Pre-trained rate ratios under selection, instead of learned ones.",
    )
    rescale: bool = Field(
        default=True,
        description="Scale pre-trained weights to the excess of mutations in this cohort.",
    )
    scores: dict[Text, ScoreTrack] = Field(
        default={}, description="Scores of missense mutations, by name."
    )

    @property
    def gamma_by_consequence(self) -> dict[str, float] | None:
        """The keys of `gamma` that are set."""
        return self.gamma.model_dump(exclude_none=True) if self.gamma else None


class PairSettings(Settings):
    """The tests of each two selected genes against each other."""

    adjust_for: OneOrMany[Text] = Field(
        default=[], description="Columns to adjust for, beside `sample_covariates`."
    )


class CopyNumberThresholds(Settings):
    """The log2 ratios at which a segment is a copy-number event."""

    amplification: Annotated[float, Field(gt=0), NUMERIC] = Field(
        default=1.0, description="A segment above this is an amplification."
    )
    deletion: Annotated[float, Field(lt=0), NUMERIC] = Field(
        default=-0.7,
        description="A segment below this and the tumour's broad losses is a deep deletion.",
    )


class SurvivalSettings(Settings):
    """The outcome that is compared between patients with and without each driver."""

    time: Text = Field(
        default="OS_MONTHS", description="The column of the time to the event or to censoring."
    )
    event: Text = Field(
        default="OS_STATUS", description="The column that is 1 for an event and 0 for censoring."
    )
    adjust_for: OneOrMany[Text] = Field(default=[], description="Columns to adjust for.")
    max_genes: Annotated[int, Field(ge=1), NUMERIC] = Field(
        default=50, description="How many drivers are tested, the most often mutated first."
    )


class CohortOptions(SelectionSettings):
    """The keys of a cohort that the Python interface takes as they are."""

    sequenced: InputPath | None = Field(
        default=None,
        description="A list of every tumour that was sequenced. Those without a call count as "
        "unmutated.",
    )
    covered: InputPath | PathsByColumn | None = Field(
        default=None,
        title="a BED file, or one phenotype column with a BED file for each value, as "
        "{kit: {v1: v1.bed}}",
        description="The callable regions, as a BED file; needed for panels. If they differ "
        "between tumours, one phenotype column with a file for each value: "
        "`{kit: {v1: v1.bed, v2: v2.bed}}`. Tumours with other values are callable everywhere.",
    )
    panel_genes: InputPath | PathsByColumn | None = Field(
        default=None,
        title="a gene list, or one phenotype column with a gene list for each value, as "
        "{panel: {v1: v1.txt}}",
        description="In place of `covered`: a list of the sequenced genes, or a cBioPortal gene "
        "panel; or a mapping of those, as for `covered`.",
    )
    synonymous: Annotated[Literal["present", "absent"], ANY_CASE] = Field(
        default="present",
        description="`absent` if synonymous calls were removed, as in most clinical panels.",
    )
    patient: Text | None = Field(
        default=None,
        description="The phenotype column of each sample's patient or donor. Every sample is then "
        "used, and each mutation counts once in a patient.",
    )
    depth: InputPath | None = Field(
        default=None,
        description="A table of sequencing depth by gene or interval, and optionally by sample, "
        "for data whose mutation counts follow depth, as in duplex sequencing.",
    )
    exclude: InputPath | None = Field(
        default=None,
        description="Alleles (a table or a VCF) or intervals (a BED file) to leave out.",
    )
    where: dict[Text, Condition] = Field(
        default={},
        description="Use only the tumours that meet every condition: phenotype columns, each with "
        "a value, a list, or `min` and `max`.",
    )
    hypermutators: (
        Annotated[Literal["auto", "keep"], ANY_CASE] | Annotated[int, Field(ge=1), NUMERIC]
    ) = Field(
        default="auto",
        description="Which tumours to leave out. `auto`: those with over 70 mutations per Mb of "
        "coding sequence and ten times the median burden. A number: those with more mutations.",
    )
    call_filters: OneOrMany[Annotated[Literal["artefacts", "germline"], ANY_CASE]] = Field(
        default=["artefacts", "germline"],
        description="Which calls to remove by their allele fractions; `[]` removes none.",
    )
    one_per_patient: bool = Field(
        default=True,
        description="Keep one tumour of each patient, since shared mutations would look like "
        "hotspots.",
    )
    genes: Text | list[Text] | None = Field(
        default=None,
        description="A list of genes, or a file of them, that limits the differential tests.",
    )
    site_window: Annotated[int, Field(ge=5, le=500), NUMERIC] = Field(
        default=100, description="Base pairs tested on each side of a binding site."
    )
    max_gene_distance: Annotated[int, Field(ge=0), NUMERIC] | None = Field(
        default=None,
        description="Sites further than this from a TSS, in base pairs, are not tested.",
    )
    gene_sets: InputPath | None = Field(
        default=None, description="A GMT file of gene sets, which are then tested as genes are."
    )
    pairs: PairSettings = Field(default_factory=PairSettings)
    tracks: dict[Text, InputPath] = Field(
        default={},
        description="bigWig or bedGraph files, by name, that may change the background rate.",
    )
    sample_covariates: OneOrMany[Text] = Field(
        default=[],
        description="Phenotype columns that may change a tumour's rate beyond its burden.",
    )
    weights: WeightSettings = Field(default_factory=WeightSettings)
    elements: dict[Text, InputPath] = Field(
        default={},
        max_length=100,
        description="BED files of non-coding elements, by name. The intervals that have one name "
        "in a file are tested as one element.",
    )
    copy_number: InputPath | None = Field(
        default=None, description="A SEG file of log2 ratios, or cBioPortal's data_cna.txt."
    )
    copy_number_thresholds: CopyNumberThresholds = Field(default_factory=CopyNumberThresholds)
    survival: SurvivalSettings | None = Field(
        default=None, description="Test survival by each driver gene."
    )
    study_data: OneOrMany[Annotated[Literal["copy_number", "survival"], ANY_CASE]] = Field(
        default=["copy_number", "survival"],
        description="Which of these keys a cBioPortal study directory fills in, where it has the "
        "data; `[]` fills in none.",
    )

    @property
    def covered_paths(self) -> list[str]:
        """The BED files of `covered`."""
        return _list_paths(self.covered)

    @property
    def panel_gene_paths(self) -> list[str]:
        """The files of `panel_genes`."""
        return _list_paths(self.panel_genes)

    @property
    def gene_list_path(self) -> str | None:
        """`genes`, if it is a file. One word is a gene symbol, unless a file has that name."""
        if not isinstance(self.genes, str):
            return None
        is_file = not re.fullmatch(r"[\w-]+", self.genes) or Path(self.genes).exists()
        return self.genes if is_file else None

    @property
    def pair_covariates(self) -> list[str]:
        """The columns that the tests of gene pairs adjust for."""
        return list(dict.fromkeys(self.sample_covariates + self.pairs.adjust_for))


class CohortEntry(CohortOptions):
    """One tumour cohort. It may also set any key of `selection`."""

    mutations: Annotated[list[InputPath], Field(min_length=1), ONE_OR_MANY] = Field(
        description="MAFs, five-column tables, VCFs, a directory of them, or a cBioPortal study."
    )
    phenotypes: OneOrMany[InputPath] = Field(
        default=[], description="One or more tables, each with a sample or patient column."
    )
    peaks: OneOrMany[Text] = Field(
        default=[],
        description="Binding sites to test: chip samples, a contrast's `NAME/gained` or "
        "`NAME/lost`, or BED or narrowPeak files.",
    )
    tests: dict[Text, DifferentialTest] = Field(
        default={}, description="Differential tests by name."
    )

    @property
    def phenotype_columns(self) -> list[str]:
        """Every phenotype column that the entry names."""
        columns = [*self.where, *self.pair_covariates, *filter(None, [self.patient])]
        if self.survival:
            columns += [self.survival.time, self.survival.event, *self.survival.adjust_for]
        for test in self.tests.values():
            columns += [*filter(None, [test.phenotype]), *test.adjust_for]
        return list(dict.fromkeys(columns))


class PoolEntry(SelectionSettings):
    """Cohorts that are tested together. It may also set any key of `selection`."""

    cohorts: Annotated[list[Text], Field(min_length=2, max_length=200), ONE_OR_MANY] = Field(
        description="Two or more of the sheet's cohorts, which must share no tumour."
    )
    tests: dict[Text, DifferentialTest] = Field(
        default={},
        description="Differential tests by name. The phenotype `cohort` compares the cohorts.",
    )
