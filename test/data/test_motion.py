import io

import numpy as np
import pytest
from support.scenes import crossing, picture

from egotsr_ros.data.images import decode_image, encode_jpeg
from egotsr_ros.data.motion import MotionFinder

DISTURBANCES = {
    "clean": lambda image, rng: image,
    "sensor noise": lambda image, rng: image + rng.normal(0, 12, image.shape),
    "exposure flicker": lambda image, rng: image * rng.uniform(0.96, 1.04),
    "compression flicker": lambda image, rng: decode_image(
        encode_jpeg(image, None, int(rng.choice([25, 90])))
    ),
}


def motion(images):
    finder = MotionFinder(io.BytesIO())
    for image in images:
        finder.add(np.clip(image, 0, 255).astype(np.uint8))
    return finder.finish()


@pytest.mark.parametrize("name", DISTURBANCES)
def test_idle_ends_are_found(name):
    rng = np.random.default_rng(0)
    found = motion(DISTURBANCES[name](picture(position), rng) for position in crossing(7, 20, 9))
    assert (found.first, found.last) == (7, 27)


@pytest.mark.parametrize("name", DISTURBANCES)
def test_a_still_scene_has_no_motion(name):
    rng = np.random.default_rng(0)
    assert motion(DISTURBANCES[name](picture(0.5), rng) for _ in range(60)) is None


def test_an_episode_that_never_rests_is_not_trimmed():
    found = motion(map(picture, crossing(0, 20, 0)))
    assert (found.first, found.last) == (0, 20)


def test_a_small_object_counts():
    found = motion(picture(position, side=8) for position in crossing(5, 20, 5))
    assert (found.first, found.last) == (5, 25)


def test_an_end_that_looks_like_the_start_is_kept():
    found = motion(map(picture, crossing(3, 10, 0) + crossing(3, 10, 0)[::-1]))
    assert (found.first, found.last) == (3, 24)


@pytest.mark.parametrize("glitch", [0, 1, 3, -1])
def test_one_dark_frame_is_not_motion(glitch):
    images = [picture(position) for position in crossing(7, 20, 9)]
    images[glitch] = images[glitch] * 0
    found = motion(images)
    assert (found.first, found.last) == (7, 27)


def test_a_pause_is_one_pose():
    found = motion(map(picture, [0, 0.1, 0.2, 0.2, 0.2, 0.3, 0.4]))
    assert found.poses == [0, 1, 2, 2, 2, 3, 4]
