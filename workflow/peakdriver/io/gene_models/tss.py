"""Transcription start sites (TSSs) from GTF or GFF3, to name the gene nearest to each peak.

Unlike the coding reference, this takes every kind of gene and needs no sequence.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from peakdriver.errors import InputError
from peakdriver.genomics.intervals import find_nearest
from peakdriver.io.bed import parse_interval_columns
from peakdriver.io.contigs import Contigs, contig_of, normalise_contig_name, to_locus
from peakdriver.io.gene_models.rows import FORMAT_HINT, read_attribute, read_rows
from peakdriver.io.genome_builds import (
    SAME_BUILD_HINT,
    read_declared_build,
    validate_contig_naming,
    validate_declared_build,
)
from peakdriver.io.store.saved import Saved
from peakdriver.io.text import PathLike

_GENE = "gene$"
_TRANSCRIPT = "(transcript|RNA)$"
_EXON = "^(exon|CDS)$"
_LOCATION_COLUMNS = ["chrom", "strand"]
# In bp; longer than a bacterial or viral gene.
_MAX_WRAPPED_LENGTH = 50_000


@dataclass(frozen=True)
class TranscriptionStartSites(Saved):
    """`table` has each transcript's `gene`, `chrom`, `strand` (+1 or -1) and first base, `tss`.

    `build` is the genome build that the header of the file `source` names, or empty.
    """

    source: str
    table: pd.DataFrame
    build: str = ""

    def validate_build(self, contigs: Contigs, *, against: str = "the reads") -> None:
        """Raise `InputError` if the genes cannot belong to `contigs`, which are `against`'s."""
        message_names = {"source": self.source, "against": against}
        validate_contig_naming(self.table["chrom"].unique().tolist(), contigs, **message_names)
        validate_declared_build(self.build, contigs, **message_names)
        lengths = np.append(contigs.lengths, 0)[contigs.get_index(self.table["chrom"])]
        # GFF3 continues a gene across a circular contig's origin with coordinates past its end.
        tolerance = np.where(self.table["strand"] < 0, _MAX_WRAPPED_LENGTH, 0)
        is_outside = (lengths > 0) & (self.table["tss"] > lengths + tolerance)
        for gene, chrom in self.table.loc[is_outside, ["gene", "chrom"]].to_numpy():
            if normalise_contig_name(chrom) != "MT":
                raise InputError(
                    self.source,
                    f"the TSS of {gene} lies beyond the end of {chrom} in {against}, "
                    "so the two are from different genome builds",
                    SAME_BUILD_HINT,
                )

    def get_loci(self, contigs: Contigs) -> tuple[np.ndarray, np.ndarray]:
        """Return the sorted, distinct loci of the TSSs on `contigs`, and their strands (±1)."""
        self.validate_build(contigs)
        contig = contigs.get_index(self.table["chrom"])
        loci = to_locus(contig, self.table["tss"].to_numpy())[contig >= 0]
        loci, rows = np.unique(loci, return_index=True)
        return loci, self.table["strand"].to_numpy()[contig >= 0][rows]

    def find_nearest_genes(self, loci: np.ndarray, contigs: Contigs) -> dict[str, pd.Series]:
        """Find the nearest TSS to each of `loci` on `contigs`.

        Returns:
            Its `gene`, and the `gene_distance` from it in bp, which is negative upstream. Both are
            missing on a contig without genes.
        """
        self.validate_build(contigs)
        contig = contigs.get_index(self.table["chrom"])
        if (contig < 0).all():
            unknown = pd.Series(None, range(len(loci)), "Int64")
            return {"gene": unknown.astype("str"), "gene_distance": unknown}
        genes = self.table.assign(locus=to_locus(contig, self.table["tss"].to_numpy()))[contig >= 0]
        genes = genes.sort_values(["locus", "gene"]).drop_duplicates("locus")
        genes = genes.iloc[find_nearest(genes["locus"].to_numpy(), loci)].reset_index()
        is_same_contig = contig_of(genes["locus"].to_numpy()) == contig_of(loci)
        distance = (loci - genes["locus"]) * genes["strand"]
        return {
            "gene": genes["gene"].where(is_same_contig),
            "gene_distance": distance.astype("Int64").where(is_same_contig),
        }


def _select_features(rows: pa.RecordBatch, feature: str, path: PathLike) -> pd.DataFrame:
    rows = rows.filter(pc.match_substring_regex(rows["feature"], feature))
    table = rows.select(_LOCATION_COLUMNS).to_pandas()
    start, end = parse_interval_columns(path, rows["line"].to_numpy(), rows["start"], rows["end"])
    return table.assign(
        first=start - 1,
        last=end - 1,
        id=read_attribute(rows, "ID", "gene_id"),
        parent=read_attribute(rows, "Parent", "gene_id"),
        transcript=read_attribute(rows, "transcript_id", "Parent", "ID"),
        gene=read_attribute(rows, "gene_name", "gene"),
        name=read_attribute(rows, "Name", "gene_id", "locus_tag", "ID"),
    )


def read_tss(path: PathLike) -> TranscriptionStartSites:
    """Return the TSS of each transcript at `path`, and of each gene that has no transcript."""
    tables_by_feature: dict[str, list[pd.DataFrame]] = {_GENE: [], _TRANSCRIPT: [], _EXON: []}
    has_mrna = False
    for rows in read_rows(path):
        is_mrna = pc.is_in(rows["feature"], pa.array(["transcript", "mRNA"]))
        has_mrna |= bool(pc.any(is_mrna).as_py())
        # Exons are most of a file, and are needed only where no row spans their transcript.
        for feature in [_GENE, _TRANSCRIPT] if has_mrna else tables_by_feature:
            tables_by_feature[feature].append(_select_features(rows, feature, path))
    if not any(len(table) for tables in tables_by_feature.values() for table in tables):
        raise InputError(path, "it has no gene, transcript, exon or CDS rows", FORMAT_HINT)
    genes, transcripts = (pd.concat(tables_by_feature[feature]) for feature in (_GENE, _TRANSCRIPT))
    if not has_mrna:
        exons = pd.concat(tables_by_feature[_EXON])
        exons = exons[~exons["transcript"].isin(transcripts["transcript"])]
        spans = dict.fromkeys(["parent", "gene", "name"], "first") | {"first": "min", "last": "max"}
        joined = exons.groupby(["transcript", *_LOCATION_COLUMNS], as_index=False).agg(spans)
        transcripts = pd.concat([transcripts, joined])

    genes = genes.assign(gene=genes["gene"].fillna(genes["name"]))
    parent_names = transcripts["parent"].map(genes.groupby("id")["gene"].first()).astype("str")
    names = transcripts["gene"].fillna(parent_names).fillna(transcripts["name"])
    transcripts = transcripts.assign(gene=names.fillna(transcripts["transcript"]))
    table = pd.concat([transcripts, genes[~genes["gene"].isin(transcripts["gene"])]])
    table = table[table["gene"].notna()].reset_index()
    is_minus = table["strand"] == "-"
    table["strand"] = np.where(is_minus, -1, 1)
    table["tss"] = table["last"].where(is_minus, table["first"])
    table = table[["gene", "chrom", "strand", "tss"]].astype({"tss": np.int64})
    return TranscriptionStartSites(
        str(path), table.drop_duplicates(ignore_index=True), read_declared_build(path)
    )
