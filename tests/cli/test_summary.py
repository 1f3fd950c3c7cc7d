import json

from peakdriver.cli.summary import summarise_run


def test_a_large_run_fits_and_every_section_leads_with_its_first_finding(tmp_path):
    files = {"results/report.html": ""}
    for name in "abcdef":
        files[f"work/report/peaks/{name}.json"] = {
            "name": name,
            "findings": [{"lead": f"finding {n}", "detail": "two\nlines\x1b"} for n in range(20)],
            "checks": [
                {"verdict": "warn", "text": f"warning {n}", "severity": n / 5} for n in range(5)
            ],
        }
        files[f"results/selection/{name}/differential/t/test.json"] = {"skipped": "one level"}
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(json.dumps(content))
    text = "\n".join(summarise_run(None, tmp_path, list(files), []))
    # The demo's own line, the one on compiling and the progress take up to seven more.
    assert len(text.splitlines()) <= 33
    assert all(f"{name}: finding 0" in text for name in "abcdef")
    assert "and 104 more" in text
    assert all(f"{name}: warning 4" in text for name in "abcdef")
    assert "Skipped tests\n  a, test t: one level" in text
    assert "\x1b" not in text
