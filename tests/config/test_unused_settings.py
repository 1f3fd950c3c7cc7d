import pytest

from peakdriver.config.cohorts import CohortEntry
from peakdriver.config.unused_settings import list_unused_settings


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, []),
        ({"site_window": 50, "peaks": ["ctcf"]}, []),
        ({"site_window": 50, "max_gene_distance": 0}, ["site_window", "max_gene_distance"]),
        ({"genes": ["TP53"], "weights": {"rescale": False}}, ["genes", "rescale"]),
        ({"weights": {"scores": {"a": {"file": "a.bw", "column": "x"}}}}, ["column"]),
    ],
)
def test_settings_without_effect_are_named(settings, expected):
    entry = CohortEntry(mutations="calls.maf", **settings)
    messages = list_unused_settings(entry, has_peaks=bool(entry.peaks), has_tests=False)
    assert [message.split("`")[1] for message in messages] == expected
