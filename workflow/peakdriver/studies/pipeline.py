"""The stages of a differential analysis, which the workflow and the Python interface both use.

1. `plan.build_counting_plan` finds the consensus peaks and the background in the pooled reads.
2. `counting.count_sample` measures each sample alone against that plan.
3. `compare_counts` tests a list of comparisons, and builds a contrast's tables.

`count_samples` runs stages 1 and 2 in one process. The `contrasts` key is the case of one
comparison of two conditions, which `compare_samples` builds. A study builds its comparisons from
a formula, in `formulas`, and also gets the tables of `consensus`.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import pandas as pd

from peakdriver.config.contrasts import ComparisonSettings, ContrastEntry
from peakdriver.config.peaks import PeakSettings
from peakdriver.io.gene_models.tss import TranscriptionStartSites
from peakdriver.io.genome import Genome
from peakdriver.io.motifs import MotifMatrix, read_motifs
from peakdriver.studies.counting import Counts, count_sample, gather_counts
from peakdriver.studies.design import Comparison, build_two_condition_comparison
from peakdriver.studies.inference import infer_changes
from peakdriver.studies.loci import compute_locus_coverage
from peakdriver.studies.motifs import compare_motifs
from peakdriver.studies.plan import build_counting_plan
from peakdriver.studies.pooling import Sample
from peakdriver.studies.ranking import rank_features
from peakdriver.studies.summary import summarise_calls, summarise_contrast
from peakdriver.studies.tables import (
    Contrast,
    build_bed,
    build_site_table,
    combine_site_tables,
    tabulate_counts,
)

# loci.tsv covers this many features, which fill one row of a figure.
_TOP_LOCUS_COUNT = 4


class Annotations(NamedTuple):
    """The reference data that annotates a contrast.

    Attributes:
        tss: Transcription start sites, to name each feature's nearest gene.
        genome: The sequence, to discover motifs at the changed features.
        motif_library: Known motifs, to name the discovered ones.
    """

    tss: TranscriptionStartSites | None = None
    genome: Genome | None = None
    motif_library: Sequence[MotifMatrix] = ()


NO_ANNOTATIONS = Annotations()


def load_job_annotations(
    tss_paths: Sequence[str], genome_paths: Sequence[str], motif_path: str
) -> Annotations:
    """Load a job's inputs: saved TSSs, a packed genome and a motif library. Each may be empty."""
    return Annotations(
        tss=TranscriptionStartSites.load(tss_paths[0]) if tss_paths else None,
        genome=Genome(genome_paths[0]) if genome_paths else None,
        motif_library=read_motifs(motif_path) if motif_path else [],
    )


def count_samples(
    samples: Sequence[Sample],
    settings: PeakSettings | None = None,
    *,
    spike_in: str | None = None,
    genome: Genome | None = None,
    threads: int = 1,
) -> Counts:
    """Find features in the pooled samples, and count each library in them.

    Args:
        samples: The samples to compare.
        settings: Those under which the pool is called; by default, the defaults.
        spike_in: A pattern of the spike-in's contig names.
        genome: The sequence, to correct each library's GC bias.
        threads: The number of threads. The counts do not depend on it.

    Returns:
        The counts, with the libraries in the order of `samples`.
    """
    plan = build_counting_plan(
        samples, settings or PeakSettings(), spike_in=spike_in, genome=genome, threads=threads
    )
    with ThreadPoolExecutor(threads) as executor:
        sample_counts = list(executor.map(partial(count_sample, plan=plan), samples))
    return gather_counts(plan, [library for libraries in sample_counts for library in libraries])


def compare_counts(
    counts: Counts,
    samples: Sequence[Sample],
    comparisons: Sequence[Comparison],
    settings: ComparisonSettings,
    annotations: Annotations = NO_ANNOTATIONS,
    *,
    min_log2_fold: float = 0.0,
) -> Contrast:
    """Test each feature, and build a contrast's tables.

    Args:
        counts: The counts of `samples`.
        samples: The samples, for the coverage at the top features.
        comparisons: One comparison, or several to test whether any of them shows a change.
        settings: Of these, `normalise` and `fdr` are used.
        annotations: The reference data.
        min_log2_fold: The null hypothesis is an absolute log₂ fold change of at most this.

    Returns:
        The contrast. Its `loci`, and the details in its `summary`, are those of the comparison
        that has the smallest p at the most features.
    """
    tables, summaries, size_factors = [], [], []
    for comparison in comparisons:
        inference = infer_changes(
            counts,
            comparison.design,
            method=settings.normalise,
            min_log2_fold=min_log2_fold * comparison.span,
        )
        tables.append(build_site_table(counts, comparison, inference))
        summaries.append(summarise_contrast(counts, comparison, inference, settings.fdr))
        size_factors.append(inference.size_factors)
    sites, main_index = combine_site_tables(tables, settings.fdr)
    if annotations.tss:
        summits = counts.features.positions.position
        sites = sites.assign(**annotations.tss.find_nearest_genes(summits, counts.contigs))
    top_features = rank_features(sites)[:_TOP_LOCUS_COUNT]
    groups = comparisons[main_index].groups
    return Contrast(
        sites=sites,
        counts=tabulate_counts(counts),
        gained_bed=build_bed(sites, "gained"),
        lost_bed=build_bed(sites, "lost"),
        loci=compute_locus_coverage(samples, top_features, groups, size_factors[main_index]),
        motifs=compare_motifs(sites, counts.contigs, annotations.genome, annotations.motif_library),
        contigs=pd.DataFrame({"chrom": counts.contigs.names, "length": counts.contigs.lengths}),
        summary=summarise_calls(sites, summaries, main_index),
    )


def compare_samples(
    counts: Counts,
    samples: Sequence[Sample],
    entry: ContrastEntry,
    annotations: Annotations = NO_ANNOTATIONS,
) -> Contrast:
    """Run `compare_counts` on the `counts` of `samples`, for the two conditions of `entry`."""
    is_treated = [library.sample in entry.treated for library in counts.libraries]
    comparison = build_two_condition_comparison(is_treated, entry.blocks)
    return compare_counts(counts, samples, [comparison], entry, annotations)
