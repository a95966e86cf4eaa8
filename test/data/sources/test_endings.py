import numpy as np
import pytest
from support.recordings import number_of, numbered, write_bag, write_video

from egotsr_ros.data.sources import Selection, open_episodes
from egotsr_ros.data.sources.endings import held


@pytest.mark.parametrize(("write", "name"), [(write_video, "a.mp4"), (write_bag, "bag")])
@pytest.mark.parametrize(
    ("fps", "rate", "sampled"), [(1, 0.25, [0, 4]), (6, 2, [0, 3, 6]), (4, 1, [0, 4]), (1, None, [*range(7)])]
)
def test_the_very_last_frame_is_held_whatever_the_sampling(tmp_path, write, name, fps, rate, sampled):
    (episode,) = open_episodes(write(tmp_path / name, numbered(7), fps))
    frames = list(held(episode).frames(rate))
    numbers = [number_of(frame.image) for frame in frames]
    assert numbers[: len(sampled)] == sampled and set(numbers[len(sampled) :]) == {6}
    assert frames[-1].time - frames[len(sampled) - 1].time >= 2


@pytest.mark.parametrize("asked", [{"turn": "90"}, {"turn": "180"}, {"turn": "flip"}, {"channels": "bgr"}])
def test_the_held_frame_is_turned_and_coloured_like_the_others(tmp_path, asked):
    images = np.random.default_rng(0).integers(0, 256, (7, 48, 64, 3), np.uint8)
    (episode,) = open_episodes(write_video(tmp_path / "a.mp4", images, 4), Selection(**asked))
    *_, shown = held(episode).frames(1)
    *_, last = episode.frames()
    assert np.array_equal(shown.image, last.image)
