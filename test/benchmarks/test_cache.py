import pytest

from benchmarks.cache import fingerprint, kept


def test_a_result_is_measured_once_and_a_stopped_one_again(tmp_path):
    path = tmp_path / "rows" / "one.json"
    with pytest.raises(ZeroDivisionError):
        kept(path, lambda: 1 / 0)
    assert kept(path, lambda: [1]) == kept(path, lambda: [2]) == [1]


def test_any_change_of_file_or_setting_is_another_run(tmp_path):
    (weights := tmp_path / "weights").write_text("old")
    before = fingerprint([weights], 168)
    assert before == fingerprint([weights], 168) != fingerprint([weights], 224)
    weights.write_text("new")
    assert fingerprint([weights], 168) != before
