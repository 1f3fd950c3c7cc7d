"""Samples that are compared get one peak type."""

from dataclasses import replace

import pytest

from peakdriver.errors import InputError
from peakdriver.peaks.regions.peak_type import PeakTypeDecision, merge_peak_types

SITES = PeakTypeDecision("sites", "", 200, 0.05, 0.8)
REGIONS = PeakTypeDecision("regions", "", 200, 0.1, 0.5)
DOMAINS = PeakTypeDecision("domains", "", 0, 0.0)
UNENRICHED = PeakTypeDecision("sites", "", 0, 0.0)
UNSTABLE = replace(SITES, is_stable=False)


@pytest.mark.parametrize(
    ("decisions", "expected"),
    [
        ([DOMAINS, UNENRICHED, UNENRICHED], "domains"),
        ([SITES, SITES, REGIONS], "sites"),
        ([SITES, REGIONS], "regions"),
        ([UNSTABLE, REGIONS], "regions"),
        ([UNENRICHED, UNENRICHED], "sites"),
        ([PeakTypeDecision("domains", "the settings say so"), SITES, SITES], "domains"),
    ],
)
def test_every_sample_gets_the_same_type(decisions, expected):
    names = {merge_peak_types(one, decisions, source="a.bam").name for one in decisions}
    assert names == {expected}


@pytest.mark.parametrize("compared", [[], [UNSTABLE, UNENRICHED]])
def test_only_unstable_evidence_names_the_key(compared):
    with pytest.raises(InputError, match="Set `shape`"):
        merge_peak_types(UNSTABLE, compared, source="a.bam")
