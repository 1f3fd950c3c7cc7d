# Requests follow the sizes of the user's files, which are known before any job has run, so they
# also hold for jobs that are submitted together as a group. Each retry doubles them.
BYTES_PER_RECORD = {
    r"\.bam$": 40,
    r"\.cram$": 15,
    r"\.(maf|vcf)\b.*gz$": 20,
    r"\.(maf|vcf|sam)$|data_mutations": 100,
    r"gz$": 7,
    r"": 25,
}


def get_file_size(path):
    """Bytes; 0 for a file that another rule has yet to make, as requests are evaluated again."""
    return Path(path).stat().st_size if Path(path).exists() else 0


def estimate_record_count(paths):
    """An upper estimate of the reads or mutations in `paths`, in millions."""
    return sum(
        get_file_size(path)
        / next(size for name, size in BYTES_PER_RECORD.items() if re.search(name, path.lower()))
        / 1e6
        for path in paths
    )


def scale_resources(get_size, *, memory, minutes):
    """Resources that grow with `get_size(wildcards)`; each pair is an intercept and a slope."""

    def build_request(intercept, slope):
        return lambda wildcards, attempt: round(
            2 ** (attempt - 1) * (intercept + slope * get_size(wildcards))
        )

    return {"mem_mb": build_request(*memory), "runtime": build_request(*minutes)}


def estimate_sample_reads(name):
    return estimate_record_count(PROJECT.chip[name].read_paths + PROJECT.chip[name].control)


def estimate_cohort_mutations(name):
    return estimate_record_count(PROJECT.cohort_files[name].mutations)


FILE_RESOURCES = scale_resources(
    lambda wildcards: estimate_record_count(ALIGNMENTS[wildcards.file][:1]),
    memory=(1000, 40),
    minutes=(5, 0.1),
)
SAMPLE_RESOURCES = scale_resources(
    lambda wildcards: estimate_sample_reads(wildcards.sample), memory=(1500, 40), minutes=(5, 0.02)
)
CONTRAST_RESOURCES = scale_resources(
    lambda wildcards: sum(
        map(estimate_sample_reads, PROJECT.contrasts[wildcards.contrast].samples)
    ),
    memory=(1500, 25),
    minutes=(5, 0.02),
)
REFERENCE_RESOURCES = scale_resources(
    lambda wildcards: get_file_size(REFERENCE.fasta) / 1e9, memory=(2000, 1000), minutes=(5, 3)
)
GENES_RESOURCES = scale_resources(
    lambda wildcards: get_file_size(REFERENCE.genes) / 1e9, memory=(2000, 500), minutes=(5, 2)
)
COHORT_RESOURCES = scale_resources(
    lambda wildcards: estimate_cohort_mutations(wildcards.cohort),
    memory=(3000, 400),
    minutes=(10, 1),
)
POOL_RESOURCES = scale_resources(
    lambda wildcards: sum(map(estimate_cohort_mutations, PROJECT.pools[wildcards.pool].cohorts)),
    memory=(4000, 400),
    minutes=(20, 2),
)
