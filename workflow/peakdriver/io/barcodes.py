"""Match the names that two files give to one tumour."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

_TCGA = re.compile(r"TCGA-\w\w-\w{4}(-\d\d([A-Z](-[\w-]+)?)?)?")
# The lengths of the barcode prefixes that identify a patient, a sample and a vial.
_PATIENT_LENGTH = 12
_SAMPLE_LENGTH = 15
_VIAL_LENGTH = 16
_LEADING_ZEROS = re.compile(r"(?<![\d.])0+(?=\d)")
_INTEGER_AS_FLOAT = re.compile(r"^(\d+)\.0$")


def normalise_tcga_barcode(name: str) -> str | None:
    """Return `name` in TCGA's spelling, or None if it is no barcode. R turns dashes into dots."""
    barcode = name.upper().replace(".", "-").replace("_", "-")
    return barcode if _TCGA.fullmatch(barcode) else None


def get_tcga_patient(name: str) -> str | None:
    """Return the patient prefix of `name`, or None if it is no TCGA barcode."""
    barcode = normalise_tcga_barcode(name)
    return barcode and barcode[:_PATIENT_LENGTH]


def get_tcga_sample_type(name: str) -> int:
    """Return the sample type of barcode `name`: 1 to 9 tumour, 10 to 19 normal, 0 if absent."""
    return int((normalise_tcga_barcode(name) or "")[_PATIENT_LENGTH + 1 : _SAMPLE_LENGTH] or 0)


def _normalise_numbers(name: str) -> str:
    """Undo what spreadsheets and data frames change: `001`, `1` and `1.0` all become `1`."""
    return _LEADING_ZEROS.sub("", _INTEGER_AS_FLOAT.sub(r"\1", name))


def match_names(tumours: Iterable[str], names: Sequence[str]) -> list[list[int]]:
    """Return, for each of `tumours`, the indexes in `names` that identify it.

    Names match if equal. Failing that, TCGA barcodes of any length match if they agree on the
    patient and, where both state it, the sample type; normal tissue never stands for a tumour.
    `T1_vs_N1`, as pipelines name a tumour and its normal, matches T1. Lastly, names match
    if they differ only in the formatting of a number (`001`, `1`, `1.0`), unless either list uses
    that difference to tell two names apart.
    """
    tumours = list(tumours)
    exact, unpaired, by_patient = defaultdict(list), defaultdict(list), defaultdict(list)
    for index, name in enumerate(names):
        exact[name].append(index)
        unpaired[name.partition("_vs_")[0]].append(index)
        if (barcode := normalise_tcga_barcode(name)) and get_tcga_sample_type(name) < 10:
            by_patient[barcode[:_PATIENT_LENGTH]].append((index, barcode))

    by_number = defaultdict(list)
    for name in exact:
        by_number[_normalise_numbers(name)].append(name)
    spelling_counts = Counter(map(_normalise_numbers, set(tumours)))

    def match_number(tumour: str) -> list[int]:
        key = _normalise_numbers(tumour)
        spellings = by_number.get(key, [])
        return exact[spellings[0]] if len(spellings) == spelling_counts[key] == 1 else []

    def match_barcode(tumour: str) -> list[int]:
        query = normalise_tcga_barcode(tumour) or ""
        related = by_patient.get(query[:_PATIENT_LENGTH], [])
        for width in (_VIAL_LENGTH, _SAMPLE_LENGTH):
            if indexes := [
                index for index, candidate in related if candidate[:width] == query[:width]
            ]:
                return indexes
        return [
            index for index, candidate in related if _PATIENT_LENGTH in (len(query), len(candidate))
        ]

    return [
        exact.get(tumour)
        or exact.get(tumour.partition("_vs_")[0])
        or unpaired.get(tumour)
        or match_barcode(tumour)
        or match_number(tumour)
        for tumour in tumours
    ]
