"""Compare NSC and RSC with SPP's, and count failures of the negative control, on real reads.

python benchmarks/peak_quality.py DATA_DIRECTORY [--parts spp negative_control]
"""

import argparse
import subprocess
from pathlib import Path

import pandas as pd

from peakdriver.io.alignments import read_alignments
from peakdriver.peaks.calling import call_peaks
from peakdriver.peaks.fragments.build import make_fragments

SINGLE_END_FILES = [
    "chip/human_ctcf.bed.gz",
    "chip/human_input.bed.gz",
    "chip/mouse_ctcf.bed.gz",
    "assays/cebpb_znf143/cebpb_rep1.bed.gz",
    "assays/er/MCF7_ER_1.bed.gz",
    "assays/fly/gaf.bed.gz",
    "assays/reb1_exo/reb1.bed.gz",
    "studies/ctcf_tip/chip.bed.gz",
    "studies/fear/FC9.bed.gz",
    "studies/histones/H3K9me3.bed.gz",
]
# Each pattern's files are called one by one, with the control that is named beside it.
SAMPLE_PATTERNS = {
    "chip/human_ctcf.bed.gz": "human_input.bed.gz",
    "chip/human_ctcf.bedpe.gz": "human_input.bedpe.gz",
    "chip/mouse_ctcf.bed.gz": "mouse_gfp.bed.gz",
    "assays/cebpb_znf143/cebpb_rep?.bed.gz": "cebpb_control.bed.gz",
    "assays/ecoli/A_rep1_chip.frag.bed.gz": "A_rep1_input.frag.bed.gz",
    "assays/ecoli/B_rep2_chip.frag.bed.gz": "B_rep2_input.frag.bed.gz",
    "assays/fly/gaf.bed.gz": "input.bed.gz",
    "assays/k562_histones/H3*": "Input.frag.bed.gz",
    "studies/mcf10/MCF10A_ctcf.bed.gz": "MCF10A_input.bed.gz",
    "studies/stat1/stat1_rep?.bed.gz": "input_ifng.bed.gz",
    "assays/atac/*": None,
    "assays/cebpb_znf143/znf143.frag.bed.gz": None,
    "assays/er/*_ER_?.bed.gz": None,
    "assays/fly/cutrun*": None,
    "assays/reb1_exo/reb1.bed.gz": None,
    "assays/yeast_h3k4me3/*": None,
    "studies/atac_qc/GL*": None,
    "studies/atac_zebrafish/*": None,
    "studies/ctcf_exo/rep*": None,
    "studies/ctcf_tip/[ct][hi]*p*.bed.gz": None,
    "studies/fear/*": None,
    "studies/histones/H3*": None,
}


def compare_with_spp(data_directory: Path) -> pd.DataFrame:
    rows, script = [], Path(__file__).with_name("strand_correlation.R")
    for name in SINGLE_END_FILES:
        reads = read_alignments(data_directory / name, min_mapq=0)
        strands = make_fragments([[reads]], assay="chip")[0].libraries[0].strands
        assert strands
        command = ["Rscript", str(script), reads.path, str(reads.read_length)]
        spp_nsc, spp_rsc = map(float, subprocess.check_output(command).split())
        rows.append((name, strands.nsc, spp_nsc, strands.rsc, spp_rsc))
    return pd.DataFrame(rows, columns=["file", "nsc", "spp_nsc", "rsc", "spp_rsc"])


def run_negative_controls(data_directory: Path) -> pd.DataFrame:
    rows = []
    for pattern, control in SAMPLE_PATTERNS.items():
        for path in sorted(data_directory.glob(pattern)):
            qc = call_peaks(path, control=path.with_name(control) if control else None).qc
            description = {"file": path.relative_to(data_directory), "assay": qc["assay"]}
            peaks = {"shape": qc["shape"], "peaks": qc[qc["shape"]]}
            rows.append(description | peaks | qc["negative_control"])
    return pd.DataFrame(rows)


def main() -> None:
    parts = {"spp": compare_with_spp, "negative_control": run_negative_controls}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    arguments = parser.parse_args()
    for part in arguments.parts:
        print(parts[part](arguments.data_directory).round(3).to_string(index=False), flush=True)


if __name__ == "__main__":
    main()
