"""Robo-Dopamine's raw data: a folder for each episode, with its cameras and subtask frame ranges."""

from functools import partial
from pathlib import Path

from egotsr_ros.core import Segment
from egotsr_ros.data.sources.files import metadata, read_json
from egotsr_ros.data.sources.recording import Entry, Recording, attempt
from egotsr_ros.data.sources.selection import Selection
from egotsr_ros.data.sources.video import open_video

_KEYFRAMES = "annotated_keyframes.json"


def find(path: Path, selection: Selection) -> list[Entry] | None:
    """Claim an episode's folder, or one of the videos in it."""
    is_video = path.suffix == ".mp4" and path.is_file()
    folder = path.parent if is_video else path
    if not (folder / _KEYFRAMES).is_file():
        return None
    videos = [path] if is_video else sorted(folder.glob("[!.]*.mp4"))
    return [Entry("", path, partial(_load, folder, videos))] if videos else None


def _load(folder: Path, videos: list[Path]) -> Recording:
    tracks = {video.stem: attempt(partial(open_video, video)) for video in videos}
    period = next((track.end / track.camera.frames for track in tracks.values() if track.camera.frames), 0.0)
    with metadata(folder / _KEYFRAMES):
        subtasks = tuple(
            # The format spells its key with one n.
            Segment(str(step["anotation"]), step["start_frame_id"] * period, step["end_frame_id"] * period)
            for step in read_json(folder / _KEYFRAMES)
        )
    wordings = folder.parent / "task_instruction.json"
    with metadata(wordings):
        task = str(read_json(wordings)[0]) if wordings.is_file() else ""
    return Recording(tracks, task, subtasks)
