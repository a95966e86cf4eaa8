"""Writes and reads a checkpoint's arrays. A checkpoint is JSON and safetensors: no pickle, no code."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from egotsr_ros.core import ModelError
from egotsr_ros.core.errors import first_line
from egotsr_ros.core.progress import no_ending
from egotsr_ros.judges.base import Features, Model, Profile
from egotsr_ros.judges.card import WEIGHTS_FILE, Card, TaskEntry, write_card
from egotsr_ros.judges.endings import StoredEnding
from egotsr_ros.judges.ladder import Ladder
from egotsr_ros.judges.landmarks import Landmarks
from egotsr_ros.judges.patch_reader import PatchReader, See
from egotsr_ros.judges.scenes import Scenes

Arrays = dict[str, NDArray[Any]]
Value = TypeVar("Value")
SIGNATURES = "signatures"
"""The array that describes the episodes that the judge learnt from."""
_MISFITS = (safetensors.SafetensorError, LookupError, TypeError, ValueError, AttributeError, RuntimeError)


def save_checkpoint(
    folder: Path, card: Card, arrays: Arrays, judge: Model | None = None, profiles: Sequence[Profile] = ()
) -> None:
    """Write the weights and signatures in `arrays`, and the `judge`'s profiles in place of any others."""
    arrays = {name: value for name, value in arrays.items() if not name.startswith("tasks.")}
    for index, profile in enumerate(profiles):
        for camera, scenes in enumerate(profile.scenes):
            arrays[f"tasks.{index}.{camera}.descriptors"] = scenes.descriptors.astype(np.float16)
            arrays[f"tasks.{index}.{camera}.reach"] = np.array([scenes.reach])
        for name, value in asdict(profile.landmarks).items() if profile.landmarks else ():
            if value is not None:
                arrays[f"tasks.{index}.landmarks.{name}"] = value.astype(np.float16)
        if profile.reader:
            arrays[f"tasks.{index}.basis"] = profile.reader.basis.astype(np.float16)
        for camera, ladder in enumerate(profile.ladders):
            assert judge
            for rung, frame in enumerate(ladder.frames):
                arrays[f"tasks.{index}.{camera}.rungs.{rung}"] = judge.store(frame.values)
    write_arrays(folder / WEIGHTS_FILE, arrays)
    entries = (
        TaskEntry(
            p.task,
            p.config,
            tuple(one.completions for one in p.ladders),
            p.aliases,
            tested=p.tested,
            stages=p.stages,
        )
        for p in profiles
    )
    write_card(folder, replace(card, entries=tuple(entries)))


def dump_arrays(arrays: Arrays) -> bytes:
    """Return the arrays' safetensors file."""
    return safetensors.numpy.save({name: np.ascontiguousarray(one) for name, one in arrays.items()})


def write_arrays(path: Path, arrays: Arrays) -> None:
    """Write a safetensors file as bytes, so that it gets the permissions of any other."""
    path.write_bytes(dump_arrays(arrays))


@contextmanager
def read_arrays(path: Path, base: str) -> Iterator[Arrays]:
    """Yield a file's arrays. An error in using them means that they do not fit the model `base`."""
    try:
        yield safetensors.numpy.load_file(path)
    except _MISFITS as error:
        raise ModelError(
            f"{path} is damaged or does not fit {base}: {first_line(error)}. Copy the whole checkpoint again"
        ) from error


def read_profiles(
    card: Card, arrays: Arrays, judge: Model, backbone: Callable[[], See], folder: Path | None = None
) -> tuple[Profile, ...]:
    """Return the profile of each of the card's tasks. `backbone` is called for those with a `PatchReader`."""
    profiles = []
    for index, entry in enumerate(card.entries):
        cameras = [group(arrays, f"tasks.{index}.{camera}.") for camera in range(len(entry.rungs) or 1)]
        scenes = tuple(Scenes(one["descriptors"].astype(np.float32), one["reach"].item()) for one in cameras)
        ladders = []
        for rungs, stored in zip(entry.rungs, cameras, strict=False):
            values = (judge.restore(stored[f"rungs.{rung}"]) for rung in range(len(rungs)))
            ladders.append(Ladder(rungs, tuple(Features(one, np.empty(0, np.float32)) for one in values)))
        saved = {
            name: one.astype(np.float32) for name, one in group(arrays, f"tasks.{index}.landmarks.").items()
        }
        landmarks = Landmarks(**saved) if saved else None
        basis = arrays.get(f"tasks.{index}.basis")
        reader = None if basis is None else PatchReader(backbone(), basis.astype(np.float32))
        own = scenes, tuple(ladders), landmarks, entry.aliases, reader, entry.tested, entry.stages
        ending = StoredEnding(folder, card, entry.task.instruction) if folder else no_ending
        profiles.append(Profile(entry.task, entry.config, *own, ending))
    return tuple(profiles)


def group(arrays: Mapping[str, Value], prefix: str) -> dict[str, Value]:
    """Return the arrays whose names start with `prefix`, without it."""
    return {name.removeprefix(prefix): value for name, value in arrays.items() if name.startswith(prefix)}
