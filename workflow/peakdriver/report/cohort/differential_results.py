"""The result files of one differential test, with the phrases that describe its design."""

from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from peakdriver.report.cohort.groups import Grouping
from peakdriver.report.formatting import (
    capitalise,
    format_count,
    format_list,
)
from peakdriver.report.section import Section


@dataclass
class DifferentialResults:
    """One differential test's result files.

    Attributes:
        name: The test's name.
        directory: Holds the test's files, such as "differential" or "regulatory_differential".
        summary: test.json.
        genes: The test's table.
        levels: The counts of `tumours` and `mutated` ones by `gene` and `level`, for genes with a
            q.
        grouping: Each tumour's group, for a test within one cohort.
    """

    name: str
    directory: str
    summary: dict[str, Any]
    genes: pd.DataFrame
    levels: pd.DataFrame
    grouping: Grouping | None = None

    @classmethod
    def read(cls, section: Section, directory: str, name: str) -> Self:
        """Return the results of the test `name` in the subdirectory `directory` of `section`."""
        genes = section.read_table(f"{directory}/{name}", text=["reference"])
        summary = section.read_json(f"{directory}/{name}/test")
        levels = section.read_table(f"{directory}/{name}/levels")
        # A pool has rows for each cohort, and cohorts may spell a level in different cases.
        spelling = {level.casefold(): level for level in summary["levels"]}
        levels["level"] = [spelling.get(level.casefold(), level) for level in levels["level"]]
        levels = levels.groupby(["gene", "level"], sort=False)[["tumours", "mutated"]].sum()
        return cls(name, directory, summary, genes, levels.reset_index())

    @property
    def significant(self) -> pd.DataFrame:
        """The rows of `genes` with q at most the test's `fdr`."""
        return self.genes[self.genes["q"] <= self.summary["fdr"]]

    @property
    def burden_dependent(self) -> pd.DataFrame:
        """The rows of `genes` that only one of the adjusted and unadjusted tests finds."""
        return select_burden_dependent(self.genes)

    @property
    def element_set(self) -> str:
        """The non-coding elements that were tested; empty for genes."""
        is_sites = self.directory == "regulatory_differential"
        return "binding sites" if is_sites else self.directory.partition("/")[2]

    @property
    def subject(self) -> str:
        """What was tested, as a noun phrase."""
        return f"selection on {self.element_set}" if self.element_set else "selection"

    @property
    def analysis(self) -> str:
        """The test's name on the dashboard."""
        suffix = f", {self.element_set}" if self.element_set else ""
        return f"Test {self.name}{suffix}"

    @property
    def is_paired(self) -> bool:
        """Whether the test compares the samples within each patient."""
        return self.summary["model"] == "paired"

    @property
    def sample_size(self) -> str:
        """The number of tumours tested, or of patients in a paired test, with its noun."""
        return format_count(self.summary["tumours"], "patient" if self.is_paired else "tumour")

    @property
    def measure(self) -> str:
        """The quantity of which an effect is the log ratio."""
        return "strength of selection" if self.summary["model"] == "groups" else "odds of a driver"

    @property
    def phenotype(self) -> str:
        """The phenotype, as a noun phrase."""
        return format_phenotype(self.summary)

    @property
    def comparison(self) -> str:
        """What a positive effect means, to follow 'stronger'."""
        summary, name = self.summary, self.summary["phenotype"]
        if summary["mutated"]:
            return f"where {name} is mutated than where it is not"
        if self.is_paired and summary["reference"] == "private":
            return "among truncal mutations than among private ones"
        if summary["kind"] == "continuous":
            return f"as {name} rises"
        if summary["kind"] == "levels":
            return f"than where {name} is {summary['reference']}"
        other_level = next(level for level in summary["levels"] if level != summary["reference"])
        return f"where {name} is {other_level} than where it is {summary['reference']}"

    @property
    def comparison_prefix(self) -> str:
        """The same comparison, to start a sentence."""
        if self.summary["kind"] == "levels":
            reference = self.summary["reference"]
            return f"At the level with the most significant difference from {reference}"
        text = self.comparison.replace(" than where it is ", " rather than ")
        return capitalise(text.replace(" than among ", " rather than "))

    @property
    def step(self) -> str:
        """The unit of a continuous phenotype's effect."""
        return "per step" if self.summary["read_as"] == "order" else "per unit"

    @property
    def adjustment(self) -> str:
        """The covariates, as a phrase such as "adjusted for age"."""
        codings = self.summary["covariates_read_as"]
        coded = [name for name, coding in codings.items() if coding == "codes as categories"]
        names = [*self.summary["adjust_for"]]
        if coded:
            names[-1] += f" (the codes of {format_list(coded)} read as categories)"
        return format_adjustment(
            names, self.summary["burden_adjusted"] and self.summary["adjust_for_burden"]
        )

    def get_frequencies(self, genes: pd.DataFrame, column: str) -> pd.Series:
        """Return each row of `genes`' fraction of mutated tumours, at the level in its `column`."""
        levels = self.levels.set_index(["gene", "level"])
        keys = pd.MultiIndex.from_frame(genes[["gene", column]])
        return (levels["mutated"] / levels["tumours"]).reindex(keys).set_axis(genes.index)


def format_phenotype(summary: dict[str, Any]) -> str:
    """Return the phenotype in `summary` (test.json) as a noun phrase."""
    nouns = {"mutated": "mutation", "amplified": "amplification", "deleted": "deep deletion"}
    prefix = next((f"{noun} of " for key, noun in nouns.items() if summary.get(key)), "")
    return prefix + summary["phenotype"]


def select_burden_dependent(table: pd.DataFrame) -> pd.DataFrame:
    """Return the rows that are `burden_dependent`; none if `table` lacks that column."""
    flags = table.reindex(columns=["burden_dependent"])["burden_dependent"]
    return table[flags.astype("boolean").fillna(False)]


def format_adjustment(covariates: list[str], adjust_for_burden: bool | str) -> str:
    """Return a phrase that names `covariates`, and what the setting `adjust_for_burden` adds."""
    names = [*covariates, "log burden"] if adjust_for_burden is True else covariates
    parts = [f"adjusted for {format_list(names)}"] if names else []
    if adjust_for_burden == "both":
        parts.append("with and without adjustment for burden")
    return ", ".join(parts) or "not adjusted"
