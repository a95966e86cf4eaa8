import errno

import pytest

from egotsr_ros.core import OutputError
from egotsr_ros.core.output import staged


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
