from hashlib import sha256

from peakdriver.config.peaks import PeakSettings

CHIP = PROJECT.chip
FASTA_INDEX = f"{REFERENCE.fasta}.fai"
HAS_FASTA_INDEX = bool(REFERENCE.fasta) and Path(FASTA_INDEX).is_file()
# A plain FASTA file with an index is read in place, which is faster than packing it.
PEAK_GENOME = [GENOME] if REFERENCE.fasta else []
if HAS_FASTA_INDEX and not REFERENCE.fasta.endswith("gz"):
    PEAK_GENOME = [mark_user_input(REFERENCE.fasta)]
GENE_STARTS = "work/gene_starts.arrays"
PEAK_TABLES = expand(
    "results/peaks/{sample}/{name}",
    sample=CHIP,
    name=["depths.tsv", "enrichment.json", "power.tsv", "sites.tsv", "regions.tsv", "forecast.tsv"],
)
PEAK_TRACKS = expand(
    "results/peaks/{sample}/{name}",
    sample=CHIP,
    name=["coverage.bw", "cpm.bw", "enrichment.bw", "scan_profiles.tsv"],
)


def get_decoded_name(path, min_mapq):
    """Return the stem of a decoded file. Samples that share `path` and `min_mapq` share it."""
    key = f"{path}\t{min_mapq}"
    stem = re.sub(r"[^A-Za-z0-9_.]", "_", Path(path).name)[:60]
    return f"{stem}-{sha256(key.encode()).hexdigest()[:12]}"


ALIGNMENTS = {
    get_decoded_name(path, sample.min_mapq): (path, sample.min_mapq)
    for name, sample in CHIP.items()
    for lanes in [*sample.reads, sample.control]
    for path in lanes
}


def list_decoded_files(paths, sample):
    """Return the files that hold the decoded reads of `paths`."""
    return [f"work/reads/{get_decoded_name(path, CHIP[sample].min_mapq)}.arrays" for path in paths]


def list_evidence(sample, role):
    """The assay evidence of the `role` "reads" or "control", for all samples compared with `sample`."""
    paths = []
    for name in PROJECT.compared_samples[sample]:
        files = CHIP[name].read_paths if role == "reads" else CHIP[name].control
        paths += [
            f"work/reads/{get_decoded_name(path, CHIP[name].min_mapq)}.evidence" for path in files
        ]
    return list(dict.fromkeys(paths))


def list_compared_enrichments(wildcards):
    """Return the peak type evidence of the sample and of all that are compared with it."""
    names = PROJECT.compared_samples[wildcards.sample]
    return [f"work/peaks/{name}/enrichment.arrays" for name in names]


def get_calling_group(wildcards):
    """Return the job group of the later stages.

    These depend on all compared samples, which the group "sample" would merge into one cluster job.
    """
    return "sample" if len(PROJECT.compared_samples[wildcards.sample]) == 1 else "calling"


def build_setting_getter(name):
    """Return a function from wildcards to the sample's setting `name`."""
    return lambda wildcards: getattr(CHIP[wildcards.sample], name)


def get_known_sites_file(wildcards):
    return mark_user_input(CHIP[wildcards.sample].known_sites_path)


def get_contig_lengths_file():
    """Return the FASTA index if it exists, so that the build check need not wait for packing."""
    if not REFERENCE.fasta:
        return []
    return mark_user_input(FASTA_INDEX) if HAS_FASTA_INDEX else GENOME
