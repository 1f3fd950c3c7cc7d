rule list_gene_features:
    input:
        genes=mark_user_input(REFERENCE.genes),
    output:
        features=GENE_FEATURES,
    log:
        "logs/list_gene_features.log",
    conda:
        ENVIRONMENT
    resources:
        **GENES_RESOURCES,
    params:
        code=hash_script("list_gene_features.py"),
    script:
        "../../scripts/list_gene_features.py"


rule export_study:
    input:
        consensus=STUDY_CONSENSUS,
        chip=list_library_files("chip.arrays"),
        tss=STUDY_TSS,
        features=[GENE_FEATURES] if REFERENCE.genes else [],
    output:
        anndata="results/studies/{study}/counts.h5ad",
        atac_table="results/studies/{study}/atac_qc.tsv",
        atac_quality="work/studies/{study}/atac_qc.json",
        annotation=["results/studies/{study}/annotation.tsv"] if REFERENCE.genes else [],
    log:
        "logs/studies/{study}/export_study.log",
    conda:
        ENVIRONMENT
    resources:
        **STUDY_RESOURCES,
    params:
        code=hash_script("export_study.py"),
    script:
        "../../scripts/export_study.py"


rule test_motif_enrichment:
    input:
        consensus=STUDY_CONSENSUS,
        sites=f"{STUDY_CONTRAST}/sites.tsv",
        genome=GENOME,
        motifs=mark_user_input(REFERENCE.motifs),
    output:
        table=f"{STUDY_CONTRAST}/motif_enrichment.tsv",
    log:
        "logs/studies/{study}/contrasts/{study_contrast}/test_motif_enrichment.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=3000,
        runtime=15,
    params:
        code=hash_script("test_motif_enrichment.py"),
    script:
        "../../scripts/test_motif_enrichment.py"


rule test_gene_set_enrichment:
    input:
        consensus=STUDY_CONSENSUS,
        sites=f"{STUDY_CONTRAST}/sites.tsv",
        tss=STUDY_TSS,
        gene_sets=mark_user_input(lambda wildcards: PROJECT.studies[wildcards.study].gene_sets),
    output:
        table=f"{STUDY_CONTRAST}/gene_set_enrichment.tsv",
    log:
        "logs/studies/{study}/contrasts/{study_contrast}/test_gene_set_enrichment.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=3000,
        runtime=15,
    params:
        code=hash_script("test_gene_set_enrichment.py"),
    script:
        "../../scripts/test_gene_set_enrichment.py"


rule write_study_track:
    input:
        consensus=STUDY_CONSENSUS,
        chip="work/studies/{study}/libraries/{library}/chip.arrays",
    output:
        track="results/studies/{study}/tracks/{library}.bw",
    log:
        "logs/studies/{study}/libraries/{library}/write_study_track.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=3000,
        runtime=15,
    params:
        code=hash_script("write_study_track.py"),
    script:
        "../../scripts/write_study_track.py"


rule measure_study_signal:
    input:
        consensus=STUDY_CONSENSUS,
        summary="results/studies/{study}/study.json",
        chip=list_library_files("chip.arrays"),
        tss=STUDY_TSS,
        regions=mark_user_input(
            lambda wildcards: list(PROJECT.studies[wildcards.study].signal_regions.values())
        ),
    output:
        signal="work/studies/{study}/signal.arrays",
        profiles="results/studies/{study}/signal_profiles.tsv",
        session="results/studies/{study}/igv_session.xml",
    log:
        "logs/studies/{study}/measure_study_signal.log",
    conda:
        ENVIRONMENT
    resources:
        **STUDY_RESOURCES,
    params:
        code=hash_script("measure_study_signal.py"),
        region_names=lambda wildcards: list(PROJECT.studies[wildcards.study].signal_regions),
        contrasts=lambda wildcards: list(PROJECT.studies[wildcards.study].contrasts),
    script:
        "../../scripts/measure_study_signal.py"


rule draw_study:
    input:
        lambda wildcards: list_study_outputs(wildcards.study),
        lambda wildcards: list_study_contrast_files(wildcards.study, ["sites.tsv", "contrast.json"]),
        expand("results/studies/{{study}}/{stem}.tsv", stem=["libraries", "pca", "correlation"]),
        summary="results/studies/{study}/study.json",
        consensus=STUDY_CONSENSUS,
        signal=rules.measure_study_signal.output.signal,
        atac_quality=rules.export_study.output.atac_quality,
    output:
        section="work/report/studies/{study}.json",
        figures=report(
            directory("results/figures/studies/{study}"),
            patterns=["{figure}.pdf"],
            category="Studies",
            subcategory="{study}",
            labels={"figure": "{figure}"},
        ),
    log:
        "logs/studies/{study}/draw_study.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=3000,
        runtime=15,
    params:
        code=hash_script("draw_study.py"),
        contrasts=lambda wildcards: list(PROJECT.studies[wildcards.study].contrasts),
        optional_tables=lambda wildcards: list_optional_study_tables(wildcards.study),
    script:
        "../../scripts/draw_study.py"
