import re

from config_reference import format_files
from peakdriver.io.mutations.filter_status import FilterStatus
from peakdriver.io.tables import write_table
from peakdriver.paths import ROOT
from peakdriver.report.cohort.inputs import FILTER_STATUS_LABELS

DOCS = ROOT / "docs"


def test_the_python_examples_run(project, monkeypatch):
    monkeypatch.chdir(project)
    namespace = {}
    exec(
        "\n".join(re.findall(r"```python\n(.*?)```", (DOCS / "python.md").read_text(), re.S)),
        namespace,
    )
    assert len(namespace["sites"]) > 800
    assert (namespace["differential"]["q"] < 0.1).sum() == 3
    drivers, pool = namespace["drivers"], namespace["pool"]
    for file, table in {
        "peaks/factor/sites.tsv": namespace["peaks"].sites,
        "selection/tumours/genes.tsv": drivers.genes,
        "selection/tumours/hotspots.tsv": drivers.hotspots,
        "selection/tumours/differential/subtype.tsv": namespace["by_subtype"],
        "selection/tumours/regulatory.tsv": drivers.regulatory.genes,
        "pools/both/genes.tsv": pool.genes,
        "pools/both/genes_by_cohort.tsv": pool.genes_by_cohort,
    }.items():
        write_table(table, project / "table.tsv")
        assert (project / "table.tsv").read_text() == (project / "results" / file).read_text(), file


def test_the_config_reference_and_schemas_match_the_settings_models():
    for path, expected_content in format_files().items():
        assert path.read_text() == expected_content, f"{path} is outdated: run `make reference`"


def test_every_filter_status_is_described():
    assert list(FILTER_STATUS_LABELS) == [status.name.lower() for status in FilterStatus]
    assert all(
        f"`{status}`" in (DOCS / "reference/inputs.md").read_text()
        for status in FILTER_STATUS_LABELS
    )


def test_links_in_the_readmes_resolve():
    for page in [ROOT / "README.md", ROOT / "config" / "README.md"]:
        for link in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text()):
            assert (page.parent / link).exists(), f"{page.name} links to {link}"
