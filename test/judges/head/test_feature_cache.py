import os

import numpy as np
import pytest

from egotsr_ros.judges.card import BackboneShape
from egotsr_ros.judges.head import cache
from egotsr_ros.judges.head.cache import CachedEngine, FeatureCache, trim
from egotsr_ros.judges.patches import Patches

IMAGES = [np.full((4, 4, 3), grey, np.uint8) for grey in (10, 20, 10)]


class Counting:
    name, precision, shape = "counting", "fp32", BackboneShape()

    def __init__(self):
        self.seen, self.divisor = 0, 3

    def __call__(self, images):
        self.seen += sum(len(image) == 4 for image in images)
        thirds = np.array(images, np.float32) % 90 / self.divisor
        return Patches(thirds, thirds[:, 0, :2])


def test_a_picture_is_computed_once_and_gives_the_same_features_ever_after(tmp_path):
    engine = Counting()
    first, again = (CachedEngine(engine, tmp_path)(IMAGES) for _ in range(2))
    assert engine.seen == 2 and np.array_equal(first.patches, again.patches)
    assert first.descriptors[:, 0, 0] == pytest.approx([10 / 3, 20 / 3, 10 / 3], abs=0.01)


def test_an_engine_that_computes_otherwise_finds_nothing(tmp_path):
    engine = Counting()
    CachedEngine(engine, tmp_path)(IMAGES)
    engine.divisor = 3.001
    CachedEngine(engine, tmp_path)(IMAGES)
    assert engine.seen == 4


@pytest.mark.parametrize(("kept", "zeros"), [(0, 0), (20, 0), (-1, 0), (-16, 16)])
def test_a_damaged_file_is_computed_again(tmp_path, kept, zeros):
    engine = Counting()
    first = CachedEngine(engine, tmp_path)(IMAGES)
    for path in tmp_path.iterdir():
        path.write_bytes(path.read_bytes()[:kept] + bytes(zeros))
    assert np.array_equal(CachedEngine(engine, tmp_path)(IMAGES).patches, first.patches)
    assert engine.seen == 4


def test_a_cache_that_cannot_be_written_costs_one_warning(tmp_path, monkeypatch, caplog):
    (tmp_path / "file").touch()
    monkeypatch.setenv("EGOTSR_CACHE", str(tmp_path / "file"))
    assert len(CachedEngine(Counting())(IMAGES).patches) == 3
    assert len(CachedEngine(Counting(), tmp_path / "gone")(IMAGES).patches) == 3
    assert ["EGOTSR_CACHE" in message for message in caplog.messages] == [True, True]


def test_a_job_larger_than_the_cache_finds_its_first_part_on_every_repeat(tmp_path, monkeypatch):
    monkeypatch.setenv("EGOTSR_CACHE", str(tmp_path))
    monkeypatch.setattr(cache, "MAX_BYTES", 3500)

    def run():
        features = FeatureCache(Counting())
        found = [key for key in "abcdefgh" if features.read(key)]
        for key in sorted(set("abcdefgh") - set(found)):
            features.write(key, {"values": np.zeros(1000, np.uint8)})
        return "".join(found)

    assert [run() for _ in range(4)] == ["", "abc", "abc", "abc"]


def test_trimming_keeps_the_features_last_used_and_all_other_files(tmp_path):
    for age, name in enumerate(["new.features", "used.features", "old.features", "notes.txt"]):
        (tmp_path / name).write_bytes(bytes(100))
        os.utime(tmp_path / name, (0, 1000 - age))
    trim(tmp_path, 250)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["new.features", "notes.txt", "used.features"]
