rule describe_drivers:
    input:
        cohort=COHORT,
        background=BACKGROUND,
        counts=GENE_COUNTS,
        selection=GENE_SELECTION,
        genome=GENOME,
    output:
        summary="results/selection/{cohort}/summary.json",
        mutations="results/selection/{cohort}/driver_mutations.tsv",
        pairs="results/selection/{cohort}/pairs.tsv",
    log:
        "logs/selection/{cohort}/describe_drivers.log",
    group:
        "cohort"
    conda:
        ENVIRONMENT
    resources:
        **COHORT_RESOURCES,
    params:
        code=hash_script("describe_drivers.py"),
        options=select_cohort_options(*SelectionSettings.model_fields, "sample_covariates", "pairs"),
    script:
        "../../scripts/describe_drivers.py"


rule join_tests:
    input:
        tests=lambda wildcards: expand(
            "work/selection/{{cohort}}/differential/{test}.arrays",
            test=PROJECT.cohorts[wildcards.cohort].tests,
        ),
    output:
        tests="results/selection/{cohort}/tests.tsv",
    log:
        "logs/selection/{cohort}/join_tests.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        code=hash_script("join_tests.py"),
        names=lambda wildcards: list(PROJECT.cohorts[wildcards.cohort].tests),
    script:
        "../../scripts/join_tests.py"


rule test_gene_sets:
    input:
        counts=GENE_COUNTS,
        selection=GENE_SELECTION,
        sets=mark_user_input(get_cohort_setting("gene_sets")),
    output:
        sets="results/selection/{cohort}/gene_sets.tsv",
        saved="work/selection/{cohort}/gene_sets.arrays",
    log:
        "logs/selection/{cohort}/test_gene_sets.log",
    group:
        "cohort"
    conda:
        ENVIRONMENT
    resources:
        **COHORT_RESOURCES,
    params:
        code=hash_script("test_gene_sets.py"),
        fdr=get_cohort_setting("fdr"),
    script:
        "../../scripts/test_gene_sets.py"


rule test_gene_set_differential:
    input:
        cohort=COHORT,
        selection=GENE_SELECTION,
        set_selection=rules.test_gene_sets.output.saved,
        sets=mark_user_input(get_cohort_setting("gene_sets")),
    output:
        sets="results/selection/{cohort}/gene_set_differential/{test}.tsv",
    log:
        "logs/selection/{cohort}/test_gene_set_differential/{test}.log",
    conda:
        ENVIRONMENT
    resources:
        **COHORT_RESOURCES,
    params:
        code=hash_script("test_gene_set_differential.py"),
        test=get_test_settings,
    script:
        "../../scripts/test_gene_set_differential.py"
