"""A resolved assay, and what follows from it."""

from dataclasses import dataclass

CHIP = "chip"
CHIP_EXO = "chip_exo"
CUT_AND_RUN = "cut_and_run"
CUT_AND_TAG = "cut_and_tag"
ATAC = "atac"


@dataclass(frozen=True)
class Assay:
    """The assay of all libraries that are compared.

    Attributes:
        name: One of the values of the `assay` setting, except "auto".
        source: "declared" or "inferred".
        target: The antibody's target, if it was declared.
        linear_amplification: Whether copies of a molecule share only read 1's 5′ end.
    """

    name: str = CHIP
    source: str = "inferred"
    target: str | None = None
    linear_amplification: bool = False

    @property
    def has_pileups(self) -> bool:
        """Whether an enzyme makes independent molecules at a binding site end on the same base."""
        return self.name in (CHIP_EXO, CUT_AND_RUN, CUT_AND_TAG)


DEFAULT_ASSAY = Assay()
