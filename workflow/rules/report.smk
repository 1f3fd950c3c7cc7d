rule draw_sample:
    input:
        rules.fit_enrichment.output,
        rules.call_sites.output,
        rules.trace_scans.output,
        chip=rules.extend_reads.output.chip,
        control=rules.extend_reads.output.control,
    output:
        section="work/report/peaks/{sample}.json",
        figures=report(
            directory("results/figures/peaks/{sample}"),
            patterns=["{figure}.pdf"],
            category="Samples",
            subcategory="{sample}",
            labels={"figure": "{figure}"},
        ),
    log:
        "logs/peaks/{sample}/draw_sample.log",
    group:
        get_calling_group
    conda:
        ENVIRONMENT
    resources:
        **SAMPLE_RESOURCES,
    params:
        code=hash_script("draw_sample.py"),
        settings=lambda wildcards: PROJECT.chip[wildcards.sample].extract(PeakSettings),
    script:
        "../../scripts/draw_sample.py"


rule draw_cohort:
    input:
        list_cohort_tables,
        rules.annotate_mutations.output,
        rules.fit_signatures.output,
        rules.fit_background.output,
        cohort=COHORT,
        coding=CODING,
        genome=GENOME,
        sets=mark_user_input(lambda wildcards: PROJECT.cohorts[wildcards.cohort].gene_sets or []),
    output:
        section="work/report/selection/{cohort}.json",
        figures=report(
            directory("results/figures/selection/{cohort}"),
            patterns=["{figure}.pdf"],
            category="Tumour cohorts",
            subcategory="{cohort}",
            labels={"figure": "{figure}"},
        ),
    log:
        "logs/selection/{cohort}/draw_cohort.log",
    conda:
        ENVIRONMENT
    resources:
        **COHORT_RESOURCES,
    params:
        code=hash_script("draw_cohort.py"),
        entry=lambda wildcards: PROJECT.cohorts[wildcards.cohort],
    script:
        "../../scripts/draw_cohort.py"


rule record_provenance:
    input:
        results=JOBS.skip_prefix(lambda wildcards: list_provenance_inputs(wildcards.pipeline)),
        user_inputs=mark_user_input(
            lambda wildcards: JOBS.list_user_inputs(list_pipeline_jobs(wildcards))
        ),
    output:
        record="results/provenance/{pipeline}.json",
    log:
        "logs/record_provenance/{pipeline}.log",
    wildcard_constraints:
        pipeline=build_name_pattern(TABLES),
    localrule: True
    conda:
        ENVIRONMENT
    # Too brief to keep a core from the reads.
    threads: 0
    params:
        code=hash_script("record_provenance.py"),
        settings=get_pipeline_settings,
        code_hashes=get_pipeline_code_hashes,
        manifest_paths=lambda wildcards: [
            job.manifest_path for job in list_pipeline_jobs(wildcards)
        ],
    script:
        "../../scripts/record_provenance.py"


rule write_report:
    input:
        sections=SECTIONS,
        provenance=PROVENANCE["peaks"] + PROVENANCE["selection"],
    output:
        page=report("results/report.html", category="Report", labels={"page": "findings"}),
    log:
        "logs/write_report.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        code=[hash_script("write_report.py"), *TEMPLATE_HASHES],
        order=[
            *PROJECT.chip,
            *PROJECT.contrasts,
            *PROJECT.studies,
            *PROJECT.cohorts,
            *PROJECT.pools,
        ],
    script:
        "../../scripts/write_report.py"
