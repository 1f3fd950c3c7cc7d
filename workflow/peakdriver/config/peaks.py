"""Settings for calling peaks, and the sample sheet's `chip` entries."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from peakdriver.config.fields import (
    ANY_CASE,
    NUMERIC,
    ONE_OR_MANY,
    TEXTUAL,
    FalseDiscoveryRate,
    InputPath,
    OneOrMany,
    Settings,
    Text,
)
from peakdriver.config.input_paths import check_input_path
from peakdriver.errors import InputError

# A scan profile has one row for each base pair of its region.
MAX_REGION_LENGTH = 50_000

Auto = Annotated[Literal["auto"], ANY_CASE]
Lanes = Annotated[list[InputPath], Field(min_length=1), ONE_OR_MANY]
Region = Annotated[
    str,
    Field(pattern=r"^\S+:[\d,]+-[\d,]+$", title="a region such as chr17:31927395-31928306"),
]


class PeakSettings(Settings):
    """Settings for calling peaks. A chip sample may override any of them."""

    assay: Annotated[
        Literal["auto", "chip", "chip_exo", "cut_and_run", "cut_and_tag", "atac"], ANY_CASE
    ] = Field(
        default="auto",
        description="Decides the duplicate model, the normalisation and the QC. `auto` infers it "
        "once for all libraries that are compared.",
    )
    target: Annotated[str, Field(pattern=r"^\S.{0,99}$"), TEXTUAL] | None = Field(
        default=None,
        title="a name of up to 100 characters",
        description="The antibody's target, such as CTCF or H3K9me3. A histone mark decides "
        "`shape`.",
    )
    shape: Annotated[Literal["auto", "sites", "regions", "domains"], ANY_CASE] = Field(
        default="auto",
        description="The peak type: point-source `sites` (factors, ChIP-exo), narrow `regions` "
        "(ATAC, H3K4me3) or broad `domains` (H3K27me3). `auto` follows `assay` and `target`, "
        "or else the reads.",
    )
    min_mapq: Annotated[int, Field(ge=0, le=254), NUMERIC] = Field(
        default=10,
        description="Minimum mapping quality. MAPQ 255 (not available) passes, and so does a file "
        "whose MAPQ is always 0.",
    )
    fragment_length: Auto | Annotated[int, Field(ge=20, le=2000), NUMERIC] = Field(
        default="auto", description="Base pairs to which single-end reads are extended."
    )
    duplicates: Annotated[Literal["auto", "keep", "remove"], ANY_CASE] = Field(
        default="auto",
        description="Reads with the same position and strand. `auto` keeps one for each molecule, "
        "by the assay's duplicate model; `keep` keeps all, and `remove` keeps one.",
    )
    cutoff: Auto | Annotated[int, Field(ge=1), NUMERIC] = Field(
        default="auto", description="Minimum island depth in the negative binomial fit."
    )
    profile: Annotated[Literal["learned", "gamma", "normal", "fixed"], ANY_CASE] = Field(
        default="learned",
        description="The distribution of reads around a site. `learned` falls back to `gamma` "
        "when there are few sites.",
    )
    find_motifs: bool = Field(
        default=True, description="With `reference.fasta`, discover motifs and place sites on them."
    )
    fdr: FalseDiscoveryRate = Field(
        default=0.05, description="False discovery rate at which peaks are reported."
    )


class ChipSample(PeakSettings):
    """One ChIP-seq, CUT&RUN or ATAC sample. It may also set any key of `peaks`."""

    reads: Annotated[list[Lanes], Field(min_length=1, max_length=32), ONE_OR_MANY] = Field(
        description="Aligned reads (BAM, SAM, CRAM, BED, tagAlign or BEDPE): one path, or a list "
        "of replicates. An inner list is the lanes of one replicate."
    )
    control: OneOrMany[InputPath] = Field(
        default=[], description="Input or IgG reads. Several files are pooled."
    )
    known_sites: Text | None = Field(
        default=None,
        description="Candidate sites: an IUPAC motif such as CANNTG, a file of up to 20 motif "
        "matrices, or a BED file.",
    )
    regions: Annotated[list[Region], Field(max_length=100), ONE_OR_MANY] = Field(
        default=[],
        description="Regions whose scan profiles are drawn, such as `chr17:31927395-31928306` "
        "(1-based, inclusive).",
    )

    @property
    def read_paths(self) -> list[str]:
        """Every lane of every replicate."""
        return [path for lanes in self.reads for path in lanes]

    @property
    def known_motif(self) -> str | None:
        """`known_sites`, if it is an IUPAC motif."""
        return self.known_sites if is_iupac_motif(self.known_sites) else None

    @property
    def known_sites_path(self) -> str | None:
        """`known_sites`, if it is a file."""
        return None if self.known_motif else self.known_sites


def is_iupac_motif(value: object) -> bool:
    """Return whether `value` is a string of IUPAC nucleotide codes, in either case."""
    return isinstance(value, str) and bool(re.fullmatch("[ACGTURYKMSWBDHVN]+", value.upper()))


def parse_region(region: str) -> tuple[str, int, int]:
    """Return the contig, start and end of a `region` like chr1:1,001-2,000; 0-based, half-open."""
    contig, _, interval = region.rpartition(":")
    first_base, last_base = (int("0" + text) for text in interval.replace(",", "").split("-"))
    return contig, max(0, first_base - 1), last_base


def check_sample(
    sample: ChipSample, *, name: str, has_fasta: bool, source: object
) -> Iterator[InputError]:
    """Yield every inconsistency of one sample.

    Args:
        sample: The sample.
        name: Its name in messages.
        has_fasta: Whether `reference.fasta` is set.
        source: The file or function that messages name.
    """
    resolved_paths = set()
    for path in [*sample.read_paths, *sample.control]:
        if Path(path).resolve() in resolved_paths:
            yield InputError(source, f"sample {name} lists {path} twice", "List each file once")
        resolved_paths.add(Path(path).resolve())
        if path.lower().endswith(".cram") and not has_fasta:
            yield InputError(path, "CRAM needs its reference", "Set reference.fasta")
    if sample.known_sites_path is not None:
        yield from check_input_path(sample.known_sites_path, source)
    if sample.known_motif and not has_fasta:
        yield InputError(source, f"sample {name}'s motif needs the genome", "Set reference.fasta")
    for region in sample.regions:
        _, start, end = parse_region(region)
        if not 0 < end - start <= MAX_REGION_LENGTH:
            yield InputError(
                source,
                f"sample {name}'s region {region} is empty or over {MAX_REGION_LENGTH:,} bp",
                "Give a short region, with its start first",
            )
