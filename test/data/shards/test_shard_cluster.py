import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from importlib.util import find_spec
from types import SimpleNamespace

import pytest
from support.scenes import child_env, contents, scene, scenes

from egotsr_ros.core import EgotsrError
from egotsr_ros.data.shards import ShardConfig, write_shards

CLUSTER = """
import sys, ray, ray._private.node
# Even with the dashboard and usage statistics off, this process asks cloud metadata servers where it is.
assert hasattr(ray._private.node.Node, "start_api_server")
ray._private.node.Node.start_api_server = lambda *args, **kwargs: None
context = ray.init(
    address="local", num_cpus=2, num_gpus=0, include_dashboard=False, object_store_memory=80 * 2**20,
    resources={"TPU": 0}, _temp_dir=sys.argv[1], log_to_driver=False,
)
print(context.address_info["gcs_address"], flush=True)
sys.stdin.read()
"""

DRIVER = """
import os, sys
from support.scenes import scene, scenes
from egotsr_ros.data.shards import write_shards
episodes = [*scenes(3), scene("corrupt", fault="corrupt"), scene("watched", gate=sys.argv[3])]
write_shards(episodes, sys.argv[1], ray=sys.argv[2])
print(os.getpid())
"""


def test_a_cluster_writes_the_same_bytes(tmp_path):
    if not find_spec("ray"):
        pytest.skip("needs the extra 'ray'")
    # Without multi-machine support, Ray stays on loopback and seeks no route to the outside.
    env = child_env(RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_USAGE_STATS_ENABLED="0", HOME=str(tmp_path))
    pipes = {"stdout": subprocess.PIPE, "text": True, "env": env}
    with ExitStack() as stack:
        for _ in range(2):  # Ray's own start-up times out now and then.
            sockets = stack.enter_context(tempfile.TemporaryDirectory())  # A socket's path must be short.
            cluster = subprocess.Popen(
                [sys.executable, "-c", CLUSTER, sockets], stdin=subprocess.PIPE, **pipes
            )
            if address := stack.enter_context(cluster).stdout.readline().strip():
                break
        assert address.startswith("127.0.0.1:")
        command = [sys.executable, "-c", DRIVER, tmp_path / "ray", address, tmp_path]
        driver = subprocess.run(command, check=True, timeout=240, **pipes).stdout.split()[-1]
    (worker,) = tmp_path.glob("*.pid")
    assert worker.stem != driver

    episodes = [*scenes(3), scene("corrupt", fault="corrupt"), scene("watched")]
    write_shards(episodes, tmp_path / "local", ShardConfig(workers=1))
    assert contents(tmp_path / "ray") == contents(tmp_path / "local")


def test_a_missing_extra_names_its_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(EgotsrError, match=r"pip install '\.\[ray\]'"):
        write_shards(scenes(1), tmp_path / "out", ray="127.0.0.1:6379")
    assert list(tmp_path.iterdir()) == []


def test_an_address_where_nothing_listens_is_refused_before_ray_tries_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", SimpleNamespace(is_initialized=lambda: False))
    with socket.socket() as closed, pytest.raises(EgotsrError, match=r"cannot join.*refused"):
        closed.bind(("127.0.0.1", 0))
        write_shards(scenes(1), tmp_path / "out", ray=f"127.0.0.1:{closed.getsockname()[1]}")
