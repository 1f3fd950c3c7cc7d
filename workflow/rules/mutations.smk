rule build_coding_reference:
    input:
        genome=GENOME,
        genes=mark_user_input(REFERENCE.genes),
    output:
        coding=CODING,
        transcripts="results/reference/transcripts.tsv",
    log:
        "logs/build_coding_reference.log",
    group:
        "reference"
    conda:
        ENVIRONMENT
    threads: 2
    resources:
        **REFERENCE_RESOURCES,
    params:
        code=hash_script("build_coding_reference.py"),
    script:
        "../../scripts/build_coding_reference.py"


rule annotate_mutations:
    input:
        unpack(list_cohort_files),
        genome=GENOME,
        coding=CODING,
    output:
        cohort=COHORT,
        mutations="results/selection/{cohort}/mutations.tsv.gz",
        tumours="results/selection/{cohort}/tumours.tsv",
        hypermutators="results/selection/{cohort}/hypermutators.tsv",
        summary="results/selection/{cohort}/inputs.json",
    log:
        "logs/selection/{cohort}/annotate_mutations.log",
    group:
        "cohort"
    conda:
        ENVIRONMENT
    resources:
        **COHORT_RESOURCES,
    params:
        code=hash_script("annotate_mutations.py"),
        options=select_cohort_options(
            "sequenced",
            "where",
            "covered",
            "panel_genes",
            "synonymous",
            "patient",
            "depth",
            "exclude",
            "hypermutators",
            "one_per_patient",
            "call_filters",
        ),
    script:
        "../../scripts/annotate_mutations.py"
