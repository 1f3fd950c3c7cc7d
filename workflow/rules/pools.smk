rule pool_genes:
    input:
        counts=expand_for_members(GENE_COUNTS),
        coding=CODING,
    output:
        genes="results/pools/{pool}/genes.tsv",
        genes_by_cohort="results/pools/{pool}/genes_by_cohort.tsv",
        saved="work/pools/{pool}/genes.arrays",
    log:
        "logs/pools/{pool}/pool_genes.log",
    conda:
        ENVIRONMENT
    resources:
        **POOL_RESOURCES,
    params:
        code=hash_script("pool_genes.py"),
        cohorts=get_pool_setting("cohorts"),
    script:
        "../../scripts/pool_genes.py"


rule test_pool_differential:
    input:
        cohorts=expand_for_members(COHORT),
        selections=expand_for_members(GENE_SELECTION),
        genes=rules.pool_genes.output.saved,
        coding=CODING,
        genome=GENOME,
        covariates=mark_user_input(REFERENCE.gene_covariates),
    output:
        genes="results/pools/{pool}/differential/{pool_test}.tsv",
        levels="results/pools/{pool}/differential/{pool_test}/levels.tsv",
        drivers="results/pools/{pool}/differential/{pool_test}/drivers.tsv",
        cohorts="results/pools/{pool}/differential/{pool_test}/cohorts.tsv",
        summary="results/pools/{pool}/differential/{pool_test}/test.json",
    log:
        "logs/pools/{pool}/test_pool_differential/{pool_test}.log",
    conda:
        ENVIRONMENT
    threads: 2
    resources:
        **POOL_RESOURCES,
    params:
        code=hash_script("test_pool_differential.py"),
        cohorts=get_pool_setting("cohorts"),
        test=lambda wildcards: POOLS[wildcards.pool].tests[wildcards.pool_test],
        seed=PROJECT.seed,
    script:
        "../../scripts/test_pool_differential.py"


rule draw_pool:
    input:
        list_pool_results,
    output:
        section="work/report/pools/{pool}.json",
        figures=report(
            directory("results/figures/pools/{pool}"),
            patterns=["{figure}.pdf"],
            category="Pools of cohorts",
            subcategory="{pool}",
            labels={"figure": "{figure}"},
        ),
    log:
        "logs/pools/{pool}/draw_pool.log",
    conda:
        ENVIRONMENT
    resources:
        **POOL_RESOURCES,
    params:
        code=hash_script("draw_pool.py"),
        entry=lambda wildcards: POOLS[wildcards.pool],
    script:
        "../../scripts/draw_pool.py"
