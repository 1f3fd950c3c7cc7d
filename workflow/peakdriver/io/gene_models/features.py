"""Exons, UTRs and transcript spans from GTF or GFF3, to classify positions."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from peakdriver.genomics.intervals import find_contained, merge_intervals
from peakdriver.io.bed import parse_interval_columns
from peakdriver.io.contigs import Contigs, to_locus
from peakdriver.io.gene_models.rows import read_attribute, read_rows
from peakdriver.io.store.saved import Saved
from peakdriver.io.text import PathLike

# Where transcripts overlap, the first of these classes applies, as in ChIPseeker.
GENIC_CLASSES = ("UTR", "exon", "intron")
INTERGENIC = "intergenic"
# GTF leaves the stop codon out of the CDS.
_CODING_FEATURES = ["CDS", "stop_codon"]


@dataclass(frozen=True)
class GeneFeatures(Saved):
    """`table` has intervals (`chrom`, `start`, `end`, 0-based) and their class, `feature`.

    The "intron" rows span whole transcripts, so they count only outside every exon.
    """

    table: pd.DataFrame

    def classify_loci(self, loci: np.ndarray, contigs: Contigs) -> np.ndarray:
        """Return "UTR", "exon", "intron" or "intergenic" for each of `loci` on `contigs`."""
        codes, names = pd.factorize(self.table["chrom"])
        contig = contigs.get_index(names)[codes]
        starts, ends = (to_locus(contig, self.table[edge].to_numpy()) for edge in ("start", "end"))
        classes = np.full(len(loci), INTERGENIC, object)
        for name in reversed(GENIC_CLASSES):
            rows = (self.table["feature"] == name).to_numpy() & (contig >= 0)
            classes[find_contained(merge_intervals(starts[rows], ends[rows]), loci)] = name
        return classes


def _select_exons(rows: pa.RecordBatch, path: PathLike) -> pd.DataFrame:
    rows = rows.filter(pc.is_in(rows["feature"], pa.array(["exon", *_CODING_FEATURES])))
    start, end = parse_interval_columns(path, rows["line"].to_numpy(), rows["start"], rows["end"])
    # In NCBI's GFF3 an exon has a transcript_id, and its CDS has only the Parent.
    transcript = read_attribute(rows, "Parent", "transcript_id", "gene_id", "ID")
    table = rows.select(["chrom", "feature"]).to_pandas()
    table = table.assign(start=start - 1, end=end, transcript=transcript)
    if transcript.str.contains(",").any():
        # GFF3 lists every transcript that shares an exon.
        table = table.assign(transcript=transcript.str.split(",")).explode("transcript")
    return table


def read_gene_features(path: PathLike) -> GeneFeatures:
    """Return the features of the GTF or GFF3 file at `path`.

    A UTR is derived as the exons of a coding transcript outside its CDS, since RefSeq lists none.
    """
    exons = pd.concat([_select_exons(rows, path) for rows in read_rows(path)], ignore_index=True)
    keys, bounds = ["chrom", "transcript"], {"start": "min", "end": "max"}
    spans = exons.groupby(keys, as_index=False).agg(bounds)
    coding = exons[exons["feature"] != "exon"].groupby(keys, as_index=False).agg(bounds)
    joined = exons[exons["feature"] == "exon"].merge(coding, on=keys, suffixes=("", "_coding"))
    left = joined.assign(end=np.minimum(joined["end"], joined["start_coding"]))
    right = joined.assign(start=np.maximum(joined["start"], joined["end_coding"]))
    parts = zip(GENIC_CLASSES, [pd.concat([left, right]), exons, spans], strict=True)
    table = pd.concat(part[["chrom", "start", "end"]].assign(feature=name) for name, part in parts)
    return GeneFeatures(table[table["start"] < table["end"]].drop_duplicates(ignore_index=True))
