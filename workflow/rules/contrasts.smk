rule count_contrast:
    input:
        chip=list_contrast_files("work/peaks/{sample}/chip.arrays"),
        control=list_contrast_files("work/peaks/{sample}/control.arrays"),
        genome=STUDY_GENOME,
    output:
        counts="work/contrasts/{contrast}/counts.arrays",
    log:
        "logs/contrasts/{contrast}/count_contrast.log",
    conda:
        ENVIRONMENT
    threads: 4
    resources:
        **CONTRAST_RESOURCES,
    params:
        code=hash_script("count_contrast.py"),
        samples=lambda wildcards: CONTRASTS[wildcards.contrast].samples,
        settings=get_pooled_settings,
        spike_in=lambda wildcards: CONTRASTS[wildcards.contrast].spike_in,
    script:
        "../../scripts/count_contrast.py"


rule test_contrast:
    input:
        counts=rules.count_contrast.output.counts,
        chip=list_contrast_files("work/peaks/{sample}/chip.arrays"),
        control=list_contrast_files("work/peaks/{sample}/control.arrays"),
        genes=[GENE_STARTS] if REFERENCE.genes else [],
        genome=get_motif_genome,
        library=mark_user_input(REFERENCE.motifs),
    output:
        **list_contrast_outputs("contrasts/{contrast}"),
    log:
        "logs/contrasts/{contrast}/test_contrast.log",
    conda:
        ENVIRONMENT
    resources:
        **CONTRAST_RESOURCES,
    params:
        code=hash_script("test_contrast.py"),
        entry=lambda wildcards: CONTRASTS[wildcards.contrast],
    script:
        "../../scripts/test_contrast.py"


rule draw_contrast:
    input:
        rules.test_contrast.output,
    output:
        section="work/report/contrasts/{contrast}.json",
        figures=report(
            directory("results/figures/contrasts/{contrast}"),
            patterns=["{figure}.pdf"],
            category="Contrasts",
            subcategory="{contrast}",
            labels={"figure": "{figure}"},
        ),
    log:
        "logs/contrasts/{contrast}/draw_contrast.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=2000,
        runtime=10,
    params:
        code=hash_script("draw_contrast.py"),
    script:
        "../../scripts/draw_contrast.py"
