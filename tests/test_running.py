import pytest
from running import list_logged_rules, skip_unless_ci


def test_grouped_and_local_rules_are_seen():
    log = "rule a:\n\nGroup job x\n    rule b:\n        input: rule c:\nlocalrule d:\nrule all:\n"
    assert list_logged_rules(log) == {"a", "b", "d"}


@pytest.mark.parametrize(("ci", "outcome"), [("true", pytest.fail), ("", pytest.skip)])
def test_a_missing_dependency_fails_only_in_ci(ci, outcome, monkeypatch):
    monkeypatch.setenv("CI", ci)
    with pytest.raises((pytest.fail.Exception, pytest.skip.Exception)) as raised:
        skip_unless_ci("data")
    assert raised.type is outcome.Exception
