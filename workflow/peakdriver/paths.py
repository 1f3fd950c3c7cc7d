"""The location of the workflow's rules, scripts and templates, in a checkout or a wheel."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
# A wheel has the workflow inside the package; a checkout has the package inside the workflow.
ROOT = PACKAGE if (PACKAGE / "workflow").is_dir() else PACKAGE.parents[1]
