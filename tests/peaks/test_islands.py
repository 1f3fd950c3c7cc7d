from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from reads_in_memory import build_reads

from peakdriver.io.contigs import Contigs
from peakdriver.peaks.fragments import chunks
from peakdriver.peaks.fragments import coverage as coverage_module
from peakdriver.peaks.fragments.build import make_fragments
from peakdriver.peaks.islands import depths as islands
from peakdriver.simulate.reads import simulate_landscape, simulate_library

fragments = st.lists(st.tuples(st.integers(0, 120), st.integers(1, 25)), min_size=1, max_size=60)


def count_coverage(spans, size=150):
    coverage = np.zeros(size + 1, int)
    for start, length in spans:
        coverage[max(start, 0) : start + length] += 1
    return coverage


def find_runs(coverage, level, offset=0):
    rows, start = [], None
    for base, depth in enumerate([*coverage, 0]):
        if depth >= level and start is None:
            start = base
        if depth < level and start is not None:
            run = coverage[start:base]
            rows.append([start + offset, base + offset, run.max(), start + offset + run.argmax()])
            start = None
    return rows


def sort_end_points(spans):
    starts, lengths = np.array(spans).T
    return np.sort(starts), np.sort(starts + lengths)


@given(fragments)
def test_coverage_equals_counting_each_base(spans):
    loci, depths = coverage_module.compute_coverage_steps(*sort_end_points(spans))
    assert (
        np.repeat([0, *depths], np.diff([0, *loci, 151])).tolist() == count_coverage(spans).tolist()
    )


@given(fragments, st.integers(1, 6))
def test_islands_equal_runs_of_bases(spans, level):
    assert islands.find_islands(*sort_end_points(spans), level).tolist() == find_runs(
        count_coverage(spans), level
    )


def test_touching_fragments_share_an_island_but_add_no_depth():
    assert islands.find_islands(np.array([0, 10]), np.array([10, 20]), 1).tolist() == [
        [0, 20, 1, 0]
    ]


@given(fragments)
def test_long_islands_are_sliced_higher(spans):
    def slice_runs(coverage, level, offset):
        for run in find_runs(coverage, level, offset):
            if run[1] - run[0] <= 20:
                yield run
            else:
                yield from slice_runs(
                    coverage[run[0] - offset : run[1] - offset], level + 1 + level // 8, run[0]
                )

    assert islands.slice_islands(*sort_end_points(spans), 2, 20).tolist() == list(
        slice_runs(count_coverage(spans), 2, 0)
    )


def test_depths_of_pooled_single_and_paired_lanes(monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_SIZE", 50)
    landscape = simulate_landscape(Contigs(["a"], np.array([300_000])))
    one, two = (simulate_library(landscape, background=300, seed=seed) for seed in (1, 2))
    chip, _ = make_fragments(
        [[build_reads(one), build_reads(two, paired=True)]], fragment_length=151, duplicates="keep"
    )
    spans = [
        (start + reverse * (length - 151), 151)
        for start, length, reverse in zip(one.starts, one.lengths, one.reverse, strict=True)
    ]
    coverage = count_coverage([*spans, *zip(two.starts, two.lengths, strict=True)], 300_200)
    table = islands.tabulate_depths(chip)
    assert dict(zip(table.depth, table.islands, strict=True)) == Counter(
        run[2] for run in find_runs(coverage, 1)
    )
    track = np.zeros(300_000, int)
    for chunk in coverage_module.iterate_coverage(chip):
        for start, end, depth in zip(*chunk, strict=True):
            track[start:end] = depth
    assert np.array_equal(track, coverage[:300_000])
