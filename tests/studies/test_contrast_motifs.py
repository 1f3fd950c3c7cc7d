import numpy as np
import pandas as pd
import pytest

from peakdriver.io.genome import load_genome
from peakdriver.studies.motifs import compare_motifs

PARTNER = "TGACTCATCG"


def test_a_partner_s_motif_is_found_at_the_gained_sites_alone(tmp_path):
    rng = np.random.default_rng(1)
    bases = rng.choice(list("ACGT"), 601_000)
    sites = pd.DataFrame({"chrom": "1", "position": np.arange(1, 601) * 1000, "p": 0.01})
    sites = sites.assign(change=["gained", "lost", "none"] * 200, treated=9.0, reference=9.0)
    for position in sites["position"][:360:3] + rng.integers(-30, 30, 120):
        bases[position : position + len(PARTNER)] = list(PARTNER)
    (tmp_path / "genome.fa").write_text(f">1\n{''.join(bases)}\n")
    genome = load_genome(tmp_path / "genome.fa")
    (motif,) = compare_motifs(sites, genome.contigs, genome).to_dict("records")
    assert PARTNER in motif["consensus"] or "CGATGAGTCA" in motif["consensus"]
    assert motif["gained"] == pytest.approx(0.6, abs=0.04)
    assert max(motif["lost"], motif["unchanged"]) < 0.05
    assert motif["p"] < 1e-20
