"""What a VCF sample's FORMAT fields say about one allele."""

import re
from functools import cache

from peakdriver.io.mutations.call_file import GERMLINE_FRACTION, MIN_GERMLINE_READS, NO_COUNTS

# Callers with a diploid model write GT 0/0 for a subclonal allele. Sequencing errors stay below
# both of these limits.
MIN_SUBCLONAL_READS = 3
MIN_SUBCLONAL_FRACTION = 0.01
# A longer number is no read count, and would overflow int32.
_MAX_COUNT_DIGITS = 9

Genotype = dict[str, str]


def parse_genotype(format_cell: str, sample_cell: str) -> Genotype:
    """Return the values of `sample_cell` by the keys of `format_cell`."""
    return dict(zip(format_cell.split(":"), sample_cell.split(":"), strict=False))


@cache
def parse_called_alleles(call: str) -> frozenset[int]:
    """Return the alleles of the GT `call`, such as 0/1 (0 is REF); none if it is missing."""
    return frozenset(map(int, re.findall(r"\d+", call)))


def count_reads(sample: Genotype, alleles: list[str], allele: int) -> tuple[int, int]:
    """Return the reads with one allele and with any allele, or `NO_COUNTS`.

    Args:
        sample: From `parse_genotype`.
        alleles: REF, then each ALT.
        allele: An index into `alleles`.
    """
    if "RD" in sample and sample.get("AD", "").isdecimal():  # VarScan
        counts = [sample["RD"], sample["AD"]]
    elif "AD" in sample:
        counts = sample["AD"].split(",")
    elif "AO" in sample:  # FreeBayes and Ion Torrent
        counts = [sample.get("RO", ""), *sample["AO"].split(",")]
    else:  # Strelka, whose first value is that of tier 1
        keys = ["TAR", "TIR"] if "TIR" in sample else [f"{base}U" for base in alleles]
        counts = [sample.get(key, "").partition(",")[0] for key in keys]
    if len(counts) != len(alleles):
        return NO_COUNTS
    if not all(count.isdecimal() and len(count) < _MAX_COUNT_DIGITS for count in counts):
        return NO_COUNTS
    return int(counts[allele]), sum(map(int, counts))


def is_allele_present(
    sample: Genotype, allele: int, counts: tuple[int, int], *, default: bool
) -> bool:
    """Return whether a tumour's read counts, or else its GT, are consistent with an allele.

    Args:
        sample: From `parse_genotype`.
        allele: The index of the allele, where 0 is REF.
        counts: From `count_reads`.
        default: The result if GT is missing and the read counts do not decide.
    """
    alt_count, depth = counts
    # Mutect2 gives every tumour of a patient the same GT; only the read counts differ.
    if alt_count == 0:
        return False
    if "GT" not in sample or alt_count >= max(MIN_SUBCLONAL_READS, MIN_SUBCLONAL_FRACTION * depth):
        return True
    called_alleles = parse_called_alleles(sample["GT"])
    return allele in called_alleles if called_alleles else default


def is_allele_inherited(sample: Genotype, allele: int, counts: tuple[int, int]) -> bool:
    """Return whether `sample` has `allele` as a germline variant: by GT, else by read `counts`."""
    if called_alleles := parse_called_alleles(sample.get("GT", ".")):
        return allele in called_alleles
    return counts[0] >= max(MIN_GERMLINE_READS, GERMLINE_FRACTION * counts[1])
