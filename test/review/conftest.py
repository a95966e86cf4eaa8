import shutil

import pytest
from support.recordings import numbered, write_video


@pytest.fixture(scope="session")
def take(tmp_path_factory):
    """A video of 20 s, in which frame N comes at N/10 s."""
    return write_video(tmp_path_factory.mktemp("take") / "take.mp4", numbered(200), 10)


@pytest.fixture
def folder(tmp_path, take):
    """Returns a folder of such videos, with these annotations."""

    def fill(annotations="", names=("take_1", "take_2", "take_3"), name="day"):
        for one in names:
            (tmp_path / name / one).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(take, tmp_path / name / f"{one}.mp4")
        if annotations:
            (tmp_path / name / "annotations.csv").write_bytes(annotations.encode())
        return tmp_path / name

    return fill
