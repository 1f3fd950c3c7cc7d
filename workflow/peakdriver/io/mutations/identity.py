"""Assign one name to each tumour, across all of a cohort's files.

The sample name in a file is used unless it is a placeholder; then the path names the tumour.
Files of one name are one tumour, and raise `InputError` if their paths or calls contradict that.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path

import pandas as pd
import pyarrow.compute as compute

from peakdriver.errors import InputError
from peakdriver.io.barcodes import normalise_tcga_barcode
from peakdriver.io.contigs import normalise_contig_name
from peakdriver.io.mutations.call_file import CallFile
from peakdriver.io.mutations.filter_status import FilterStatus
from peakdriver.io.mutations.path_names import (
    PathName,
    contains_name,
    infer_path_names,
    is_identifier,
    split_words,
)

_PLACEHOLDER = re.compile(r"tumou?r", re.IGNORECASE)
# Callers' defaults. Sample1 is a real name until files of several tumours use it.
_DEFAULT_NAME = re.compile(r"(tumou?r|sample|unknown|unnamed|none|[\W_])+\d?", re.IGNORECASE)
# Two callers share most of a tumour's calls, so this many in each without one in common is proof.
_MIN_CALLS_TO_COMPARE = 10
# The fraction of the smaller call set that two callers of one tumour share.
_MIN_AGREEMENT = 0.5
# Indels are about a tenth of mutations. Few tumours have only indels, and those have few.
_MIN_SPLIT_FRACTION = 0.25
# Fewer indels without an SNV can be one low-burden tumour's.
_MIN_SPLIT_INDELS = 20
# Two calls of a low-burden tumour may share a contig, but not those of nine tumours in ten.
_MIN_SINGLE_CONTIG_FRACTION = 0.9
# Fewer calls can lie on one contig in each tumour at random.
_MIN_SINGLE_CONTIG_CALLS = 40
# Two files can share a word by coincidence.
_MIN_PATTERN_FILE_COUNT = 3
# More files than this for one specimen are not callers, and comparing each pair would be slow.
_MAX_CALLERS = 10


def name_tumours(files: Sequence[CallFile]) -> list[dict[str, str]]:
    """Return, for each of `files`, a mapping from its sample names to the cohort's names."""
    names = [{name: name for name in file.tumours} for file in files]
    single_tumour_indices = [i for i, file in enumerate(files) if len(file.tumours) == 1]
    paths = dict(
        zip(
            single_tumour_indices,
            _name_by_paths([files[i] for i in single_tumour_indices]),
            strict=True,
        )
    )
    placeholders = _find_placeholders(files, paths)
    unnamed_indices = {i for i in single_tumour_indices if files[i].tumours[0] in placeholders}

    # Mutect2 names its tumour and Strelka does not, so one file may name the other's.
    stated_names = defaultdict(set)
    for i in set(single_tumour_indices) - unnamed_indices:
        stated_names[paths[i].tumour].add(files[i].tumours[0])
    for i in unnamed_indices:
        siblings = stated_names[paths[i].tumour]
        names[i][files[i].tumours[0]] = min(siblings) if len(siblings) == 1 else paths[i].tumour

    members = defaultdict(list)
    for i, file in enumerate(files):
        # Tables of whole cohorts may be split in any way.
        if file.is_vcf or i in paths:
            for name_in_file, name in names[i].items():
                members[name].append((i, name_in_file))
    for name, group in members.items():
        by_path = [(files[i], paths[i]) for i, _ in group if i in unnamed_indices]
        _validate_paths_unambiguous(name, by_path)
        origins = {(paths[i].tumour, paths[i].extra_tokens) if i in paths else i for i, _ in group}
        if len(origins) > 1:
            _validate_calls_overlap(name, [(files[i], name_in_file) for i, name_in_file in group])
    return names


def validate_variant_types_joined(source: str, rows: pd.DataFrame, is_indel: pd.Series) -> None:
    """Raise `InputError` if a tumour's SNVs and its indels have been read as two tumours.

    Args:
        source: The name of the files, for the error.
        rows: `Calls.rows`.
        is_indel: A mask over `rows`.
    """
    used = rows["fate"] == FilterStatus.USED
    counts = is_indel[used].groupby(rows["tumour"][used], observed=True).agg(["sum", "size"])
    indels = counts["size"][counts["sum"] == counts["size"]]
    substitutions = counts["size"][counts["sum"] == 0]
    if indels.empty or substitutions.empty:
        return
    is_common = min(len(indels), len(substitutions)) >= _MIN_SPLIT_FRACTION * len(counts)
    if (indels.sum() if is_common else indels.max()) >= _MIN_SPLIT_INDELS:
        raise InputError(
            source,
            f"{len(indels):,} of its tumours have only indels (such as {indels.idxmax()}) and "
            f"{len(substitutions):,} have none (such as {substitutions.idxmax()}), so they look "
            "like halves of tumours",
            "Give a tumour's SNVs and indels one name, as in T1.snvs.vcf and T1.indels.vcf",
        )


def validate_shards_joined(source: str, rows: pd.DataFrame) -> None:
    """Raise `InputError`, naming `source`, if `rows` has a tumour for each chromosome's file."""
    contigs = rows.groupby("tumour", observed=True)["chrom"].agg(["size", "nunique", "first"])
    contigs = contigs[contigs["size"] > 1]
    single_contig = contigs[contigs["nunique"] == 1]
    if (
        len(single_contig) >= _MIN_SINGLE_CONTIG_FRACTION * len(contigs)
        and single_contig["size"].sum() >= _MIN_SINGLE_CONTIG_CALLS
        and single_contig["first"].nunique() >= _MIN_PATTERN_FILE_COUNT
    ):
        raise InputError(
            source,
            f"{len(single_contig):,} of its tumours (such as {single_contig.index[0]}) each lie "
            "on one contig of several, so they look like pieces of tumours",
            "Give a tumour's pieces one name, as in T1.chr1.vcf and T1.chr2.vcf",
        )


def _name_by_paths(files: Sequence[CallFile]) -> list[PathName]:
    """Return names by path, without the words that the files' calls show to be descriptive."""
    if not files:
        return []
    paths, words = [file.path for file in files], _find_variant_type_words(files)
    names = infer_path_names(paths, descriptive=words)
    if callers := _find_caller_words(files, names):
        return infer_path_names(paths, descriptive=words | callers)
    return names


def _find_placeholders(files: Sequence[CallFile], paths: dict[int, PathName]) -> set[str]:
    """Return the placeholder names: TUMOR, or a default that files of several tumours share."""
    file_indices = defaultdict(list)
    for i in paths:
        file_indices[files[i].tumours[0]].append(i)
    return {
        name
        for name, group in file_indices.items()
        if _PLACEHOLDER.fullmatch(name)
        or (
            (_DEFAULT_NAME.fullmatch(name) or len(group) == len(files))
            and len({paths[i].tumour for i in group}) > 1
            and not normalise_tcga_barcode(name)
            and not all(contains_name(files[i].path, name) for i in group)
        )
    }


def _find_variant_type_words(files: Sequence[CallFile]) -> set[str]:
    """Return the words that occur with only SNV files or only indel files, if they are separate."""
    variant_types = [_get_variant_types(file) for file in files]
    if (
        variant_types.count({"indel"}) < _MIN_SPLIT_FRACTION * sum(map(bool, variant_types))
        or {"snv"} not in variant_types
    ):
        return set()
    types_by_word: dict[str, set[str]] = defaultdict(set)
    file_names = defaultdict(list)
    for file, file_types in zip(files, variant_types, strict=True):
        for word in set(split_words(file.path)):
            types_by_word[word] |= file_types
            file_names[word].append(Path(file.path).name)
    words = set()
    for word, file_types in types_by_word.items():
        if len(file_types) != 1:
            continue
        if is_identifier(word):
            # A date or version, if all of the many files of that kind have it.
            is_descriptive = len(file_names[word]) >= max(
                _MIN_PATTERN_FILE_COUNT, variant_types.count(file_types)
            )
        else:
            # A word that only begins one file's name is more likely that tumour's name.
            is_descriptive = len(file_names[word]) > 1 or not file_names[word][0].startswith(word)
        if is_descriptive:
            words.add(word)
    return words


def _find_caller_words(files: Sequence[CallFile], paths: list[PathName]) -> set[str]:
    """Return the words that distinguish files of one specimen whose calls are concordant."""
    groups: dict[tuple[str, ...], dict[str, CallFile]] = defaultdict(dict)
    for file, path in zip(files, paths, strict=True):
        groups[tuple(filter(is_identifier, split_words(path.tumour)))][path.tumour] = file
    agreements = defaultdict(list)
    for specimen, group in groups.items():
        if specimen and len(group) <= _MAX_CALLERS:
            for (name, first_file), (other_name, second_file) in combinations(group.items(), 2):
                for word in set(split_words(name)) ^ set(split_words(other_name)):
                    agreements[word].append(_have_concordant_calls(first_file, second_file))
    return {
        word
        for word, agreed in agreements.items()
        if sum(agreed) >= _MIN_PATTERN_FILE_COUNT and sum(agreed) > len(agreed) / 2
    }


def _have_concordant_calls(first_file: CallFile, second_file: CallFile) -> bool:
    """Return whether two files share as many of their SNVs as two callers of one tumour do."""
    first_snvs, second_snvs = (
        _get_snv_positions(first_file, first_file.tumours[0]),
        _get_snv_positions(second_file, second_file.tumours[0]),
    )
    return len(first_snvs & second_snvs) >= _MIN_AGREEMENT * min(len(first_snvs), len(second_snvs))


def _get_variant_types(file: CallFile) -> set[str]:
    ref, alt = file.rows["ref"], file.rows["alt"]
    indel = compute.or_(
        compute.not_equal(compute.binary_length(ref), compute.binary_length(alt)),
        compute.or_(compute.equal(ref, "-"), compute.equal(alt, "-")),
    )
    return {"indel" if value else "snv" for value in indel.unique().to_pylist()}


def _get_snv_positions(file: CallFile, tumour: str) -> set[tuple[str, int]]:
    """Return the contig and position of each of a tumour's usable substitutions."""
    row_filter = (compute.field("fate") == int(FilterStatus.USED)) & (
        compute.field("tumour") == tumour
    )
    for allele in ("ref", "alt"):
        row_filter &= compute.field(allele).isin(list("ACGT"))
    rows = file.rows.filter(row_filter)
    contigs = map(normalise_contig_name, rows["chrom"].to_pylist())
    return set(zip(contigs, rows["position"].to_pylist(), strict=True))


def _validate_paths_unambiguous(name: str, group: list[tuple[CallFile, PathName]]) -> None:
    """Files named by their paths are one tumour's if they differ only as its files would."""
    for (first_file, first_name), (second_file, second_name) in combinations(group, 2):
        differing = first_name.extra_tokens ^ second_name.extra_tokens
        if not differing:
            continue
        is_other_output = first_name.descriptive != second_name.descriptive
        if not any(map(is_identifier, differing)) and (
            is_other_output or _have_concordant_calls(first_file, second_file)
        ):
            continue
        raise InputError(
            first_file.path,
            f"its path and {second_file.path} both name a tumour {name}, and nothing shows whether "
            "they are one tumour or two",
            "Give each tumour's files a distinct name, or add a line '##tumor_sample=NAME' to a "
            "VCF",
        )


def _validate_calls_overlap(name: str, group: list[tuple[CallFile, str]]) -> None:
    """Raise `InputError` if files of one `name` span the same contigs but share no SNV."""
    calls = [(file.path, _get_snv_positions(file, name_in_file)) for file, name_in_file in group]
    spans = [(path, snvs, _get_called_spans(snvs)) for path, snvs in calls]
    for (path, first_snvs, first_spans), (second_path, second_snvs, second_spans) in combinations(
        spans, 2
    ):
        if first_spans.keys().isdisjoint(second_spans) or first_snvs & second_snvs:
            continue
        if (
            min(
                _count_within_spans(first_snvs, second_spans),
                _count_within_spans(second_snvs, first_spans),
            )
            >= _MIN_CALLS_TO_COMPARE
        ):
            raise InputError(
                path,
                f"it and {second_path} both call their tumour {name}, but share no mutation, so "
                "they look like two tumours",
                "Give each tumour its own name inside its files",
            )


def _get_called_spans(snvs: set[tuple[str, int]]) -> dict[str, tuple[float, float]]:
    """Return each contig's called range: all of it, unless the file is a shard of one or two."""
    positions = defaultdict(list)
    for contig, position in snvs:
        positions[contig].append(position)
    if len(positions) > 2:
        return dict.fromkeys(positions, (0, float("inf")))
    return {
        contig: (min(contig_positions), max(contig_positions))
        for contig, contig_positions in positions.items()
    }


def _count_within_spans(snvs: set[tuple[str, int]], spans: dict[str, tuple[float, float]]) -> int:
    return sum(
        contig in spans and spans[contig][0] <= position <= spans[contig][1]
        for contig, position in snvs
    )
