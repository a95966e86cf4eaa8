import pytest
from support.graph import Image
from support.recordings import numbered, write_video

from egotsr_ros.nodes.messages import seconds
from egotsr_ros.nodes.startup.paced_player import LEAD, PacedPlayer


def test_it_plays_only_so_far_past_the_judge_and_repeats_a_frame_that_may_have_been_missed(graph, tmp_path):
    frames = graph.collect(Image, "camera/image_raw")
    player = graph.add(PacedPlayer, 1000.0, bag=str(write_video(tmp_path / "clip.mp4", numbered(8), 4)))

    def times():
        return [seconds(frame.header.stamp) - 1000 for frame in frames]

    graph.until(lambda: len(frames) > 1)
    assert 0 <= times()[0] < times()[1] < 0.01
    player.hear(0.0)
    graph.until(lambda: times()[-1] > LEAD + 1e-5)
    assert times()[-1] == pytest.approx(LEAD, abs=0.01) and not player.finished
    player.hear(1.5)
    graph.until(lambda: times()[-1] > 1.75 + 1e-5)
    assert not player.finished and player.waited > 1
    player.hear(1.75)
    graph.until(lambda: player.finished)
