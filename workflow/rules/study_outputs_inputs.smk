GENE_FEATURES = "work/gene_features.arrays"
STUDY_CONSENSUS = "work/studies/{study}/consensus.arrays"
STUDY_CONTRAST = "results/studies/{study}/contrasts/{study_contrast}"
STUDY_TSS = [GENE_STARTS] if REFERENCE.genes else []


def list_optional_study_tables(study):
    """The stems of the tables for which the config has the references."""
    requirements = {
        "annotation": REFERENCE.genes,
        "motif_enrichment": REFERENCE.fasta and REFERENCE.motifs,
        "gene_set_enrichment": PROJECT.studies[study].gene_sets,
    }
    return [stem for stem, is_met in requirements.items() if is_met]


def list_study_contrast_files(study, names):
    return [
        f"results/studies/{study}/contrasts/{contrast}/{name}"
        for contrast in PROJECT.studies[study].contrasts
        for name in names
    ]


def list_study_outputs(study):
    names = [f"{stem}.tsv" for stem in list_optional_study_tables(study)]
    study_names = ["counts.h5ad", "atac_qc.tsv", *(n for n in names if n == "annotation.tsv")]
    return [
        *(f"results/studies/{study}/{name}" for name in study_names),
        *list_study_contrast_files(study, [name for name in names if name not in study_names]),
    ]


def list_study_tracks(study):
    names = [f"tracks/{library}.bw" for library in PROJECT.study_libraries[study]]
    return [f"results/studies/{study}/{name}" for name in [*names, "igv_session.xml"]]


PEAK_TABLES += [path for study in PROJECT.studies for path in list_study_outputs(study)]
PEAK_TRACKS += [path for study in PROJECT.studies for path in list_study_tracks(study)]
