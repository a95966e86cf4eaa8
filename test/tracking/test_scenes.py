import numpy as np

from egotsr_ros.tracking.scenes import fit_scenes


def test_varied_demonstrations_do_not_make_every_scene_familiar():
    """A wrist camera's episodes differ from each other almost as much as from another room."""
    rng = np.random.default_rng(0)

    def episode(spread):
        return rng.normal(0, spread, (40, 800)).astype(np.float32)

    scenes = fit_scenes([episode(0.11) for _ in range(5)])
    assert all(map(scenes.knows, episode(0.11))) and not any(map(scenes.knows, episode(0.18)))


def test_copies_of_one_episode_reach_as_far_as_it_does_alone():
    episode = np.random.default_rng(0).normal(size=(30, 64)).astype(np.float32)
    copies = fit_scenes([episode] * 5)
    assert copies.reach == fit_scenes([episode]).reach and copies.knows(episode[3] + 0.01)
