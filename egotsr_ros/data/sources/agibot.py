"""AgiBot World: `task_info/task_N.json` beside `observations/N/EPISODE/videos/CAMERA.mp4`."""

import logging
from functools import partial
from pathlib import Path
from typing import Any

from egotsr_ros.core import Segment, SourceError
from egotsr_ros.data.sources.cameras import names_depth
from egotsr_ros.data.sources.files import metadata, natural, note_absent, read_json
from egotsr_ros.data.sources.joints import Joints
from egotsr_ros.data.sources.recording import Entry, Recording, attempt
from egotsr_ros.data.sources.selection import Selection
from egotsr_ros.data.sources.video import open_video

log = logging.getLogger(__name__)

FPS = 30


def find(path: Path, selection: Selection) -> list[Entry] | None:
    """Claim the dataset's root, or the folder of its observations, of one task or of one episode."""
    below = path / "observations" if (path / "task_info").is_dir() else path
    observations = next((one for one in (below, *below.parents[:2]) if one.name == "observations"), None)
    if observations is None or not path.is_dir():
        return None
    pattern = "/".join(["*"] * (2 - len(below.relative_to(observations).parts)) + ["videos"])
    tasks: dict[str, list[Path]] = {}
    for videos in sorted(below.glob(pattern), key=natural):
        if videos.parent.name.isdecimal() and _cameras(videos.parent):
            tasks.setdefault(videos.parent.parent.name, []).append(videos.parent)
    if not tasks and not (observations.parent / "task_info").is_dir():
        return None

    entries, absent = [], 0
    for task, folders in tasks.items():
        file = observations.parent / "task_info" / f"task_{task}.json"
        infos = _infos(file)
        absent += len(infos.keys() - {int(folder.name) for folder in folders})
        for folder in folders:
            load = partial(_load, folder, file, infos.get(int(folder.name), {}))
            entries.append(Entry(f"{task}/{folder.name}", folder, load, int(folder.name)))
    if entries and pattern != "videos":
        note_absent(path, len(entries), len(entries) + absent)
    return entries


def read_actions(actions: list[dict[str, Any]], fps: float) -> tuple[Segment, ...]:
    """Read an `action_config`, whose ends are exclusive. Conversions to LeRobot keep it too."""
    steps = [
        Segment(
            (action.get("action_text") or "").strip(), action["start_frame"] / fps, action["end_frame"] / fps
        )
        for action in sorted(actions, key=lambda action: action["start_frame"])
    ]
    return tuple(step for step in steps if step.text and step.end > step.start)


def _infos(file: Path) -> dict[int, Any]:
    problem = f"{file} is missing"
    try:
        with metadata(file):
            if file.is_file() and (infos := {int(info["episode_id"]): info for info in read_json(file)}):
                return infos
    except SourceError as error:
        problem = str(error)
    log.warning("%s, so its episodes have no task or subtasks", problem)
    return {}


def _cameras(folder: Path) -> list[Path]:
    return sorted(file for file in folder.glob("videos/[!.]*.mp4") if not names_depth(file.stem))


def _load(folder: Path, file: Path, info: dict[str, Any]) -> Recording:
    with metadata(file):
        # Early releases misspell the key.
        actions = (info.get("label_info") or info.get("lable_info") or {}).get("action_config") or []
        subtasks = read_actions(actions, FPS)
    tracks = {video.stem: attempt(partial(open_video, video)) for video in _cameras(folder)}
    states = file.parent.parent / "proprio_stats" / folder.parent.name / folder.name / "proprio_stats.h5"
    return Recording(tracks, str(info.get("task_name") or ""), subtasks, joints=Joints(states, FPS))
