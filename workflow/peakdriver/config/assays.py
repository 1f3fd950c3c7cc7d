"""The `assay` and `target` settings: what they imply, and which samples share them."""

import re
from collections.abc import Iterable, Mapping

from peakdriver.config.contrasts import ContrastEntry
from peakdriver.config.peaks import PeakSettings
from peakdriver.errors import InputError

# ENCODE's lists of broad and narrow marks, extended by the other marks that form domains and by
# all acetylation. Names are in lower case, without punctuation.
_BROAD_MARK = re.compile(
    r"h3f3a|h33|h3k4me1|h3k9me[123]|h3k27me[23]|h3k36me[23]|h3k79me[23]|h4k20me[123]"
    r"|h2a(k119)?ub1?|h2b(k12[03])?ub1?|(gamma|g)h2ax"
)
_NARROW_MARK = re.compile(r"h2afz|h2az1?|h3k4me[23]|h(2a|2az|2b|3|4)(k\d+)*ac")


def get_target_shape(target: str | None) -> str | None:
    """Return "regions" or "domains" if `target` is a histone mark, and otherwise None."""
    name = re.sub(r"[^a-z0-9]", "", (target or "").lower().replace("γ", "gamma"))
    name = re.sub(r"^anti|(human|mouse)$", "", name)
    if _BROAD_MARK.fullmatch(name):
        return "domains"
    return "regions" if _NARROW_MARK.fullmatch(name) else None


def merge_declarations(
    settings: Mapping[str, PeakSettings], source: object
) -> tuple[str, str | None]:
    """Merge the `assay` and `target` of compared samples: one's declaration holds for all.

    Args:
        settings: Each sample's `peaks` settings, by its name.
        source: The file or function that errors name.

    Returns:
        The assay, which may be "auto", and the first declared target or None.

    Raises:
        InputError: The declarations contradict each other.
    """
    assays = sorted({entry.assay for entry in settings.values()} - {"auto"})
    targets = [entry.target for entry in settings.values() if entry.target]
    names = ", ".join(settings)
    if len(assays) > 1:
        cause = f"the compared samples {names} differ in assay ({', '.join(assays)})"
        raise InputError(source, cause, "Compare only samples of one assay")
    if len({get_target_shape(target) for target in targets} - {None}) > 1:
        cause = f"the compared samples {names} have both broad and narrow marks as target"
        raise InputError(source, cause, "Compare only samples of one peak type")
    if targets and assays == ["atac"]:
        cause = f"{names}: assay is atac, which has no antibody, but target is {targets[0]}"
        raise InputError(source, cause, "Set target only for samples with an antibody")
    return assays[0] if assays else "auto", targets[0] if targets else None


def group_compared_samples(
    sample_names: Iterable[str], contrasts: Iterable[ContrastEntry]
) -> list[list[str]]:
    """Return the connected components of `sample_names`, where each contrast links its samples."""
    groups = {name: {name} for name in sample_names}
    for contrast in contrasts:
        merged = set().union(*(groups.get(name, ()) for name in contrast.samples))
        groups |= dict.fromkeys(merged, merged)
    return [sorted(group) for name, group in groups.items() if name == min(group)]
