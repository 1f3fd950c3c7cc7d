"""The report on a cohort's input files: what was used, and what was excluded."""

from typing import Any

import pandas as pd

from peakdriver.io.phenotypes.conditions import describe_subset
from peakdriver.report.dashboard import ControlSummary
from peakdriver.report.formatting import format_count, format_list, format_percent
from peakdriver.report.section import Section

FILTER_STATUS_LABELS = {
    "used": "Used",
    "filtered": "Failed the caller's filters",
    "not_in_tumour": "The tumour's reads or genotype lack the allele",
    "not_somatic": "Marked as germline or otherwise not somatic",
    "no_tumour_or_position": "No tumour or no position",
    "unreadable_allele": "An allele is not A, C, G, T or a dash",
    "no_change": "The two alleles are the same",
    "unknown_contig": "The contig is not in the FASTA file",
    "reference_mismatch": "The reference allele differs from the FASTA file",
    "not_covered": "Outside the callable regions",
    "repeated_row": "Repeats an earlier row",
    "hypermutator": "In a hypermutated tumour",
    "same_patient": "In a further tumour of a patient",
    "artefact": "A recurrent artefact, by its allele fractions",
    "germline": "Germline, by its allele fraction or population frequency",
    "excluded": "Listed in `exclude`",
    "synonymous": "Synonymous, with `synonymous: absent`",
}
_MALFORMED_STATUSES = ["no_tumour_or_position", "unreadable_allele", "no_change", "unknown_contig"]
_FILTER_CHECKS = {
    "artefact": (
        "{} were removed as recurrent artefacts. A mutation that is subclonal in every "
        "tumour would look the same; see `flag` in genes.tsv."
    ),
    "germline": (
        "{} were removed as germline variants. Where a leak is recognised by recurrence "
        "alone, a gene's only hotspot may go with it; see `flag` in genes.tsv."
    ),
}
_FILTER_METHODS = {
    "artefact": "artefacts, since they recurred at an error's allele fraction",
    "germline": "germline, by their allele fraction, recurrence or population frequency",
}


def _get_unchecked_fraction(inputs: dict[str, Any]) -> float:
    """Return the fraction of the mutations in use at which the reference has only N."""
    return inputs["consequences"].get("unchecked", 0) / sum(inputs["consequences"].values())


def add_input_checks(section: Section, inputs: dict[str, Any]) -> None:
    """Add to `section` the checks of the mutation and phenotype files in `inputs` (inputs.json)."""
    status_counts, checked_count = inputs["fates"], inputs["alleles_checked"]
    unchecked = _get_unchecked_fraction(inputs)
    if unchecked > 0.05:
        section.add_check(
            "warn",
            f"{unchecked:.0%} of the mutations could not be tested, because the genome file has no "
            "sequence where they lie (only the letter N). They still count towards their tumour's "
            "burden. To test them, set reference.fasta to the complete, unmasked genome.",
            severity=unchecked,
        )
    if contigs := inputs["contigs_without_calls"]:
        section.add_check(
            "warn",
            f"No tumour has a mutation on {format_list(contigs, max_count=6)}, so the genes there "
            "were taken as not sequenced, and were not tested.",
        )
    for status in _MALFORMED_STATUSES:
        if status_counts.get(status, 0) > 0.01 * inputs["rows"]:
            text = (
                f"{FILTER_STATUS_LABELS[status]} in {format_count(status_counts[status], 'row')},"
                " which were left out."
            )
            section.add_check("warn", text, severity=status_counts[status] / inputs["rows"])
    if (mismatch_count := status_counts.get("reference_mismatch", 0)) > 0.005 * checked_count:
        section.add_check(
            "warn",
            f"{mismatch_count:,} of {checked_count:,} mutations were left out, because their "
            "reference allele is not what the genome has there. Some calls may be of another "
            "genome build.",
            severity=mismatch_count / checked_count,
        )
    else:
        text = (
            f"{checked_count - mismatch_count:,} of the {checked_count:,} reference alleles that "
            "can be checked"
        )
        section.add_check("pass", f"{text} match the genome.")
    if subset := inputs["where"]:
        text = (
            f"The cohort is the tumours whose {describe_subset(subset['conditions'])}. That leaves "
            f"out {subset['tumours_left_out']:,}"
        )
        if subset["tumours_without_value"]:
            text += f" ({subset['tumours_without_value']:,} of them only for lack of a value)"
        section.add_check("pass", f"{text}.")
    for join in inputs["phenotypes"]:
        missing, ambiguous = join["tumours_without_row"], join["tumours_with_several_rows"]
        text = f"{join['file']} has a row for {join['matched']:,} of "
        text += f"{format_count(join['matched'] + len(missing), 'tumour')}."
        if missing:
            text += " The others are in no test of its columns."
        if ambiguous:
            text += (
                f" {len(ambiguous):,} have several rows, and only the values that agree are used."
            )
        is_doubtful = ambiguous or len(missing) > 0.05 * join["matched"]
        severity = len(missing + ambiguous) / (join["matched"] + len(missing))
        section.add_check("warn" if is_doubtful else "pass", text, severity=severity)
    if excluded := format_excluded_tumours(inputs):
        section.add_check("pass", f"Left out by rule: {excluded}.")
    for status, text in _FILTER_CHECKS.items():
        if status in status_counts:
            section.add_check(
                "warn", text.format(format_count(status_counts[status], "call")), severity=0.3
            )
    for text in format_design_methods(inputs):
        section.add_check("pass", text)
    if genes := inputs["unknown_panel_genes"]:
        section.add_check(
            "warn",
            f"Not in the gene models, and so not tested: {format_count(len(genes), 'panel gene')}"
            f" ({format_list(genes, max_count=5)}). Check for renamed symbols.",
            severity=len(genes) / (len(genes) + inputs["genes_sequenced"]),
        )
    if outliers := inputs["low_burden_outliers"]:
        section.add_check(
            "pass",
            f"Left out of the differential tests: {format_count(len(outliers), 'tumour')} with too "
            "few calls to have been sequenced like the others "
            f"({format_list(outliers, max_count=3)}).",
        )


def format_design_methods(inputs: dict[str, Any]) -> list[str]:
    """Return a sentence for each of `patient`, `synonymous` and `depth` that `inputs` used."""
    sentences = []
    if inputs["patients"]:
        sentences.append(
            f"{format_count(inputs['tumours']['used'], 'sample')} were merged into"
            f" {format_count(inputs['patients'], 'patient')}, in whom each mutation counts once."
        )
    if inputs["synonymous"] == "absent":
        sentences.append(
            "Synonymous calls are absent, so the background rate, and with it dN/dS, is relative"
            " to the missense mutations of the genes without an excess."
        )
    if inputs["has_depth"]:
        sentences.append("Expected mutation counts are proportional to each gene's depth.")
    return sentences


def format_filter_methods(inputs: dict[str, Any]) -> list[str]:
    """Return the methods' sentences on the calls of `inputs` that were removed or not tested."""
    status_counts, row_count = inputs["fates"], inputs["rows"]
    sentences = [
        f"Of {format_count(row_count, 'call')}, "
        f"{format_percent(1 - status_counts['used'] / row_count)} were excluded."
    ]
    sentences += [
        f"{format_count(status_counts[status], 'call')} were removed as {reason}."
        for status, reason in _FILTER_METHODS.items()
        if status in status_counts
    ]
    if unchecked := _get_unchecked_fraction(inputs):
        sentences.append(
            f"Of the remaining mutations, {format_percent(unchecked)} lay where the reference has "
            "no sequence, and were not tested."
        )
    return sentences + format_design_methods(inputs)


def add_gene_control_checks(section: Section) -> ControlSummary:
    """Add both parts of the gene test's negative control to `section`, and return a summary."""
    control = section.read_json("summary")["negative_control"]
    if depleted := control.get("depleted_genes"):
        text = (
            "Negative control: there are too few missense mutations for the prior on gene rates in"
            f" {format_count(depleted['statistic'], 'gene')}, where up to {depleted['limit']} are"
            " expected."
        )
        if not depleted["passed"]:
            text += " Rates vary more than the prior allows, so the genes' q-values were raised."
        section.add_check("pass" if depleted["passed"] else "warn", text, severity=0.9)
        summary = format_count(depleted["statistic"], "depleted gene")
        return ControlSummary(depleted["passed"], summary)
    ratio, decoys = control["passenger_dnds"], control["synonymous_discoveries"]
    text = (
        f"Negative control: passenger genes have a dN/dS of {control['statistic']:.2f} "
        f"({ratio['low']:.2f} to {ratio['high']:.2f}), where 1 is expected."
    )
    if not ratio["passed"]:
        text += " Synonymous calls seem to have been lost, so the background was recalibrated."
    section.add_check("pass" if ratio["passed"] else "warn", text, severity=0.9)
    text = (
        "Negative control: synonymous mutations, tested as if they were drivers, find "
        f"{format_count(decoys['statistic'], 'gene')}, where clean calls give up to "
        f"{decoys['limit']}."
    )
    if not decoys["passed"]:
        text += " Artefacts or shared clones can do that, so the genes' q-values were raised."
    section.add_check("pass" if decoys["passed"] else "warn", text, severity=0.9)
    hits = format_count(decoys["statistic"], "synonymous hit").replace(" ", "\u00a0", 1)
    return ControlSummary(control["passed"], f"passenger dN/dS {control['statistic']:.2f}; {hits}")


def add_flagged_genes(section: Section, genes: pd.DataFrame, fdr: float) -> None:
    """Add to `section` the rows of `genes` that lost calls to a filter, shaded at `fdr`."""
    flags = genes["flag"].fillna("").astype("str")
    if len(flagged := genes[flags.str.contains("calls removed")]):
        section.add_table(
            flagged[["gene", "flag", "p", "q"]],
            "Genes with calls removed",
            "p and q are without those calls, which mutations.tsv.gz lists.",
            file="genes.tsv",
            fdr=fdr,
        )


def format_excluded_tumours(inputs: dict[str, Any]) -> str:
    """Return a phrase that counts the excluded tumours of `inputs`; empty if there are none."""
    parts = []
    if inputs["hypermutators"]:
        parts.append(format_count(len(inputs["hypermutators"]), "hypermutated tumour"))
    if inputs["same_patient"]:
        parts.append(
            f"{format_count(len(inputs['same_patient']), 'further tumour')} of the same patient"
        )
    return format_list(parts)


def add_input_tables(section: Section, inputs: dict[str, Any], tumours: pd.DataFrame) -> None:
    """Add to `section` the filter statuses of the rows in `inputs`, and of the `tumours`."""
    status_counts = pd.DataFrame(
        {
            "filter_status": [FILTER_STATUS_LABELS[status] for status in inputs["fates"]],
            "rows": inputs["fates"].values(),
        }
    )
    caption = ""
    if (joined := inputs["fates"]["used"] - sum(inputs["kinds"].values())) > 0:
        caption = (
            f"Changes at adjacent bases are then joined into one, which makes {joined:,} fewer."
        )
    if caption and inputs["patients"]:
        caption = f"Adjacent changes and a patient's repeated calls are joined: {joined:,} fewer."
    section.add_table(status_counts, "Rows of the mutation files", caption, file="mutations.tsv.gz")
    ordered = tumours.assign(used=tumours["fate"] == "used").sort_values(
        ["used", "burden"], ascending=[True, False]
    )
    section.add_table(
        ordered.drop(columns="used").replace({"fate": {"same_patient": "same patient"}}),
        "Tumours",
        "Those left out come first. Burden counts every mutation, coding or not.",
        file="tumours.tsv",
    )
    if inputs["hypermutators"]:
        section.add_table(
            section.read_table("hypermutators"),
            "Hypermutators",
            "They count only at hotspots. The process is the one that their spectrum suggests.",
            file="hypermutators.tsv",
        )
