from collections import Counter

import pytest
from support.scenes import scene, scenes

from egotsr_ros.core import Outcome
from egotsr_ros.data.shards import ShardConfig
from egotsr_ros.data.shards.splits import assign_splits


@pytest.mark.parametrize(
    ("count", "validation", "test", "expected"),
    [
        (1, 0.1, 0.1, (1, 0, 0)),
        (2, 0.15, 0, (2, 0, 0)),
        (3, 0.15, 0, (2, 1, 0)),
        (3, 0.1, 0.1, (1, 1, 1)),
        (24, 0.15, 0, (20, 4, 0)),
        (10, 0, 0, (10, 0, 0)),
        (4, 0.5, 0.49, (1, 2, 1)),
        (100, 0.1, 0.2, (70, 10, 20)),
    ],
)
def test_sizes(count, validation, test, expected):
    sizes = Counter(assign_splits(scenes(count), ShardConfig(validation=validation, test=test)).values())
    assert (sizes["train"], sizes["validation"], sizes["test"]) == expected


def test_the_seed_decides_and_the_order_does_not():
    episodes = scenes(30)
    splits = assign_splits(episodes, ShardConfig())
    assert splits == assign_splits(episodes[::-1], ShardConfig())
    assert splits != assign_splits(episodes, ShardConfig(seed=1))


@pytest.mark.parametrize("seed", range(5))
def test_each_task_gives_its_share_and_stays_in_training(seed):
    tasks = ["common"] * 40 + ["rare"] * 10 + ["once"]
    episodes = [scene(f"{task} {number}", task=task) for number, task in enumerate(tasks)]
    splits = assign_splits(episodes, ShardConfig(validation=0.2, test=0.2, seed=seed))
    for split in ("validation", "test"):
        assert Counter(name.split()[0] for name in splits if splits[name] == split) == {
            "common": 8,
            "rare": 2,
        }


@pytest.mark.parametrize("seed", range(5))
def test_every_split_has_a_success_among_many_failures(seed):
    failures = [scene(f"failure {number}", outcome=Outcome.FAILURE) for number in range(9)]
    splits = assign_splits(failures + scenes(3), ShardConfig(seed=seed))
    assert {splits[episode.name] for episode in scenes(3)} == {"train", "validation", "test"}
