"""A study's files for other tools: AnnData, scaled bigWig tracks and an IGV session."""

from collections.abc import Sequence
from itertools import product
from xml.etree import ElementTree

import pandas as pd

from peakdriver.io.bigwig import write_bigwig
from peakdriver.io.contigs import position_of
from peakdriver.io.genome_builds import identify_build
from peakdriver.io.h5ad import write_h5ad
from peakdriver.io.text import PathLike, create_binary
from peakdriver.peaks.fragments.model import Fragments
from peakdriver.peaks.outputs import tabulate_intervals
from peakdriver.peaks.tracks import iterate_gapless_coverage
from peakdriver.studies.consensus import Consensus
from peakdriver.studies.outputs.groups import GROUP_COLOURS

_IGV_GENOMES = {"GRCh37": "hg19", "GRCh38": "hg38"}


def write_anndata(consensus: Consensus, annotation: pd.DataFrame | None, path: PathLike) -> None:
    """Write counts.h5ad.

    Args:
        consensus: Its raw counts become `X`, as libraries × peaks, and its libraries `obs`.
        annotation: annotation.tsv, whose columns follow the peaks' positions in `var`.
        path: The output file.
    """
    peaks = tabulate_intervals(consensus.contigs, consensus.starts, consensus.ends)
    peaks["summit"] = position_of(consensus.summits)
    if annotation is not None:
        peaks = peaks.join(annotation.drop(columns="peak"))
    libraries = consensus.libraries.set_index("library")
    write_h5ad(consensus.counts.T, libraries, peaks.set_axis(consensus.names), path)


def write_scaled_track(fragments: Fragments, size_factor: float, path: PathLike) -> None:
    """Write the coverage by `fragments`, divided by `size_factor`, as the bigWig file `path`."""
    runs = iterate_gapless_coverage(fragments)
    scaled = ((starts, ends, depths / size_factor) for starts, ends, depths in runs)
    write_bigwig(scaled, fragments.contigs, path)


def write_igv_session(
    consensus: Consensus, groups: Sequence[str], contrasts: Sequence[str], path: PathLike
) -> None:
    """Write an IGV session, whose paths are relative so that the directory can be copied.

    Args:
        consensus: The study's libraries, each with the file tracks/{library}.bw beside `path`.
        groups: Each library's group. Tracks are ordered and coloured by it, and share one scale.
        contrasts: The contrasts whose gained and lost peaks are shown below the consensus.
        path: The output file.
    """
    session = ElementTree.Element("Session", version="8")
    if genome := _IGV_GENOMES.get(identify_build(consensus.contigs)):
        session.set("genome", genome)
    resources = ElementTree.SubElement(session, "Resources")
    panel = ElementTree.SubElement(session, "Panel", name="DataPanel")

    def add_track(file: str, name: str, **attributes: str) -> None:
        ElementTree.SubElement(resources, "Resource", path=file)
        ElementTree.SubElement(panel, "Track", attributes, id=file, name=name)

    for group, colour in zip(dict.fromkeys(groups), GROUP_COLOURS, strict=False):
        rgb = ",".join(map(str, bytes.fromhex(colour[1:])))
        for library in consensus.libraries["library"][[item == group for item in groups]]:
            add_track(f"tracks/{library}.bw", library, color=rgb, autoscaleGroup="1")
    add_track("consensus.bed", "consensus")
    for contrast, change in product(contrasts, ["gained", "lost"]):
        add_track(f"contrasts/{contrast}/{change}.bed", f"{contrast} {change}")
    ElementTree.indent(session)
    with create_binary(path) as handle:
        handle.write(ElementTree.tostring(session, "utf-8", xml_declaration=True) + b"\n")
