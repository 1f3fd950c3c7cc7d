"""Recognise outputs that have no manifest: those of releases up to 0.2.0, and of the workflow."""

import re
from pathlib import Path

_BED_ROW = rb"\Z|\S+\t\d+\t\d+\t(site|region|domain|island)_\d+\t"
_BIGWIG_MAGIC = rb"\x26\xfc\x8f\x88"
_CONTIGS_HEADER = rb"chrom\tlength\n"
# A summary file's first bytes hold its identifying key.
_PREFIX_BYTES = 1 << 20

# For each summary file, a pattern for the start of every file that is written with it.
_RESULT_PATTERNS = {
    "qc.json": {
        "qc.json": rb'(?s)\{.*\n "fragment_length": ',
        "peakdriver_mqc.json": rb'\{\n "id": "peakdriver"',
        "enrichment.json": rb'\{\n "',
        "sites.tsv": rb"chrom\tposition\tci_low\tci_high\t",
        "regions.tsv": rb"chrom\tstart\tend\tsummit\treads\tenrichment\t",
        "known_sites.tsv": rb"chrom\tstart\tend\tstrand\tenrichment\t",
        "contigs.tsv": _CONTIGS_HEADER,
        "depths.tsv": rb"depth\tislands\n",
        "depths_by_contig.tsv": rb"chrom\tdepth\tislands\n",
        "forecast.tsv": rb"depth_multiple\t",
        "power.tsv": rb"enrichment\tpower\t",
        "profile.tsv": rb"offset\tdensity",
        "scan_profiles.tsv": rb"region\tchrom\tposition\t",
        "motifs.tsv": rb"motif\tconsensus\tsource\t",
        "motif_density.tsv": rb"motif\tdistance\t",
        "motif_profile.tsv": rb"motif\tdistance\t",
        "motifs.meme": rb"MEME version 4\n\nALPHABET= ACGT\n\nstrands: \+ -\n",
        "islands.bed": _BED_ROW,
        "summits.bed": _BED_ROW,
        "peaks.narrowPeak": _BED_ROW,
        "peaks.broadPeak": _BED_ROW,
        "reproducible.narrowPeak": _BED_ROW,
        "coverage.bw": _BIGWIG_MAGIC,
        "cpm.bw": _BIGWIG_MAGIC,
        "enrichment.bw": _BIGWIG_MAGIC,
    },
    "contrast.json": {
        "contrast.json": rb'(?s)\{.*\n "normalisation": ',
        "sites.tsv": rb"chrom\t.*\tlog2_fold\t",
        "counts.tsv": rb"name\t",
        "loci.tsv": rb"name\tchrom\tposition\t",
        "motifs.tsv": rb"motif\tconsensus\tbest_match\t",
        "contigs.tsv": _CONTIGS_HEADER,
        "gained.bed": _BED_ROW,
        "lost.bed": _BED_ROW,
    },
}
# Any program's bigWig file starts alike, but these three are only ever written together.
_TRACK_NAMES = {"coverage.bw", "cpm.bw", "enrichment.bw"}


def list_unrecorded_outputs(directory: Path) -> list[str]:
    """List the files in `directory` that have an output's name and header, beside its summary."""
    names: set[str] = set()
    for summary_name, patterns in _RESULT_PATTERNS.items():
        matched = {name for name in patterns if _match_prefix(directory / name, patterns[name])}
        if summary_name in matched:
            names |= matched
    return sorted(names if names >= _TRACK_NAMES else names - _TRACK_NAMES)


def _match_prefix(path: Path, pattern: bytes) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as handle:
        return re.match(pattern, handle.read(_PREFIX_BYTES)) is not None
