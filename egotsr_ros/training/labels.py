"""Sets the completion that judges are trained on and held against.

A shard's completion runs evenly to the last motion. Without subtasks that is too late, since the robot
usually moves on after it has finished. So the end is put at the scene's last big change.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from egotsr_ros.data.images import decode_image
from egotsr_ros.data.motion import thumbnail
from egotsr_ros.data.shards import EpisodeRecord, ShardSet
from egotsr_ros.training.episodes import CameraEpisode, retreat, spread, unfinished_by
from egotsr_ros.training.head_recipe import RECIPE

Descriptors = Mapping[int, NDArray[np.float32]]
"""A vector for each of an episode's frames, or for some, by the frame's index."""


def labelled(episode: CameraEpisode, descriptors: Descriptors) -> CameraEpisode:
    """Return the episode with the labels that a head is calibrated against. A second call changes nothing."""
    if episode.failed or episode.end is not None:
        return episode
    record = episode.record
    end = _last_change(record, {at: descriptors[at] for at in useful_frames(record) if at in descriptors})
    if end is None:
        return episode
    completion = finish_at(record, np.array(record.completion, np.float32), end)
    return replace(episode, record=replace(record, completion=tuple(completion.tolist())), end=end)


def finish_at(record: EpisodeRecord, completion: NDArray[np.float32], end: int) -> NDArray[np.float32]:
    """Return 1 from the frame `end`, and nearly 1 just before it: the tracker would doubt a jump."""
    nearly = np.float32(1 - unfinished_by(record))
    stretched: NDArray[np.float32] = completion * nearly / np.clip(completion[end], nearly / 2, nearly)
    stretched[end:] = 1
    return stretched


def useful_frames(record: EpisodeRecord) -> list[int]:
    """Return the active span, and a few frames from each idle end."""
    before = spread(range(record.first + 1), RECIPE.idle_frames // 2 + 1)
    after = spread(range(record.last, len(record.times)), RECIPE.idle_frames + 1)
    return sorted({*range(record.first, record.last + 1), *before, *after})


def completion_to_last_change(shards: ShardSet, record: EpisodeRecord) -> NDArray[np.float64]:
    """Return the labels for a judge that compares frames. It has no backbone, so thumbnails serve."""
    completion = np.array(record.completion)
    if record.subtasks:
        return completion
    frames, jpegs = range(retreat(record), len(completion)), list(shards.jpegs(record))
    end = _last_change(record, {at: thumbnail(decode_image(jpegs[at])).ravel() for at in frames})
    return completion if end is None or not completion[end] else np.minimum(completion / completion[end], 1)


def _last_change(record: EpisodeRecord, descriptors: Descriptors) -> int | None:
    """Return the frame that best splits an episode's last seconds into two runs of like frames.

    There is none if subtasks say where it ends, or if it is too brief.
    """
    begin = retreat(record)
    late = [frame for frame in descriptors if frame >= begin]
    splits = range(1, sum(frame <= record.last for frame in late))
    if record.subtasks or not splits:
        return None
    rows = np.stack([descriptors[frame] for frame in late])
    return late[min(splits, key=lambda at: _scatter(rows[:at]) + _scatter(rows[at:]))]


def _scatter(rows: NDArray[np.float32]) -> float:
    return float(np.square(rows - rows.mean(0)).sum())
