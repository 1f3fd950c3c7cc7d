rule fit_signatures:
    input:
        cohort=COHORT,
        genome=GENOME,
        catalogue=mark_user_input(REFERENCE.signatures),
    output:
        spectra=SPECTRA,
        signatures="results/selection/{cohort}/signatures.tsv",
        shares="results/selection/{cohort}/signature_shares.tsv",
        names="results/selection/{cohort}/signature_names.tsv",
    log:
        "logs/selection/{cohort}/fit_signatures.log",
    group:
        "cohort"
    conda:
        ENVIRONMENT
    resources:
        **COHORT_RESOURCES,
    params:
        code=hash_script("fit_signatures.py"),
        seed=PROJECT.seed,
    script:
        "../../scripts/fit_signatures.py"


rule fit_background:
    input:
        unpack(list_background_files),
        cohort=COHORT,
        spectra=SPECTRA,
        coding=CODING,
        genome=GENOME,
        covariates=mark_user_input(REFERENCE.gene_covariates),
    output:
        background=BACKGROUND,
        covariates="results/selection/{cohort}/covariates.tsv",
        summary="results/selection/{cohort}/background.json",
    log:
        "logs/selection/{cohort}/fit_background.log",
    group:
        "cohort"
    conda:
        ENVIRONMENT
    resources:
        **COHORT_RESOURCES,
    params:
        code=hash_script("fit_background.py"),
        options=select_cohort_options("tracks", "sample_covariates"),
    script:
        "../../scripts/fit_background.py"


rule test_genes:
    input:
        background=BACKGROUND,
        cohort=COHORT,
        coding=CODING,
        genome=GENOME,
        scores=list_score_files,
    output:
        genes="results/selection/{cohort}/genes.tsv",
        hotspots="results/selection/{cohort}/hotspots.tsv",
        counts=GENE_COUNTS,
        selection=GENE_SELECTION,
        weight_table="results/selection/{cohort}/weights.tsv",
        weight_summary="results/selection/{cohort}/weights.json",
    log:
        "logs/selection/{cohort}/test_genes.log",
    group:
        "cohort"
    conda:
        ENVIRONMENT
    resources:
        **COHORT_RESOURCES,
    params:
        code=hash_script("test_genes.py"),
        options=select_cohort_options("weights"),
    script:
        "../../scripts/test_genes.py"


rule test_differential:
    input:
        cohort=COHORT,
        selection=GENE_SELECTION,
        listed=get_gene_list_path,
    output:
        **list_differential_files("differential"),
    log:
        "logs/selection/{cohort}/test_differential/{test}.log",
    conda:
        ENVIRONMENT
    threads: 2
    resources:
        **COHORT_RESOURCES,
    params:
        code=hash_script("test_differential.py"),
        test=get_test_settings,
        genes=get_cohort_setting("genes"),
    script:
        "../../scripts/test_differential.py"
