import json
import shutil
import tarfile
from pathlib import Path

import pytest

from egotsr_ros.core import Outcome, SourceError
from egotsr_ros.data.pairs import Pair
from egotsr_ros.data.shards import ShardSet, Skipped

VERSION_1 = Path(__file__).parent / "version1"
"""Written by the first release from `support.scenes`. Never regenerate it."""


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(VERSION_1, tmp_path / "shards")


def edit(folder, change):
    manifest = json.loads((folder / "manifest.json").read_text())
    change(manifest)
    (folder / "manifest.json").write_text(json.dumps(manifest))


def read_all(folder):
    shards = ShardSet.open(folder)
    return [(shards.images(record), shards.pairs(record)) for record in shards.episodes("all")]


def test_version_1_opens():
    shards = ShardSet.open(VERSION_1)
    good, failed = shards.episodes("train")
    assert (good.name, good.task, good.subtasks) == ("good", "push the block", ("reach", "push"))
    assert (good.first, good.last, good.times[3]) == (1, 7, 1.0)
    assert good.completion == pytest.approx([0, 0, 1 / 4, 1 / 2, 5 / 8, 3 / 4, 7 / 8, 1, 1], abs=1e-5)
    assert good.subtask_index == (0, 0, 0, 1, 1, 1, 1, 1, 1)
    assert Pair(3, 7, "img2", "short", "1-4") in shards.pairs(good)
    images = shards.images(good)
    assert [image.shape for image in images] == [(24, 32, 3)] * 9
    assert images[0][12, 1, 0] > 170 > images[-1][12, 1, 0]
    assert (failed.outcome, shards.pairs(failed)) == (Outcome.FAILURE, [])
    assert shards.skipped == (Skipped("broken", "clip.mp4 is cut short"),)
    assert shards.episodes("test") == []


def test_a_newer_version_is_refused(folder):
    edit(folder, lambda manifest: manifest.update(version=2, shards=None))
    with pytest.raises(SourceError, match=r"version 2.*upgrade"):
        ShardSet.open(folder)


@pytest.mark.parametrize("text", [None, "", "[]", "{}", '{"format": "egotsr-shards", "version": 1}'])
def test_a_folder_without_a_sound_manifest_is_refused(tmp_path, text):
    if text is not None:
        (tmp_path / "manifest.json").write_text(text)
    with pytest.raises(SourceError, match=r"egotsr shard|damaged"):
        ShardSet.open(tmp_path)


def test_a_manifest_without_its_counts_is_refused(folder):
    edit(folder, lambda manifest: manifest["shards"][0]["episodes"][0].pop("frames"))
    with pytest.raises(SourceError, match="lacks 'frames'"):
        ShardSet.open(folder)


@pytest.mark.parametrize("name", ["../outside.tar", "{}/outside.tar", "link.tar", ".."])
def test_a_manifest_cannot_point_outside_its_folder(folder, name):
    shutil.copy(folder / "train-000000.tar", folder.parent / "outside.tar")
    (folder / "link.tar").symlink_to(folder.parent / "outside.tar")
    edit(folder, lambda manifest: manifest["shards"][0].update(file=name.format(folder.parent)))
    with pytest.raises(SourceError, match="outside its folder"):
        ShardSet.open(folder)


def test_a_link_inside_a_shard_is_not_followed(folder):
    with tarfile.open(folder / "train-000000.tar", "w") as tar:
        link = tarfile.TarInfo("00000000.json")
        link.type, link.linkname = tarfile.SYMTYPE, "../manifest.json"
        tar.addfile(link)
    with pytest.raises(SourceError, match=r"lacks the file 00000000\.json"):
        read_all(folder)


@pytest.mark.parametrize("size", [None, 0, 700, 5120, 15000])
def test_a_missing_or_cut_shard_is_named(folder, size):
    shard = folder / "train-000000.tar"
    if size is None:
        shard.unlink()
    else:
        shard.write_bytes(shard.read_bytes()[:size])
    with pytest.raises(SourceError, match=r"train-000000\.tar is (missing|damaged)"):
        read_all(folder)


def test_an_unknown_split_lists_the_splits():
    with pytest.raises(SourceError, match="train, validation, test or all"):
        ShardSet.open(VERSION_1).episodes("val")
