import pytest

from tests.support.needs import data_folder


@pytest.mark.parametrize("folder", ["", "no/such/folder"])
@pytest.mark.parametrize(("ci", "outcome"), [("true", pytest.fail.Exception), ("", pytest.skip.Exception)])
def test_missing_data_fails_in_ci_and_is_skipped_elsewhere(monkeypatch, folder, ci, outcome):
    monkeypatch.setenv("CI", ci)
    monkeypatch.setenv("PFSE_TEST_DATA", folder)
    with pytest.raises((pytest.fail.Exception, pytest.skip.Exception), match="PFSE_TEST_DATA") as raised:
        data_folder()
    assert raised.type is outcome
