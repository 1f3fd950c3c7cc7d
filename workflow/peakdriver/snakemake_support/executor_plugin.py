"""A Snakemake executor plugin: the local executor, with scripts run by the fork server."""

from concurrent.futures import Future
from typing import Any

from snakemake.executors import local
from snakemake.iocontainers import Snakemake

from peakdriver.snakemake_support.fork_server import run_script

common_settings = local.common_settings


class Executor(local.Executor):
    """For runs without conda, containers or environment modules."""

    def run_single_job(self, job: Any) -> Future:
        """Start `job`, and return the future of its completion."""
        if not job.rule.script:
            return super().run_single_job(job)
        self.workflow.async_run(job.prepare())
        snakemake = Snakemake(
            job.input,
            job.output,
            job.params,
            job.wildcards,
            job.threads,
            job.resources,
            job.log,
            self.workflow.config,
            job.rule.name,
            bench_iteration=None,
        )
        script = job.rule.basedir.join(job.rule.script).get_path_or_uri(secret_free=True)
        return self.pool.submit(run_script, script, snakemake)
