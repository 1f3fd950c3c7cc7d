import numpy as np
import pandas as pd
import pytest

from peakdriver.errors import InputError
from peakdriver.io.signatures import read_catalogue
from peakdriver.selection.codes import CHANNEL_NAMES
from peakdriver.selection.spectra.naming import name_signatures

KNOWN = np.random.default_rng(1).dirichlet(np.full(96, 0.15), 7)
TABLE = pd.DataFrame({"Type": CHANNEL_NAMES, **{f"SBS{k + 1}": KNOWN[k] for k in range(6)}})


def test_signatures_take_a_catalogues_names_only_where_they_fit():
    profiles = np.array([KNOWN[2], KNOWN[6], 0.6 * KNOWN[4] + 0.4 * KNOWN[0]])
    assert name_signatures(profiles)["signature"].tolist() == ["A", "B", "C"]
    named = name_signatures(profiles, read_catalogue(TABLE.sample(frac=1, random_state=1)))
    assert named["signature"].tolist() == ["SBS3", "B", "SBS5+SBS1"]
    assert name_signatures(KNOWN[[0, 0]], read_catalogue(TABLE))["signature"].is_unique


def test_an_exomes_contexts_are_allowed_for():
    enrichment = np.random.default_rng(2).lognormal(0, 1.5, 96)
    profile, catalogue = KNOWN[:1] * enrichment, read_catalogue(TABLE)
    assert name_signatures(profile, catalogue)["similarity"][0] < 0.9
    assert name_signatures(profile, catalogue, enrichment)["signature"][0] == "SBS1"


def test_both_of_cosmics_layouts_are_read_and_other_channels_rejected():
    channel = TABLE["Type"].str
    older = TABLE.assign(Type=channel[2:5], Subtype=channel[0] + channel[2] + channel[6])
    np.testing.assert_array_equal(
        read_catalogue(older).loc[CHANNEL_NAMES], read_catalogue(TABLE).loc[CHANNEL_NAMES]
    )
    with pytest.raises(InputError, match="96 channels"):
        read_catalogue(TABLE[:78])
