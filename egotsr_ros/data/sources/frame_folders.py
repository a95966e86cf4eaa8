"""Folders of numbered pictures: plain ones, and Unitree's episodes, which have a `data.json`."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from egotsr_ros.core import SourceError
from egotsr_ros.data.images import read_image
from egotsr_ros.data.sources.cameras import names_camera, names_depth
from egotsr_ros.data.sources.files import inside, metadata
from egotsr_ros.data.sources.indexed import IndexedTrack, Reader
from egotsr_ros.data.sources.recording import Entry, Recording, attempt
from egotsr_ros.data.sources.selection import Selection, choose_fps

SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff")
CAMERA = "frames"
"""The name of a camera that neither its files nor its folder name."""
FEWEST = 5
"""Fewer numbered pictures are no recording."""
USUAL_FPS = 30.0
_MOST_CAMERAS = 8
_EPOCH = 1e9
"""A number from here on is the time since 1970, in seconds or a thousandth, millionth or billionth of one."""
_UNITREE_INDEX, _UNITREE_FRAMES = "data.json", "colors"

Pictures = Mapping[float, str]
"""By its number, each frame's path within the episode's folder."""


def find_unitree(path: Path, selection: Selection) -> list[Entry] | None:
    """Claim an episode's folder."""
    if not ((path / _UNITREE_INDEX).is_file() and (path / _UNITREE_FRAMES).is_dir()):
        return None
    return [Entry("", path, partial(_load_unitree, path, selection))]


def find_plain(path: Path, selection: Selection) -> tuple[Entry | None, set[str]]:
    """Return the recording that a folder's pictures, or its cameras' folders, are; and what it takes up."""
    cameras = _numbered(path, "") or _in_camera_folders(path)
    if not cameras or names_depth(path.name):
        return None, set()
    taken = {file.partition("/")[0] for pictures in cameras.values() for file in pictures.values()}
    return Entry("", path, partial(_load, path, cameras, selection), doubtful=True), taken


def _numbered(root: Path, folder: str) -> dict[str, Pictures]:
    """The number that varies most counts the frames, and the rest of a file's name is its camera's."""
    alike = defaultdict(list)
    for file in sorted((root / folder).iterdir()):
        if file.suffix.lower() in SUFFIXES and not file.name.startswith(".") and not names_depth(file.name):
            parts = re.split(r"([0-9]+(?:\.[0-9]+)?)", file.stem)
            alike[tuple(parts[::2])].append((parts, str(Path(folder, file.name))))
    cameras: dict[str, dict[float, str]] = defaultdict(dict)
    for texts, files in alike.items():
        counts = {at: len({parts[at] for parts, _ in files}) for at in range(1, 2 * len(texts) - 1, 2)}
        if counts:
            counter = max(counts, key=counts.__getitem__)
            moving = {
                counter,
                *(at for at, count in counts.items() if count > min(_MOST_CAMERAS, len(files) - 1)),
            }
            for parts, name in files:
                camera = "".join(part for at, part in enumerate(parts) if at not in moving).strip("_-. ")
                cameras[camera or CAMERA][float(parts[counter])] = name
    return {camera: pictures for camera, pictures in cameras.items() if len(pictures) >= FEWEST}


def _in_camera_folders(root: Path) -> dict[str, Pictures]:
    """Folders are one episode's cameras if they are named so, and about as long as each other."""
    folders = [one.name for one in root.iterdir() if one.is_dir() and not one.name.startswith(".")]
    cameras: dict[str, Pictures] = {}
    for folder in sorted(name for name in folders if names_camera(name) and not names_depth(name)):
        found = _numbered(root, folder)
        cameras |= {f"{folder}/{name}" if len(found) > 1 else folder: one for name, one in found.items()}
    lengths = [len(pictures) for pictures in cameras.values()]
    return cameras if lengths and min(lengths) >= 0.9 * max(lengths) else {}


def _load_unitree(folder: Path, selection: Selection) -> Recording:
    """Its recorder appends to the list `data`, so one that was killed leaves only the start whole."""
    index = folder / _UNITREE_INDEX
    with metadata(index):
        text = index.read_text("utf-8-sig", "replace")
        try:
            facts = json.loads(text)
        except ValueError:
            facts = json.loads(re.split(r',\s*"data"\s*:', text)[0] + "}")
        cameras: dict[str, Any] = defaultdict(dict)
        for position, step in enumerate(facts.get("data", ())):
            for camera, file in (step["colors"] or {}).items():
                cameras[camera][float(step.get("idx", position))] = str(file)
        fps, task = facts.get("info", {}).get("image", {}).get("fps"), facts.get("text", {}).get("goal")
        note = "" if cameras else f"{index} is cut off or lists no frames: using those in {_UNITREE_FRAMES}/"
        return _load(
            folder, cameras or _numbered(folder, _UNITREE_FRAMES), selection, fps, str(task or ""), note
        )


def _load(
    folder: Path,
    cameras: Mapping[str, Pictures],
    selection: Selection,
    fps: Any = None,
    task: str = "",
    note: str = "",
) -> Recording:
    """A missing number is a gap in time. So that the cameras stay in step, they share their first."""
    if not cameras:
        raise SourceError(f"{folder} holds no frames")
    numbers = {camera: np.array(sorted(pictures)) for camera, pictures in cameras.items()}
    first, steps = min(one[0] for one in numbers.values()), np.diff(max(numbers.values(), key=len))
    step = float(np.median(steps)) if len(steps) else 1.0
    if first >= _EPOCH and not selection.fps:
        per_second, assumed = 1000.0 ** (np.log10(first / _EPOCH) // 3), ""
    else:
        rate, assumed = choose_fps(selection, fps, USUAL_FPS, "folders of frames")
        per_second = rate * step
    tracks = {}
    for camera, own in numbers.items():
        times, files = (own - first) / per_second, np.array([cameras[camera][number] for number in own])
        end = round(float(times[-1] + step / per_second), 6)
        tracks[camera] = attempt(IndexedTrack(camera, times, files, partial(_readers, folder), end).measured)
    return Recording(tracks, task, notes=(assumed, note))


def _readers(folder: Path, files: NDArray[np.str_]) -> Iterator[Reader]:
    return (partial(read_image, inside(folder, str(file)), "frame") for file in files)
