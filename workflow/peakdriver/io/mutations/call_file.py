"""What the reader of each mutation format returns."""

from dataclasses import dataclass, field

import pyarrow as pa

from peakdriver.io.contigs import Contigs

ROW_SCHEMA = pa.schema(
    {
        "line": pa.int32(),
        "tumour": pa.string(),
        "chrom": pa.string(),
        "position": pa.int64(),
        "ref": pa.string(),
        "alt": pa.string(),
        "fate": pa.uint8(),
        "alt_count": pa.int32(),
        "depth": pa.int32(),
    }
)
# `alt_count` and `depth` of a row whose file does not give the tumour's read counts.
NO_COUNTS = (-1, -1)
# MuSE grades its calls in FILTER. GDC keeps these tiers, and drops the fifth.
PASSING_FILTERS = frozenset({"pass", ".", "tier1", "tier2", "tier3", "tier4"})
# An inherited allele is in half of the normal's reads; errors and tumour cells give far fewer.
GERMLINE_FRACTION = 0.3
# At low depth, fewer reads than this can be sequencing errors.
MIN_GERMLINE_READS = 5
# Callers' somatic status, in lower case. The codes are those of the SS field; "het" and "hom" are
# Strelka's genotypes of the normal.
SOMATIC_STATUSES = frozenset({"2", "somatic", "strongsomatic", "likelysomatic"})
NOT_SOMATIC_STATUSES = frozenset(
    {"0", "1", "3", "reference", "wildtype", "germline", "loh", "strongloh", "likelyloh"}
    | {"afdiff", "het", "hom", "post-transcriptional modification"}
)


@dataclass
class CallFile:
    """One file's calls, in the columns of `ROW_SCHEMA`. Lines and positions count from 1.

    Attributes:
        path: The file's path.
        rows: One row for each allele in each tumour.
        tumours: The sample names in the file, which may be placeholders such as TUMOR.
        listed: The tumours that a MAF's header lists as sequenced.
        contigs: The contigs of a VCF's header; None for a table.
        unfiltered: Whether the header states that no filter has been run.
    """

    path: str
    rows: pa.Table
    tumours: list[str]
    listed: list[str] = field(default_factory=list)
    contigs: Contigs | None = None
    unfiltered: bool = False

    @property
    def is_vcf(self) -> bool:
        """Whether the file is VCF or BCF."""
        return self.contigs is not None
