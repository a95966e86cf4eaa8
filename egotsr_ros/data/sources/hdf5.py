"""HDF5 files: ALOHA's, with one episode, and robomimic's, with one in each group under `data`."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from egotsr_ros.core import EgotsrError, Image, SourceError
from egotsr_ros.core.errors import first_line, naming_packages
from egotsr_ros.data.annotations.cells import outcome_of
from egotsr_ros.data.images import check_size, decode_image
from egotsr_ros.data.sources.cameras import names_depth
from egotsr_ros.data.sources.files import metadata, natural
from egotsr_ros.data.sources.indexed import Reader, evenly_timed
from egotsr_ros.data.sources.recording import Entry, Recording, attempt
from egotsr_ros.data.sources.selection import Selection, choose_fps

SUFFIXES = (".hdf5", ".h5")
_ALOHA_CAMERAS, _ALOHA_FPS = "observations/images", 50.0
_ROBOMIMIC_CAMERAS, _ROBOMIMIC_FPS = "obs", 20.0
_TASK_KEYS = ("lang", "language_instruction", "instruction", "task")
_FPS_KEYS = ("fps", "frame_rate", "control_freq")
_JSON_KEYS = ("env_args", "env_kwargs", "problem_info", "ep_meta")
"""Attributes whose JSON holds more of them: robomimic's, LIBERO's and RoboCasa's."""
_SIGNATURES = (b"\xff\xd8", b"\x89PNG")
_CHANNELS_NOTE = (
    "HDF5 files do not say their order of colours: if red and blue are swapped, give --channels bgr"
)


def find(path: Path, selection: Selection) -> list[Entry] | None:
    """Claim a file of either layout, or one that does not open."""
    if path.suffix.lower() not in SUFFIXES or path.is_dir():
        return None
    try:
        with naming_packages(), _opened(path) as file:
            if len(file.get(_ALOHA_CAMERAS, ())):
                return [Entry("", path, partial(_load, path, "", selection), untimed=True)]
            demos = sorted(map(Path, file["data"]), key=natural) if _is_robomimic(file) else []
    except EgotsrError as error:
        return [Entry("", path, partial(Recording, {}, problem=str(error)), untimed=True, doubtful=True)]
    return [
        Entry(demo.name, path, partial(_load, path, demo.name, selection), untimed=True) for demo in demos
    ]


def is_preview(path: Path) -> bool:
    """Say whether a file is the video that ALOHA's viewer writes beside an episode."""
    if not path.name.endswith("_video.mp4"):
        return False
    found = find(path.with_name(path.name.removesuffix("_video.mp4") + ".hdf5"), Selection())
    return bool(found and not found[0].doubtful)


def _is_robomimic(file: Any) -> bool:
    demos = file.get("data")
    return isinstance(demos, Mapping) and any(
        isinstance(demo, Mapping) and _ROBOMIMIC_CAMERAS in demo for demo in demos.values()
    )


def _load(path: Path, demo: str, selection: Selection) -> Recording:
    with _opened(path) as file:
        groups = [file, file["data"], file["data"][demo]] if demo else [file]
        facts = _facts(groups)
        arrays = groups[-1][_ROBOMIMIC_CAMERAS if demo else _ALOHA_CAMERAS]
        cameras = {
            name: (array.name, range(len(array)))
            for name, array in arrays.items()
            if getattr(array, "shape", None) and not names_depth(name) and (not demo or _has_pictures(array))
        }
        stored = next((facts[key] for key in _FPS_KEYS if key in facts), None)
        fps, note = choose_fps(selection, stored, _ROBOMIMIC_FPS if demo else _ALOHA_FPS, "HDF5 files")
    if not cameras:
        raise SourceError(f"{path} has no camera in {demo or _ALOHA_CAMERAS}: it holds only states or depth")
    upside_down = facts.get("macros_image_convention") == "opengl"
    tracks = {
        name: attempt(
            partial(evenly_timed, f"{path}: {key}", rows, fps, partial(_readers, path, key, upside_down))
        )
        for name, (key, rows) in cameras.items()
    }
    task = next((facts[key] for key in _TASK_KEYS if isinstance(facts.get(key), str)), "").strip('"')
    outcome = outcome_of(str(facts.get("success")))
    notes = (note, "" if demo or selection.channels else _CHANNELS_NOTE)
    return Recording(tracks, task, outcome=outcome, notes=notes)


def _facts(groups: list[Any]) -> dict[str, Any]:
    """Return the groups' attributes as plain values. The last group's win."""
    facts: dict[str, Any] = {}
    for group in groups:
        for key, value in group.attrs.items():
            plain = value.item() if isinstance(value, np.generic | np.ndarray) and value.size == 1 else value
            facts[key] = plain.decode() if isinstance(plain, bytes) else plain
    for key in _JSON_KEYS:
        nested = facts.get(key) or {}
        facts = (json.loads(nested) if isinstance(nested, str) else nested) | facts
    return facts


def _has_pictures(array: Any) -> bool:
    """Tell cameras from the states beside them."""
    if array.ndim == 4:
        return 3 in (array.shape[1], array.shape[3]) or array.shape[3] == 4
    packed = array.ndim == 1 or array.dtype == np.uint8
    return packed and len(array) > 0 and bytes(np.asarray(array[0]).tobytes()).startswith(_SIGNATURES)


def _readers(path: Path, key: str, upside_down: bool, rows: NDArray[np.intp]) -> Iterator[Reader]:
    with _opened(path) as file:
        array = file[key]
        yield from (partial(_decode, array, int(row), upside_down) for row in rows)


def _decode(array: Any, row: int, upside_down: bool) -> Image:
    """A row is a picture's pixels, or its file's bytes with zeros after them."""
    if array.ndim > 2:
        check_size(*sorted(array.shape[1:])[-2:])
    try:
        cell = np.asarray(array[row])
    except OSError as error:
        raise SourceError(f"row {row} cannot be read: {first_line(error)}") from error
    image = decode_image(cell.tobytes()) if array.ndim <= 2 else _pixels(cell, row)
    return np.ascontiguousarray(image[::-1] if upside_down else image)


def _pixels(cell: NDArray[Any], row: int) -> Image:
    pixels = np.atleast_3d(cell)
    if len(pixels) == 3 and pixels.shape[-1] > 4:
        pixels = np.moveaxis(pixels, 0, -1)
    if cell.dtype != np.uint8 or pixels.ndim > 3 or pixels.shape[2] not in (1, 3, 4):
        raise SourceError(f"its pictures are {cell.dtype} {cell.shape}, not uint8 with 1, 3 or 4 channels")
    if not cell.any():
        raise SourceError(f"row {row} is all zeros, as if it was never written")
    return np.repeat(pixels, 3, 2) if pixels.shape[2] == 1 else pixels[..., :3]


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import h5py

    try:
        with metadata(path), h5py.File(path, "r", locking=False) as file:
            yield file
    except RuntimeError as error:  # h5py's kind for a broken group.
        raise SourceError(f"{path} is damaged: {first_line(error)}") from error
