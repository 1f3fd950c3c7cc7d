import pytest

from peakdriver.config.loading import load_project, merge_config
from peakdriver.errors import InputError

REFERENCE = {"fasta": "a.bam", "genes": "a.bam"}


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a.bam", "b.bam", "c é.bam"):
        (tmp_path / name).touch()

    def load(sheet, **config):
        (tmp_path / "sheet.yaml").write_bytes(sheet.encode())
        return load_project({"samples": "sheet.yaml", **config})

    return load


def test_names_and_paths_are_kept_as_typed(load):
    sheet = "\ufeffchip:\r\n" + "".join(
        f"  {n}: {{reads: c é.bam}}\r\n" for n in ("001", "no", "1e3")
    )
    chip = load(sheet).chip
    assert list(chip) == ["001", "no", "1e3"]
    assert chip["no"].reads == [["c é.bam"]]


def test_settings_are_overridden_from_the_outside_in(load):
    sheet = """
chip: {a: {reads: [a.bam, [b.bam, c é.bam]], fdr: 1e-2}}
cohorts: {c: {mutations: a.bam, phenotypes: b.bam, fdr: 0.2, tests: {t: {phenotype: x, model: groups}}}}
"""  # noqa: E501
    project = load(sheet, reference=REFERENCE, peaks={"cutoff": "10"}, selection={"fdr": 0.3})
    sample, test = project.chip["a"], project.cohorts["c"].tests["t"]
    assert sample.reads == [["a.bam"], ["b.bam", "c é.bam"]]
    assert (sample.fdr, sample.cutoff, sample.profile) == (0.01, 10, "learned")
    assert (test.fdr, test.model) == (0.2, "groups")


@pytest.mark.parametrize(
    ("sheet", "message"),
    [
        ("chip:\n  a: {reads: a.bam}\n  a: {reads: b.bam}", "line 3: the key 'a' is given twice"),
        ("chip: {a: {reads: a.bam, controll: b.bam}}", "Perhaps you meant control"),
        ("chip: {a: {reads: a.bam, fdr: 5}}", "chip.a.fdr is '5'. Make it a number.*at most 1"),
        ("chip: {a: {reads: a.bam, cutoff: 1.5}}", "cutoff is '1.5'. Make it auto or a whole"),
        ("chip: {a: {reads: a.bam, fdr: nan}}", "fdr is 'nan'. Make it a number"),
        ("chip: {a: {reads: [[], a.bam]}}", "reads is \\[\\]. Make it a list"),
        ("cohorts: {c: {mutations: a.bam, where: {age: {mn: 1}}}}", "where.age is.*or a range"),
        ("cohorts: {c: {mutations: a.bam, weights: {gamma: {missense: 2}}}}", "truncating is miss"),
        ("chip: {a: {control: a.bam}}", "chip.a.reads is missing"),
        ("chip: {a: {reads: z.bam}}", "'z.bam' does not exist"),
        ("chip: {a: {reads: a.bam, control: a.bam}}", "lists a.bam twice"),
        ("chip: {../a: {reads: a.bam}}", "cannot be the name of a directory"),
        ("chip: {'$(a)': {reads: a.bam}}", "cannot be the name of a directory"),
        ("chip: {a: {reads: a.bam}, A: {reads: b.bam}}", "differ only in case"),
        ("chip: {" + "肝" * 90 + ": {reads: a.bam}}", "takes 270 bytes in a file name"),
        (
            "cohorts: {c: {mutations: a.bam, tests: {t: {phenotype: x}, t.tsv: {phenotype: x}}}}",
            "test t.tsv would be the table of test t",
        ),
        ("chip:\n\ta: 1", "line 2.*Indent with spaces"),
        ("sample,reads\na,a.bam", "Make it a set of 'key: value' lines"),
        ("cohorts: {c: {mutations: a.bam}}", "cohorts need reference.fasta"),
        ("cohorts: {c: {mutations: .}}", "no data_mutations.txt"),
        ("cohorts: {c: {mutations: a.bam, tests: {t: {phenotype: x}}}}", "no phenotypes"),
        ("cohorts: {c: {mutations: a.bam, peaks: ctcf}}", "neither a chip sample nor a file"),
        (
            "cohorts: {c: {mutations: a.bam, tests: {t: {phenotype: age, adjust_for: [Age]}}}}",
            "test t adjusts age for itself",
        ),
        ("chip: {a: {reads: [" + "a.bam," * 33 + "]}}", "reads has 33 entries. Keep at most 32"),
        ("[" * 100_000, "nests deeper|nesting depth"),
        ("[" * 50 + "]" * 50, "nests deeper"),
        ("#" * 5_000_000, "larger than the limit"),
        (
            "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(9)),
            "over 500,000 values",
        ),
    ],
    ids=lambda value: value[:30],
)
def test_errors_name_the_key_and_the_cause(load, sheet, message):
    with pytest.raises(InputError, match=message):
        load(sheet)


def test_the_command_line_overrides_the_default_file_key_by_key(load, tmp_path):
    with pytest.raises(InputError, match="peakdriver init"):
        merge_config({})
    (tmp_path / "config").mkdir()
    (tmp_path / "config" / "config.yaml").write_text("samples: s\npeaks: {fdr: 1, cutoff: 2}\n")
    assert merge_config({"peaks": {"fdr": 3}})["peaks"] == {"fdr": 3, "cutoff": "2"}
    (tmp_path / "twice.yaml").write_text("seed: 1\nseed: 2\n")
    with pytest.raises(InputError, match="given twice"):
        merge_config({"seed": 2}, ["twice.yaml"])


def test_braces_are_named_in_a_file_that_a_directory_holds(load, tmp_path):
    (tmp_path / "calls").mkdir()
    (tmp_path / "calls" / "T{1}.vcf").touch()
    with pytest.raises(InputError, match=r"T\{1\}\.vcf has braces"):
        load("cohorts: {c: {mutations: calls}}", reference=REFERENCE)
