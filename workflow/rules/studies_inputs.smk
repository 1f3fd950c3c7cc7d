from peakdriver.config.studies import StudySettings

STUDIES = PROJECT.studies
STUDY_LIBRARIES = PROJECT.study_libraries
for name in STUDIES.keys() - STUDY_LIBRARIES.keys():
    sys.exit(f"{STUDIES[name].libraries}: a table of libraries must exist before the run starts.")
STUDY_CONTRASTS = [(name, contrast) for name in STUDIES for contrast in STUDIES[name].contrasts]
CHANGED_SETS += list_changed_sets(map("/".join, STUDY_CONTRASTS))
PEAK_TABLES += expand("results/studies/{study}/counts.tsv", study=STUDIES)
PEAK_TABLES += [
    f"results/studies/{study}/contrasts/{contrast}/sites.tsv" for study, contrast in STUDY_CONTRASTS
]
ALIGNMENTS |= {
    get_decoded_name(path, study.min_mapq): (path, study.min_mapq)
    for name, study in STUDIES.items()
    for row in STUDY_LIBRARIES[name].values()
    for path in row.paths
}

# A design is checked before any read is decoded. Other projects are spared formulaic's import.
if STUDIES and workflow.is_main_process:
    from peakdriver.studies.formulas import check_design

    for name, study in STUDIES.items():
        for error in check_design(study, STUDY_LIBRARIES[name]):
            sys.exit(str(error))


wildcard_constraints:
    study=build_name_pattern(STUDIES),
    library="[^/]+",
    study_contrast="[^/]+",


def build_study_setting_getter(name):
    """Return a function from wildcards to the study's setting `name`."""
    return lambda wildcards: getattr(STUDIES[wildcards.study], name)


def get_study_settings(wildcards):
    """The study's keys other than `contrasts`, so that a new contrast reruns no other."""
    return STUDIES[wildcards.study].extract(StudySettings)


def get_library_rows(wildcards):
    return STUDY_LIBRARIES[wildcards.study]


def list_library_files(name):
    """Return an input function for the work file `name` of each of a study's libraries."""
    return lambda wildcards: [
        f"work/studies/{wildcards.study}/libraries/{library}/{name}"
        for library in STUDY_LIBRARIES[wildcards.study]
    ]


def list_decoded_study_files(column, suffix="arrays"):
    """Return an input function for the decoded files in `column`, of one library or of all."""

    def list_files(wildcards):
        rows, min_mapq = STUDY_LIBRARIES[wildcards.study], STUDIES[wildcards.study].min_mapq
        names = [wildcards.library] if "library" in wildcards.keys() else rows
        paths = dict.fromkeys(path for name in names for path in getattr(rows[name], column))
        return [f"work/reads/{get_decoded_name(path, min_mapq)}.{suffix}" for path in paths]

    return list_files


def estimate_study_reads(wildcards):
    """Millions of reads in the job, of which a study's pool takes 80 of ChIP and 80 of control."""
    rows = STUDY_LIBRARIES[wildcards.study]
    names = [wildcards.library] if "library" in wildcards.keys() else rows
    return min(160, estimate_record_count({path for name in names for path in rows[name].paths}))


LIBRARY_RESOURCES = scale_resources(estimate_study_reads, memory=(1500, 40), minutes=(5, 0.02))
POOLING_RESOURCES = scale_resources(estimate_study_reads, memory=(1500, 25), minutes=(10, 0.1))
STUDY_RESOURCES = scale_resources(
    lambda wildcards: len(STUDY_LIBRARIES[wildcards.study]), memory=(2000, 30), minutes=(10, 0.3)
)
