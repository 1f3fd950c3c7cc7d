"""Settings for the selection tests, and the sample sheet's `tests`."""

import re
from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field

from peakdriver.config.fields import (
    ANY_CASE,
    ONE_OR_MANY,
    FalseDiscoveryRate,
    Number,
    OneOrMany,
    Settings,
    Text,
)
from peakdriver.errors import InputError, suggest_name
from peakdriver.io.column_names import normalise_column_name

# Which values of a phenotype column are meant.
Condition = Annotated[
    Annotated[dict[Literal["min", "max"], Number], Field(min_length=1)]
    | Annotated[list[Text], Field(min_length=1, max_length=500), ONE_OR_MANY],
    Field(json_schema_extra={"title": "a value, a list, or a range such as {min: 50, max: 70}"}),
]
GeneList = Annotated[list[Text], Field(min_length=1, max_length=1000), ONE_OR_MANY]
# A codon such as G12, then any change in the one-letter form of driver_mutations.tsv.
_PROTEIN_CHANGE = re.compile(
    r"[A-Z*][1-9]\d*([A-Z*?]|fs|_splice|(_[A-Z*]\d+)?(del|dup|(del)?ins[A-Z*]+))?"
)


class SelectionSettings(Settings):
    """Settings for the selection tests. A cohort, a pool or a test may override any of them."""

    model: Annotated[Literal["driver", "mixture", "groups"], ANY_CASE] = Field(
        default="driver", description="The model of selection that depends on a phenotype."
    )
    fdr: FalseDiscoveryRate = Field(
        default=0.1, description="False discovery rate at which genes are reported."
    )
    adjust_for_burden: Annotated[Literal["both"], ANY_CASE] | bool = Field(
        default="both",
        description="Whether differential tests adjust for log mutation burden. `both` runs the "
        "test with and without, and is valid whether the phenotype raises burden or follows it.",
    )
    mixture_scale: Annotated[Literal["fitted", "fixed"], ANY_CASE] = Field(
        default="fitted",
        description="Whether the `mixture` model fits a scale of the weights per gene.",
    )


class DifferentialTest(SelectionSettings):
    """One test of whether selection depends on a phenotype. It may set any key of `selection`."""

    phenotype: Text | None = Field(
        default=None, description="A column of the phenotypes, `burden`, or `truncal`."
    )
    mutated: Annotated[list[Text], Field(min_length=1, max_length=1000), ONE_OR_MANY] | None = (
        Field(
            default=None,
            description="In place of `phenotype`: genes. Tumours with a nonsynonymous mutation in "
            "any of them are compared with the rest. `KRAS G12C` means one protein change, and "
            "`KRAS G12` any at that codon.",
        )
    )
    amplified: GeneList | None = Field(
        default=None,
        description="In place of `phenotype`: genes. Tumours with an amplification of any of them "
        "are compared with the rest. The cohort needs `copy_number`.",
    )
    deleted: GeneList | None = Field(
        default=None, description="As `amplified`, for deep deletions."
    )
    adjust_for: OneOrMany[Text] = Field(default=[], description="Columns to adjust for.")
    reference: Text | None = Field(
        default=None,
        description="The level that the others are compared with. By default no, false or 0, or "
        "else the commonest. Giving one makes numbers count as categories.",
    )
    levels: Annotated[dict[Text, Condition], Field(min_length=2, max_length=50)] | None = Field(
        default=None,
        title="two or more named levels, as {early: [I, II], late: [III, IV]}",
        description="New levels by name, each with a value, a list, or `min` and `max`. Tumours "
        "in none are left out.",
    )
    order: Annotated[list[Text], Field(min_length=2, max_length=50), ONE_OR_MANY] | None = Field(
        default=None, description="Values or `levels` from lowest to highest, for a test of trend."
    )
    paired: bool | None = Field(
        default=None,
        description="Whether to compare the samples within each patient. By default, if the "
        "phenotype varies more often within patients than between them.",
    )

    @property
    def mutated_genes(self) -> list[str]:
        """The gene symbols of `mutated`, without their protein changes."""
        return [split_allele(entry)[0] for entry in self.mutated or []]

    @property
    def copy_number_event(self) -> tuple[str, list[str]] | None:
        """The key `amplified` or `deleted` with its genes; None if neither is set."""
        if self.amplified:
            return "amplified", self.amplified
        return ("deleted", self.deleted) if self.deleted else None


def split_allele(entry: str) -> tuple[str, str]:
    """Return the gene and the protein change of an `entry` of `mutated`; "" if it has no change."""
    gene, change = [*entry.split(maxsplit=1), "", ""][:2]
    return gene, change.removeprefix("p.")


def check_test(test: DifferentialTest, *, label: str, source: object) -> Iterator[InputError]:
    """Yield every contradiction within `test`. Messages start with `label`, and name `source`."""
    for cause, hint in _find_contradictions(test):
        yield InputError(source, f"{label} {cause}", hint)


def _find_contradictions(test: DifferentialTest) -> Iterator[tuple[str, str]]:
    keys = [
        key
        for key in ("phenotype", "mutated", "amplified", "deleted")
        if getattr(test, key) is not None
    ]
    if len(keys) != 1:
        yield "needs either phenotype or mutated, amplified or deleted", "Give one of them"
        return
    for _, change in map(split_allele, test.mutated or []):
        if change and not _PROTEIN_CHANGE.fullmatch(change):
            hint = "Write one as in KRAS G12C, and several genes as a list"
            yield f"has {change} after a gene, which is no protein change", hint
    if test.phenotype is None:
        for key in sorted(test.model_fields_set & {"levels", "order", "reference", "paired"}):
            yield f"has {key}, which does not apply to {keys[0]}", f"Take out {key}"
        return
    order, levels = test.order or [], list(test.levels or {})
    if normalise_column_name(test.phenotype) in map(normalise_column_name, test.adjust_for):
        yield f"adjusts {test.phenotype} for itself", f"Take {test.phenotype} out of adjust_for"
    if order and test.reference is not None:
        yield "has both order and reference", "Keep order for a trend, or reference for categories"
    for names in (order, levels):
        if len({name.casefold() for name in names}) < len(names):
            yield "names a level twice", "Name each once, whatever its letter case"
    for name in [*order, *filter(None, [test.reference])]:
        if levels and name.casefold() not in map(str.casefold, levels):
            yield f"names {name}, which is none of its levels", suggest_name(name, levels)
