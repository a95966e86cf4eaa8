"""Each quick way to a verdict, against the plain one: fp32, exact codes, nothing remembered."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from support.commands import egotsr

from egotsr_ros.assets import DEMO_EPISODE, DEMO_JUDGE
from egotsr_ros.core import State, Task
from egotsr_ros.data.sources import open_episodes
from egotsr_ros.models.checkpoint import load_checkpoint
from egotsr_ros.models.runtime import Runtime
from egotsr_ros.models.trained import load_untaught
from egotsr_ros.workflows.monitor import Monitor

CUDA = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
RUNTIMES = [
    pytest.param(Runtime("cpu"), id="cpu"),
    *(
        pytest.param(Runtime("cuda", name), id=f"cuda-{name}", marks=CUDA)
        for name in ("auto", "fp16", "fp32")
    ),
]


@pytest.fixture(scope="module")
def frames():
    return list(open_episodes([DEMO_EPISODE])[0].frames(3))


def odds(loaded, frames):
    looks = loaded.judge.encode([frame.image for frame in frames[::4]])
    pairs = [(look, rung) for look in looks for rung in loaded.ladders[0].frames[::2]]
    answers = loaded.judge.ask(loaded.card.tasks[0], pairs, looks)
    return np.array([*(verdict.log_odds for verdict in answers.verdicts), *answers.finished])


@pytest.fixture(scope="module")
def plain(frames):
    return odds(load_checkpoint(DEMO_JUDGE, Runtime("cpu", "fp32", scout=False), plain=True), frames)


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_the_quick_judge_gives_the_plain_verdicts_and_the_scout_its_curve(frames, plain, runtime):
    loaded = load_checkpoint(DEMO_JUDGE, runtime)
    quick = odds(loaded, frames)
    assert np.tanh(quick / 2) == pytest.approx(np.tanh(plain / 2), abs=0.2)
    assert (quick * plain > 0)[np.abs(plain) > 0.3].all()
    assert odds(loaded, frames).tolist() == quick.tolist()
    alone, both = (
        list(map(Monitor("", one).start(loaded.card.tasks[0]).update, frames))
        for one in (replace(loaded, scout=None), loaded)
    )
    assert np.mean([abs(a.completion - b.completion) for a, b in zip(alone, both, strict=True)]) < 0.02
    assert alone[-1].state is both[-1].state is State.DONE


@CUDA
@pytest.mark.parametrize("family", ["smolvlm", "qwen2_5_vl", "qwen3_vl"])
def test_each_family_gives_the_cpu_s_verdicts_on_a_gpu(tiny, frames, family):
    judges = (load_untaught(str(tiny(family)), Runtime(device, "fp32")) for device in ("cpu", "auto"))
    images = [frames[0].image, frames[-1].image]
    cpu, cuda = (judge.ask(Task("tidy"), [tuple(judge.encode(images))]).verdicts[0] for judge in judges)
    assert cuda.forward == pytest.approx(cpu.forward, abs=0.05)


def test_bench_reports_every_figure(capsys):
    assert egotsr("bench", "--seconds", 0.5, "--json") == 0
    figures = json.loads(capsys.readouterr().out)
    rates = figures["estimates_per_second"]
    assert rates.keys() == {"baseline", "floor", "judge", "with_scout", "scout"} and all(rates.values())
    for run in figures["runs"].values():
        assert 0 < run["age_p50"] <= run["age_p99"] and 0 < run["verdicts"] <= run["estimates"]
    assert figures["runs"]["judge"]["milliseconds"]["scout"] == 0 < figures["peak_gb"]


def test_bench_takes_an_untaught_model_and_refuses_nonsense(tiny, capsys):
    assert egotsr("bench", "--judge", tiny("qwen3_vl"), "--seconds", 0.2) == 0
    said = capsys.readouterr().out
    assert "stock transformers" in said and "scout" not in said
    assert egotsr("bench", "--seconds", "nan") == 2 and "--seconds" in capsys.readouterr().err
