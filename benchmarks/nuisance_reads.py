"""The nuisance matrix for reads, as the Markdown tables of docs/benchmarks/contrasts.md.

python benchmarks/nuisance_reads.py [--parts contrasts calling] [--seeds 3] [--nuisances depth ...]
"""

import argparse
from collections.abc import Callable, Sequence

import numpy as np

from peakdriver.simulate.nuisance_reads import PEAK_TYPES
from peakdriver.simulate.nuisance_trials import (
    NUISANCES,
    Nuisance,
    Tally,
    run_calling_trial,
    run_contrast_trial,
)

CHANGED_FRACTION = 0.2
MAX_FALSE_FRACTION = 0.08
MIN_FOUND_FRACTION = 0.8

Trial = Callable[[str, Nuisance, bool, int], Tally]


def run_contrast(shape: str, nuisance: Nuisance, is_planted: bool, seed: int) -> Tally:
    changed_fraction = CHANGED_FRACTION * is_planted
    return run_contrast_trial(shape, nuisance, changed_fraction=changed_fraction, seed=seed)[1]


def run_calling(shape: str, nuisance: Nuisance, is_planted: bool, seed: int) -> Tally:
    return run_calling_trial(shape, nuisance, has_peaks=is_planted, seed=seed)


def format_cell(run_trial: Trial, shape: str, nuisance: Nuisance, seeds: Sequence[int]) -> str:
    """Format found, false and the calls on nulls; in bold if a rate misses its target."""
    planted, null = (
        Tally(*np.sum([run_trial(shape, nuisance, is_planted, seed) for seed in seeds], axis=0))
        for is_planted in (True, False)
    )
    found_fraction = planted.found_count / planted.planted_count
    false_fraction = planted.false_count / max(planted.call_count, 1)
    text = f"{found_fraction:.0%}, {false_fraction:.1%}, {null.call_count}"
    is_met = found_fraction >= MIN_FOUND_FRACTION and false_fraction <= MAX_FALSE_FRACTION
    return text if is_met else f"**{text}**"


def main() -> None:
    trials = {"contrasts": run_contrast, "calling": run_calling}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=trials, default=list(trials))
    parser.add_argument("--nuisances", nargs="+", choices=NUISANCES, default=list(NUISANCES))
    parser.add_argument("--seeds", type=int, default=3, help="the number of trials in a cell")
    arguments = parser.parse_args()
    for part in arguments.parts:
        print(f"\n| {part.capitalize()} | {' | '.join(PEAK_TYPES)} |\n|---|---|---|---|")
        for index, (name, nuisance) in enumerate(NUISANCES.items()):
            # Peak calling always has an input, so that row would repeat another.
            if name not in arguments.nuisances or (part, name) == (
                "calling",
                "copy number, inputs",
            ):
                continue
            seeds = range(1000 * (index + 1), 1000 * (index + 1) + arguments.seeds)
            cells = [format_cell(trials[part], shape, nuisance, seeds) for shape in PEAK_TYPES]
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
