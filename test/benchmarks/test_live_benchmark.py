import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest
from support.graph import Progress
from support.recordings import numbered, numbers, write_video

from egotsr_ros.data.sources import open_episodes

live = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "live.py")))


def test_the_bag_holds_the_episode(tmp_path):
    write_video(tmp_path / "clip.mp4", numbered(8), 4)
    live.write_bag(tmp_path / "bag", open_episodes([tmp_path / "clip.mp4"])[0])
    (episode,) = open_episodes([tmp_path / "bag"])
    assert numbers(episode) == list(range(8))
    assert [frame.time for frame in episode.frames()] == pytest.approx([n / 4 for n in range(8)])


def test_repeats_are_not_estimates_and_a_backlog_shows_in_the_trend():
    message = Progress(valid=True, state=Progress.ADVANCING)
    samples = [
        live.Sample(100.0 + n, 101.0 + 2 * n + repeat, message) for n in range(5) for repeat in (0, 0.5, 1)
    ]
    figures = live.summarize(samples, 5.0)
    assert (figures["estimates"], figures["estimates_per_second"]) == (5, 0.5)
    assert (figures["age_p50"], figures["age_trend"]) == (3.0, 1.0)
