import os
import re
import sys
import threading
import time
from pathlib import Path

from peakdriver.config.consistency import check_not_empty
from peakdriver.config.loading import DEFAULT_CONFIG_PATH, load_project, merge_config
from peakdriver.errors import InputError
from peakdriver.paths import ROOT
from peakdriver.snakemake_support.code_hashes import hash_code
from peakdriver.snakemake_support.job_graph import JobGraph
from peakdriver.snakemake_support.job_logs import LOG_ONLY_VARIABLE, read_failures

# Snakemake reads this relative to the file of each rule.
ENVIRONMENT = "../../envs/peakdriver.yaml"
GENOME = "work/genome.arrays"
CODING = "work/coding.arrays"
COHORT = "work/selection/{cohort}/cohort.arrays"
START_TIME = time.time()

try:
    config.update(merge_config(config, workflow.overwrite_configfiles))
    PROJECT = load_project(
        config,
        source=[DEFAULT_CONFIG_PATH, *workflow.overwrite_configfiles][-1],
        # A workflow that imports this one as a module may make its inputs.
        inputs_must_exist=workflow.modifier.is_main_snakefile(),
    )
except InputError as error:
    sys.exit(str(error))
REFERENCE = PROJECT.reference
JOBS = JobGraph(workflow, PROJECT)


def hash_script(name):
    return hash_code(ROOT / "scripts" / name)


def mark_user_input(paths):
    """Every input that the config names goes through this. None, for an unset key, is no input."""
    return JOBS.skip_prefix(paths or [])


def build_name_pattern(names):
    return "|".join(map(re.escape, names)) or "(?!)"


wildcard_constraints:
    sample=build_name_pattern(PROJECT.chip),
    cohort=build_name_pattern(PROJECT.cohorts),


onstart:
    for error in check_not_empty(PROJECT):
        sys.exit(str(error))


onsuccess:
    # The scheduler's last timer would keep a finished run waiting for a second.
    for thread in threading.enumerate():
        if isinstance(thread, threading.Timer):
            thread.cancel()


onerror:
    if LOG_ONLY_VARIABLE not in os.environ:
        print(f"\n{read_failures(Path('logs'), since=START_TIME)}", file=sys.stderr)
