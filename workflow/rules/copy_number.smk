rule tabulate_copy_number:
    input:
        cohort=COHORT,
    output:
        genes="results/selection/{cohort}/copy_number.tsv",
        tumours="results/selection/{cohort}/copy_number_tumours.tsv",
        summary="results/selection/{cohort}/copy_number.json",
    log:
        "logs/selection/{cohort}/tabulate_copy_number.log",
    conda:
        ENVIRONMENT
    resources:
        **COHORT_RESOURCES,
    params:
        code=hash_script("tabulate_copy_number.py"),
    script:
        "../../scripts/tabulate_copy_number.py"


rule test_copy_number:
    input:
        cohort=COHORT,
        listed=get_gene_list_path,
    output:
        events="results/selection/{cohort}/copy_number_differential/{test}.tsv",
        summary="results/selection/{cohort}/copy_number_differential/{test}/test.json",
    log:
        "logs/selection/{cohort}/test_copy_number/{test}.log",
    conda:
        ENVIRONMENT
    resources:
        **COHORT_RESOURCES,
    params:
        code=hash_script("test_copy_number.py"),
        test=get_test_settings,
        genes=get_cohort_setting("genes"),
        seed=PROJECT.seed,
    script:
        "../../scripts/test_copy_number.py"
