import json

import numpy as np
import pytest
import transformers
from support.commands import egotsr
from support.scenes import picture
from support.server import position

from egotsr_ros.core import Answers, Verdict
from egotsr_ros.data.clouds import Intrinsics, back_project

CLOUDS = []


class Spatial:
    def encode(self, images, clouds):
        CLOUDS.extend(clouds)
        return list(map(position, images))

    def ask(self, task, pairs=(), finished=()):
        return Answers(tuple(Verdict(a - b, a - b) for a, b in pairs), ())


@pytest.fixture(scope="module")
def depth(tmp_path_factory):
    folder = tmp_path_factory.mktemp("depth")
    backbone = transformers.Dinov2Config(
        hidden_size=16,
        num_hidden_layers=4,
        num_attention_heads=2,
        out_indices=[1, 2, 3, 4],
        reshape_hidden_states=False,
    )
    config = transformers.DepthAnythingConfig(
        backbone_config=backbone,
        reassemble_hidden_size=16,
        neck_hidden_sizes=[4] * 4,
        fusion_hidden_size=8,
        depth_estimation_type="metric",
        max_depth=4,
    )
    transformers.DepthAnythingForDepthEstimation(config).save_pretrained(folder)
    processor = {"image_processor_type": "DPTImageProcessor", "size": {"height": 56, "width": 56}}
    (folder / "preprocessor_config.json").write_text(json.dumps(processor))
    return folder


def test_an_outside_judge_is_handed_a_cloud_for_each_frame(tmp_path, block_shards, depth):
    options = ["--depth", depth, "--intrinsics", "100,100,80,60,160,120", "--max-pairs", 3]
    assert (
        egotsr("eval", block_shards, "--judge", f"{__name__}:Spatial", *options, "--out", tmp_path / "out")
        == 0
    )
    assert json.loads((tmp_path / "out/metrics.json").read_text())["pairs"]["long"]["accuracy"] == 100
    assert CLOUDS[0].shape == (160 * 120,) and CLOUDS[0]["z"] == pytest.approx(2, abs=0.1)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--judge", "no_such_module:Judge"], "ModuleNotFoundError"),
        (["--judge", f"{__name__}:Spatial"], "clouds"),
        (["--judge", f"{__name__}:Spatial", "--depth", "model"], "--intrinsics"),
        (["--judge", f"{__name__}:Spatial", "--depth", "model", "--intrinsics", "1,2"], "six positive"),
    ],
)
def test_its_faults_are_one_message(tmp_path, block_shards, capsys, words, message):
    assert egotsr("eval", block_shards, *words, "--out", tmp_path / "out") == 2
    assert message in capsys.readouterr().err


def test_a_cloud_follows_the_intrinsics_at_any_picture_size():
    depth = np.full((120, 160), 2, np.float32)
    depth[0, 0] = 0
    cloud = back_project(picture(0), depth, Intrinsics(400, 200, 160.5, 120.5, 320, 240)).reshape(120, 160)
    assert cloud[60, 80].tolist()[:3] == (0, 0, 2) and np.isnan(cloud[0, 0]["x"])
    assert cloud[65, 10].tolist()[:3] == pytest.approx((-0.7, 0.1, 2))
    assert cloud["rgb"].view("<u4")[65, 10] == 0xFA1E1E
    offsets = {name: offset for name, (_, offset) in cloud.dtype.fields.items()}
    assert (offsets, cloud.itemsize) == ({"x": 0, "y": 4, "z": 8, "rgb": 12}, 16)
