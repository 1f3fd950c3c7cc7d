from peakdriver.config.cohorts import CohortOptions
from peakdriver.config.selection import SelectionSettings

SPECTRA = "work/selection/{cohort}/spectra.arrays"
BACKGROUND = "work/selection/{cohort}/background.arrays"
GENE_COUNTS = "work/selection/{cohort}/gene_counts.arrays"
ELEMENTS = "work/selection/{cohort}/elements.arrays"
GENE_SELECTION = "work/selection/{cohort}/gene_selection.arrays"
ELEMENT_BACKGROUND = "work/selection/{cohort}/element_background.arrays"
ELEMENT_SELECTION = "work/selection/{cohort}/element_selection.arrays"


wildcard_constraints:
    elements=build_name_pattern(
        {name for entry in PROJECT.cohorts.values() for name in entry.elements}
    ),
    test=build_name_pattern({name for cohort in PROJECT.cohorts.values() for name in cohort.tests}),


def get_cohort_setting(key):
    return lambda wildcards: getattr(PROJECT.cohorts[wildcards.cohort], key)


def select_cohort_options(*keys):
    """Return a function that gives a cohort's `keys` alone, so that no other key reruns a rule."""
    return lambda wildcards: CohortOptions.model_construct(
        **{key: getattr(PROJECT.cohorts[wildcards.cohort], key) for key in keys}
    )


def get_test_settings(wildcards):
    return PROJECT.cohorts[wildcards.cohort].tests[wildcards.test]


def list_cohort_files(wildcards):
    cohort, files = PROJECT.cohorts[wildcards.cohort], PROJECT.cohort_files[wildcards.cohort]
    paths = {
        "copy_number": cohort.copy_number,
        "mutations": files.mutations,
        "phenotypes": PROJECT.list_phenotype_paths(wildcards.cohort),
        "case_lists": files.case_lists,
        "sequenced": cohort.sequenced,
        "covered": cohort.covered_paths + cohort.panel_gene_paths,
        "gene_panels": files.gene_panels,
        "depth": cohort.depth,
        "exclude": cohort.exclude,
    }
    return {key: mark_user_input(value) for key, value in paths.items()}


def list_background_files(wildcards):
    cohort = PROJECT.cohorts[wildcards.cohort]
    return {
        "tracks": mark_user_input(list(cohort.tracks.values())),
        "elements": ELEMENTS.format(cohort=wildcards.cohort) if cohort.peaks else [],
    }


def list_score_files(wildcards):
    scores = PROJECT.cohorts[wildcards.cohort].weights.scores
    return mark_user_input([score.file for score in scores.values()])


def get_gene_list_path(wildcards):
    return mark_user_input(PROJECT.cohorts[wildcards.cohort].gene_list_path)


def get_element_path(wildcards):
    return mark_user_input(PROJECT.cohorts[wildcards.cohort].elements[wildcards.elements])


def list_differential_files(directory):
    stem = f"results/selection/{{cohort}}/{directory}"
    return {
        "genes": f"{stem}/{{test}}.tsv",
        "levels": f"{stem}/{{test}}/levels.tsv",
        "drivers": f"{stem}/{{test}}/drivers.tsv",
        "summary": f"{stem}/{{test}}/test.json",
        "saved": f"work/selection/{{cohort}}/{directory}/{{test}}.arrays",
    }


def list_gene_set_tables(cohort):
    if not cohort.gene_sets:
        return []
    return ["gene_sets.tsv", *(f"gene_set_differential/{test}.tsv" for test in cohort.tests)]


def list_optional_tables(cohort):
    """Return the tables of the cohort's `elements`, `copy_number` and `survival`."""
    tables = [f"elements/{name}" for name in cohort.elements]
    directories = [f"element_differential/{name}" for name in cohort.elements]
    if cohort.copy_number:
        tables.append("copy_number")
        directories.append("copy_number_differential")
    if cohort.survival:
        tables.append("survival")
    tables += [f"{directory}/{test}" for directory in directories for test in cohort.tests]
    return [f"{table}.tsv" for table in tables]


SELECTION_TABLES = [
    f"results/selection/{name}/{table}"
    for name, cohort in PROJECT.cohorts.items()
    for table in [
        "genes.tsv",
        "weights.tsv",
        "pairs.tsv",
        "tests.tsv",
        *list_gene_set_tables(cohort),
        *list_optional_tables(cohort),
        *(f"differential/{test}.tsv" for test in cohort.tests),
    ]
]


def list_peak_source_files(source):
    """Return a sample's or a changed set's sites, contigs and regions, or the user's file."""
    if source in PROJECT.chip:
        paths = [f"results/peaks/{source}/{name}.tsv" for name in ("sites", "contigs", "regions")]
    elif source in CHANGED_SETS:
        paths = list_changed_set_files(source)
    else:
        return [source]
    return list(map(JOBS.add_prefix, paths))


def list_peak_files(wildcards):
    """Return the files of each of the cohort's `peaks`, by name."""
    sources = PROJECT.cohorts[wildcards.cohort].peaks
    stems = [source if source in CHANGED_SETS else Path(source).name for source in sources]
    return {
        (stem if stems.count(stem) == 1 else source): list_peak_source_files(source)
        for stem, source in zip(stems, sources)
    }


REGULATORY_TABLES = [
    f"results/selection/{name}/{table}.tsv"
    for name, cohort in PROJECT.cohorts.items()
    if cohort.peaks
    for table in ["regulatory", *(f"regulatory_differential/{test}" for test in cohort.tests)]
]
