"""Cohort settings that have no effect without another."""

from peakdriver.config.cohorts import CohortOptions


def list_unused_settings(options: CohortOptions, *, has_peaks: bool, has_tests: bool) -> list[str]:
    """Return a sentence for each of a cohort's settings that changes nothing.

    Args:
        options: The cohort's settings.
        has_peaks: Whether it has binding sites to test.
        has_tests: Whether it has differential tests.
    """
    dependencies = [
        (options, "site_window", "peaks", has_peaks),
        (options, "max_gene_distance", "peaks", has_peaks),
        (options, "genes", "tests", has_tests or options.survival is not None),
        (options.weights, "rescale", "gamma", options.weights.gamma is not None),
    ]
    messages = [
        f"`{key}` has no effect, because `{required_key}` is not set."
        for settings, key, required_key, is_set in dependencies
        if getattr(settings, key) != type(settings).model_fields[key].default and not is_set
    ]
    return messages + [
        f"`column` of the score {name} has no effect, because a bigWig has only one."
        for name, score in options.weights.scores.items()
        if score.column is not None and score.file.lower().endswith((".bw", ".bigwig"))
    ]
