"""Folders of numbered pictures: plain ones, and Unitree's episodes, which have a `data.json`."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from egotsr_ros.core import SourceError
from egotsr_ros.data.images import read_image
from egotsr_ros.data.sources import video
from egotsr_ros.data.sources.cameras import names_camera, names_depth, names_pictures
from egotsr_ros.data.sources.files import inside, metadata
from egotsr_ros.data.sources.frame_names import Series, split_series
from egotsr_ros.data.sources.indexed import IndexedTrack, Reader
from egotsr_ros.data.sources.recording import Entry, Recording, Track, attempt
from egotsr_ros.data.sources.selection import Selection, choose_fps

SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff")
CAMERA = "frames"
"""The name of a camera that neither its files nor its folder name."""
USUAL_FPS = 30.0
_LONGEST_GAP = 10
"""In lengths of the series. A file that lies further from the others is a stray."""
_UNITREE_INDEX, _UNITREE_FRAMES = "data.json", "colors"

Cameras = Mapping[str, Series]


def find_unitree(path: Path, selection: Selection) -> list[Entry] | None:
    """Claim an episode's folder, unless it holds a video."""
    index = path / _UNITREE_INDEX
    if not index.is_file() or any(file.suffix.lower() in video.SUFFIXES for file in path.iterdir()):
        return None
    if not (path / _UNITREE_FRAMES).is_dir():
        with index.open("rb") as file:
            if f'"{_UNITREE_FRAMES}/'.encode() not in file.read(2**16):
                return None
    return [Entry("", path, partial(_load_unitree, path, selection), untimed=True)]


def find_plain(path: Path, selection: Selection) -> tuple[list[Entry], set[str]]:
    """Return the recordings that a folder's pictures, or its cameras' folders, are; and what they take up."""
    found = {} if names_depth(path.name) else _series_in(path, Path()) or _in_camera_folders(path, Path())
    episodes = {"": found} if found else {}
    if len(found) > 1 and not all(names_pictures(label) for label in found):
        episodes = {label: {CAMERA: series} for label, series in found.items()}
    note = ""
    if names_camera(path.parent.name) and not names_pictures(path.name):
        note = "episodes lie in folders that are named for cameras: give one camera's, or each counts again"
    entries = [
        Entry(name, path, partial(_load, path, cameras, selection, note=note), untimed=True, doubtful=True)
        for name, cameras in episodes.items()
    ]
    return entries, {file.partition("/")[0] for series in found.values() for file in series.files}


def _series_in(root: Path, folder: Path) -> dict[str, Series]:
    names = (file.name for file in (root / folder).iterdir() if file.suffix.lower() in SUFFIXES)
    found = split_series([str(folder / name) for name in names if name[0] != "." and not names_depth(name)])
    return {label or CAMERA: series for label, series in found.items()}


def _in_camera_folders(root: Path, parent: Path) -> dict[str, Series]:
    """Names such as `images0` and `images1` could be takes too, so those must be about as long."""
    names = [one.name for one in (root / parent).glob("[!.]*") if one.is_dir()]
    folders = {}
    for name in sorted(filter(names_pictures, names)):
        found = _series_in(root, parent / name) or _in_camera_folders(root, parent / name)
        if found and (len(found) == 1 or all(map(names_pictures, found))):
            folders[name] = found
    if len(folders) == 1 and len(only := next(iter(folders.values()))) > 1:
        return only
    cameras = {
        f"{name}/{label}" if len(found) > 1 else name: series
        for name, found in folders.items()
        for label, series in found.items()
    }
    lengths = [len(series.files) for series in cameras.values()]
    return cameras if all(map(names_camera, folders)) or min(lengths) >= 0.9 * max(lengths) else {}


def _load_unitree(folder: Path, selection: Selection) -> Recording:
    """Its recorder appends to the list `data`, so one that was killed leaves only the start whole."""
    index, facts = folder / _UNITREE_INDEX, {}
    with metadata(index):
        text = index.read_text("utf-8-sig", "replace")
        for whole in (re.split(r',\s*"data"\s*:', text)[0] + "}", text):
            with suppress(ValueError):
                facts = json.loads(whole)
        listed: dict[str, dict[float, str]] = defaultdict(dict)
        for position, step in enumerate(facts.get("data", ())):
            for camera, file in (step["colors"] or {}).items():
                listed[camera][float(step.get("idx", position))] = str(file)
        cameras = {name: Series(sorted(own), [own[at] for at in sorted(own)]) for name, own in listed.items()}
        fps, task = facts.get("info", {}).get("image", {}).get("fps"), facts.get("text", {}).get("goal")
        note = "" if cameras else f"{index} is cut off, damaged or empty: using those in {_UNITREE_FRAMES}/"
        cameras = cameras or _series_in(folder, Path(_UNITREE_FRAMES))
        return _load(folder, cameras, selection, fps, str(task or ""), note)


def _load(
    folder: Path, cameras: Cameras, selection: Selection, fps: Any = None, task: str = "", note: str = ""
) -> Recording:
    """A missing number is a gap in time. So that the cameras stay in step, they share their first."""
    if not cameras:
        raise SourceError(f"{folder} holds no frames")
    longest = max(cameras.values(), key=lambda series: len(series.files))
    first = min(series.numbers[0] for series in cameras.values())
    steps = np.diff(np.unique(longest.numbers))
    step = float(np.median(steps)) if len(steps) else 1.0
    per_second, assumed = 1.0, ""
    if selection.fps or not longest.stamped:
        rate, assumed = choose_fps(selection, fps, USUAL_FPS, "folders of frames")
        per_second = rate * step

    def track(camera: str, series: Series) -> Track:
        for (before, one), (after, other) in pairwise(zip(series.numbers, series.files, strict=True)):
            if not 0 < after - before <= _LONGEST_GAP * step * len(series.files):
                fault = "have the same number" if after == before else "are too far apart for one recording"
                raise SourceError(f"{folder}: {one} and {other} {fault}: move the stray away")
        times = (np.array(series.numbers) - first) / per_second
        end = round(float(times[-1] + step / per_second), 6)
        return IndexedTrack(camera, times, np.array(series.files), partial(_readers, folder), end).measured()

    tracks = {camera: attempt(partial(track, camera, series)) for camera, series in cameras.items()}
    return Recording(tracks, task, notes=(assumed, note))


def _readers(folder: Path, files: NDArray[np.str_]) -> Iterator[Reader]:
    return (partial(read_image, inside(folder, str(file)), "frame") for file in files)
