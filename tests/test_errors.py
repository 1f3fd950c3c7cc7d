import pytest

from peakdriver.errors import suggest_name

STAGES = ["Stage I", "Stage II", "Stage IIA", "Stage X"]


@pytest.mark.parametrize(
    ("word", "choices", "expected_name"),
    [
        ("agee", ["age", "stage", "sex"], "age"),
        ("peak", ["all", "peaks", "selection"], "peaks"),
        ("ER status", ["er_status", "pr_status"], "er_status"),
        ("stage ii", STAGES, "Stage II"),
        ("Stgae II", STAGES, "Stage II"),
        ("Stage 1", STAGES, None),
        ("Stage III", STAGES, None),
        ("pr_status", ["er_status", "age"], None),
        ("grade3", ["grade2", "age"], None),
        ("smoker", ["marker", "age"], None),
    ],
)
def test_only_a_close_name_is_suggested(word, choices, expected_name):
    expected = (
        f"Perhaps you meant {expected_name}"
        if expected_name
        else f"Use one of {', '.join(choices)}"
    )
    assert suggest_name(word, choices) == expected
