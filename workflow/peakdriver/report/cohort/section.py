"""The report section of one tumour cohort."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from peakdriver.config.cohorts import CohortEntry
from peakdriver.config.unused_settings import list_unused_settings
from peakdriver.io.contigs import Contigs
from peakdriver.io.phenotypes.conditions import describe_subset
from peakdriver.report.cohort.binding_sites import add_binding_sites
from peakdriver.report.cohort.copy_number import add_copy_number, get_oncoplot_events
from peakdriver.report.cohort.differential import add_test, format_test_methods, summarise_test
from peakdriver.report.cohort.differential_results import DifferentialResults
from peakdriver.report.cohort.findings import (
    add_combined_tests,
    add_mutations,
    add_pairs,
    add_selection_finding,
    add_totals,
    read_hotspots,
)
from peakdriver.report.cohort.gene_figures import plot_gene
from peakdriver.report.cohort.gene_sets import GeneSets, add_gene_sets
from peakdriver.report.cohort.groups import Grouping
from peakdriver.report.cohort.heat_maps import MAX_GENES, MAX_STRIPS, plot_oncoplot
from peakdriver.report.cohort.inputs import (
    add_flagged_genes,
    add_gene_control_checks,
    add_input_checks,
    add_input_tables,
    format_excluded_tumours,
    format_filter_methods,
)
from peakdriver.report.cohort.named_elements import add_named_elements
from peakdriver.report.cohort.survival import add_survival
from peakdriver.report.cohort_figures import (
    CLASS_GROUPS,
    add_qq_plot,
    plot_background_fit,
    plot_burden,
    plot_rate_ratios,
    plot_spectra,
)
from peakdriver.report.dashboard import MAX_BAR_COUNT, Chart, make_bar_chart
from peakdriver.report.formatting import format_count, format_list, format_number
from peakdriver.report.methods import format_genome
from peakdriver.report.section import Section
from peakdriver.selection.classes import CLASSES, select_coding_mutations
from peakdriver.selection.cohort import Cohort
from peakdriver.selection.gene_lookup import find_gene_indices
from peakdriver.selection.mutation_status import MUTATED, get_mutation_status

_TOP_GENE_COUNT = 8
_CLASS_DEFINITION = (
    "Truncating substitutions are nonsense, essential splice, and a lost start or stop; indels, "
    "in frame or not, are counted apart."
)


def describe_cohort(
    results: Path,
    name: str,
    cohort: Cohort,
    genes: pd.DataFrame,
    *,
    entry: CohortEntry,
    contigs: Contigs,
    gene_sets: GeneSets | None = None,
) -> Section:
    """Build a cohort's section, and write its figures as PDFs.

    Args:
        results: The results directory.
        name: The cohort's name.
        cohort: Its tumours and mutations.
        genes: `CodingReference.genes`.
        entry: Its settings.
        contigs: The reference's contigs, which identify the genome build.
        gene_sets: Each set's genes, if `entry` has `gene_sets`.

    Returns:
        The section.
    """
    section, fdr = Section("selection", name, results), entry.fdr
    inputs, tested = section.read_json("inputs"), section.read_table("genes")
    significant, hotspots = tested[tested["q"] <= fdr], read_hotspots(section, cohort)
    drivers = section.read_table("driver_mutations")
    tests, groupings = _read_tests(section, cohort, entry)
    completed_tests = [test for test in tests if not test.summary["skipped"]]
    headline = _add_finding(section, inputs, significant, len(tested), fdr)
    section.add_dashboard_entry(
        headline,
        _make_chart(section, cohort, significant["gene"]),
        add_gene_control_checks(section),
    )
    add_input_checks(section, inputs)
    for message in list_unused_settings(
        entry, has_peaks=bool(entry.peaks), has_tests=bool(entry.tests)
    ):
        section.add_check("warn", message, severity=0.2)
    section.methods = _format_methods(section, entry, inputs, len(tested), contigs)

    _add_genes(section, tested, hotspots, fdr)
    add_flagged_genes(section, tested, fdr)
    add_totals(section)
    _add_oncoplot(section, cohort, significant["gene"], groupings)
    for test in tests:
        summarise_test(section, test)
        add_test(section, test)
        section.add_methods("Selection by phenotype", format_test_methods(test))
    if len(completed_tests) > 1:
        add_combined_tests(section, fdr)
    _add_top_genes(section, cohort, genes, significant, completed_tests, drivers)
    if entry.peaks:
        add_binding_sites(section, entry)
    add_named_elements(section, entry)
    if entry.copy_number:
        add_copy_number(section, cohort, entry)
    if entry.survival:
        add_survival(section)
    add_mutations(section, hotspots, drivers, fdr)
    add_pairs(section, significant["gene"], entry)
    if gene_sets:
        add_gene_sets(section, cohort, gene_sets, completed_tests, fdr)
    _add_background(section, inputs)
    return section


def _read_tests(
    section: Section, cohort: Cohort, entry: CohortEntry
) -> tuple[list[DifferentialResults], list[Grouping]]:
    """Every test, with `levels` also for a number's groups, and each phenotype's grouping."""
    tests, groupings = [], dict[str, Grouping]()
    for name, keys in entry.tests.items():
        test = DifferentialResults.read(section, "differential", name)
        if not test.summary["skipped"] and not test.is_paired:
            grouping = Grouping.from_test(cohort, test.summary["phenotype"], keys)
            test = replace(test, grouping=grouping)
            if keys.phenotype is not None:
                groupings.setdefault(grouping.name, grouping)
            if grouping.is_ordered:
                tested_genes = test.genes["gene"][test.genes["q"].notna()][:MAX_GENES]
                indexes = {gene: find_gene_indices(cohort, [gene]) for gene in tested_genes}
                test = replace(test, levels=grouping.count_mutated(cohort, indexes))
        tests.append(test)
    return tests, list(groupings.values())


def _add_finding(
    section: Section, inputs: dict[str, Any], significant: pd.DataFrame, tested: int, fdr: float
) -> str:
    tumours = inputs["tumours"]["used"]
    section.facts = {
        "genes under selection": f"{len(significant):,}",
        "genes tested": f"{tested:,}",
        "patients" if inputs["patients"] else "tumours": f"{inputs['patients'] or tumours:,}",
        "mutations used": f"{inputs['fates']['used']:,}",
        "median burden": format_number(inputs["median_burden"]),
    }
    scope = f"of {tested:,} tested in {_format_tumours(inputs)}"
    return add_selection_finding(section, significant["gene"], scope, fdr)


def _make_chart(section: Section, cohort: Cohort, selected: pd.Series) -> Chart | None:
    """Chart the mutation frequencies of the top `selected` genes, or else the overall dN/dS."""
    if selected.empty:
        summary = section.read_json("summary")
        ratios = {name: summary[f"dnds_{name}"] or np.nan for name in ("missense", "truncating")}
        return make_bar_chart("dN/dS of all genes", ratios, value_format="{:.2f}")
    frequencies = {
        gene: get_mutation_status(cohort, find_gene_indices(cohort, [gene]))
        .dropna()
        .eq(MUTATED)
        .mean()
        for gene in selected[:MAX_BAR_COUNT]
    }
    title = f"Mutated, of {format_count(len(cohort.tumours), 'tumour')}"
    return make_bar_chart(title, frequencies, value_format="{:.0%}")


def _format_tumours(inputs: dict[str, Any]) -> str:
    text = format_count(inputs["tumours"]["used"], "tumour")
    if inputs["patients"]:
        text = format_count(inputs["tumours"]["used"], "sample")
    if inputs["where"]:
        text += f" whose {describe_subset(inputs['where']['conditions'])}"
    if inputs["patients"]:
        text += f" from {format_count(inputs['patients'], 'patient')}"
    return text


def _add_genes(section: Section, tested: pd.DataFrame, hotspots: pd.DataFrame, fdr: float) -> None:
    section.add_heading("Genes under selection")
    table = tested[["gene"]].copy()
    for name, group in CLASS_GROUPS.items():
        table[name] = tested[[f"observed_{CLASSES[index]}" for index in group.classes]].sum(axis=1)
    for name in ("missense", "truncating"):
        table[f"dN/dS {name}"] = tested[f"dnds_{name}"]
    residues = hotspots[hotspots["q"] <= fdr].groupby("gene")["residue"]
    hotspot_labels = {gene: format_list(names, max_count=2) for gene, names in residues}
    table["hotspots"] = pd.array([hotspot_labels.get(gene, "") for gene in tested["gene"]], "str")
    caption = f"Mutations observed, and their rate over the background's. {_CLASS_DEFINITION}"
    section.add_table(
        table.join(tested[["p", "q"]]),
        "Genes",
        caption,
        file="genes.tsv",
        fdr=fdr,
    )
    if len(significant := tested[tested["q"] <= fdr][:30]):
        section.add_figure(
            "dnds",
            plot_rate_ratios(significant),
            "Strength of selection",
            "With 95% intervals; a class without mutations is not drawn. Oncogenes gain missense "
            "mutations, and suppressors truncating ones and indels.",
        )
    add_qq_plot(section, "qq", tested, fdr)
    section.add_figure(
        "background_fit",
        plot_background_fit(tested),
        "Background fit",
        "Synonymous mutations, before each gene's own effect. The means should follow the line.",
    )
    fraction, selected = (tested["p"] < 0.05).mean(), (tested["q"] <= fdr).mean()
    text = f"{fraction:.1%} of genes have p < 0.05"
    if fraction > 0.05 + 3 * np.sqrt(0.05 / len(tested)) + min(selected, 0.05):
        text += ", more than the null and a few drivers explain, so some findings may be false."
        section.add_check("warn", f"{text} See the QQ plot.", severity=0.9)
    else:
        section.add_check(
            "pass", f"{text}, which is no more than the null and the drivers explain."
        )


def _select_mutations(cohort: Cohort, names: list[str]) -> pd.DataFrame:
    """The mutations that the tests count in these genes, each with its `row` of `names`."""
    genes = pd.Index(pd.Index(cohort.genes["gene"]).get_indexer(names))
    events = cohort.events[cohort.events["gene"].isin(genes)]
    mutations = select_coding_mutations(events, cohort.opportunities)
    return mutations.assign(row=genes.get_indexer(mutations["gene"]))


def _add_oncoplot(
    section: Section, cohort: Cohort, selected: pd.Series, groupings: list[Grouping]
) -> None:
    names, copy_number = get_oncoplot_events(section, cohort, selected[:MAX_GENES].tolist())
    if not names:
        return
    burden, strips = cohort.tumours["burden"].to_numpy(), groupings[:MAX_STRIPS]
    caption = (
        f"A column for each of {format_count(len(burden), 'tumour')}, and the fraction of them "
        "mutated "
    )
    caption += f"in up to {MAX_GENES} selected genes. {_CLASS_DEFINITION}"
    if strips:
        caption += " A phenotype is blank for the tumours that its test did not use."
    if cohort.coverage:
        caption += " A gene is also grey where it was not sequenced."
    if copy_number is not None:
        caption += " Fractions include copy-number events, whose most frequent genes are added."
    figure = plot_oncoplot(names, _select_mutations(cohort, names), burden, strips, copy_number)
    section.add_figure("oncoplot", figure, "Oncoplot", caption)


def _add_top_genes(
    section: Section,
    cohort: Cohort,
    genes: pd.DataFrame,
    significant: pd.DataFrame,
    tests: list[DifferentialResults],
    drivers: pd.DataFrame,
) -> None:
    best = pd.concat(
        [table[["gene", "p"]] for table in (significant, *(test.significant for test in tests))]
    )
    # Each test's best gene is shown, even if others are more strongly selected.
    top_hits = [gene for test in tests for gene in test.significant["gene"][:1]]
    ranked = best.sort_values("p", kind="stable")["gene"].drop_duplicates()
    chosen = list(dict.fromkeys([*top_hits, *ranked]))[:_TOP_GENE_COUNT]
    if not chosen:
        return
    text = "Mutations along each protein, in all tumours."
    if tests:
        text += (
            " Beside them, the fraction with a nonsynonymous one among the tumours of the two most "
            "significant tests, with 95% intervals. The fractions are raw, unlike the tests."
        )
    section.add_heading("The top genes", text)
    by_name = genes.set_index("gene")
    p_values = {test.name: test.genes.set_index("gene")["p"] for test in tests}
    for name in ranked[ranked.isin(chosen)]:
        gene_tests = [test for test in tests if name in test.levels["gene"].array]
        top_tests = sorted(gene_tests, key=lambda test: p_values[test.name][name])[:2]
        figure = plot_gene(
            name,
            by_name["codons"][name],
            _select_mutations(cohort, [name]),
            drivers[drivers["gene"] == name],
            [
                (test.summary["phenotype"], test.levels[test.levels["gene"] == name])
                for test in top_tests
            ],
        )
        caption = f"Transcript {by_name['transcript'][name]}."
        caption += "".join(f" Test {t.name}: p = {p_values[t.name][name]:.2g}." for t in top_tests)
        section.add_figure("genes/" + re.sub(r"[^\w-]", "_", name)[:100], figure, name, caption)


def _add_background(section: Section, inputs: dict[str, Any]) -> None:
    section.add_heading("Mutations and tumours")
    section.add_figure(
        "spectra",
        plot_spectra(section.read_table("signatures"), section.read_table("signature_shares")),
        "Mutation spectra",
        "The cohort's SNVs, and the signatures towards which each tumour's spectrum is shrunk. "
        "They are learned from this cohort; a letter means that no catalogue's name was matched.",
    )
    if (names := section.read_table("signature_names"))["similarity"].notna().any():
        caption = "The closest mixture of the catalogue's signatures, and its cosine similarity."
        section.add_table(names, "Signatures", caption, file="signature_names.tsv")
    tumours = section.read_table("tumours")
    section.add_figure("burden", plot_burden(tumours), "Burden", "Mutations of each tumour.")
    add_input_tables(section, inputs, tumours)
    if len(covariates := section.read_table("covariates")):
        section.add_table(
            covariates,
            "Covariates of the background rate",
            "The effect is a log rate ratio, per standard deviation for genes and samples. A "
            "positive held-out gain means that it predicts chromosomes left out of the fit.",
            file="covariates.tsv",
        )


def _format_methods(
    section: Section, entry: CohortEntry, inputs: dict[str, Any], genes: int, contigs: Contigs
) -> list[str]:
    kinds = section.read_table("covariates")["kind"].value_counts(sort=False)
    names = {"gene": "gene covariate", "sample": "sample covariate", "peaks": "peak set"}
    terms = ["trinucleotide type", "each tumour's burden and signatures"]
    terms += [format_count(n, names.get(kind, kind)) for kind, n in kinds.items()]
    tumours = _format_tumours(inputs)
    if excluded := format_excluded_tumours(inputs):
        tumours += f", after leaving out {excluded},"
    return [
        f"Somatic mutations of {tumours} were annotated on {format_genome(contigs)}, with one "
        "transcript per gene.",
        *format_filter_methods(inputs),
        f"The background rate was a negative binomial regression on {format_list(terms)}, with "
        "a Gamma effect for each gene (after Martincorena and others 2017).",
        f"Each of {format_count(genes, 'gene')} was tested for an excess of missense,"
        " truncating, indel and recurrent mutations, combined by Fisher's method, at a false "
        f"discovery rate of {entry.fdr} (Benjamini and Hochberg 1995).",
    ]
