"""Checks that annotations belong to the genome of the reads or of the reference."""

import re
from collections.abc import Sequence
from itertools import takewhile

import numpy as np

from peakdriver.errors import InputError
from peakdriver.io.contigs import Contigs, normalise_contig_name
from peakdriver.io.delimited import is_comment_line
from peakdriver.io.text import PathLike, iterate_lines

SAME_BUILD_HINT = "Use files from one build"
_HUMAN_CHROMOSOMES = [*map(str, range(1, 23)), "X", "Y"]
# From the Genome Reference Consortium's assembly reports.
# fmt: off
_CHROMOSOME_LENGTHS = {
    "GRCh37": [
        249250621, 243199373, 198022430, 191154276, 180915260, 171115067, 159138663, 146364022,
        141213431, 135534747, 135006516, 133851895, 115169878, 107349540, 102531392, 90354753,
        81195210, 78077248, 59128983, 63025520, 48129895, 51304566, 155270560, 59373566,
    ],
    "GRCh38": [
        248956422, 242193529, 198295559, 190214555, 181538259, 170805979, 159345973, 145138636,
        138394717, 133797422, 135086622, 133275309, 114364328, 107043718, 101991189, 90338345,
        83257441, 80373285, 58617616, 64444167, 46709983, 50818468, 156040895, 57227415,
    ],
}
# fmt: on
_BUILD_NAME = re.compile(r"GRC[hm]\d\d")
# Ensembl's and RefSeq's header line, and GENCODE's.
_BUILD_HEADER = re.compile(r"#+!?(genome-build|description:) ")
_NUMBERED_CHROMOSOME = re.compile(r"\d+[A-Z]?|[IVX]+|[WYZ]|MT")


def read_declared_build(path: PathLike) -> str:
    """Return the build, such as GRCh38, that the GTF or GFF3 header at `path` names, or ""."""
    for _, line in takewhile(lambda item: is_comment_line(item[1]), iterate_lines(path)):
        if _BUILD_HEADER.match(line) and (names := _BUILD_NAME.findall(line)):
            # A lifted annotation names its source first: "(GRCh38) ... mapped to GRCh37".
            return names[-1]
    return ""


def identify_build(contigs: Contigs) -> str:
    """Name the human build of which `contigs` has a chromosome's length; empty if neither."""
    lengths = np.append(contigs.lengths, 0)[contigs.get_index(_HUMAN_CHROMOSOMES)]
    builds = [name for name, known in _CHROMOSOME_LENGTHS.items() if (lengths == known).any()]
    return builds[0] if len(builds) == 1 else ""


def validate_declared_build(
    build: str, contigs: Contigs, *, source: object, against: object
) -> None:
    """Raise `InputError` if the `build` of `source` is not that of the `contigs` of `against`."""
    actual = identify_build(contigs)
    if build and actual and build != actual:
        raise InputError(
            source,
            f"its header names {build}, but the contigs of {against} have the lengths of {actual}, "
            "so the two are from different genome builds",
            SAME_BUILD_HINT,
        )


def validate_contig_naming(
    names: Sequence[str], contigs: Contigs, *, source: object, against: object
) -> None:
    """Raise `InputError` if no contig of `source` is in `contigs`, or could be.

    Without a header, reads name only the contigs that they lie on. Sharing none is then valid if
    both sides follow one naming scheme, as chr1 and chr22 do.

    Args:
        names: The distinct contig names of `source`.
        contigs: Those of `against`, with lengths of 0 if it has no header.
        source: The annotation file, for the message.
        against: The reads or the reference, for the message.
    """
    if not len(names) or (contigs.get_index(names) >= 0).any():
        return
    schemes = set(map(_get_naming_scheme, names))
    if contigs.lengths.any() or schemes.isdisjoint(map(_get_naming_scheme, contigs.names)):
        raise InputError(
            source,
            f"none of its contigs (such as {names[0]}) is in {against}, "
            f"whose contigs have names such as {contigs.names[0]}",
            "Use files from one genome, with the same contig names",
        )


def _get_naming_scheme(name: str) -> str:
    key = normalise_contig_name(name)
    return "" if _NUMBERED_CHROMOSOME.fullmatch(key) else re.sub(r"\d+", "#", key)
