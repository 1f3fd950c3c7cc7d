from functools import cache

from peakdriver.config.project import serialize_entry
from peakdriver.paths import PACKAGE
from peakdriver.snakemake_support.provenance import get_pipeline

# The keys of the sample sheet, and the tables, that belong to each pipeline.
SHEET_KEYS = {"peaks": ["chip", "contrasts", "studies"], "selection": ["cohorts", "pools"]}
TABLES = {"peaks": PEAK_TABLES, "selection": SELECTION_TABLES + REGULATORY_TABLES}
PROVENANCE = {name: [f"results/provenance/{name}.json"] if TABLES[name] else [] for name in TABLES}
SECTIONS = [
    *expand("work/report/peaks/{sample}.json", sample=PROJECT.chip),
    *expand("work/report/contrasts/{contrast}.json", contrast=PROJECT.contrasts),
    *expand("work/report/studies/{study}.json", study=PROJECT.studies),
    *expand("work/report/selection/{cohort}.json", cohort=PROJECT.cohorts),
    *expand("work/report/pools/{pool}.json", pool=PROJECT.pools),
]
TEMPLATE_HASHES = [hash_code(path) for path in sorted((PACKAGE / "report" / "templates").iterdir())]


def is_report_requested():
    active_rules = {job.rule for job in workflow.dag.jobs} | set(workflow.dag.targetrules)
    return not active_rules.isdisjoint([rules.all.rule, rules.write_report.rule])


@cache
def list_provenance_inputs(pipeline):
    """A pipeline's tables, and its other results if they are requested or on disk."""
    targets = [*map(JOBS.add_prefix, TABLES[pipeline]), *map(str, workflow.dag.targetfiles)]
    jobs = JOBS.find_upstream_jobs(path for path in targets if "provenance/" not in path)
    requested_paths = {path for job in jobs for path in job.outputs}
    needs_all = is_report_requested()
    return [
        path
        for path in JOBS.list_results(pipeline)
        if needs_all or path in requested_paths or Path(path).exists()
    ]


def list_pipeline_jobs(wildcards):
    return JOBS.find_upstream_jobs(list_provenance_inputs(wildcards.pipeline))


def get_pipeline_settings(wildcards):
    """The sheet's entries for the pipeline, and for peaks if they are its inputs."""
    outputs = [path for job in list_pipeline_jobs(wildcards) for path in job.outputs]
    pipelines = {get_pipeline(path, JOBS.results) for path in outputs}
    entries = {
        key: {name: serialize_entry(entry) for name, entry in getattr(PROJECT, key).items()}
        for pipeline, keys in SHEET_KEYS.items()
        for key in keys
        if pipeline in pipelines & {wildcards.pipeline, "peaks"} and getattr(PROJECT, key)
    }
    return {"seed": PROJECT.seed, "reference": serialize_entry(REFERENCE), **entries}


def get_pipeline_code_hashes(wildcards):
    jobs = list_pipeline_jobs(wildcards)
    return dict(sorted((job.rule.name, job.rule.params.code) for job in jobs))


def list_cohort_tables(wildcards):
    directory = f"results/selection/{wildcards.cohort}/"
    return [path for path in TABLES["selection"] if path.startswith(directory)]
