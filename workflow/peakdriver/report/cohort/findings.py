"""The report on a cohort's totals, codons and gene pairs."""

import pandas as pd

from peakdriver.config.cohorts import CohortEntry
from peakdriver.report.cohort.differential import BURDEN_DEPENDENT_CAPTION, BURDEN_TEST_COLUMNS
from peakdriver.report.cohort.differential_results import format_adjustment, select_burden_dependent
from peakdriver.report.cohort.directions import find_concordant, label_directions
from peakdriver.report.cohort.heat_maps import MAX_GENES, plot_pairs
from peakdriver.report.dashboard import ControlSummary, make_bar_chart
from peakdriver.report.formatting import capitalise, format_count, format_list, format_number
from peakdriver.report.section import Section
from peakdriver.selection.codes import AMINO_ACIDS
from peakdriver.selection.cohort import Cohort

_TOTALS = {
    "dnds_missense": "dN/dS of missense SNVs",
    "dnds_truncating": "dN/dS of truncating SNVs",
    "dnds_all": "dN/dS of all nonsynonymous SNVs",
    "drivers_per_tumour": "Driver SNVs per tumour, in any gene",
    "drivers_per_tumour_in_selected_genes": "Drivers per tumour in the selected genes, with indels",
}


def add_selection_finding(section: Section, genes: pd.Series, scope: str, fdr: float) -> str:
    """Add the finding on the genes under selection.

    Args:
        section: The cohort's or pool's section.
        genes: The genes with q at most `fdr`, most significant first.
        scope: A phrase that says what was tested.
        fdr: The false discovery rate.

    Returns:
        A shorter form, for the dashboard.
    """
    if genes.empty:
        section.add_finding("No gene under selection,", f"{scope} (q ≤ {fdr}).")
        return "No gene under selection"
    lead = f"{format_count(len(genes), 'gene')} under selection"
    section.add_finding(f"{lead},", f"{scope} (q ≤ {fdr}): {format_list(genes, max_count=24)}.")
    return f"{lead}: {format_list(genes, max_count=4)}"


def add_totals(section: Section) -> None:
    """Add dN/dS over all genes, and the drivers per tumour, to `section`."""
    summary = section.read_json("summary")
    rows = [
        (label, *(summary[key + end] for end in ("", "_low", "_high")))
        for key, label in _TOTALS.items()
    ]
    table = pd.DataFrame(rows, columns=["measure", "estimate", "ci_low", "ci_high"])
    section.add_table(
        table.astype(dict.fromkeys(table.columns[1:], float)),
        "Selection over all genes",
        "With 95% intervals. A dN/dS of 1.1 means 10% more mutations than without selection.",
        file="summary.json",
    )
    if summary["dnds_all"] is not None:
        section.facts["dN/dS of all genes"] = f"{summary['dnds_all']:.2f}"
        section.facts["driver SNVs per tumour"] = format_number(summary["drivers_per_tumour"])
    methods = (
        "dN/dS over all genes was a Poisson regression with a rate for each of 192 trinucleotide "
        "types, and its excess over 1 gave the drivers per tumour (Martincorena and others 2017)."
    )
    section.add_methods("Totals and codons", [methods])


def read_hotspots(section: Section, cohort: Cohort) -> pd.DataFrame:
    """Return hotspots.tsv of `section`, with each codon's `residue` (R175) from `cohort`."""
    hotspots, events = section.read_table("hotspots"), cohort.events
    events = events[events["before"] >= 0].drop_duplicates(["gene", "codon"])
    reference_residues = pd.Series(
        AMINO_ACIDS[events["before"]],
        [cohort.genes["gene"].to_numpy()[events["gene"]], events["codon"] + 1],
    )
    letters = reference_residues.reindex(
        pd.MultiIndex.from_frame(hotspots[["gene", "codon"]])
    ).fillna("")
    names = [f"{a}{codon}" for a, codon in zip(letters, hotspots["codon"], strict=True)]
    hotspots.insert(1, "residue", pd.array(names, "str"))
    return hotspots


def add_mutations(
    section: Section, hotspots: pd.DataFrame, drivers: pd.DataFrame, fdr: float
) -> None:
    """Add the hotspot codons and the mutations of the selected genes.

    Args:
        section: The cohort's section.
        hotspots: From `read_hotspots`.
        drivers: driver_mutations.tsv.
        fdr: Codons with q at most this are reported.
    """
    significant = hotspots[hotspots["q"] <= fdr]
    if len(significant):
        rows = significant[["gene", "residue", "tumours"]].itertuples(index=False)
        labels = [f"{gene} {residue} ({format_count(n, 'tumour')})" for gene, residue, n in rows]
        lead = f"{format_count(len(significant), 'hotspot codon')}"
        section.add_finding(lead, f"(q ≤ {fdr}): {format_list(labels, max_count=5)}.")
    if hotspots.empty and drivers.empty:
        return
    section.add_heading("Hotspots and driver mutations")
    if len(hotspots):
        caption = "Tumours with a missense mutation at the codon, and those expected."
        section.add_table(hotspots, "Codons", caption, file="hotspots.tsv", fdr=fdr)
        methods = (
            "Each codon was tested for more tumours with a missense mutation than its background "
            "rate gives."
        )
        section.add_methods("Totals and codons", [methods])
    if len(drivers):
        section.add_table(
            drivers.drop(columns=["codon", "ref", "alt"]),
            "Mutations of the selected genes",
            "The probability that each is a driver follows from its class, other tumours' hits on "
            "its codon, and its tumour's burden.",
            file="driver_mutations.tsv",
        )


def add_pairs(section: Section, selected: pd.Series, entry: CohortEntry) -> None:
    """Add the tests of co-occurrence and mutual exclusivity, if there are any.

    Args:
        section: The cohort's section.
        selected: The genes under selection, most significant first.
        entry: The cohort's settings.
    """
    pairs, fdr = section.read_table("pairs"), entry.fdr
    if pairs.empty:
        return
    adjusted = format_adjustment(entry.pair_covariates, entry.adjust_for_burden)
    if len(failed := pairs["other"][~pairs["negative_control_passed"]].unique()):
        text = f"The negative control failed for the pairs with {format_list(failed, max_count=6)}"
        section.add_check("warn", f"{text}, which were recalibrated or withheld.", analysis="Pairs")
    significant = pairs[pairs["q"] <= fdr]
    directions = {
        "Exclude each other": significant["effect"] < 0,
        "Occur together": significant["effect"] >= 0,
    }
    names = significant["other"] + "–" + significant["gene"]
    details = [
        f"{direction}: {format_list(names[rows], max_count=6)}. "
        for direction, rows in directions.items()
        if rows.any()
    ]
    if len(significant):
        section.add_finding(
            f"{len(significant):,} of {format_count(len(pairs), 'pair')} of selected genes are not "
            "independent.",
            f"{''.join(details)}{capitalise(adjusted)}, q ≤ {fdr}.",
        )
    if len(significant) or len(failed):
        _add_pairs_dashboard_entry(section, significant, len(pairs), len(failed))
    section.add_heading(
        "Pairs: co-occurrence and mutual exclusivity",
        f"Selection on a gene in the tumours with the other mutated, against the rest; {adjusted}. "
        "Genes of different subtypes also exclude each other, unless subtype is adjusted for.",
    )
    with_other = pairs["both"] / pairs["other_mutated"]
    without = (pairs["mutated"] - pairs["both"]) / (pairs["tumours"] - pairs["other_mutated"])
    is_concordant = find_concordant(pairs["effect"], with_other, without)
    table = pairs[["gene", "other"]].assign(
        relation=label_directions(pairs, fdr, is_concordant, ("together", "exclusive")),
        percent_with_other=100 * with_other,
        percent_without=100 * without,
    )
    section.add_table(
        table.join(pairs[["effect", "ci_low", "ci_high", "p", "q", "both"]]),
        "Pairs",
        "The raw percentages of tumours with the gene mutated, with and without the other. They "
        "can oppose the effect, which is adjusted for the tumours' mutation rates.",
        file="pairs.tsv",
        fdr=fdr,
    )
    if len(dependent := select_burden_dependent(pairs)):
        section.add_table(
            table.drop(columns="relation")
            .loc[dependent.index]
            .join(dependent[BURDEN_TEST_COLUMNS]),
            "Burden-dependent pairs",
            BURDEN_DEPENDENT_CAPTION,
            file="pairs.tsv",
        )
    # The genes of the most significant pairs are shown, in the order of the gene test.
    in_pairs = pd.unique(pairs[["other", "gene"]].to_numpy().ravel())[:MAX_GENES]
    section.add_figure(
        "pairs",
        plot_pairs(pairs, selected[selected.isin(in_pairs)].tolist(), fdr=fdr),
        "Gene by gene",
        f"For up to {MAX_GENES} genes. A dot marks q ≤ {fdr}; other cells are not significant.",
    )
    methods = (
        "Each two selected genes that do not overlap were tested for dependence of selection in "
        f"one on mutation of the other, {adjusted}."
    )
    section.add_methods("Pairs and sets of genes", [methods])


def _add_pairs_dashboard_entry(
    section: Section, significant: pd.DataFrame, pair_count: int, failed_count: int
) -> None:
    together_count = (significant["effect"] > 0).sum()
    headline = (
        f"Of {format_count(pair_count, 'pair')} of genes, {together_count:,} co-occurring and "
        f"{len(significant) - together_count:,} mutually exclusive"
    )
    names = significant["other"] + "–" + significant["gene"]
    effects = dict(zip(names, significant["effect"], strict=True))
    chart = make_bar_chart("← exclusive; together →", effects, value_format="{:+.2g}", signed=True)
    text = f"failed for {format_count(failed_count, 'gene')}" if failed_count else "for every gene"
    control = ControlSummary(not failed_count, text)
    section.add_dashboard_entry(headline, chart, control, analysis="Pairs")


def add_combined_tests(section: Section, fdr: float) -> None:
    """Add tests.tsv, whose q corrects for all tests, to `section`; rows at `fdr` are shaded."""
    table = section.read_table("tests", text=["reference"])
    if len(table := table.dropna(subset="q")):
        section.add_heading("All tests together")
        section.add_table(
            table[["test", "gene", "effect", "ci_low", "ci_high", "p", "q", "q_within_test"]],
            "Genes by test",
            "q corrects for every test at once, which is the one to quote if many were tried.",
            file="tests.tsv",
            fdr=fdr,
        )
