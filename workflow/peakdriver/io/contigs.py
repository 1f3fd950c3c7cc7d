"""Contig names, and loci: a contig and a position in one sortable integer.

Contigs lie far apart on the locus axis, so one sorted array serves any number of them, and
adding a few kilobases to a locus never reaches another contig.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from peakdriver.errors import InputError

CONTIG_BITS = 33
MAX_POSITION = 2**32 - 1
MAX_CONTIGS = 5_000_000
# Positions a little below zero still belong to their contig.
LOCUS_MARGIN = 2**31
_SEX_CHROMOSOME_ALIASES = {"23": "X", "24": "Y", "X": "23", "Y": "24"}


def to_locus(contig: Any, position: Any) -> Any:
    """Return int64 loci for `contig` indexes and 0-based `position`s, which broadcast."""
    return (np.asarray(contig, np.int64) << CONTIG_BITS) + position


def contig_of(locus: Any) -> Any:
    """Return the contig index of each `locus`."""
    return (locus + LOCUS_MARGIN) >> CONTIG_BITS


def position_of(locus: Any) -> Any:
    """Return the 0-based position of each `locus` on its contig."""
    return locus - (contig_of(locus) << CONTIG_BITS)


def validate_contig_length(name: str, length: int, *, source: object) -> None:
    """Raise `InputError` for `source` if contig `name`, of `length` bp, exceeds `MAX_POSITION`."""
    if length > MAX_POSITION:
        raise InputError(
            source,
            f"contig {name} is longer than the limit of {MAX_POSITION:,} bp",
            "Split it, and align the reads to its parts",
        )


def normalise_contig_name(name: str) -> str:
    """Return a key for `name` under which `chr1`, `1` and `1.0`, or `chrM` and `MT`, are equal."""
    key = name.strip().upper().removeprefix("CHR").removesuffix(".0")
    return "MT" if key == "M" else key


@dataclass(frozen=True, eq=False)
class Contigs:
    """Names as the user wrote them, and lengths in base pairs (0 where unknown)."""

    names: list[str]
    lengths: np.ndarray

    def __len__(self) -> int:
        return len(self.names)

    def __eq__(self, other: Any) -> bool:
        return self.names == other.names and np.array_equal(self.lengths, other.lengths)

    @cached_property
    def _by_name(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.names)}

    @cached_property
    def _by_key(self) -> dict[str, int]:
        return {normalise_contig_name(name): index for index, name in enumerate(self.names)}

    def get_index(self, names: Iterable[str]) -> np.ndarray:
        """Return the contig index of each of `names`, in any spelling, or -1 if it is absent."""
        queries = names.tolist() if hasattr(names, "tolist") else list(names)
        indexes = {name: self._by_name.get(name, -1) for name in set(queries)}
        keys = {name: normalise_contig_name(name) for name, index in indexes.items() if index < 0}
        if keys:
            # In cattle or dogs, 23 is an autosome and not X.
            aliases = (
                {} if "27" in self._by_key or "27" in keys.values() else _SEX_CHROMOSOME_ALIASES
            )
            for name, key in keys.items():
                indexes[name] = self._by_key.get(key, self._by_key.get(aliases.get(key, key), -1))
        return np.fromiter(map(indexes.__getitem__, queries), np.int64, len(queries))

    def get_whole_intervals(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the start and end loci of every contig."""
        all_indexes = np.arange(len(self))
        return to_locus(all_indexes, 0), to_locus(all_indexes, self.lengths)

    def get_names(self, loci: np.ndarray) -> np.ndarray:
        """Return the contig name of each of `loci`, as an object array."""
        return np.array(self.names, object)[contig_of(loci)]

    def clip(self, loci: np.ndarray, *, inside: bool = False) -> np.ndarray:
        """Return `loci` clipped to their contig's end or, with `inside`, to its last base."""
        contig = contig_of(loci)
        ends = np.where(self.lengths > 0, self.lengths - inside, MAX_POSITION)
        return to_locus(contig, np.clip(position_of(loci), 0, ends[contig]))

    def validate_same_build(
        self, other_contigs: Self, *, source: object, other_source: object
    ) -> None:
        """Raise `InputError` if a contig has different lengths here and in `other_contigs`.

        Mitochondria are exempt: hg19 and GRCh37 differ there and nowhere else. The message calls
        these contigs `source`, and the others `other_source`.
        """
        index = self.get_index(other_contigs.names)
        lengths_here = np.where(index >= 0, np.append(self.lengths, 0)[index], 0)
        for i in np.flatnonzero(
            (lengths_here > 0)
            & (other_contigs.lengths > 0)
            & (lengths_here != other_contigs.lengths)
        ):
            if normalise_contig_name(other_contigs.names[i]) != "MT":
                raise InputError(
                    other_source,
                    f"{other_contigs.names[i]} is {other_contigs.lengths[i]:,} bp here but "
                    f"{lengths_here[i]:,} bp in {source}, so the two are from different genome "
                    "builds",
                    "Use files from one build",
                )

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Return the names and lengths as arrays, for `write_arrays`."""
        names = np.frombuffer("\n".join(self.names).encode(), np.uint8)
        return {"contig_names": names, "contig_lengths": self.lengths}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """Return the contigs that `to_arrays` stored in `arrays`."""
        lengths = np.array(arrays["contig_lengths"], np.int64)
        return cls(arrays["contig_names"].tobytes().decode().split("\n")[: len(lengths)], lengths)
