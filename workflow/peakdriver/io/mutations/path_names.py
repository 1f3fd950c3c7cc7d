"""Infer a tumour's name from a file's path, for files that do not state it.

A path is split into tokens at directories and at words that describe a file. Tokens that every
path has are ignored. Of the rest, the one that best distinguishes the files is the tumour's name.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

# Words known to describe a file. Others are recognised by being common to all files, by going
# with one variant type, or by following a dot; this list avoids an error in the common cases.
_DESCRIPTIVE = re.compile(
    r"vcfs?|bcf|mafs?|b?gz|tsv|csv|txt|xlsx?|results?|variants?|calls?|calling|run|out(put)?"
    r"|somatic|germline|loh|pass(ed)?|(un)?filtered|flagged|final|annot(ated)?|ann|vep|snpeff|hc"
    r"|snvs?|snps?|mnvs?|indels?|muts|mutations|chr(\d+|[xy]|mt?)|hg(19|38)|grch3[78]"
    r"|(mutect|strelka|varscan|muse|tnhaplotyper)\d?|vardict|(somatic)?sniper|caveman|pindel"
    r"|lofreq|freebayes|octopus|lancet|sage|tnscope|deepsomatic|dragen|svaba|platypus",
    re.IGNORECASE,
)
# Numbers, letters and these words distinguish specimens.
_IDENTIFYING = re.compile(
    r".*\d.*|.{1,2}|.*(primary|relapse|recurren|metasta|diagnos|baseline|biopsy|batch).*"
    r"|met|pre|post|left|right",
    re.IGNORECASE,
)
# Up to this many directories with a file T001.vcf may be batches; more are surely tumours.
_MAX_BATCHES = 3


@dataclass(frozen=True)
class PathName:
    """A path's `tumour`, its `extra_tokens` that some paths lack, and its `descriptive` words."""

    tumour: str
    extra_tokens: frozenset[str]
    descriptive: frozenset[str]


def is_identifier(token: str) -> bool:
    """Return whether `token` looks like the name of a specimen or batch."""
    return _IDENTIFYING.fullmatch(token) is not None


def contains_name(path: str, name: str) -> bool:
    """Return whether `name` occurs in `path` as whole words."""
    return re.search(rf"(?<![^/._-]){re.escape(name)}(?![^/._-])", path) is not None


def split_words(path: str) -> list[str]:
    """Return the parts of `path` between slashes, dots, underscores and dashes."""
    return re.split(r"[/._-]", path)


def infer_path_names(paths: Sequence[str], *, descriptive: Collection[str] = ()) -> list[PathName]:
    """Return the `PathName` of each of `paths`. `descriptive` adds words that name no tumour."""
    files = [Path(path).absolute() for path in paths]
    suffixes = set.intersection(*(set(file.name.split(".")[1:]) for file in files))
    tokenised = [_tokenise_path(file, descriptive, suffixes) for file in files]
    tokens = [file_tokens for file_tokens, _ in tokenised]
    common_tokens = set.intersection(*map(set, tokens))
    distinctive_tokens = [
        [token for token in file_tokens if token not in common_tokens] for file_tokens in tokens
    ]
    if not any(distinctive_tokens) or _is_single_tumour(files, tokens[0], distinctive_tokens):
        names = [_get_single_name(files[0], tokens[0])] * len(files)
    else:
        candidates = [
            file_tokens or [_get_single_name(file, all_tokens)]
            for file_tokens, file, all_tokens in zip(distinctive_tokens, files, tokens, strict=True)
        ]
        levels = [
            [file_tokens[min(level, len(file_tokens) - 1)] for file_tokens in candidates]
            for level in range(max(map(len, candidates)))
        ]
        names = max(levels, key=_score_names)
    return [
        PathName(name, frozenset(file_tokens) - {name}, frozenset(words))
        for name, file_tokens, (_, words) in zip(names, distinctive_tokens, tokenised, strict=True)
    ]


def _is_single_tumour(
    files: list[Path], first_tokens: list[str], distinctive_tokens: list[list[str]]
) -> bool:
    """Return whether a few files all begin with one identifier, and contain no other."""
    if len(files) > _MAX_BATCHES or not first_tokens or not is_identifier(first_tokens[0]):
        return False
    return all(
        contains_name(file.name, first_tokens[0])
        and not any(
            is_identifier(token) and contains_name(file.name, token) for token in file_tokens
        )
        and first_tokens[0] not in file_tokens
        for file, file_tokens in zip(files, distinctive_tokens, strict=True)
    )


def _score_names(names: list[str]) -> tuple[int, bool]:
    """Return a sort key: more distinct `names` first, then shared ones that are identifiers."""
    distinct = set(names)
    return len(distinct), len(distinct) < len(names) and all(map(is_identifier, distinct))


def _tokenise_path(
    file: Path, descriptive: Collection[str], suffixes: set[str]
) -> tuple[list[str], set[str]]:
    """Return the tokens of `file`, from its name up to the root, and its descriptive words."""
    tokens, descriptive_words = [], set()
    for part in reversed(file.parts[1:]):
        tokens.append("")
        for separator, word in re.findall(r"([._-]*)([^._-]+)", part):
            if word in descriptive or _DESCRIPTIVE.fullmatch(word):
                descriptive_words.add(word.lower())
                tokens.append("")
            elif separator == "." and (not is_identifier(word) or _is_suffix(word, suffixes)):
                tokens.append(word)
            else:
                tokens[-1] += separator + word if tokens[-1] else word
    return list(dict.fromkeys(filter(None, tokens))), descriptive_words


def _is_suffix(word: str, suffixes: set[str]) -> bool:
    # Shorter ones, and numbers, may be fields of a barcode whose dashes R has made dots.
    return word in suffixes and len(word) > 2 and word[0].isalpha()


def _get_single_name(file: Path, tokens: list[str]) -> str:
    """With one tumour there is nothing to compare, so its name keeps any words in front."""
    if not tokens:
        return file.stem
    part = next(
        (part for part in reversed(file.parts) if contains_name(part, tokens[0])), tokens[0]
    )
    return part[: part.index(tokens[0]) + len(tokens[0])] if len(tokens[0]) > 2 else tokens[0]
