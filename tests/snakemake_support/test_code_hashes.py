import pytest

from peakdriver.snakemake_support import code_hashes


@pytest.mark.parametrize(
    ("script", "is_imported"),
    [
        ("from peakdriver.package.step import name", True),
        ("from peakdriver.package import (\n    other,\n    step,\n)", True),
        ("import peakdriver.package.step as step", True),
        (
            "def a():\n    pass\ndef b():\n    from peakdriver.package import step\ndef c(): pass",
            True,
        ),
        ('from peakdriver.package import step\n"""\ndef in a string\n"""', True),
        ("from peakdriver.package.caller import name", True),
        ("from peakdriver.package import other", False),
        ('"""\nfrom peakdriver.package.step import name\n"""', False),
    ],
)
def test_a_code_hash_changes_with_exactly_the_code_imported(
    script, is_imported, tmp_path, monkeypatch
):
    monkeypatch.setattr(code_hashes, "PACKAGE", tmp_path)
    (tmp_path / "package").mkdir()
    for name in ("__init__", "step", "other"):
        (tmp_path / "package" / f"{name}.py").write_text(f"name = {name!r}")
    (tmp_path / "package" / "caller.py").write_text("from peakdriver.package.step import name")
    (tmp_path / "script.py").write_text(script)

    def hash_without_cache():
        value = code_hashes.hash_code(tmp_path / "script.py")
        for cached in (
            code_hashes.hash_code,
            code_hashes._inspect_file,
            code_hashes._find_module_files,
        ):
            cached.cache_clear()
        return value

    original_hash = hash_without_cache()
    (tmp_path / "package" / "step.py").write_text("name = 'changed'")
    assert (hash_without_cache() != original_hash) == is_imported
