"""What works where torch and the like are missing. `.ci/packaging` tries the real install."""

import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from support.scenes import child_env

from egotsr_ros.assets import DEMO_EPISODE, DEMO_JUDGE, DEMO_VLM
from egotsr_ros.core.errors import BEYOND_A_HEAD

WITHOUT = (
    f"import sys; sys.modules.update(dict.fromkeys({BEYOND_A_HEAD})); "
    "from egotsr_ros.cli.main import main; sys.exit(main())"
)


def egotsr(*words):
    command = [sys.executable, "-c", WITHOUT, *map(str, words)]
    return subprocess.run(command, env=child_env(), capture_output=True, text=True)


@pytest.mark.parametrize(
    ("command", "table"), [("replay", "progress"), ("score", "scores"), ("label", "labels")]
)
def test_a_head_follows_recordings(tmp_path, command, table):
    done = egotsr(command, DEMO_EPISODE, "--judge", DEMO_JUDGE, "--rate", 1, "--out", tmp_path / "out")
    assert done.returncode == 0 and "DONE" in (tmp_path / "out" / f"{table}.csv").read_text()


def test_bench_leaves_out_what_needs_torch():
    said = egotsr("bench", "--seconds", 0.2).stdout
    assert "ONNX Runtime" in said and "torch" not in said and "stock" not in said


@pytest.mark.parametrize(
    ("words", "package"),
    [
        (["replay", DEMO_EPISODE, "--judge", DEMO_VLM], "torch"),
        (["replay", DEMO_EPISODE, "--judge", DEMO_JUDGE, "--reference", DEMO_EPISODE], "torch"),
        (["replay", DEMO_EPISODE, "--judge", DEMO_JUDGE, "--precision", "bf16"], "torch"),
        (["replay", DEMO_EPISODE, "--judge", "http://127.0.0.1:9/v1"], "openai"),
        (["teach", DEMO_EPISODE.parent], "torch"),
    ],
)
def test_what_needs_more_says_what_to_install_and_writes_nothing(tmp_path, words, package):
    done = egotsr(*words, "--task", "put the toys in the bin", "--out", tmp_path / "out")
    last = done.stderr.splitlines()[-1]
    assert done.returncode == 2 and package in last and "install" in last and not list(tmp_path.iterdir())


def test_a_mistyped_device_is_not_put_down_to_the_install(tmp_path):
    done = egotsr("replay", DEMO_EPISODE, "--judge", DEMO_JUDGE, "--device", "gpu", "--out", tmp_path / "out")
    assert "must be auto, cpu, cuda" in done.stderr


@pytest.mark.parametrize(("choice", "absent"), [("", ()), ("0", ()), ("1", BEYOND_A_HEAD)])
def test_pip_leaves_out_those_packages_only_when_asked(monkeypatch, choice, absent):
    given = {}
    monkeypatch.setattr("setuptools.setup", lambda **options: given.update(options))
    monkeypatch.setenv("EGOTSR_HEAD_ONLY", choice)
    runpy.run_path(str(Path(__file__).parents[2] / "setup.py"))
    wanted = " ".join(given["install_requires"])
    assert "onnxruntime" in wanted and tuple(name for name in BEYOND_A_HEAD if name not in wanted) == absent
