rule assign_sites:
    input:
        peaks=JOBS.skip_prefix(lambda wildcards: sum(list_peak_files(wildcards).values(), [])),
        genome=GENOME,
        coding=CODING,
    output:
        elements=ELEMENTS,
    log:
        "logs/selection/{cohort}/assign_sites.log",
    group:
        "cohort"
    conda:
        ENVIRONMENT
    resources:
        **COHORT_RESOURCES,
    params:
        code=hash_script("assign_sites.py"),
        peaks=list_peak_files,
        options=select_cohort_options("site_window", "max_gene_distance"),
    script:
        "../../scripts/assign_sites.py"


rule fit_element_background:
    input:
        cohort=COHORT,
        spectra=SPECTRA,
        elements=ELEMENTS,
        genome=GENOME,
        coding=CODING,
    output:
        background=ELEMENT_BACKGROUND,
        sites="results/selection/{cohort}/regulatory_sites.tsv",
        profile="results/selection/{cohort}/site_profile.tsv",
        summary="work/selection/{cohort}/element_background.json",
    log:
        "logs/selection/{cohort}/fit_element_background.log",
    group:
        "cohort"
    conda:
        ENVIRONMENT
    resources:
        **COHORT_RESOURCES,
    params:
        code=hash_script("fit_element_background.py"),
    script:
        "../../scripts/fit_element_background.py"


rule test_elements:
    input:
        background=ELEMENT_BACKGROUND,
        fit_summary=rules.fit_element_background.output.summary,
    output:
        genes="results/selection/{cohort}/regulatory.tsv",
        summary="results/selection/{cohort}/regulatory.json",
        selection=ELEMENT_SELECTION,
    log:
        "logs/selection/{cohort}/test_elements.log",
    group:
        "cohort"
    conda:
        ENVIRONMENT
    resources:
        **COHORT_RESOURCES,
    params:
        code=hash_script("test_elements.py"),
        options=select_cohort_options("weights", "fdr"),
    script:
        "../../scripts/test_elements.py"


use rule test_differential as test_regulatory_differential with:
    input:
        cohort=COHORT,
        selection=ELEMENT_SELECTION,
        coding_selection=GENE_SELECTION,
        listed=get_gene_list_path,
    output:
        **list_differential_files("regulatory_differential"),
    log:
        "logs/selection/{cohort}/test_regulatory_differential/{test}.log",


rule test_named_elements:
    input:
        intervals=get_element_path,
        cohort=COHORT,
        spectra=SPECTRA,
        genome=GENOME,
        coding=CODING,
    output:
        genes="results/selection/{cohort}/elements/{elements}.tsv",
        summary="results/selection/{cohort}/elements/{elements}.json",
        selection="work/selection/{cohort}/named_elements/{elements}.arrays",
    log:
        "logs/selection/{cohort}/test_named_elements/{elements}.log",
    conda:
        ENVIRONMENT
    resources:
        **COHORT_RESOURCES,
    params:
        code=hash_script("test_named_elements.py"),
        options=select_cohort_options("weights", "fdr"),
    script:
        "../../scripts/test_named_elements.py"


use rule test_differential as test_element_differential with:
    input:
        cohort=COHORT,
        selection=rules.test_named_elements.output.selection,
        coding_selection=GENE_SELECTION,
    output:
        **list_differential_files("element_differential/{elements}"),
    log:
        "logs/selection/{cohort}/test_element_differential/{elements}/{test}.log",
    params:
        code=hash_script("test_differential.py"),
        test=get_test_settings,
        # `genes` lists genes, which elements need not be named after.
        genes=None,
