"""Write docs/config.md and the JSON schemas from the settings models: `make reference`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from peakdriver.config.cohorts import CohortEntry, PoolEntry
from peakdriver.config.contrasts import ContrastEntry
from peakdriver.config.fields import Settings
from peakdriver.config.json_schema import build_json_schema, describe_expected_value
from peakdriver.config.peaks import ChipSample, PeakSettings
from peakdriver.config.project import Config, SampleSheet
from peakdriver.config.selection import DifferentialTest, SelectionSettings
from peakdriver.config.studies import StudyEntry
from peakdriver.paths import ROOT

INTRODUCTION = """\
<!-- Written by `make reference` from workflow/peakdriver/config/. -->
# Config and sample sheet

`config/config.yaml` has the settings, and names the sample sheet, which lists the data. Paths are
relative to the working directory. An unknown or repeated key is an error, and a blank value takes
the default. One value may stand where a list is expected. `--config seed=2` overrides
`config/config.yaml`; a `--configfile` that has `samples` replaces it. `workflow/schemas/` has both
files' JSON schemas, for editors.

Names of samples, contrasts, cohorts, pools and tests become directories. They may hold letters,
digits, spaces and `_ . + -`.
"""
# Each section's heading, its model, and the keys that another section describes.
SECTIONS: list[tuple[str, type[Settings], set[str]]] = [
    ("Config", Config, {"peaks", "selection"}),
    ("Config: `peaks`", PeakSettings, set()),
    ("Config: `selection`", SelectionSettings, set()),
    ("Sample sheet: `chip`", ChipSample, set(PeakSettings.model_fields)),
    ("Sample sheet: `contrasts`", ContrastEntry, set()),
    ("Sample sheet: `studies`", StudyEntry, set(PeakSettings.model_fields) - {"fdr"}),
    ("Sample sheet: `cohorts`", CohortEntry, set(SelectionSettings.model_fields)),
    ("Sample sheet: `pools`", PoolEntry, set(SelectionSettings.model_fields)),
    ("Sample sheet: `tests`", DifferentialTest, set(SelectionSettings.model_fields)),
]


def format_rows(schema: dict[str, Any], prefix: str, skipped_keys: set[str]) -> Iterator[str]:
    """Yield a table row for each key of `schema`, the required ones first."""
    required_keys = schema.get("required", [])
    for key in sorted(schema["properties"], key=lambda key: key not in required_keys):
        field = schema["properties"][key]
        if key in skipped_keys:
            continue
        if "properties" in field:
            yield from format_rows(field, f"{prefix}{key}.", set())
            continue
        default = field.get("default")
        default_text = (
            "" if default in (None, [], {}) else f"`{json.dumps(default).strip(chr(34))}`"
        )
        text = field["description"]
        if "title" not in field and field.get("type") in ("integer", "number", None):
            text += f" Takes {describe_expected_value(field)}."
        elif "enum" in field:
            text += f" One of {', '.join(f'`{choice}`' for choice in field['enum'])}."
        default_text = "required" if key in required_keys else default_text
        yield f"| `{prefix}{key}` | {default_text} | {text} |"
        entry_schema = field.get("additionalProperties")
        if isinstance(entry_schema, dict) and "properties" in entry_schema and key != "tests":
            yield from format_rows(entry_schema, f"{prefix}{key}.NAME.", set())


def format_page() -> str:
    """Return the Markdown of docs/config.md."""
    lines = [INTRODUCTION]
    for heading, model, skipped_keys in SECTIONS:
        schema = build_json_schema(model)
        lines += [f"## {heading}\n", schema["description"], "\n| Key | Default | Meaning |"]
        lines += ["|---|---|---|", *format_rows(schema, "", skipped_keys), ""]
    return "\n".join(lines)


def allow_single_values(node: Any) -> Any:
    """Return a schema in which one value may stand for a list, as it may in the YAML files."""
    if isinstance(node, list):
        return list(map(allow_single_values, node))
    if not isinstance(node, dict):
        return node
    node = {key: allow_single_values(item) for key, item in node.items()}
    return {"anyOf": [node, node["items"]]} if node.get("type") == "array" else node


def format_files() -> dict[Path, str]:
    """Return the content of each generated file."""
    files = {ROOT / "docs" / "config.md": format_page()}
    for name, model in (("config", Config), ("samples", SampleSheet)):
        schema = allow_single_values(build_json_schema(model))
        text = json.dumps(schema, indent=1, ensure_ascii=False)
        files[ROOT / "workflow" / "schemas" / f"{name}.schema.json"] = text + "\n"
    return files


if __name__ == "__main__":
    for path, content in format_files().items():
        path.write_text(content, encoding="utf-8")
