import numpy as np
import pandas as pd
import pytest

from peakdriver.config.cohort_files import find_cohort_files
from peakdriver.errors import InputError
from peakdriver.io.barcodes import match_names
from peakdriver.io.genes import read_gene_covariates, read_gene_list
from peakdriver.io.mutations.calls import read_calls
from peakdriver.io.phenotypes import encode_phenotype, join_phenotypes, read_phenotypes

ALIQUOT = "TCGA-AB-1234-01A-11D-A41F-09"


@pytest.fixture
def save_table(tmp_path):
    def save_table(text, name="table"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return save_table


def encode_cells(*cells, **options):
    return encode_phenotype(pd.Series(cells, dtype="str", name="x"), **options)


@pytest.mark.parametrize("tumour", [12, 15, 16, 28])
@pytest.mark.parametrize("row_name", [12, 15, 16, 28])
def test_barcodes_of_any_length_match(tumour, row_name):
    names = ["TCGA-AB-1234-11A", "TCGA-AB-9999", ALIQUOT[:row_name].replace("-", ".")]
    assert match_names([ALIQUOT[:tumour]], names) == [[2]]


def test_a_metastasis_does_not_take_its_primarys_row():
    assert match_names(["TCGA-AB-1234-06A", "other"], ["TCGA-AB-1234-01"]) == [[], []]


def test_colliding_rows_keep_what_they_agree_on(save_table):
    table = read_phenotypes(save_table("id,sex,grade\nTCGA-AB-1234-01,F,1\nTCGA-AB-1234-06,F,2\n"))
    values, patients, (account,) = join_phenotypes([ALIQUOT[:12], "x"], [table])
    assert values[["sex", "grade"]].fillna("").to_numpy().tolist() == [["F", ""], ["", ""]]
    assert account["tumours_with_several_rows"] == [ALIQUOT[:12]]
    assert account["tumours_without_row"] == ["x"]
    assert patients.tolist() == [ALIQUOT[:12], "x"]


@pytest.mark.parametrize(
    "text",
    [
        "sample\tage\n001\t1.5\nb\tNA\n",
        "\ufeffCohort, 2024\n\nAge;Sample\r\n1,5; 001 \r\n[Not Available];b\r\n;\r\n",
        '"","age"\n"001",1.5\n"b",\n',
    ],
)
def test_tables_join_alike_however_saved(save_table, text):
    values, _, _ = join_phenotypes(["001", "b"], [read_phenotypes(save_table(text))])
    age = encode_phenotype(values.rename(columns=str.lower)["age"].fillna("2.25"))
    assert age.values.tolist() == [[1.5], [2.25]]


def test_a_table_of_other_samples_is_rejected(save_table):
    with pytest.raises(InputError, match=r"none of its samples \(1, "):
        join_phenotypes(["002"], [read_phenotypes(save_table("sample,age\n1,50\n"))])


@pytest.mark.parametrize(
    ("tumours", "samples", "expected_ages"),
    [
        (["001", "010", "100"], ["100", "10", "1"], ["2", "1", "0"]),
        (["1", "10", "100"], ["001", "010", "100"], ["0", "1", "2"]),
        (["S01", "S10", "7"], ["S1", "S10", "7.0"], ["0", "1", "2"]),
        (["01", "1", "2.01"], ["1", "2.1", "3"], [None, "0", None]),
    ],
)
def test_leading_zeros_are_ignored_unless_they_distinguish_samples(
    save_table, tumours, samples, expected_ages
):
    text = "sample,age\n" + "".join(f"{name},{age}\n" for age, name in enumerate(samples))
    values, _, _ = join_phenotypes(tumours, [read_phenotypes(save_table(text))])
    assert values["age"].fillna("").tolist() == [age or "" for age in expected_ages]


def test_each_kind_of_column_is_encoded():
    smoker = encode_cells("Yes", "yes", "NO", None)
    assert (smoker.kind, smoker.names, smoker.reference) == ("binary", ["Yes"], "NO")
    np.testing.assert_array_equal(smoker.values[:, 0], [1, 1, 0, np.nan])
    assert encode_cells("1", "1.0", "0").values[:, 0].tolist() == [1, 1, 0]
    assert encode_cells("1", "0", reference="1").values[:, 0].tolist() == [0, 1]
    assert encode_cells("10", "30", "20").kind == "continuous"
    assert (encode_cells("c", "b", "b", "a").names, encode_cells("c", "b", "a").kind) == (
        ["a", "c"],
        "levels",
    )
    assert encode_cells("a", "A", None).kind == encode_cells(None, None).kind == "constant"
    with pytest.raises(InputError, match="'>89'"):
        encode_cells(*map(str, range(20)), ">89")
    with pytest.raises(InputError, match="mixes numbers"):
        encode_cells("1,25", "0,5", "1.5")
    assert encode_cells("é", "e\u0301", "É.", "x").kind == "binary"
    with pytest.raises(InputError, match="no level 'z'"):
        encode_cells("a", "b", reference="z")


def test_cbioportal_patient_table_joins_through_its_sample_table(real_data):
    study = find_cohort_files([str(real_data / "formats" / "cbioportal_study")])
    tumours = read_calls(study.mutations).rows["tumour"].cat.categories.tolist()
    values, patients, _ = join_phenotypes(tumours, list(map(read_phenotypes, study.clinical)))
    assert patients.tolist() == [name[:9] for name in tumours]
    assert values["SAMPLE_ID"].tolist() == tumours
    assert values["SEX"].notna().mean() > 0.9


@pytest.mark.parametrize(
    "text",
    [
        "TP53\nKRAS\n",
        "# mine\r\nGene\r\n TP53\r\n\r\nKRAS",
        "TP53, KRAS",
        "n;symbol\n1;TP53\n2;KRAS",
    ],
)
def test_gene_lists_are_read_in_any_layout(save_table, text):
    assert read_gene_list(save_table(text)) == ["TP53", "KRAS"]


def test_text_covariates_are_ignored(save_table):
    table = read_gene_covariates(save_table("Gene;expression;note\nNA;1,5;seen\nB;;\n"))
    assert table.to_dict() == {"expression": {"NA": 1.5}}
    with pytest.raises(InputError, match=r"line 3.*1-Mar has two rows"):
        read_gene_covariates(save_table("gene,x\n1-Mar,1\n1-Mar,2\n"))
    with pytest.raises(InputError, match=r"line 3.*'high'"):
        read_gene_covariates(save_table("gene,x\nB,1\nA,high\n"))


def join_column(table, tumours, column):
    return join_phenotypes(tumours, [read_phenotypes(table)])[0][column].fillna("").tolist()


@pytest.mark.parametrize("form", ["utf-8", "cp1252", "utf-16", "xlsx", "frame", "indexed", "r"])
def test_spreadsheets_r_and_dataframes_agree(tmp_path, form):
    frame = pd.DataFrame(
        {"sample": ["001", "b"], "site": ["Zürich,\nWest", "x"], "age": [61, np.nan]}
    )
    table = tmp_path / "table"
    if form == "xlsx":
        frame.to_excel(table := tmp_path / "table.xlsx", index=False)
    elif form == "r":
        table.write_text('"site" "age"\n"001" "Zürich, West" 61\n"b" "x" NA\n')
    elif form in ("frame", "indexed"):
        table = frame.set_index("sample") if form == "indexed" else frame
    else:
        frame.to_csv(table, index=False, encoding=form, float_format="%g")
    assert join_column(table, ["b", "001"], "site") == ["x", "Zürich, West"]
    assert join_column(table, ["b", "001"], "age") == ["", "61"]


def test_signs_and_ranges_are_values(save_table):
    table = save_table(
        "sample\ter\tage\tbmi\na\t-\t[20,50]\t-\nb\t2+\t[Not Available]\t21\nc\t+\t#DIV/0!\t9\n"
    )
    assert join_column(table, ["a", "b"], "er") == ["-", "2+"]
    assert join_column(table, ["a", "b", "c"], "age") == ["[20,50]", "", ""]
    assert join_column(table, ["a", "b"], "bmi") == ["", "21"]
    with pytest.raises(InputError, match="'Inf'"):
        encode_cells("1.5", "2", "Inf")
    assert encode_cells("+", "+", "-").reference == "-"


@pytest.mark.parametrize(
    "text",
    [
        ",ID,x\n1,3,c\n2,1,a\n3,2,b\n",
        "X,ID,x\n3,2,b\n1,3,c\n2,1,a\n",
        '"ID"\t"x"\n"1"\t3\t"c"\n"2"\t1\t"a"\n"3"\t2\t"b"\n',
        "No,patient,x\n1,3,c\n2,1,a\n3,2,b\n",
        "subject,x\n1,a\n2,b\n3,c\n",
    ],
)
def test_row_numbers_are_not_tumours(save_table, text):
    assert join_column(save_table(text), ["1", "2", "3"], "x") == ["a", "b", "c"]


def test_a_join_that_row_numbers_leave_in_doubt_is_rejected(save_table):
    with pytest.raises(InputError, match="both No and code"):
        join_column(save_table("No,code,x\n1,2,b\n2,1,a\n"), ["1", "2"], "x")
    with pytest.raises(InputError, match="none of its samples"):
        join_column(save_table(",code,x\n1,P2,b\n2,P1,a\n"), ["1", "2"], "x")


@pytest.mark.parametrize("names", ["case_id,case_submitter_id", "cases.case_id,cases.submitter_id"])
def test_gdc_clinical_tables_are_joined(save_table, names):
    row = f"0a1b,{ALIQUOT[:12]},male\n"
    assert join_column(save_table(f"{names},gender\n{row}{row}"), [ALIQUOT], "gender") == ["male"]
