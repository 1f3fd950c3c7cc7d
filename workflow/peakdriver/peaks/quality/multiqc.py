"""A sample's main metrics as MultiQC's custom content, found by the suffix `_mqc.json`."""

from typing import Any

FILE_NAME = "peakdriver_mqc.json"
_INTEGER = {"format": "{:,.0f}"}
_FRACTION = {"format": "{:.3f}", "min": 0, "max": 1}
_HEADERS: dict[str, dict[str, Any]] = {
    "shape": {"title": "Shape", "description": "Point sites, regions or broad domains"},
    "peaks": {"title": "Peaks", "description": "Sites, regions or domains found"} | _INTEGER,
    "usable_fragments": {"title": "Fragments", "description": "Usable, in all replicates"}
    | _INTEGER,
    "fragment_length": {"title": "Length", "description": "Fragment length in bp"} | _INTEGER,
    "frip": {"title": "FRiP", "description": "Fraction of fragments in peaks"} | _FRACTION,
    "nrf": {"title": "NRF", "description": "Non-redundant fraction, at its lowest"} | _FRACTION,
    "pbc1": {"title": "PBC1", "description": "PCR bottlenecking, at its lowest"} | _FRACTION,
    "nsc": {"title": "NSC", "description": "At its lowest", "format": "{:.2f}"},
    "rsc": {"title": "RSC", "description": "At its lowest", "format": "{:.2f}"},
    "verdict": {"title": "Verdict", "description": "The worst of the quality checks"},
}


def build_multiqc_table(qc: dict[str, Any], sample: str) -> dict[str, Any]:
    """Return the row of `sample` from its `qc`. MultiQC joins the files that share an `id`."""
    row = {name: qc[name] for name in ("shape", "fragment_length", "frip", "verdict")}
    row["peaks"] = qc[qc["shape"]]
    row["usable_fragments"] = sum(library["usable_fragments"] for library in qc["replicates"])
    for name in ("nrf", "pbc1", "nsc", "rsc"):
        if values := [check["value"] for check in qc["checks"] if check["name"] == name]:
            row[name] = min(values)
    return {
        "id": "peakdriver",
        "section_name": "peakdriver",
        "description": "Peaks and library quality, from peakdriver.",
        "plot_type": "table",
        "pconfig": {"id": "peakdriver_table", "title": "peakdriver: peaks and quality"},
        "headers": _HEADERS,
        "data": {sample: row},
    }
