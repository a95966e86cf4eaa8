import socket
import subprocess
import sys
from types import SimpleNamespace

import pytest
from support.cluster import cluster
from support.scenes import contents, scene, scenes

from egotsr_ros.core import EgotsrError
from egotsr_ros.data.shards import ShardConfig, write_shards

DRIVER = """
import os, sys
from support.scenes import scene, scenes
from egotsr_ros.data.shards import write_shards
episodes = [*scenes(3), scene("corrupt", fault="corrupt"), scene("watched", gate=sys.argv[3])]
write_shards(episodes, sys.argv[1], ray=sys.argv[2])
print(os.getpid())
"""


def test_a_cluster_writes_the_same_bytes(tmp_path):
    with cluster(tmp_path) as (address, env):
        command = [sys.executable, "-c", DRIVER, tmp_path / "ray", address, tmp_path]
        driver = subprocess.check_output(command, timeout=240, text=True, env=env).split()[-1]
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
