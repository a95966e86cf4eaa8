import json

import numpy as np
import PIL.Image
import pytest
from support.scenes import contents, scene

from egotsr_ros.core import Outcome, Segment, SourceError
from egotsr_ros.data.shards import ShardConfig, export_json, write_shards

CONFIG = ShardConfig(workers=1, validation=0, test=0)


def prompt(task, long):
    return f"{task.instruction} {task.subtasks if long else ''}"


def test_the_json_has_the_authors_shape_and_the_right_answers(tmp_path):
    subtasks = (Segment("reach", 0, 4), Segment("push", 4, 10))
    episodes = [scene("../../up", task="推", subtasks=subtasks), scene("bad", outcome=Outcome.FAILURE)]
    shards = write_shards(episodes, tmp_path / "shards", CONFIG)
    out = tmp_path / "json"
    export_json(shards, out, prompt)

    used = {"train_short.json", "train_long.json"}
    for kind, text in {"short": "推 ", "long": "推 ('reach', 'push')"}.items():
        samples = json.loads((out / f"train_{kind}.json").read_text())
        assert len(samples) == sum(pair.kind == kind for pair in shards.pairs(shards.episodes()[0])) > 0
        for sample in samples:
            (message,) = sample["messages"]
            *images, question = message["content"]
            assert (message["role"], question) == ("user", {"type": "text", "text": text})
            pixels = [np.asarray(PIL.Image.open(out / image["image"])) for image in images]
            red1, red2 = (np.argmax(image[60, :, 0] > 200) for image in pixels)
            assert sample["target"] == {"closer to completion": "img1" if red1 > red2 else "img2"}
            used.update(image["image"] for image in images)
    assert set(contents(out)) == used
    assert sorted(path.name for path in tmp_path.iterdir()) == ["json", "shards"]


def test_an_episode_without_an_instruction_is_named(tmp_path):
    shards = write_shards([scene("mute", task="")], tmp_path / "shards", CONFIG)
    with pytest.raises(SourceError, match=r"mute has no instruction.*--task"):
        export_json(shards, tmp_path / "json", prompt)
