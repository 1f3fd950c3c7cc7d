"""Scan islands for sites, and give each site's posterior over its position."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from zlib import crc32

import numpy as np

from peakdriver.io.alignments.reads import (
    MAX_FRAGMENT_LENGTH,
    MIN_FRAGMENT_LENGTH,
    MINUS,
    PLUS,
    get_layout,
)
from peakdriver.io.contigs import MAX_POSITION, contig_of, position_of
from peakdriver.io.store.scratch import grow_array
from peakdriver.peaks.fragments.model import Fragments
from peakdriver.peaks.islands.candidates import CandidateIslands
from peakdriver.peaks.sites.mixture import (
    MAX_SITE_COUNT,
    ZERO,
    Island,
    IslandFit,
    add_site,
    compile_entry_point,
    compile_kernel,
    compute_design_effect,
    compute_position_likelihoods,
    compute_purity,
    find_fragment_range,
    fit_island,
)
from peakdriver.peaks.sites.plateaus import compare_with_plateau

# The log-likelihood that a further site must gain. Twice it is about the 3% point of χ² for a
# site's two parameters, its position and its strength.
PENALTY = 3.5
# Real sites depart from the profile, so a needless second site gains up to this per fragment.
MISFIT = 0.05
# Where an enzyme made the ends, each site's sequence also shapes its reads.
_PILEUP_MISFIT = 0.2
# The columns that `_scan_batch` fills.
_ISLAND, _MODE = range(2)
_READS, _STRAND_SCORE, _PLUS_READS, _MINUS_READS, _TEMPERATURE, _FLAT_SCORE, _GAIN = range(7)
# More fragments than this in an island add no precision, so a systematic sample is scanned.
_MAX_FRAGMENT_COUNT = 1000
# A wide island holds several sites, so that limit rises with its width.
_MAX_FRAGMENTS_PER_BP = 2
# Islands per task: enough to amortise the call, with small output buffers.
_BATCH_SIZE = 100
# Sampling noise raises a site's design effect up to about this, so a lower one is ignored.
_MIN_TEMPERATURE = 1.2
# Numba's cache notices edits only to a function's file, but does distinguish argument types.
_SOURCES = [
    Path(step.__code__.co_filename).read_bytes() for step in (fit_island, compare_with_plateau)
]
_SOURCE_HASH = np.zeros(0, [(str(crc32(b"".join(_SOURCES))), "u1")])


@dataclass(frozen=True)
class Scan:
    """Fitted sites, in order of position.

    Fragments with duplicate ends are not independent, so all evidence is divided by their design
    effect.

    Attributes:
        island: Each site's row among the candidate islands.
        mode: Locus of its posterior mode.
        reads: The expected number of fragments from it.
        gain: Log-likelihood gained by splitting it off; NaN if it is alone in its island.
        strand_score: Its log-likelihood minus that of a pileup with random strands.
        plus: Its expected single reads on the plus strand.
        minus: The same on the minus strand.
        temperature: The posterior is the likelihood to the power 1 / `temperature`.
        flat_score: Log-likelihood of its island's sites minus that of a flat pileup of pairs.
        posterior: Sites × positions, each row centred on `mode`.
    """

    island: np.ndarray
    mode: np.ndarray
    reads: np.ndarray
    gain: np.ndarray
    strand_score: np.ndarray
    plus: np.ndarray
    minus: np.ndarray
    temperature: np.ndarray
    flat_score: np.ndarray
    posterior: np.ndarray

    def __len__(self) -> int:
        return len(self.mode)

    def __getitem__(self, rows: np.ndarray) -> "Scan":
        return Scan(**{name: values[rows] for name, values in vars(self).items()})

    def compute_untempered_posterior(self) -> np.ndarray:
        """Return the posteriors at temperature 1, as sites × positions."""
        posterior = self.posterior / self.posterior.max(axis=1, keepdims=True)
        posterior **= self.temperature[:, None]
        return posterior / posterior.sum(axis=1, keepdims=True)


@compile_kernel
def _count_duplicates(centres: np.ndarray, layouts: np.ndarray, length: int) -> np.ndarray:
    """Compute `Island.duplicates`. For a pair it is the mean over its two ends."""
    duplicates = np.zeros(len(centres))
    if not len(centres):
        return duplicates
    margin = max(length, MAX_FRAGMENT_LENGTH) // 2 + 4
    ends = np.empty(len(centres), np.int64)
    for skipped_layout in (MINUS, PLUS):
        end_counts = np.zeros(centres[-1] - centres[0] + 2 * margin, np.int32)
        for i in range(len(centres)):
            size = layouts[i] if layouts[i] >= MIN_FRAGMENT_LENGTH else length
            ends[i] = centres[i] - centres[0] + margin - size // 2
            if skipped_layout == PLUS:
                ends[i] += size - 1
            if layouts[i] != skipped_layout:
                end_counts[ends[i]] += 1
        for i in range(len(centres)):
            if layouts[i] != skipped_layout:
                excess = (
                    end_counts[ends[i]]
                    - 1
                    - (end_counts[ends[i] - 1] + end_counts[ends[i] + 1]) / 2
                )
                duplicates[i] += excess / 2 if layouts[i] >= MIN_FRAGMENT_LENGTH else excess
    return duplicates


@compile_kernel
def _compute_pileup_intensity(island: Island, inset: int) -> np.ndarray:
    """Each read's intensity estimated from the surrounding reads of both strands.

    A read is taken to lie `inset` bp from its 5′ end.
    """
    width, shift = island.length // 5, island.length // 2 - inset
    centres, layouts = island.centres, island.layouts
    origin = centres[0] - shift - width - 1 if len(centres) else 0
    cumulative = np.zeros(len(island.observable) + island.table.shape[1] + 2 * (shift + width + 1))
    indices, single_count = np.empty(len(centres), np.int64), 1e-9
    for i in range(len(centres)):
        indices[i] = centres[i] + (shift if layouts[i] == MINUS else -shift) - origin
        if layouts[i] < MIN_FRAGMENT_LENGTH:
            cumulative[indices[i]] += 1
            single_count += 1
    for index in range(1, len(cumulative)):
        cumulative[index] += cumulative[index - 1]
    intensity = np.empty(len(centres))
    for i in range(len(centres)):
        neighbour_count = cumulative[indices[i] + width] - cumulative[indices[i] - width - 1] - 1
        intensity[i] = max(
            neighbour_count / (2 * width + 1) * len(centres) / single_count, island.rate
        )
    return intensity


@compile_kernel
def _summarise_site(
    island: Island, fit: IslandFit, site: int, pileups: tuple[np.ndarray, np.ndarray]
) -> tuple[float, ...]:
    """A site's `reads`, `strand_score`, `plus` and `minus`, as `Scan` defines them."""
    position, weight = fit.positions[site], fit.weights[site]
    reads = at_ends = at_middles = plus = minus = 0.0
    first_row, end = find_fragment_range(island, position, position)
    for i in range(first_row, end):
        layout = island.layouts[i]
        column = position - island.centres[i] + island.table.shape[1] // 2
        responsibility = weight * island.table[layout, column] / fit.intensity[i]
        reads += responsibility
        if layout < MIN_FRAGMENT_LENGTH:
            # Weighed on either strand, or the reads that contradict the site would not count.
            mirrored = column + (1 - 2 * layout) * island.length
            mirrored_density = (
                island.table[1 - layout, mirrored] if 0 <= mirrored < island.table.shape[1] else 0
            )
            both_strands = weight * (island.table[layout, column] + mirrored_density)
            read_weight = both_strands / (both_strands + fit.intensity[i] * (1 - responsibility))
            at_ends += read_weight * math.log(fit.intensity[i] / pileups[0][i])
            at_middles += read_weight * math.log(fit.intensity[i] / pileups[1][i])
            if layout == PLUS:
                plus += responsibility
            else:
                minus += responsibility
    return reads, min(at_ends, at_middles), plus, minus


@compile_entry_point
def _scan_batch(
    centres: np.ndarray,
    codes: np.ndarray,
    table: np.ndarray,
    windows: np.ndarray,
    rates: np.ndarray,
    settings: tuple[int, int, float, float],
    outputs: tuple[np.ndarray, np.ndarray, np.ndarray],
    _source_hash: np.ndarray,
) -> int:
    """Scan rows of start, end, first and last fragment, and bp of contig before and after."""
    length, read_length, penalty, misfit = settings
    inset = min(read_length // 2, length // 4)
    locations, statistics, posteriors = outputs
    half_width, half_length, row = table.shape[1] // 2, length // 2, 0
    cumulative = np.zeros(table.shape[1] + 1)
    for column in range(table.shape[1]):
        cumulative[column + 1] = (
            cumulative[column] + (table[PLUS, column] + table[MINUS, column]) / 2
        )
    for island_index in range(len(windows)):
        start, end, first_row, end_row, before, after = windows[island_index]
        size = end - start
        stride = 1 + (end_row - first_row) // (_MAX_FRAGMENT_COUNT + _MAX_FRAGMENTS_PER_BP * size)
        sampled_count = (end_row - first_row + stride - 1) // stride
        local_centres, layouts, observable = (
            np.zeros(sampled_count, np.int64),
            np.zeros(sampled_count, np.int64),
            np.ones(size),
        )
        for i in range(sampled_count):
            local_centres[i] = centres[first_row + i * stride] - start
            layouts[i] = get_layout(codes[first_row + i * stride])
        if min(before, after) < half_width + half_length:
            for position in range(size):
                end_column = min(
                    max(half_width + before + position - half_length, 0), 2 * half_width + 1
                )
                first_column = min(
                    max(half_width - (after + size - position - half_length), 0), end_column
                )
                observable[position] = max(0.2, cumulative[end_column] - cumulative[first_column])
        duplicates = _count_duplicates(local_centres, layouts, length)
        island = Island(
            local_centres,
            layouts,
            table,
            observable,
            duplicates,
            rates[island_index] / stride,
            length,
        )
        fit, count, gains = fit_island(island, penalty, misfit)
        pileups = _compute_pileup_intensity(island, ZERO), _compute_pileup_intensity(island, inset)
        flat_score = compare_with_plateau(island, fit, count, read_length)
        for site in range(count):
            statistics[row, _FLAT_SCORE] = flat_score
            position, weight = fit.positions[site], fit.weights[site]
            locations[row, _ISLAND], locations[row, _MODE] = island_index, start + position
            reads, strand_score, plus, minus = _summarise_site(island, fit, site, pileups)
            effect = compute_design_effect(island, fit, site)
            statistics[row, _READS] = reads * stride
            statistics[row, _STRAND_SCORE] = strand_score / effect
            statistics[row, _PLUS_READS], statistics[row, _MINUS_READS] = (
                plus / effect,
                minus / effect,
            )
            # The first site's evidence of being one of several is what the second gained.
            statistics[row, _GAIN] = gains[max(site, 1)] / effect
            temperature = effect
            if count > 1:
                # The neighbours' positions are held fixed, which understates the uncertainty.
                temperature /= compute_purity(island, fit, site) ** 2
            if temperature < _MIN_TEMPERATURE:
                temperature = 1.0
            statistics[row, _TEMPERATURE] = temperature
            low, high = max(0, position - half_length), min(size, position + half_length + 1)
            add_site(island, fit.intensity, position, -weight)
            likelihood, total = (
                compute_position_likelihoods(island, fit.intensity, weight, low, high),
                0.0,
            )
            add_site(island, fit.intensity, position, weight)
            for step in range(high - low):
                if temperature > 1:
                    likelihood[step] **= 1 / temperature
                total += likelihood[step]
            for step in range(high - low):
                posteriors[row, low - position + half_length + step] = likelihood[step] / total
            row += 1
    return row


def scan_islands(
    fragments: Fragments,
    candidates: CandidateIslands,
    table: np.ndarray,
    *,
    penalty: float = PENALTY,
    misfit: float | None = None,
    threads: int = 1,
) -> Scan:
    """Fit sites to each candidate island.

    Args:
        fragments: The library's fragments.
        candidates: The islands.
        table: The read profile's likelihoods, layouts × distances.
        penalty: Minimum gain in log-likelihood of a further site.
        misfit: Minimum gain per overlapping fragment; by default it depends on the assay.
        threads: Number of worker threads.

    Returns:
        The sites, in order of position.
    """
    contigs, length = fragments.contigs, fragments.length
    read_length = max((library.read_length for library in fragments.libraries), default=0)
    starts = contigs.clip(candidates.starts, inside=True)
    ends, half_width = np.maximum(contigs.clip(candidates.ends), starts + 1), table.shape[1] // 2
    lengths = np.where(contigs.lengths > 0, contigs.lengths, MAX_POSITION)[contig_of(starts)]
    rows = np.searchsorted(fragments.centres, [starts - half_width, ends + half_width])
    windows = np.column_stack(
        [starts, ends, *rows, position_of(starts), lengths - position_of(ends)]
    )
    if misfit is None:
        misfit = _PILEUP_MISFIT if fragments.has_pileups else MISFIT
    settings, width = (length, read_length, penalty, misfit), length // 2 * 2 + 1

    def scan_batch(first_row: int) -> list[np.ndarray]:
        batch, capacity = slice(first_row, first_row + _BATCH_SIZE), _BATCH_SIZE * MAX_SITE_COUNT
        posteriors = np.zeros((capacity, width), np.float32)
        locations, statistics = (
            np.zeros((capacity, _MODE + 1), np.int64),
            np.zeros((capacity, _GAIN + 1)),
        )
        inputs, outputs = (
            (windows[batch], candidates.rates[batch]),
            (locations, statistics, posteriors),
        )
        count = _scan_batch(
            fragments.centres, fragments.codes, table, *inputs, settings, outputs, _SOURCE_HASH
        )
        locations[:count, _ISLAND] += first_row
        order = np.argsort(locations[:count, _MODE], kind="stable")
        return [array[order] for array in outputs]

    # The posteriors are most of a scan's memory, so they are appended and never held twice.
    buffer, value_count, batches = np.zeros(0, np.float32), 0, []
    with ThreadPoolExecutor(threads) as pool:
        for *batch, posteriors in pool.map(scan_batch, range(0, max(1, len(windows)), _BATCH_SIZE)):
            batches.append(batch)
            if (end := value_count + posteriors.size) > len(buffer):
                buffer = grow_array(buffer, end + end // 4)
            buffer[value_count:end], value_count = posteriors.ravel(), end
    posterior = buffer[:value_count].reshape(-1, width)
    locations, statistics = map(np.concatenate, zip(*batches, strict=True))
    island, mode = locations.T.copy()
    reads, strand_score, plus, minus, temperature, flat_score, gain = statistics.T.copy()
    gain = np.where(gain > 0, gain, np.nan)
    return Scan(
        island, mode, reads, gain, strand_score, plus, minus, temperature, flat_score, posterior
    )
