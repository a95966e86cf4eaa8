import errno
from pathlib import Path

import pytest

from egotsr_ros.core import OutputError
from egotsr_ros.core.output import require_free, staged


def test_a_full_disk_leaves_nothing(tmp_path):
    with pytest.raises(OutputError, match="No space"), staged(tmp_path / "out") as folder:
        (folder / "half").touch()
        raise OSError(errno.ENOSPC, "No space left on device")
    assert list(tmp_path.iterdir()) == []


def test_an_empty_folder_is_filled_and_a_full_one_is_kept(tmp_path):
    (tmp_path / "out").mkdir()
    with staged(tmp_path / "out") as folder:
        (folder / "result").write_text("first")
    with pytest.raises(OutputError, match="already exists"), staged(tmp_path / "out"):
        pass
    assert (tmp_path / "out" / "result").read_text() == "first"


def test_a_result_is_kept_when_its_place_was_taken_meanwhile(tmp_path):
    with (
        pytest.raises(OutputError, match="whole result is in") as refusal,
        staged(tmp_path / "out") as folder,
    ):
        (folder / "result").write_text("mine")
        (tmp_path / "out" / "other").mkdir(parents=True)
    assert str(folder) in str(refusal.value) and (folder / "result").read_text() == "mine"


def test_places_that_cannot_take_a_result_are_refused_before_the_work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(OutputError, match="working directory"):
        require_free(Path())
    Path("file").touch()
    with pytest.raises(OutputError, match="file is not a folder"):
        require_free(Path("file/new/out"))
