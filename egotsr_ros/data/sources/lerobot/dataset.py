"""Finds each episode's files, task and subtasks from a dataset's `meta` folder."""

import logging
import re
from dataclasses import replace
from functools import cache, cached_property, partial
from itertools import groupby
from pathlib import Path

from egotsr_ros.core import Segment, SourceError
from egotsr_ros.data.annotations.cells import judged_of
from egotsr_ros.data.sources.agibot import read_actions
from egotsr_ros.data.sources.cameras import names_depth
from egotsr_ros.data.sources.facts import is_outcome, outcome_in
from egotsr_ros.data.sources.files import inside, metadata, note_absent, read_json, read_json_lines
from egotsr_ros.data.sources.joints import ACTION_COLUMN, STATE_COLUMN, Joints, joint_names
from egotsr_ros.data.sources.lerobot import subtasks
from egotsr_ros.data.sources.lerobot.judged import JUDGED, SUCCESS
from egotsr_ros.data.sources.lerobot.pictures import open_pictures
from egotsr_ros.data.sources.recording import Entry, Recording, Track, attempt
from egotsr_ros.data.sources.rows import Rows
from egotsr_ros.data.sources.selection import Selection
from egotsr_ros.data.sources.tables import Row, read_rows, read_texts
from egotsr_ros.data.sources.video import open_video

_SPARE_FRAMES, _SPARE_SHARE = 2, 0.02
_LABELS = ("task_index", "subtask_index", "language_persistent", JUDGED)
log = logging.getLogger(__name__)


def find(path: Path, selection: Selection) -> list[Entry] | None:
    """Claim a folder that has `meta/info.json`."""
    if not (path / "meta" / "info.json").is_file():
        return None
    with metadata(path / "meta"):
        return _Dataset(path).entries()


class _Dataset:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.meta = root / "meta"
        self.info = read_json(self.meta / "info.json")
        version = str(self.info["codebase_version"])
        if not version.startswith(("v2.", "v3.")):
            raise SourceError(
                f"{root} is a LeRobot {version} dataset; v2.0, v2.1 and v3.0 are read: convert it"
            )
        if (storage := self.info.get("storage_format") or "lerobot") not in ("lerobot", "parquet"):
            raise SourceError(
                f"{root} has the storage_format {storage}; only Parquet and video files are read: "
                "convert it with LeRobot"
            )
        self.shared_files = version.startswith("v3.")
        self.fps = float(self.info["fps"])
        if not self.fps > 0:
            raise ValueError(f"fps is {self.fps:g}")
        self.cameras = {
            key: feature["dtype"]
            for key, feature in self.info["features"].items()
            if feature["dtype"] in ("video", "image") and not _is_depth(key, feature)
        }
        if not self.cameras:
            raise SourceError(
                f"{root} is a LeRobot dataset without a camera: give one with an image or video feature"
            )
        self.open_video = cache(open_video)
        self.owners = cache(_owners)

    def entries(self) -> list[Entry]:
        episodes = sorted(self._episodes(), key=lambda episode: episode["episode_index"])
        entries, found, before = [], set[str](), 0
        for episode in episodes:
            episode.setdefault("dataset_from_index", before)
            before += episode.get("length") or 0
            files = {key: path for key in self.cameras if (path := self._file(episode, key)).is_file()}
            if files:
                index = int(episode["episode_index"])
                found.update(files)
                entries.append(
                    Entry(f"episode_{index:06d}", self.root, partial(self._load, episode, files), index)
                )
        if episodes and not entries:
            log.warning("there is no %s", self._file(episodes[0], next(iter(self.cameras))))
        note_absent(self.root, len(entries), len(episodes), sorted(self.cameras.keys() - found))
        return entries

    def _episodes(self) -> list[Row]:
        if not self.shared_files:
            return read_json_lines(self.meta / "episodes.jsonl")
        files = sorted(self.meta.glob("episodes/*/[!.]*.parquet"))
        if not files:
            raise SourceError(
                f"{self.meta / 'episodes'} is missing, so the episodes cannot be told apart: "
                "download all of meta/"
            )
        rows, problems = [], []
        for file in files:
            try:
                rows += read_rows(file, lambda name: not name.startswith("stats/"))
            except SourceError as error:  # A recorder that is killed leaves its last file without a footer.
                problems.append(error)
        if problems and not rows:
            raise problems[0]
        for problem in problems:
            log.warning("%s; its episodes are left out", problem)
        return rows

    def _file(self, episode: Row, key: str | None = None) -> Path:
        """Return the file of a camera's pictures, or with no camera the episode's data file."""
        is_video = key is not None and self.cameras[key] == "video"
        if self.shared_files:
            prefix = f"videos/{key}" if is_video else "data"
            chunk, file = episode.get(f"{prefix}/chunk_index"), episode.get(f"{prefix}/file_index")
            if chunk is None or file is None:
                return self.meta
        else:
            chunk, file = episode["episode_index"] // self.info.get("chunks_size", 1000), 0
        relative = self.info["video_path" if is_video else "data_path"].format(
            episode_chunk=int(chunk),
            chunk_index=int(chunk),
            file_index=int(file),
            episode_index=int(episode["episode_index"]),
            video_key=key,
        )
        path = inside(self.root, relative)
        return path if is_video or not self.shared_files else self._holding(episode, path)

    def _holding(self, episode: Row, named: Path) -> Path:
        """Some writers name the file before the one that an episode's rows went to."""
        index = episode["episode_index"]
        if index in self.owners(named):
            return named
        return next((file for file in self._data_files if index in self.owners(file)), named)

    @cached_property
    def _data_files(self) -> list[Path]:
        return sorted(self.root.glob(re.sub(r"\{.*?\}", "*", self.info["data_path"])))

    def _load(self, episode: Row, files: dict[str, Path]) -> Recording:
        with metadata(self.meta):
            tracks = {key: attempt(partial(self._track, episode, key, path)) for key, path in files.items()}
            frames = self._frames(episode)
            task, steps = self._labels(episode, frames)
            flags = {
                key: [row[key] for row in frames] for key in (frames[0] if frames else ()) if is_outcome(key)
            }
            judged = ""
            if JUDGED in self.info["features"]:
                flags.pop(SUCCESS, None)
                judged = (frames and judged_of(str(frames[-1].get(JUDGED)))) or "unsure"
            outcome = outcome_in(episode) or outcome_in(flags)
            state, joints = self.info["features"].get(STATE_COLUMN), None
            if state and "data_path" in self.info:
                names = joint_names(state.get("names"))
                commands = joint_names(self.info["features"].get(ACTION_COLUMN, {}).get("names"))
                joints = Joints(
                    self._file(episode), self.fps, int(episode["episode_index"]), names, commands=commands
                )
            data = self._file(episode) if "data_path" in self.info else self.meta
            index, first, length = (
                int(episode.get(key) or 0) for key in ("episode_index", "dataset_from_index", "length")
            )
        unread = not (frames or outcome) and any(map(is_outcome, self.info["features"]))
        note = f"{self.root.name}: episodes whose data file is absent or damaged have no outcome" * unread
        rows = Rows(data, index, first, length, self.fps)
        return Recording(tracks, task, steps, outcome, joints=joints, rows=rows, notes=(note,), judged=judged)

    def _track(self, episode: Row, key: str, path: Path) -> Track:
        """A video may have been encoded again at another rate, and then still lasts as long as its rows."""
        track, rows = self._open(episode, key, path), int(episode.get("length") or 0)
        miss = min(abs(count - rows) for count in (track.camera.frames, track.end * self.fps))
        if rows and miss > max(_SPARE_FRAMES, _SPARE_SHARE * rows):
            raise SourceError(
                f"{path} is inconsistent: it has {track.camera.frames} frames for the {rows} rows "
                f"of episode {episode['episode_index']}"
            )
        return track

    def _open(self, episode: Row, key: str, path: Path) -> Track:
        if self.cameras[key] == "image":
            return open_pictures(self.root, path, key, episode["episode_index"], self.fps)
        whole = self.open_video(path)
        if not self.shared_files:
            return whole
        start, end = (float(episode[f"videos/{key}/{edge}_timestamp"]) for edge in ("from", "to"))
        count = min(int(episode["length"]), round((end - start) * self.fps))
        if start + (count - 1) / self.fps > whole.end:
            raise SourceError(
                f"{path} ends at {whole.end:.1f} s, before episode {episode['episode_index']} does"
            )
        camera = replace(whole.camera, frames=count)
        return replace(whole, camera=camera, offset=start, end=count / self.fps, slack=0.5 / self.fps)

    def _frames(self, episode: Row) -> list[Row]:
        """Return the labels of each frame. Without pyarrow, a dataset that declares none still opens."""
        if "data_path" not in self.info or not (data := self._file(episode)).is_file():
            return []
        try:
            return read_rows(data, lambda key: key in _LABELS or is_outcome(key), episode["episode_index"])
        except SourceError as error:
            log.warning("%s; its labels are left out", error)
        except ImportError:
            declared = any(key in _LABELS[1:] or is_outcome(key) for key in self.info["features"])
            if declared or len(_listed(episode)) != 1:
                raise
        return []

    def _labels(self, episode: Row, frames: list[Row]) -> tuple[str, tuple[Segment, ...]]:
        """Tasks that follow each other in one episode are its subtasks, and together its task."""

        def runs(kind: str, texts: dict[int, str]) -> tuple[Segment, ...]:
            return subtasks.from_frame_indices([row.get(f"{kind}_index") for row in frames], texts, self.fps)

        listed = _listed(episode)
        changes = len({row.get("task_index") for row in frames}) > 1
        tasks = runs("task", self._tasks) if changes or self.shared_files or len(listed) != 1 else ()
        language = frames[0].get("language_persistent") if frames else None
        steps = (
            subtasks.from_episode_columns(episode, self.fps)
            or read_actions(episode.get("action_config") or [], self.fps)
            or subtasks.from_language(language or [], len(frames) / self.fps)
            or runs("subtask", self._subtasks if frames else {})
            or (tasks if tasks[1:] else ())
        )
        if listed[1:] and not tasks:
            log.warning(
                "episode %s has several tasks and no times for them: the first is used",
                episode["episode_index"],
            )
        return ", then ".join([text for text, _ in groupby(one.text for one in tasks)] or listed[:1]), steps

    @cached_property
    def _tasks(self) -> dict[int, str]:
        return self._texts("task")

    @cached_property
    def _subtasks(self) -> dict[int, str]:
        return self._texts("subtask")

    def _texts(self, kind: str) -> dict[int, str]:
        table, lines = self.meta / f"{kind}s.parquet", self.meta / f"{kind}s.jsonl"
        try:
            if table.is_file():
                return read_texts(table, kind)
            rows = read_json_lines(lines) if lines.is_file() else []
        except SourceError as error:
            log.warning("%s; its texts are left out", error)
            return {}
        return {row[f"{kind}_index"]: row[kind] for row in rows}


def _listed(episode: Row) -> list[str]:
    tasks = episode.get("tasks") or []
    return [tasks] if isinstance(tasks, str) else list(map(str, tasks))


def _owners(path: Path) -> set[int]:
    """Return the episodes that have rows in a data file."""
    try:
        return {row["episode_index"] for row in read_rows(path, "episode_index".__eq__) if row}
    except SourceError:  # Whoever reads its rows says why.
        return set()


def _is_depth(key: str, feature: Row) -> bool:
    info = feature.get("info") or feature.get("video_info") or {}
    return names_depth(key) or bool(info.get("video.is_depth_map") or info.get("is_depth_map"))
