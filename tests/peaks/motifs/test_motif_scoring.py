from itertools import product

import numpy as np
import pytest

from peakdriver.io.genome import encode_bases, load_genome
from peakdriver.io.motifs import MotifMatrix
from peakdriver.peaks.motifs.names import build_consensus, compute_similarity
from peakdriver.peaks.motifs.scoring import (
    MATCH_P,
    WINDOW_MARGIN,
    SequenceBackground,
    Windows,
    compute_match_threshold,
    find_matches,
)
from peakdriver.peaks.sequence import SampleGenome
from peakdriver.simulate.motifs import build_degenerate_matrix


@pytest.mark.parametrize("width", [4, 7, 10, 41])
def test_scores_equal_a_plain_sum_on_both_strands_with_unknown_bases_skipped(width):
    rng = np.random.default_rng(width)
    matrix = rng.dirichlet(np.ones(4), width)
    bases = rng.integers(0, 5, (3, 2 * WINDOW_MARGIN + 9), np.uint8)
    scores = Windows(bases).compute_log_ratios(matrix)
    for row, centre in product(range(3), range(9)):
        word = bases[row, WINDOW_MARGIN + centre - width // 2 :][:width]
        known = [(index, base) for index, base in enumerate(word) if base < 4]
        forward = sum(np.log(4 * matrix[index, base]) for index, base in known)
        reverse = sum(np.log(4 * matrix[-1 - index, 3 - base]) for index, base in known)
        assert scores[:, row, centre] == pytest.approx([forward, reverse], abs=1e-3)


def test_the_background_skips_unknown_bases():
    bases = np.random.default_rng(1).choice(4, (50, 400), p=[0.4, 0.1, 0.1, 0.4]).astype(np.uint8)
    bases[:, 100:] = 4
    assert SequenceBackground(bases).frequencies == pytest.approx([0.4, 0.1, 0.1, 0.4], abs=0.015)


def test_the_match_threshold_has_its_nominal_p_value():
    matrix = np.random.default_rng(1).dirichlet(np.full(4, 0.4), 9) * 0.96 + 0.01
    words = np.array(list(product(range(4), repeat=9)))
    scores = np.log(4 * matrix[np.arange(9), words]).sum(axis=1)
    assert 0.7 * MATCH_P < np.mean(scores >= compute_match_threshold(matrix)) < 2 * MATCH_P


def test_matches_have_their_centre_and_strand(tmp_path):
    (tmp_path / "g.fa").write_text(f">1\n{'N' * 30}TGCCAGTAG{'A' * 21}CTACTGGCA{'N' * 30}\n")
    genome = load_genome(tmp_path / "g.fa")
    matrix = MotifMatrix("m", "", np.eye(4)[encode_bases("TGCCAGTAG")], 20)
    matches = find_matches(
        [matrix], SampleGenome(genome, genome.contigs), np.array([50]), within=60
    )
    assert (matches.centre.tolist(), matches.strand.tolist()) == ([34, 64], [1, -1])


def test_similarity_ignores_strand_and_flanks_but_not_the_letters():
    matrix = build_degenerate_matrix("TGACTCAGC")
    flanked = np.vstack([np.full((3, 4), 0.25), matrix[::-1, ::-1]])
    assert build_consensus(flanked) == "NNNGCTGAGTCA"
    assert compute_similarity(matrix, flanked) == pytest.approx(1)
    assert compute_similarity(matrix, build_degenerate_matrix("CCGGAAGTG")) < 0.6
