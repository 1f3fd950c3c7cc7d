rule test_survival:
    input:
        cohort=COHORT,
        selection=GENE_SELECTION,
        listed=get_gene_list_path,
    output:
        genes="results/selection/{cohort}/survival.tsv",
        curves="results/selection/{cohort}/survival_curves.tsv",
        summary="results/selection/{cohort}/survival.json",
    log:
        "logs/selection/{cohort}/test_survival.log",
    conda:
        ENVIRONMENT
    resources:
        **COHORT_RESOURCES,
    params:
        code=hash_script("test_survival.py"),
        options=select_cohort_options("survival", "genes", "fdr", "adjust_for_burden"),
        seed=PROJECT.seed,
    script:
        "../../scripts/test_survival.py"
