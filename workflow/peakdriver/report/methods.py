"""Names of assays and genomes for the methods."""

from peakdriver.io.contigs import Contigs
from peakdriver.io.genome_builds import identify_build
from peakdriver.report.formatting import format_count, format_length
from peakdriver.report.section import Section

ASSAY_NAMES = {
    "chip": "ChIP-seq",
    "chip_exo": "ChIP-exo",
    "cut_and_run": "CUT&RUN",
    "cut_and_tag": "CUT&Tag",
    "atac": "ATAC-seq",
}
# Builds other than GRCh37 and GRCh38, by the length of one chromosome in bp.
_BUILDS_BY_LENGTH = {
    248_387_328: "T2T-CHM13",
    197_195_432: "mm9",
    195_471_971: "GRCm38 (mm10)",
    195_154_279: "GRCm39",
    23_513_712: "dm6",
    1_531_933: "sacCer3",
}


def format_genome(contigs: Contigs) -> str:
    """Return a noun phrase for the genome build that the lengths of `contigs` identify."""
    builds = [build for length, build in _BUILDS_BY_LENGTH.items() if length in contigs.lengths]
    if build := identify_build(contigs) or "".join(builds[:1]):
        return f"genome build {build}"
    if not contigs.lengths.all():
        return "a genome whose build the input files do not record"
    size = format_length(contigs.lengths.sum())
    return f"a genome of unrecognised build ({format_count(len(contigs), 'contig')}, {size})"


def read_genome(section: Section) -> str:
    """Return `format_genome` of contigs.tsv in the directory of `section`."""
    contigs = section.read_table("contigs")
    lengths = contigs["length"].fillna(0).to_numpy("int64")
    return format_genome(Contigs(contigs["chrom"].tolist(), lengths))
