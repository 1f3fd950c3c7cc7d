rule resolve_study_assay:
    input:
        replicate_evidence=list_decoded_study_files("reads", "evidence"),
        control_evidence=list_decoded_study_files("control", "evidence"),
    output:
        assay="work/studies/{study}/assay.json",
    log:
        "logs/studies/{study}/resolve_study_assay.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        code=hash_script("resolve_study_assay.py"),
        assay=build_study_setting_getter("assay"),
        target=build_study_setting_getter("target"),
    script:
        "../../scripts/resolve_study_assay.py"


rule extend_library:
    input:
        reads=list_decoded_study_files("reads"),
        control=list_decoded_study_files("control"),
        assay=rules.resolve_study_assay.output.assay,
        blacklist=mark_user_input(REFERENCE.blacklist),
        contigs=get_contig_lengths_file(),
    output:
        chip="work/studies/{study}/libraries/{library}/chip.arrays",
        control="work/studies/{study}/libraries/{library}/control.arrays",
    log:
        "logs/studies/{study}/libraries/{library}/extend_library.log",
    conda:
        ENVIRONMENT
    resources:
        **LIBRARY_RESOURCES,
    params:
        code=hash_script("extend_library.py"),
        fragment_length=build_study_setting_getter("fragment_length"),
        duplicates=build_study_setting_getter("duplicates"),
    script:
        "../../scripts/extend_library.py"


rule find_consensus:
    input:
        chip=list_library_files("chip.arrays"),
        control=list_library_files("control.arrays"),
        peaks=lambda wildcards: mark_user_input(STUDIES[wildcards.study].peaks),
        genome=STUDY_GENOME,
    output:
        plan="work/studies/{study}/plan.arrays",
    log:
        "logs/studies/{study}/find_consensus.log",
    conda:
        ENVIRONMENT
    threads: 4
    resources:
        **POOLING_RESOURCES,
    params:
        code=hash_script("find_consensus.py"),
        names=lambda wildcards: list(STUDY_LIBRARIES[wildcards.study]),
        settings=lambda wildcards: STUDIES[wildcards.study].extract(PeakSettings),
        spike_in=build_study_setting_getter("spike_in"),
    script:
        "../../scripts/find_consensus.py"


rule count_library:
    input:
        chip=rules.extend_library.output.chip,
        control=rules.extend_library.output.control,
        spike_in=list_decoded_study_files("spike_in_reads"),
        plan=rules.find_consensus.output.plan,
    output:
        counts="work/studies/{study}/libraries/{library}/counts.arrays",
    log:
        "logs/studies/{study}/libraries/{library}/count_library.log",
    conda:
        ENVIRONMENT
    resources:
        **LIBRARY_RESOURCES,
    params:
        code=hash_script("count_library.py"),
        duplicates=build_study_setting_getter("duplicates"),
    script:
        "../../scripts/count_library.py"


rule tabulate_study:
    input:
        counts=list_library_files("counts.arrays"),
        plan=rules.find_consensus.output.plan,
        libraries=lambda wildcards: mark_user_input(STUDIES[wildcards.study].libraries),
    output:
        peaks="results/studies/{study}/consensus.bed",
        counts="results/studies/{study}/counts.tsv",
        libraries="results/studies/{study}/libraries.tsv",
        pca="results/studies/{study}/pca.tsv",
        correlation="results/studies/{study}/correlation.tsv",
        summary="results/studies/{study}/study.json",
        consensus="work/studies/{study}/consensus.arrays",
    log:
        "logs/studies/{study}/tabulate_study.log",
    conda:
        ENVIRONMENT
    resources:
        **STUDY_RESOURCES,
    params:
        code=hash_script("tabulate_study.py"),
        rows=get_library_rows,
        settings=get_study_settings,
    script:
        "../../scripts/tabulate_study.py"


rule test_study_contrast:
    input:
        counts=list_library_files("counts.arrays"),
        chip=list_library_files("chip.arrays"),
        control=list_library_files("control.arrays"),
        plan=rules.find_consensus.output.plan,
        genes=[GENE_STARTS] if REFERENCE.genes else [],
        genome=lambda wildcards: STUDY_GENOME if STUDIES[wildcards.study].find_motifs else [],
        library=mark_user_input(REFERENCE.motifs),
    output:
        **list_contrast_outputs("studies/{study}/contrasts/{study_contrast}"),
    log:
        "logs/studies/{study}/contrasts/{study_contrast}/test_study_contrast.log",
    conda:
        ENVIRONMENT
    resources:
        **STUDY_RESOURCES,
    params:
        code=hash_script("test_study_contrast.py"),
        rows=get_library_rows,
        settings=get_study_settings,
        terms=lambda wildcards: STUDIES[wildcards.study].contrasts[wildcards.study_contrast],
    script:
        "../../scripts/test_study_contrast.py"
