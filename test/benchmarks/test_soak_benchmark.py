import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest
from support.cards import write_weightless
from support.graph import Graph
from support.rig import Reader

from egotsr_ros.core import EgotsrError
from egotsr_ros.nodes.judge.node import JudgeNode
from egotsr_ros.nodes.planner import PlannerNode

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"


@pytest.fixture
def soak(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    return SimpleNamespace(**runpy.run_path(str(BENCHMARKS / "soak.py")))


def test_a_leak_shows_in_the_slope_and_warming_up_does_not(soak):
    samples = [(60.0 * minute, 1000.0 + minute if minute >= 6 else 100.0) for minute in range(31)]
    assert soak.memory_figures(samples) == {
        "rss_after_warm_up_mb": 1006.0,
        "rss_at_end_mb": 1030.0,
        "rss_slope_mb_per_hour": 60.0,
    }
    with pytest.raises(EgotsrError, match="too short"):
        soak.memory_figures(samples[:2])


def test_the_traffic_reaches_a_judge_and_what_returns_is_counted(soak, tmp_path):
    judge, reader = write_weightless(tmp_path / "judge"), Reader()
    with Graph() as graph:
        graph.namespace = "/egotsr"
        graph.add(PlannerNode, judge=judge)
        graph.add(JudgeNode, reader.load, judge=judge, image_topic=soak.TOPIC)
        traffic = soak.Traffic(graph.user)
        counts = traffic.counts
        graph.until(lambda: counts["valid_estimates"] > 5 and counts["overlays"])
        assert counts["estimates"] <= len(reader.frames) <= traffic.camera.sent
