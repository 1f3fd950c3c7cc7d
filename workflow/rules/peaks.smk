rule read_alignments:
    input:
        reads=lambda wildcards: mark_user_input(ALIGNMENTS[wildcards.file][0]),
    output:
        reads="work/reads/{file}.arrays",
        evidence="work/reads/{file}.evidence",
    log:
        "logs/reads/{file}.log",
    wildcard_constraints:
        file=r"[\w.]*-[0-9a-f]{12}",
    conda:
        ENVIRONMENT
    # Decoding files in parallel is more efficient than several threads for each file.
    threads: min(4, max(1, (workflow.resource_settings.cores or 1) // max(1, len(ALIGNMENTS))))
    resources:
        **FILE_RESOURCES,
    params:
        code=hash_script("read_alignments.py"),
        min_mapq=lambda wildcards: ALIGNMENTS[wildcards.file][1],
        has_reference=bool(REFERENCE.fasta),
    script:
        "../../scripts/read_alignments.py"


rule extend_reads:
    input:
        reads=lambda wildcards: list_decoded_files(
            CHIP[wildcards.sample].read_paths, wildcards.sample
        ),
        control=lambda wildcards: list_decoded_files(
            CHIP[wildcards.sample].control, wildcards.sample
        ),
        replicate_evidence=lambda wildcards: list_evidence(wildcards.sample, "reads"),
        control_evidence=lambda wildcards: list_evidence(wildcards.sample, "control"),
        blacklist=mark_user_input(REFERENCE.blacklist),
        contigs=get_contig_lengths_file(),
    output:
        chip="work/peaks/{sample}/chip.arrays",
        control="work/peaks/{sample}/control.arrays",
    log:
        "logs/peaks/{sample}/extend_reads.log",
    group:
        "sample"
    conda:
        ENVIRONMENT
    threads: 2
    resources:
        **SAMPLE_RESOURCES,
    params:
        code=hash_script("extend_reads.py"),
        lanes=lambda wildcards: [len(lanes) for lanes in CHIP[wildcards.sample].reads],
        assay=build_setting_getter("assay"),
        target=build_setting_getter("target"),
        fragment_length=build_setting_getter("fragment_length"),
        duplicates=build_setting_getter("duplicates"),
    script:
        "../../scripts/extend_reads.py"


rule find_islands:
    input:
        chip=rules.extend_reads.output.chip,
        control=rules.extend_reads.output.control,
        genome=PEAK_GENOME,
    output:
        enrichment="work/peaks/{sample}/enrichment.arrays",
    log:
        "logs/peaks/{sample}/find_islands.log",
    # Multithreaded rules run first, so that single-threaded ones can run in parallel afterwards.
    priority: 1
    group:
        "sample"
    conda:
        ENVIRONMENT
    threads: 2
    resources:
        **SAMPLE_RESOURCES,
    params:
        code=hash_script("find_islands.py"),
        shape=build_setting_getter("shape"),
    script:
        "../../scripts/find_islands.py"


rule fit_enrichment:
    input:
        chip=rules.extend_reads.output.chip,
        enrichment=rules.find_islands.output.enrichment,
    output:
        depths="results/peaks/{sample}/depths.tsv",
        depths_by_contig="results/peaks/{sample}/depths_by_contig.tsv",
        islands="results/peaks/{sample}/islands.bed",
        contigs="results/peaks/{sample}/contigs.tsv",
        enrichment="results/peaks/{sample}/enrichment.json",
        power="results/peaks/{sample}/power.tsv",
    log:
        "logs/peaks/{sample}/fit_enrichment.log",
    group:
        "sample"
    conda:
        ENVIRONMENT
    resources:
        **SAMPLE_RESOURCES,
    params:
        code=hash_script("fit_enrichment.py"),
        cutoff=build_setting_getter("cutoff"),
    script:
        "../../scripts/fit_enrichment.py"


rule scan_islands:
    input:
        chip=rules.extend_reads.output.chip,
        control=rules.extend_reads.output.control,
        enrichment=rules.find_islands.output.enrichment,
        compared=list_compared_enrichments,
        genome=PEAK_GENOME,
        known_sites=get_known_sites_file,
    output:
        fit="work/peaks/{sample}/fit.arrays",
    log:
        "logs/peaks/{sample}/scan_islands.log",
    priority: 1
    group:
        get_calling_group
    conda:
        ENVIRONMENT
    threads: 4
    resources:
        **SAMPLE_RESOURCES,
    params:
        code=hash_script("scan_islands.py"),
        profile=build_setting_getter("profile"),
        motif=build_setting_getter("known_motif"),
        find_motifs=build_setting_getter("find_motifs"),
    script:
        "../../scripts/scan_islands.py"


rule list_gene_starts:
    input:
        genes=mark_user_input(REFERENCE.genes),
    output:
        starts=GENE_STARTS,
    log:
        "logs/list_gene_starts.log",
    conda:
        ENVIRONMENT
    resources:
        **GENES_RESOURCES,
    params:
        code=hash_script("list_gene_starts.py"),
    script:
        "../../scripts/list_gene_starts.py"


rule call_sites:
    input:
        chip=rules.extend_reads.output.chip,
        control=rules.extend_reads.output.control,
        enrichment=rules.find_islands.output.enrichment,
        fit=rules.scan_islands.output.fit,
        genome=PEAK_GENOME,
        motifs=mark_user_input(REFERENCE.motifs),
        genes=[GENE_STARTS] if REFERENCE.genes else [],
    output:
        regions="results/peaks/{sample}/regions.tsv",
        sites="results/peaks/{sample}/sites.tsv",
        narrow_peak="results/peaks/{sample}/peaks.narrowPeak",
        broad_peak="results/peaks/{sample}/peaks.broadPeak",
        reproducible="results/peaks/{sample}/reproducible.narrowPeak",
        summits="results/peaks/{sample}/summits.bed",
        multiqc="results/peaks/{sample}/peakdriver_mqc.json",
        known_sites="results/peaks/{sample}/known_sites.tsv",
        motifs="results/peaks/{sample}/motifs.tsv",
        matrices="results/peaks/{sample}/motifs.meme",
        motif_density="results/peaks/{sample}/motif_density.tsv",
        motif_profile="results/peaks/{sample}/motif_profile.tsv",
        profile="results/peaks/{sample}/profile.tsv",
        forecast="results/peaks/{sample}/forecast.tsv",
        qc="results/peaks/{sample}/qc.json",
    log:
        "logs/peaks/{sample}/call_sites.log",
    group:
        get_calling_group
    conda:
        ENVIRONMENT
    resources:
        **SAMPLE_RESOURCES,
    params:
        code=hash_script("call_sites.py"),
        fdr=build_setting_getter("fdr"),
        profile=build_setting_getter("profile"),
        has_known_sites=lambda wildcards: CHIP[wildcards.sample].known_sites is not None,
    script:
        "../../scripts/call_sites.py"


rule trace_scans:
    input:
        chip=rules.extend_reads.output.chip,
        enrichment=rules.find_islands.output.enrichment,
        fit=rules.scan_islands.output.fit,
    output:
        profiles="results/peaks/{sample}/scan_profiles.tsv",
    log:
        "logs/peaks/{sample}/trace_scans.log",
    group:
        get_calling_group
    conda:
        ENVIRONMENT
    resources:
        **SAMPLE_RESOURCES,
    params:
        code=hash_script("trace_scans.py"),
        regions=build_setting_getter("regions"),
    script:
        "../../scripts/trace_scans.py"


rule write_coverage:
    input:
        chip=rules.extend_reads.output.chip,
        control=rules.extend_reads.output.control,
        enrichment=rules.find_islands.output.enrichment,
        fit=rules.scan_islands.output.fit,
    output:
        coverage="results/peaks/{sample}/coverage.bw",
        cpm="results/peaks/{sample}/cpm.bw",
        enrichment="results/peaks/{sample}/enrichment.bw",
    log:
        "logs/peaks/{sample}/write_coverage.log",
    group:
        get_calling_group
    conda:
        ENVIRONMENT
    threads: 2
    resources:
        **SAMPLE_RESOURCES,
    params:
        code=hash_script("write_coverage.py"),
    script:
        "../../scripts/write_coverage.py"
