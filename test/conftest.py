import os
from functools import cache
from pathlib import Path

import pytest
from support.recipes import change_recipe

from egotsr_ros.nodes.startup.isolation import isolate

isolate()
os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"  # As Humble always does.
os.environ["EGOTSR_PLANNER"] = "none"  # No result may depend on whether that model is cached.

ON_DDS = (
    "test/nodes/",
    "test/test_contract.py",
    "test/cli/test_demo_command.py",
    "test/benchmarks/test_live",
    "test/benchmarks/test_soak",
)
SLOW = (
    *ON_DDS,
    "test/workflows/",
    "test/judges/test_checkpoint.py",
    "test/judges/test_damage.py",
    "test/judges/test_demo_judge.py",
    "test/judges/test_devices.py",
    "test/judges/test_stored.py",
    "test/benchmarks/test_sim.py",
    "test/data/shards/test_shard_cluster.py",
    "test/data/sources/test_real_recordings.py",
)


def pytest_addoption(parser):
    parser.addoption(
        "--quick", action="store_true", help="leave out what trains, loads real models or starts nodes"
    )


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """One worker runs a whole file, for its fixtures, and all that uses DDS, as two could draw one domain."""
    if config.getoption("quick"):
        config.hook.pytest_deselected(items=[item for item in items if item.nodeid.startswith(SLOW)])
        items[:] = [item for item in items if not item.nodeid.startswith(SLOW)]
    if config.pluginmanager.hasplugin("xdist"):
        for item in items:
            group = "dds" if item.nodeid.startswith(ON_DDS) else item.path.stem
            item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EGOTSR_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def test_data():
    """The folder of real recordings that EGOTSR_TEST_DATA names."""
    folder = os.environ.get("EGOTSR_TEST_DATA")
    if not folder:
        pytest.skip("EGOTSR_TEST_DATA names no folder of real recordings")
    return Path(folder)


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """Returns the folder of a family's tiny model."""
    from support.tiny import write_tiny

    return cache(lambda family: write_tiny(tmp_path_factory.mktemp(family), family))


@pytest.fixture(scope="session")
def tiny_base(tiny):
    return tiny("smolvlm")


@pytest.fixture(scope="module")
def tiny_backbone(tiny):
    """Has `teach` build on a tiny random DINOv2, which cannot tell a moved view from a moved block."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("egotsr_ros.workflows.teach.HEAD_BASE", str(tiny("dinov2")))
        change_recipe(patch, shift=0.02)
        yield


@pytest.fixture
def server(monkeypatch):
    from support.server import Server

    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with Server() as running:
        yield running


@pytest.fixture(scope="session")
def block_shards(tmp_path_factory):
    """Shards of a block that crosses a table in two subtasks, with reasoning text."""
    from support.scenes import write_block_shards

    return write_block_shards(tmp_path_factory.mktemp("block_shards") / "shards")
