"""Coding transcripts from GTF and GFF3 files."""

from dataclasses import dataclass
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from peakdriver.errors import InputError
from peakdriver.io.bed import parse_interval_columns
from peakdriver.io.gene_models.rows import FORMAT_HINT, read_attribute, read_rows
from peakdriver.io.text import PathLike

# GTF leaves the stop codon out of the CDS and GFF3 includes it, so their union suits both.
CODING_FEATURES = pa.array(["CDS", "stop_codon"])
# A CDS may also belong to a V_gene_segment, a pseudogenic_transcript and the like.
PARENT_FEATURES = "gene|transcript|mRNA"
TRANSCRIPT_FEATURES = pa.array(["transcript", "mRNA"])
# In bacteria, as Prokka writes them, a CDS has no parent and is its own transcript.
FEATURE_ID, PARENT_ID = ("ID", "transcript_id"), ("Parent", "transcript_id", "ID")
# Some files use one transcript name on both X and Y.
KEY = ["id", "chrom", "strand"]


@dataclass
class GeneModels:
    """Every transcript that has a CDS, in 0-based half-open coordinates.

    `transcripts` has transcript, gene, gene_id, chrom, strand (+1 or -1), tss, rank (0 for
    MANE Select, 1 for Ensembl canonical or RefSeq Select, else 2), coding (by its biotype),
    complete and length (of the CDS, in bases).
    `cds_segments` has transcript (a row of that table), start and end, stop codon included.
    """

    source: str
    transcripts: pd.DataFrame
    cds_segments: pd.DataFrame


def read_gene_models(path: PathLike) -> GeneModels:
    """Read the coding transcripts of a GTF or GFF3 file.

    Args:
        path: A plain or gzipped file. The syntax of its attributes gives its format.

    Raises:
        InputError: It has no CDS rows, or a malformed one.
    """
    segments, metadata, exons = [], [], []
    has_transcripts = False
    for rows in read_rows(path):
        parents = rows.filter(pc.match_substring_regex(rows["feature"], PARENT_FEATURES))
        has_transcripts |= bool(pc.any(pc.is_in(parents["feature"], TRANSCRIPT_FEATURES)).as_py())
        coding = rows.filter(pc.is_in(rows["feature"], CODING_FEATURES))
        segment = _parse_spans(coding, PARENT_ID, path)
        segments.append(segment)
        metadata.append(_parse_metadata(parents, FEATURE_ID, path).assign(is_feature_row=True))
        # Some files have no transcript rows, and repeat what they would say on each CDS row.
        first_rows = coding.filter(pa.array(~segment.duplicated(KEY).to_numpy()))
        metadata.append(_parse_metadata(first_rows, PARENT_ID, path).assign(is_feature_row=False))
        if not has_transcripts:
            exon_rows = rows.filter(pc.equal(rows["feature"], "exon"))
            exons.append(_parse_spans(exon_rows, PARENT_ID, path))
    if not sum(map(len, segments)):
        raise InputError(path, "it has no CDS rows of nine tab-separated columns", FORMAT_HINT)
    return _assemble_transcripts(path, pd.concat(segments), pd.concat(metadata), exons)


def _parse_spans(rows: pa.RecordBatch, id_keys: tuple[str, ...], path: PathLike) -> pd.DataFrame:
    spans = rows.select(["chrom", "feature", "strand", "phase", "line"]).to_pandas()
    start, end = parse_interval_columns(path, spans["line"].to_numpy(), rows["start"], rows["end"])
    spans["start"], spans["end"] = start - 1, end
    spans["id"] = read_attribute(rows, *id_keys)
    return spans


def _parse_metadata(rows: pa.RecordBatch, id_keys: tuple[str, ...], path: PathLike) -> pd.DataFrame:
    def match_tag(pattern: str) -> np.ndarray:
        return pc.match_substring_regex(rows["attributes"], pattern).to_numpy(False)

    return _parse_spans(rows, id_keys, path).assign(
        gene_id=read_attribute(rows, "gene_id", "Parent"),
        gene=read_attribute(rows, "gene_name", "gene"),
        name=read_attribute(rows, "Name"),
        parent=read_attribute(rows, "Parent"),
        biotype=read_attribute(rows, "transcript_(?:bio)?type", "biotype", "gene_(?:bio)?type"),
        rank=np.select(
            [match_tag("MANE[_ ]Select"), match_tag("Ensembl_canonical|RefSeq[_ ]Select")],
            [0, 1],
            2,
        ),
        partial=match_tag("cds_(?:start|end)_NF"),
    )


def _assemble_transcripts(
    path: PathLike, segments: pd.DataFrame, metadata: pd.DataFrame, exons: list[pd.DataFrame]
) -> GeneModels:
    is_invalid = (
        segments["id"].isna() | ~segments["strand"].isin(["+", "-"]) | (segments["start"] < 0)
    )
    if is_invalid.any():
        cause = "this CDS row lacks a transcript, strand or start, or is cut short"
        raise InputError(path, cause, FORMAT_HINT, int(segments["line"][is_invalid].min()))
    if segments["id"].str.contains(",", regex=False).any():
        segments = (
            segments.assign(id=segments["id"].str.split(",")).explode("id").astype({"id": "str"})
        )

    segments = segments.assign(transcript=segments.groupby(KEY).ngroup().to_numpy())
    segments = segments.sort_values(["transcript", "start"], ignore_index=True)
    by_transcript = segments.groupby("transcript")
    table = by_transcript[KEY].first()
    is_plus = (table["strand"] == "+").to_numpy()
    coding_rows = segments[segments["feature"] == "CDS"].groupby("transcript")["phase"]
    phase = coding_rows.first().reindex(table.index).where(is_plus, coding_rows.last())

    previous_end = (
        by_transcript["end"].cummax().groupby(segments["transcript"]).shift(fill_value=-1)
    )
    merged = segments.groupby((segments["start"] > previous_end).cumsum()).agg(
        transcript=("transcript", "first"), start=("start", "min"), end=("end", "max")
    )
    length = np.bincount(merged["transcript"], merged["end"] - merged["start"]).astype(int)

    metadata = metadata.sort_values("is_feature_row", ascending=False, kind="stable")
    attributes = table.join(metadata.groupby(KEY).first(), on=KEY)
    genes = metadata[metadata["feature"] == "gene"]
    genes = genes.assign(
        id=genes["id"].fillna(genes["gene_id"]), gene=genes["gene"].fillna(genes["name"])
    )
    symbols = genes.groupby("id")["gene"].first().to_dict()
    gene_id = attributes["gene_id"].fillna(attributes["id"])
    symbol = attributes["gene"].fillna(
        attributes["parent"].fillna(gene_id).map(symbols).astype("str")
    )
    gene_id = gene_id.str.removeprefix("gene:")

    feature_rows = metadata[metadata["is_feature_row"]]
    extents = pd.concat([part[[*KEY, "start", "end"]] for part in (segments, feature_rows, *exons)])
    extent = table.join(extents.groupby(KEY).agg({"start": "min", "end": "max"}), on=KEY)
    transcripts = pd.DataFrame(
        {
            "transcript": table["id"].str.removeprefix("transcript:"),
            "gene": symbol.fillna(gene_id).map(unquote),
            "gene_id": gene_id,
            "chrom": table["chrom"],
            "strand": np.where(is_plus, 1, -1),
            "tss": np.where(is_plus, extent["start"], extent["end"] - 1),
            "rank": attributes["rank"].fillna(2).astype(int),
            "coding": attributes["biotype"].fillna("mRNA").isin(["protein_coding", "mRNA"])
            & ~attributes["feature"].str.contains("segment|pseudo", na=False),
            "complete": (length % 3 == 0)
            & phase.isin(["0", "0.0", "."])
            & attributes["partial"].ne(True),
            "length": length,
        }
    )
    transcripts, merged = transcripts.reset_index(drop=True), merged.reset_index(drop=True)
    return GeneModels(str(path), _group_isoforms(transcripts, merged), merged)


def _group_isoforms(transcripts: pd.DataFrame, segments: pd.DataFrame) -> pd.DataFrame:
    """Find the genes of a file that, like UCSC's, makes each transcript a gene of its own name.

    Such transcripts are one gene if their CDSs share the start or end of an exon. The gene takes
    the name of the one with the longest CDS.
    """
    lacks_gene = transcripts["gene"] == transcripts["transcript"].str.replace(
        r"_dup\d+$", "", regex=True
    )
    if not lacks_gene.any():
        return transcripts
    # Imported here because most files name their genes.
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    locations = transcripts.loc[lacks_gene, ["chrom", "strand"]]
    edges = segments.join(locations, on="transcript", how="inner")
    edges = edges.melt(["transcript", "chrom", "strand"], ["start", "end"])
    linked_transcript = edges.groupby(["chrom", "strand", "variable", "value"])[
        "transcript"
    ].transform("min")
    links = coo_array(
        (np.ones(len(edges)), (edges["transcript"], linked_transcript)),
        shape=(len(transcripts),) * 2,
    )
    grouped = transcripts.assign(group=connected_components(links, directed=False)[1])
    grouped = grouped.sort_values(["complete", "length", "gene"], ascending=[False, False, True])
    return transcripts.assign(**grouped.groupby("group")[["gene", "gene_id"]].transform("first"))
