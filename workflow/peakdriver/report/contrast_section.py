"""The report section of one contrast."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from peakdriver.report.contrast_figures import (
    plot_changes,
    plot_heat_map,
    plot_loci,
    plot_motif_fractions,
    plot_similarity,
)
from peakdriver.report.dashboard import ControlSummary, make_bar_chart
from peakdriver.report.formatting import format_count, format_list, format_percent
from peakdriver.report.methods import ASSAY_NAMES, read_genome
from peakdriver.report.section import Section
from peakdriver.studies.ranking import rank_features

Summary = dict[str, Any]

_COLUMNS = ["log2_fold", "ci_low", "ci_high", "p", "q", "change"]
_BASELINES = {
    "background": "the background",
    "spike_in": "the spike-in",
    "size_factors": "the given size factors",
}
_SCALED_BY = {
    "sites": "the {shape}, most of which were taken to be unchanged",
    "unchanged_sites": "the minority of {shape} that kept their level over the background",
    **_BASELINES,
}
# Added before taking logs, so that counting noise at weak features does not dominate.
_PSEUDOCOUNT = 2
# More rows than this are thinner than a pixel.
_HEAT_MAP_ROWS = 200
# The family-wise error rate at which a motif's frequency differs between gains and losses.
_MOTIF_P = 0.01
# Further motifs are only in motifs.tsv, which keeps the findings and the figure short.
_MAX_MOTIF_FINDINGS = 2
_MAX_PLOTTED_MOTIFS = 6
# A replicate whose IP efficiency differs from its condition's by more is an outlier.
_MAX_IP_EFFICIENCY_RATIO = 2
# Correlations between replicates over fewer features are too noisy to compare.
_MIN_FEATURE_COUNT = 50
# A replicate is discordant if it correlates this much more with the other condition.
_MIN_CORRELATION_EXCESS = 0.03


def describe_contrast(results: Path, name: str) -> Section:
    """Return the section of the contrast `name` in the directory `results`, writing its PDFs."""
    section = Section("contrasts", name, results)
    summary = section.read_json("contrast")
    sites, counts, loci = (section.read_table(stem) for stem in ("sites", "counts", "loci"))
    section.kind = f"{ASSAY_NAMES[summary['assay']]} contrast"
    replicates = pd.DataFrame(summary["replicates"])
    labels = {
        str(condition): format_list(rows["sample"].unique(), max_count=3)
        for condition, rows in replicates.groupby("condition")
    }
    scaled = counts.drop(columns="name").to_numpy(float) / replicates["size_factor"].to_numpy()
    log_counts = np.log2(scaled + _PSEUDOCOUNT)
    _add_findings(section, summary, sites, labels)
    _add_dashboard_entry(section, summary, sites)
    for sample in replicates["sample"].unique():
        section.add_input(f"peaks/{sample}")
    _add_checks(section, summary, replicates, log_counts)
    if len(sites):
        _add_changes(section, summary, sites, log_counts)
        section.add_figure(
            "top_loci",
            plot_loci(loci, sites, labels),
            "The most significant changes",
            "Each condition's coverage after normalisation. What was tested is shaded.",
        )
    _add_motifs(section, summary["shape"])
    _add_replicates(section, summary, replicates, log_counts)
    section.methods = _format_methods(summary, labels, read_genome(section))
    return section


def _format_change(log2_fold: float) -> str:
    if log2_fold >= 1:
        return f"{2**log2_fold:.1f} times as high"
    return f"{abs(2**log2_fold - 1):.0%} {'higher' if log2_fold > 0 else 'lower'}"


def _add_findings(
    section: Section, summary: Summary, sites: pd.DataFrame, labels: dict[str, str]
) -> None:
    shape, shift = summary["shape"], summary["global_shift"]
    noun = shape.removesuffix("s")
    comparison = "in {treated} against {reference}".format_map(labels)
    section.facts = {f"{shape} compared": f"{len(sites):,}"}
    if sites.empty:
        section.add_finding(f"No {noun} to compare:", "none stands out in the pooled reads.")
        return
    if summary["not_tested"]:
        up, down = ((sign * sites["log2_fold"] >= 1).sum() for sign in (1, -1))
        section.add_finding(
            "Fold changes only, with no p:",
            f"{summary['not_tested']}. Of {format_count(len(sites), noun)}, {up:,} seem to double "
            f"and {down:,} to halve {comparison}.",
        )
    else:
        section.facts |= {key: f"{summary[key]:,}" for key in ("gained", "lost")}
        section.facts["variation between replicates"] = f"{summary['biological_variation']:.0%}"
        changed = summary["gained"] + summary["lost"]
        lead = f"{format_count(summary['gained'], noun)} gained and {summary['lost']:,} lost"
        section.add_finding(
            lead if changed else f"No {noun} changes",
            f"{comparison}, of {len(sites):,} (q ≤ {summary['fdr']}).",
        )
    if shift["evident"] or shift["ambiguous"]:
        section.add_finding(*format_global_shift(summary, labels["treated"]))


def _add_dashboard_entry(section: Section, summary: Summary, sites: pd.DataFrame) -> None:
    """Summarise the section's findings so far: the changes, and any global shift."""
    main_finding, *shift_findings = section.findings
    headline = f"{main_finding['lead']} {main_finding['detail']}".removesuffix(".")
    for finding in shift_findings:
        headline += f". {finding['lead'].removesuffix(':')}"
    if summary["not_tested"]:
        title = f"{summary['shape'].capitalize()} that change twofold, untested"
        gained, lost = ((sign * sites["log2_fold"] >= 1).sum() for sign in (1, -1))
    else:
        title = f"{summary['shape'].capitalize()} with q ≤ {summary['fdr']}"
        gained, lost = summary["gained"], summary["lost"]
    chart = make_bar_chart(title, {"gained": gained, "lost": -lost}, signed=True)
    control = summary["negative_control"]
    if control["passed"] is None:
        text = "no test" if summary["not_tested"] else "too little background"
    else:
        text = f"variance inflation {control['statistic']:.2f}; expected 1"
    section.add_dashboard_entry(headline, chart, ControlSummary(control["passed"], text))


def format_global_shift(summary: Summary, treated_label: str) -> tuple[str, str]:
    """Format the finding of a shift of the median feature, with the calls under both readings."""
    shift, noun = summary["global_shift"], summary["shape"].removesuffix("s")
    direction, baseline = "gain" if shift["log2_fold"] > 0 else "loss", _BASELINES[shift["against"]]
    detail = (
        f"against {baseline}, the median {noun} is {_format_change(shift['log2_fold'])} in "
        f"{treated_label} (95% interval {_format_change(shift['ci_low'])} to "
        f"{_format_change(shift['ci_high'])})."
    )
    if shift["against"] == "background":
        detail += " Without a spike-in, a difference in IP efficiency would look the same."
    if not summary["not_tested"]:
        absolute, relative = (
            "{gained:,} are gained and {lost:,} lost".format_map(summary[reading])
            for reading in ("absolute", "relative")
        )
        detail += f" Against {baseline}, {absolute}; against the median {noun}, {relative}."
    if shift["evident"]:
        return f"A global {direction}:", detail
    return f"Either IP efficiency or a global {direction}:", detail


def _correlate_replicates(log_counts: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.nan_to_num(np.corrcoef(log_counts.T))


def _find_discordant_replicates(replicates: pd.DataFrame, log_counts: np.ndarray) -> list[str]:
    """Name the replicates that correlate more with the other condition than with theirs."""
    if len(log_counts) < _MIN_FEATURE_COUNT or replicates["block"].notna().any():
        return []
    correlations, conditions = _correlate_replicates(log_counts), replicates["condition"].to_numpy()
    is_same = conditions[:, None] == conditions
    is_peer = is_same & ~np.eye(len(conditions), dtype=bool)
    within, between = (
        np.ma.array(correlations, mask=~mask).mean(1) for mask in (is_peer, ~is_same)
    )
    is_discordant = np.ma.filled(between > within + _MIN_CORRELATION_EXCESS, False)
    return replicates["name"][is_discordant].tolist()


def _add_negative_control_check(section: Section, summary: Summary) -> None:
    control = summary["negative_control"]
    if control["passed"] is None:
        if not summary["not_tested"]:
            text = "The negative control was not run: there is too little background."
            section.add_check("warn", text, severity=0.2)
        return
    result = (
        f"{control['windows']:,} matched background windows give a variance inflation of "
        f"{control['statistic']:.2f} ± {control['standard_error']:.2f}, where 1 is expected."
    )
    if control["passed"]:
        section.add_check("pass", f"The negative control passed: {result}")
        return
    text = (
        f"The negative control failed: {result} So the tests allow for a further technical error "
        f"of {control['added_log2_sd']:.2f} in log₂ fold."
    )
    if not summary["gc_bias"]["corrected"]:
        text += " GC bias is a common cause; set reference.fasta to correct it."
    section.add_check("warn", text, severity=0.9)


def add_normalisation_checks(section: Section, summary: Summary) -> None:
    """Add to `section` the checks of scaling and the negative control in `summary`."""
    shape, shift, method = summary["shape"], summary["global_shift"], summary["normalisation"]
    section.add_check("pass", f"Scaled by {_SCALED_BY[method].format(shape=shape)}.")
    if shift["evident"] and method == "sites":
        text = "The fold changes leave out the global shift, because normalise is set to sites."
        section.add_check("warn", text, severity=0.8)
    elif shift["ambiguous"]:
        text = "The fold changes leave out the shift against the background. If it is known to be "
        section.add_check("warn", f"{text}real, set normalise to background.", severity=0.8)
    elif summary["assay"] == "atac" and method == "sites":
        text = f"Signal over background is {_format_change(shift['log2_fold'])}. In ATAC that is "
        section.add_check("pass", f"{text}library quality, and is not counted as a change.")
    if (spike_in := summary["spike_in"]) and spike_in["problem"]:
        lead = "The spike-in is doubtful" if spike_in["used"] else "The spike-in was not used"
        text = f"By it, signal would be {_format_change(spike_in['log2_fold'])}."
        section.add_check("warn", f"{lead}: {spike_in['problem']}. {text}", severity=0.9)
    _add_negative_control_check(section, summary)
    if shape == "domains" and shift["against"] == "background":
        text = "A broad mark's background may change with it, so only a spike-in shows a global "
        section.add_check("warn", f"{text}change in full.")
    if (copies := summary["copy_number"])["features"]:
        section.add_check(
            "pass",
            f"Copy number differs at {copies['features']:,} of the {shape}, going by the "
            f"{copies['from']}. That is not counted as a change.",
        )
    if gc_count := summary["gc_bias"]["features"]:
        text = f"The conditions' GC bias differs at {gc_count:,} of the {shape}."
        section.add_check("pass", f"{text} That is not counted as a change.")


def _add_checks(
    section: Section, summary: Summary, replicates: pd.DataFrame, log_counts: np.ndarray
) -> None:
    if not len(log_counts):
        return
    add_normalisation_checks(section, summary)
    outliers = replicates["name"][
        np.abs(np.log(replicates["pull_down"])) > np.log(_MAX_IP_EFFICIENCY_RATIO)
    ]
    if len(outliers):
        text = (
            f"The IP efficiency of {format_list(outliers)} is over twofold off that of its "
            "condition."
        )
        section.add_check("warn", text, severity=0.4)
    if discordant := _find_discordant_replicates(replicates, log_counts):
        text = f"More like the other condition than their own: {format_list(discordant)}. "
        section.add_check(
            "warn", f"{text}Look for a swap, or a batch to name in blocks.", severity=0.9
        )


def _add_changes(
    section: Section, summary: Summary, sites: pd.DataFrame, log_counts: np.ndarray
) -> None:
    shape, shift, ranked = summary["shape"], summary["global_shift"], rank_features(sites)
    position_columns = ["chrom", "position"] if shape == "sites" else ["chrom", "start", "end"]
    position_columns += ["gene", "gene_distance"] * ("gene" in sites)
    tested = not summary["not_tested"]
    section.add_heading("Changes")
    section.add_table(
        ranked[
            [*position_columns, "treated", "reference", *(_COLUMNS if tested else _COLUMNS[:1])]
        ],
        shape.capitalize(),
        "Treated and reference are fragments above the background, in an average replicate. "
        + "Ci low and ci high bound the 95% interval of log2 fold." * tested,
        file="sites.tsv",
        fdr=summary["fdr"] if tested else None,
    )
    alternative_baseline = shift["against"].replace("_", "-"), -shift["removed"]
    caption = "Each point is one of the " + shape + "."
    if shift["removed"]:
        caption += f" Scaled by {_BASELINES[shift['against']]}, zero would be the dotted line."
    figure = plot_changes(sites, alternative_baseline if shift["removed"] else None)
    section.add_figure("ma_plot", figure, "Change against strength", caption)
    changed = ranked[ranked["change"] != "none"]
    plotted = (changed if len(changed) else ranked)[:_HEAT_MAP_ROWS]
    rows = plotted.sort_values("log2_fold", ascending=False).index
    section.add_figure(
        "heat_map",
        plot_heat_map(log_counts[rows], summary["replicates"], shape),
        "The most significant changes, by replicate" if len(changed) else "The largest differences",
        (
            "From the most gained down to the most lost."
            if len(changed)
            else "None is significant; the largest of many differ even under the null."
        ),
    )


def _add_motifs(section: Section, shape: str) -> None:
    motifs = section.read_table("motifs")
    if motifs.empty:
        return
    motifs["label"] = motifs["consensus"]
    has_match = ~motifs["best_match"].isin(["NA", ""]) & motifs["best_match"].notna()
    motifs.loc[has_match, "label"] = motifs["consensus"] + " (" + motifs["best_match"] + ")"
    differing = motifs[motifs["p"] < _MOTIF_P / len(motifs)].sort_values("p")
    for motif in differing[:_MAX_MOTIF_FINDINGS].to_dict("records"):
        enriched, depleted = sorted(["gained", "lost"], key=lambda kind: -motif[kind])
        section.add_finding(
            f"The motif {motif['label']}",
            f"is at {format_percent(motif[enriched])} of the {enriched} {shape}, and "
            f"{format_percent(motif[depleted])} of the {depleted} ones.",
        )
    section.add_figure(
        "motifs",
        plot_motif_fractions(motifs[:_MAX_PLOTTED_MOTIFS], shape),
        f"Motifs in gained and lost {shape}",
        "Motifs were learned from both kinds together. A match lies within 50 bp of the centre.",
    )


def _add_replicates(
    section: Section, summary: Summary, replicates: pd.DataFrame, log_counts: np.ndarray
) -> None:
    section.add_heading("Replicates")
    table = replicates.drop(columns="sample").rename(columns={"pull_down": "IP_efficiency"})
    section.add_table(
        table.dropna(axis=1, how="all"),
        "Replicates",
        "An IP efficiency (pull_down in the file) of 1 is average for the condition.",
        file="contrast.json",
    )
    if len(log_counts) > 2:
        section.add_figure(
            "similarity",
            plot_similarity(_correlate_replicates(log_counts), summary["replicates"]),
            "Replicate similarity",
            f"Correlation of log counts over all {summary['shape']}. Replicates of one condition "
            "should be the most alike.",
        )


def _format_methods(summary: Summary, labels: dict[str, str], genome: str) -> list[str]:
    shape, replicates = summary["shape"], summary["replicates"]
    treated = sum(replicate["condition"] == "treated" for replicate in replicates)
    measure = _SCALED_BY[summary["normalisation"]].format(shape=shape)
    sentences = [
        f"The assay was {ASSAY_NAMES[summary['assay']]}, aligned to {genome}.",
        f"{format_count(treated, 'replicate')} of {labels['treated']} were compared with "
        f"{len(replicates) - treated} of {labels['reference']}, at {shape} found in all reads "
        "pooled.",
        (
            "Each replicate's fragments were apportioned between neighbouring sites and the "
            "background."
            if shape == "sites"
            else "Each replicate's fragments were counted above the background."
        ),
        f"The conditions were scaled by {measure}.",
    ]
    if summary["gc_bias"]["corrected"]:
        sentences.append(f"Each library's GC bias was fitted outside the {shape}, as an offset.")
    if (source := summary["copy_number"]["from"]) != "none":
        sentences.append(f"Copy number was measured in the {source} and corrected for.")
    if not summary["not_tested"]:
        blocks = ", with a term for each block," if replicates[0]["block"] is not None else ""
        sentences.append(
            f"Changes were tested by negative binomial quasi-likelihood{blocks} with dispersions "
            f"shared across {shape} (Lund and others 2012), at a false discovery rate of "
            f"{summary['fdr']} (Benjamini and Hochberg 1995)."
        )
    return sentences
