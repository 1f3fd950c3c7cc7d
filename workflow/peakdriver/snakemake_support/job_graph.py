"""Every job that a project can run, and the manifests that decide which of them run again."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from snakemake.io import ancient, local
from snakemake.logging import logger

from peakdriver.config.project import Project
from peakdriver.snakemake_support.manifests import (
    RERUN_MARKER,
    ManifestPlan,
    find_changed_inputs,
    hash_settings,
    read_manifest,
)
from peakdriver.snakemake_support.provenance import PIPELINE_DIRECTORIES, get_pipeline

# The warning about stale results stays one or two lines long.
MAX_LISTED_STALE_PATHS = 12
# `peakdriver run` finds the workflow that it started here.
LOADED_GRAPHS: list["JobGraph"] = []


@dataclass(frozen=True)
class Job:
    """One rule with its wildcards filled in."""

    rule: Any
    inputs: list[str]
    outputs: list[str]
    manifest_path: str


class JobGraph:
    """The workflow's jobs. Create it before the first rule, and call `track_rules` after the last.

    Args:
        workflow: The Snakefile's `workflow`.
        project: The validated config and sample sheet.
    """

    def __init__(self, workflow: Any, project: Project) -> None:
        self.workflow = workflow
        self.project = project
        self.directory = Path.cwd()
        # Applies a module's `prefix` to one of the workflow's own paths.
        self.add_prefix = workflow.modifier.path_modifier.replace_prefix
        self.results, self.work, self.logs = map(self.add_prefix, ("results/", "work/", "logs/"))
        self._namespace = workflow.modifier.globals
        self._rules: list[Any] = []
        self._final_outputs: list[str] = []
        self._producers: dict[str, Job | None] = {}
        self._is_expanding_inputs = False

    def skip_prefix(self, paths: Any) -> Any:
        """Return a rule's input, marked so that a module's `prefix` is not applied to it.

        Args:
            paths: A path, a list or an input function: the user's files, or ones already prefixed.
        """
        return paths if self.results == "results/" else local(paths)

    def track_rules(self, final_outputs: Iterable[str]) -> None:
        """Give a manifest to each rule that has a `code` parameter.

        Args:
            final_outputs: The files from which every job of the project can be reached.
        """
        self._final_outputs = [str(self.add_prefix(path)) for path in final_outputs]
        self._rules = [
            rule
            for rule in self.workflow.rules
            if rule.module_globals is self._namespace and "code" in dict(rule.params.items())
        ]
        for rule in self._rules:
            rule.set_params(
                manifest=lambda wildcards, input, output, rule=rule: self._plan_manifest(
                    self._get_manifest_path(rule, wildcards), input, output
                )
            )
        if not self.workflow.is_main_process:
            return
        LOADED_GRAPHS.append(self)
        self._warn_about_stale_results()
        # The content changes too, since Snakemake compares a small input's checksum.
        Path(RERUN_MARKER).parent.mkdir(exist_ok=True)
        Path(RERUN_MARKER).write_text(str(time.time_ns()))
        for rule in self._rules:
            rule.set_input(rerun_marker=partial(self._get_rerun_marker, rule))

    def find_upstream_jobs(self, paths: Iterable[str]) -> list[Job]:
        """Return the jobs that make `paths`, directly or not."""
        jobs_by_output, pending_paths = {}, list(paths)
        # The list grows while it is iterated over.
        for path in pending_paths:
            job = self._find_producer(path)
            if job and job.outputs[0] not in jobs_by_output:
                jobs_by_output[job.outputs[0]] = job
                pending_paths += job.inputs
        return list(jobs_by_output.values())

    def list_user_inputs(self, jobs: Iterable[Job]) -> list[str]:
        """Return the inputs of `jobs` that no rule of this workflow makes, sorted."""
        inputs = {path for job in jobs for path in job.inputs}
        return sorted(path for path in inputs if not self._find_producer(path))

    def list_results(self, pipeline: str) -> list[str]:
        """Return every result that the project can have in `pipeline`, "peaks" or "selection"."""
        jobs = self.find_upstream_jobs(self._final_outputs)
        outputs = [path for job in jobs for path in job.outputs]
        return [path for path in outputs if get_pipeline(path, self.results) == pipeline]

    def _plan_manifest(
        self, manifest_path: str, inputs: Iterable[str], outputs: Iterable[str]
    ) -> ManifestPlan:
        pipelines = {get_pipeline(path, self.results) for path in outputs} - {None}
        return ManifestPlan(
            manifest_path,
            [str(path) for path in inputs if path != RERUN_MARKER and not self._find_rule(path)],
            [f"{self.results}provenance/{pipeline}.json" for pipeline in pipelines],
        )

    def _get_manifest_path(self, rule: Any, wildcards: Any) -> str:
        log = str(rule.log[0].apply_wildcards(wildcards))
        return f"{self.work}manifests/{log.removeprefix(self.logs).removesuffix('.log')}.json"

    def _get_rerun_marker(self, rule: Any, wildcards: Any) -> Any:
        """An input function. The marker is newer than any output, unless it is `ancient`."""
        if self._is_expanding_inputs:
            return []
        is_current = self._is_manifest_current(rule, dict(wildcards.items()))
        return self.skip_prefix(ancient(RERUN_MARKER) if is_current else RERUN_MARKER)

    def _is_manifest_current(self, rule: Any, wildcards: dict[str, str]) -> bool:
        manifest = read_manifest(self._get_manifest_path(rule, wildcards))
        if manifest is None:
            return False
        if changed_paths := find_changed_inputs(manifest):
            logger.info(f"{rule.name}: the content of {', '.join(changed_paths)} has changed")
            return False
        inputs, outputs = self._expand_inputs(rule, wildcards), rule.expand_output(wildcards)[0]
        params = rule.expand_params(wildcards, inputs, outputs, job=None)[0]
        return manifest["settings"] == hash_settings(params, inputs)

    def _expand_inputs(self, rule: Any, wildcards: dict[str, str]) -> Any:
        """Return a job's inputs without the rerun marker, whose function would recurse."""
        was_expanding, self._is_expanding_inputs = self._is_expanding_inputs, True
        try:
            return rule.expand_input(wildcards)[0]
        finally:
            self._is_expanding_inputs = was_expanding

    def _find_rule(self, path: str) -> Any:
        if not path.startswith((self.results, self.work)):
            return None
        return next((rule for rule in self._rules if rule.is_producer(path)), None)

    def _find_producer(self, path: str) -> Job | None:
        if path not in self._producers:
            self._producers[path] = None
            if rule := self._find_rule(path):
                wildcards = rule.get_wildcards(path)
                job = Job(
                    rule,
                    list(map(str, self._expand_inputs(rule, wildcards))),
                    list(map(str, rule.expand_output(wildcards)[0])),
                    self._get_manifest_path(rule, wildcards),
                )
                self._producers |= dict.fromkeys(job.outputs, job)
        return self._producers[path]

    def _warn_about_stale_results(self) -> None:
        names = chain(["figures", "provenance"], *PIPELINE_DIRECTORIES.values())
        directories = [path for name in names if (path := Path(self.results, name)).is_dir()]
        # A module that is imported rule by rule cannot tell what the other rules make.
        if not directories or not all(map(self._find_rule, self._final_outputs)):
            return
        current_paths: set[Path] = set()
        for pipeline in PIPELINE_DIRECTORIES:
            if results := self.list_results(pipeline):
                provenance_path = f"{self.results}provenance/{pipeline}.json"
                current_paths.update(map(Path, [*results, provenance_path]))
        parents = {parent for path in current_paths for parent in path.parents}
        stale_paths = [
            str(path)
            for directory in directories
            for path in _find_stale_paths(directory, current_paths, parents)
        ]
        if stale_paths:
            unlisted_count = len(stale_paths) - MAX_LISTED_STALE_PATHS
            suffix = f" and {unlisted_count} more" if unlisted_count > 0 else ""
            logger.warning(
                "Left over from an earlier config, and not covered by provenance: "
                f"{', '.join(stale_paths[:MAX_LISTED_STALE_PATHS])}{suffix}. "
                "Delete what you no longer need."
            )


def _find_stale_paths(
    directory: Path, current_paths: set[Path], parents: set[Path]
) -> Iterator[Path]:
    """Yield the files and directories under `directory` that contain no current result."""
    for path in sorted(directory.glob("[!.]*")):
        if path in parents:
            yield from _find_stale_paths(path, current_paths, parents)
        elif path not in current_paths and (not path.is_dir() or any(path.iterdir())):
            yield path
