"""Calls in a table: a MAF, ICGC's export, or five columns as dNdScv takes them."""

import re
from collections.abc import Iterable
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa

from peakdriver.errors import InputError
from peakdriver.io.bed import parse_interval_columns
from peakdriver.io.mutations.call_file import (
    GERMLINE_FRACTION,
    MIN_GERMLINE_READS,
    NO_COUNTS,
    NOT_SOMATIC_STATUSES,
    PASSING_FILTERS,
    ROW_SCHEMA,
    SOMATIC_STATUSES,
    CallFile,
)
from peakdriver.io.mutations.filter_status import FilterStatus
from peakdriver.io.tables import MISSING, find_column, parse_numbers, read_header, read_table
from peakdriver.io.text import Source, iterate_lines

TUMOUR_COLUMNS = (
    *("Tumor_Sample_Barcode", "SampleID", "sample_id", "sample", "tumour", "tumor"),
    "icgc_sample_id",
)
DONOR_COLUMNS = ("donor_id", "icgc_donor_id", "donor")
COLUMNS = {
    "chrom": ("Chromosome", "chrom", "chr", "contig"),
    "position": ("Start_Position", "Position", "pos", "chromosome_start", "pos_start", "start"),
    "ref": ("Reference_Allele", "Ref", "ref_allele", "reference", "reference_genome_allele"),
    "alt": (
        *("Tumor_Seq_Allele2", "Alt", "mut", "alt_allele", "Tumor_Allele", "Tumor_Seq_Allele1"),
        "mutated_to_allele",
    ),
    "tumour": (*TUMOUR_COLUMNS, *DONOR_COLUMNS),
}
_NORMAL_ALLELES = ("Match_Norm_Seq_Allele1", "Match_Norm_Seq_Allele2")
_NORMAL_READS = ("n_ref_count", "n_alt_count")
_ALT_COUNTS = ("t_alt_count", "alt_count", "mut_depth", "mutant_allele_read_count")
_REF_COUNTS = ("t_ref_count", "ref_count")
_DEPTHS = ("t_depth", "depth", "total_depth", "total_read_count")
# The MAF specification's column, then those of VarDict, VarScan, Strelka and SigProfiler.
_STATUSES = ("Mutation_Status", "STATUS", "somatic_status", "SS", "NT", "Type")
_GDC_RESCUES = ("GDC_Valid_Somatic", "MC3_Overlap")
_POPULATION_FREQUENCIES = ("gnomAD_AF", "gnomADe_AF", "gnomADg_AF", "ExAC_AF")
_OPTIONAL = (
    *("Tumor_Seq_Allele1", "FILTER", "GDC_FILTER"),
    *(*_STATUSES, *_GDC_RESCUES, *_POPULATION_FREQUENCIES),
    *(*_NORMAL_ALLELES, *_NORMAL_READS, *_ALT_COUNTS, *_REF_COUNTS, *_DEPTHS),
)
# Clonal haematopoiesis puts drivers such as JAK2 V617F in gnomAD, but well below this frequency.
_MIN_SNP_FREQUENCY = 0.005
# GDC's masked MAFs hold no failed call: the flags that remain are on calls that GDC rescued.
_GDC_MASKED = re.compile(r"#\s*annotation\.spec\s.*(public|masked)")
# Values of GDC_FILTER that say nothing against the call.
_HARMLESS_GDC_FILTERS = {"nonexonic", "bitgt", "wga_pair"}
# GDC and cBioPortal write fewer comment lines than this.
_MAX_PREAMBLE_LINES = 20
# MC3 and vcf2maf put these remarks in FILTER beside calls that passed.
_HARMLESS_FILTERS = {"wga", "native_wga_mix", "common_variant"} | PASSING_FILTERS | MISSING
_SAMPLE_LIST = re.compile(r"#\s*(?:tumor\.aliquots\.submitter_id|sequenced_samples:)\s+(.*)")


def find_mutation_columns(path: Source, roles: Iterable[str] = COLUMNS) -> dict[str, str]:
    """Return the name that the table `path` has for each of `roles`, keys of `COLUMNS`."""
    header = read_header(path, header=COLUMNS["chrom"])
    names = {}
    for role in roles:
        aliases = COLUMNS[role]
        if (name := find_column(header.names, *aliases)) is None:
            raise InputError(
                path,
                f"there is no column named {aliases[0]} or {aliases[1]}",
                "Give a MAF, or the columns Chromosome, Position, Ref, Alt and SampleID",
                header.line,
            )
        names[role] = name
    return names


def read_maf(path: Source) -> CallFile:
    """Return every row of the table `path`, with the `FilterStatus` that its columns give it."""
    names = find_mutation_columns(path)
    table = read_table(path, header=COLUMNS["chrom"], columns=[*names.values(), *_OPTIONAL])
    lines = table.index.to_numpy(np.int32)
    # A stray quotation mark must not create another tumour.
    tumour = table[names["tumour"]].str.strip('"')
    ref, alt = table[names["ref"]], select_alternate_alleles(table, names)

    preamble = [line for _, line in islice(iterate_lines(path), _MAX_PREAMBLE_LINES)]
    alt_count, depth = _parse_read_counts(table, tumour)
    status = np.zeros(len(table), np.uint8)
    status[_find_alleles_in_normal(table, ref, alt) & ~_match_status(table, SOMATIC_STATUSES)] = (
        FilterStatus.NOT_SOMATIC
    )
    status[_parse_column(table, *_POPULATION_FREQUENCIES) >= _MIN_SNP_FREQUENCY] = (
        FilterStatus.GERMLINE
    )
    status[alt_count == 0] = FilterStatus.NOT_IN_TUMOUR
    if not any(map(_GDC_MASKED.match, preamble)):
        status[_find_failed_rows(table)] = FilterStatus.FILTERED
    status[_match_status(table, NOT_SOMATIC_STATUSES)] = FilterStatus.NOT_SOMATIC
    # cBioPortal lists fusions without a position.
    lacks_position = table[names["position"]].isin(["", "NA", ".", "-", "-1"])
    status[lacks_position | (tumour == "")] = FilterStatus.NO_TUMOUR_OR_POSITION
    cells = pa.chunked_array(table[names["position"]].mask(lacks_position, "0")).combine_chunks()
    position, _ = parse_interval_columns(str(path), lines, cells, cells)
    columns = [lines, tumour, table[names["chrom"]], position, ref, alt, status, alt_count, depth]
    rows = pa.table(columns, ROW_SCHEMA.names).cast(ROW_SCHEMA)
    tumours = [name for name in tumour.unique() if name]
    return CallFile(str(path), rows, tumours, _parse_sample_list(preamble, set(tumours)))


def select_alternate_alleles(table: pd.DataFrame, names: dict[str, str]) -> pd.Series:
    """Return the tumour allele of `table` that is not the reference; `names` has its columns."""
    ref, alt = table[names["ref"]], table[names["alt"]]
    if column := find_column(table, "Tumor_Seq_Allele1"):
        return alt.where((alt != ref) & (alt != "") | (table[column] == ""), table[column])
    return alt


def _parse_column(table: pd.DataFrame, *aliases: str) -> np.ndarray:
    """Return the numbers of an optional column, with NaN where there is none."""
    name = find_column(table, *aliases)
    return parse_numbers(table[name]).to_numpy() if name else np.full(len(table), np.nan)


def _parse_read_counts(table: pd.DataFrame, tumour: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's `alt_count` and `depth` in the tumour, which are -1 where unknown."""
    alt_count = _parse_column(table, *_ALT_COUNTS)
    depth = alt_count + _parse_column(table, *_REF_COUNTS)
    depth = np.where(np.isnan(depth), _parse_column(table, *_DEPTHS), depth)
    # Converters fill the column with 0 for a tumour whose caller gave no read counts.
    has_counts = tumour.isin(tumour[alt_count > 0].unique()).to_numpy()
    is_known = has_counts & (alt_count >= 0) & (alt_count <= np.iinfo(np.int32).max)
    has_depth = is_known & (depth >= alt_count) & (depth <= np.iinfo(np.int32).max)
    return (
        np.where(is_known, alt_count, NO_COUNTS[0]).astype(np.int32),
        np.where(has_depth, depth, NO_COUNTS[1]).astype(np.int32),
    )


def _match_status(table: pd.DataFrame, statuses: frozenset[str]) -> np.ndarray:
    """Return which rows have one of `statuses` in any status column."""
    matches = np.zeros(len(table), bool)
    for alias in _STATUSES:
        if name := find_column(table, alias):
            # Elsewhere, 1 or "het" could be a vital status or the tumour's own zygosity.
            values = statuses if alias in ("SS", "NT") else statuses - {*"0123", "het", "hom"}
            matches |= table[name].str.lower().isin(values).to_numpy()
    return matches


def _find_failed_rows(table: pd.DataFrame) -> np.ndarray:
    """Return which rows fail FILTER or GDC_FILTER, unless GDC confirmed them otherwise."""
    is_failed = np.zeros(len(table), bool)
    harmless_gdc = _HARMLESS_FILTERS | _HARMLESS_GDC_FILTERS
    for alias, allowed in (("FILTER", _HARMLESS_FILTERS), ("GDC_FILTER", harmless_gdc)):
        if name := find_column(table, alias):
            values = table[name].unique()
            passing = [value for value in values if set(re.split("[;,]", value.lower())) <= allowed]
            is_failed |= ~table[name].isin(passing).to_numpy()
    for alias in _GDC_RESCUES:
        if name := find_column(table, alias):
            is_failed &= (table[name].str.lower() != "true").to_numpy()
    return is_failed


def _find_alleles_in_normal(table: pd.DataFrame, ref: pd.Series, alt: pd.Series) -> np.ndarray:
    """Return which rows' `alt` the matched normal has too, by its genotype or its reads."""
    is_in_normal = np.zeros(len(table), bool)
    first_name, second_name = (find_column(table, name) for name in _NORMAL_ALLELES)
    if first_name and second_name:
        first_allele, second_allele = table[first_name], table[second_name]
        # "-" is a deleted allele, but two of them may only say that the normal is unknown.
        is_known = (alt != "-") | (first_allele == ref) | (second_allele == ref)
        is_in_normal |= (
            ((first_allele == alt) | (second_allele == alt)) & is_known & (alt != ref) & (alt != "")
        ).to_numpy()
    ref_count, alt_count = (_parse_column(table, name) for name in _NORMAL_READS)
    min_count = np.maximum(MIN_GERMLINE_READS, GERMLINE_FRACTION * (ref_count + alt_count))
    return is_in_normal | (alt_count >= min_count)


def _parse_sample_list(preamble: list[str], called_tumours: set[str]) -> list[str]:
    """Return the tumours of a GDC or cBioPortal header, unless most have been filtered out."""
    for line in preamble:
        if match := _SAMPLE_LIST.match(line):
            listed_tumours = re.findall(r"[^\s,]+", match[1])
            if len(called_tumours.intersection(listed_tumours)) >= len(listed_tumours) / 2:
                return listed_tumours
    return []
