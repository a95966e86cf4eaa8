"""Makes a task's ladders, scenes and landmarks from demonstrations, for a judge that compares frames."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from egotsr_ros.core import Image, Task
from egotsr_ros.data.images import decode_image
from egotsr_ros.judges.base import Features, Model, Profile
from egotsr_ros.judges.ladder import Ladder
from egotsr_ros.judges.landmarks import Vectors
from egotsr_ros.judges.lerobot.judge import WindowJudge
from egotsr_ros.judges.patch_reader import PatchReader, See
from egotsr_ros.judges.scenes import Scenes, fit_scenes
from egotsr_ros.training.augment import augment
from egotsr_ros.training.episodes import CameraEpisode, at_most, sample_pictures, usual_pace
from egotsr_ros.training.labels import completion_to_last_change
from egotsr_ros.training.landmarks import Pictures, Shown, fit_landmarks

RUNGS = tuple(tenth / 10 for tenth in range(11))
LADDER_EPISODES = 5
SCENE_EPISODES, SCENE_FRAMES, LANDMARK_EPISODES = 12, 144, 8
"""For each task and camera."""


def ladder_profile(
    judge: Model,
    task: Task,
    rungs: Sequence[CameraEpisode],
    scenes: Sequence[CameraEpisode],
    frames: int = SCENE_FRAMES,
) -> Profile:
    """Return an uncalibrated profile: ladders from `rungs`, scenes from `frames` of `scenes`."""
    cameras = [0] if isinstance(judge, WindowJudge) else sorted({episode.camera for episode in rungs})
    return Profile(
        task,
        usual_pace([episode for episode in rungs if not episode.camera]),
        tuple(
            _scenes(judge, [episode for episode in scenes if episode.camera == camera], frames)
            for camera in cameras
        ),
        tuple(
            _ladder(judge, task, [episode for episode in rungs if episode.camera == camera])
            for camera in cameras
        ),
    )


def with_landmarks(
    profile: Profile, judge: Model, episodes: Sequence[CameraEpisode], backbone: See | None
) -> Profile:
    """Add the landmarks that these successes show: in the judge's own patches, or else the `backbone`'s."""
    reader = PatchReader.fit(backbone, sample_pictures(episodes)) if backbone else None
    see = reader or (lambda image: judge.encode([image])[0].patches)
    cameras = (
        [episode for episode in episodes if episode.camera == one]
        for one in sorted({t.camera for t in episodes})
    )
    landmarks = fit_landmarks(
        [_shown(see, episode) for own in cameras for episode in at_most(own, LANDMARK_EPISODES)]
    )
    return replace(profile, landmarks=landmarks, reader=reader)


def _shown(see: Callable[[Image], Vectors], episode: CameraEpisode) -> Shown:
    """Only the frames that are asked for are encoded."""
    jpegs = list(episode.shards.jpegs(episode.record))
    completion = completion_to_last_change(episode.shards, episode.record)
    rng = np.random.default_rng(list(os.fsencode(episode.name)))

    @cache
    def patches(frame: int, varied: bool = False) -> Vectors:
        image = decode_image(jpegs[frame])
        return see(augment(image, rng) if varied else image)

    return Shown(
        episode.camera, Pictures(completion, patches), Pictures(completion, lambda at: patches(at, True))
    )


def _ladder(judge: Model, task: Task, episodes: Sequence[CameraEpisode]) -> Ladder:
    """Each episode offers a frame for each rung. They differ in pace, so the judge picks the middle one."""
    episodes = at_most(episodes, LADDER_EPISODES)
    if isinstance(judge, WindowJudge):
        return judge.ladder(task, RUNGS, ((one.shards.images(one.record), _rungs(one)) for one in episodes))
    offers = [judge.encode(_images(episode, _rungs(episode))) for episode in episodes]
    chosen: list[Features] = []
    for rung, (first, *others) in enumerate(zip(*offers, strict=True)):
        verdicts = judge.ask(task, [(other, first) for other in others]).verdicts if others else ()
        order = np.argsort([0.0, *(verdict.log_odds for verdict in verdicts)], kind="stable")
        chosen.append([first, *others][order[(len(others) + rung % 2) // 2]])
    return Ladder(RUNGS, tuple(chosen))


def _rungs(episode: CameraEpisode) -> list[int]:
    done = np.array(episode.record.completion)
    return [*(int(np.abs(done - rung).argmin()) for rung in RUNGS[:-1]), len(done) - 1]


def _scenes(judge: Model, episodes: Sequence[CameraEpisode], frames: int) -> Scenes:
    """Every second frame is augmented, so that other light or a nudged camera is still familiar."""
    rng, episodes, descriptors = np.random.default_rng(0), at_most(episodes, SCENE_EPISODES), []
    for episode in episodes:
        images = _images(episode, at_most(range(len(episode.record.times)), frames // len(episodes)))
        images[1::2] = [augment(image, rng) for image in images[1::2]]
        descriptors.append(np.stack([frame.descriptor for frame in judge.encode(images)]))
    return fit_scenes(descriptors)


def _images(episode: CameraEpisode, frames: Sequence[int]) -> list[Image]:
    jpegs = list(episode.shards.jpegs(episode.record))
    return [decode_image(jpegs[frame]) for frame in frames]
