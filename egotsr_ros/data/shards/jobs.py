"""Stages one episode: its JPEGs back to back in one file, and its labels in another."""

import errno
import json
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from egotsr_ros.core import EgotsrError, Episode, Frame, Outcome, OutputError, Task
from egotsr_ros.core.threads import in_order
from egotsr_ros.data.images import encode_jpeg
from egotsr_ros.data.jobs.files import whole
from egotsr_ros.data.motion import Motion, MotionFinder
from egotsr_ros.data.pairs import Pair, choose_pairs
from egotsr_ros.data.repetitions import RATE, Film, find_repeats
from egotsr_ros.data.shards import completion
from egotsr_ros.data.shards.config import ShardConfig
from egotsr_ros.data.shards.records import EpisodeRecord, dump_episode, load_pairs, load_record

MIN_FRAMES = 4
MOTIONLESS, TOO_SHORT, TOO_STILL = "nothing moves", "too short", "too little movement"
"""How the reasons start for skipping an episode that could be read."""
MAX_FRAMES = 250_000
_ENCODERS = 2


class _UnusableError(Exception):
    """The episode cannot teach anything; the message says why."""


@dataclass(frozen=True)
class StagedEpisode:
    """Where one episode's finished work waits to be packed."""

    stem: Path

    @property
    def frames(self) -> Path:
        return self.stem.with_suffix(".frames")

    @property
    def labels(self) -> Path:
        return self.stem.with_suffix(".labels")

    def exists(self) -> bool:
        return self.frames.exists() and self.labels.exists()

    def load(self) -> tuple[EpisodeRecord, list[Pair], list[int]]:
        """Return the record, the pairs and the size of each JPEG."""
        episode, sizes = map(json.loads, self.labels.read_bytes().splitlines())
        return load_record(episode), load_pairs(episode), sizes

    def counts(self) -> dict[str, int]:
        """Return how many frames it has, and how many pairs of each kind."""
        record, pairs, _ = self.load()
        kinds = Counter(pair.kind for pair in pairs)
        return {"frames": len(record.times), "short": kinds["short"], "long": kinds["long"]}


@dataclass(frozen=True)
class Job:
    """One episode's work. It runs the same in this process, in a worker and on Ray."""

    episode: Episode
    config: ShardConfig
    staged: StagedEpisode

    def run(self) -> str | None:
        """Stage the episode, or return the reason for skipping the episode."""
        folder = self.staged.stem.parent
        if not folder.is_dir():
            raise OutputError(f"a worker cannot see {folder}: every machine must mount --out at one path")
        try:
            self._write(folder)
        except _UnusableError as reason:
            return str(reason)
        return None

    def _write(self, folder: Path) -> None:
        times, sizes = [], []
        with whole(self.staged.frames, folder) as frames, tempfile.TemporaryFile(dir=folder) as scratch:
            finder = MotionFinder(scratch)
            for frame, jpeg in self._encoded():
                times.append(round(frame.time, 6))
                sizes.append(frames.write(jpeg))
                finder.add(frame.image)
            self._require_frames(len(times), TOO_SHORT)
            motion = finder.finish()
            if motion is None:
                raise _UnusableError(f"{MOTIONLESS} in the camera {self.episode.camera}")
            self._require_single(times, finder)
            labels = dump_episode(*self._label(times, motion))
        with whole(self.staged.labels, folder) as file:
            file.write(labels + b"\n" + json.dumps(sizes).encode())

    def _encoded(self) -> Iterator[tuple[Frame, bytes]]:
        """Shrinking costs more than decoding. Pillow does it without the GIL, so it runs alongside."""
        side = self.config.max_side
        return in_order(lambda frame: (frame, encode_jpeg(frame.image, side)), self._frames(), _ENCODERS)

    def _frames(self) -> Iterator[Frame]:
        episode = self.episode
        try:
            Task(episode.task or "unnamed", tuple(segment.text for segment in episode.subtasks))
            if episode.doubted:
                raise EgotsrError(
                    f"a judge marked it {episode.judged!r}, and no person has: mark it with `egotsr review`"
                )
            if episode.seconds * self.config.rate > MAX_FRAMES:
                raise EgotsrError(
                    f"too long: an episode gives at most {MAX_FRAMES} frames; "
                    "cut it with `egotsr split`, --task-topic or --annotations"
                )
            yield from episode.frames(self.config.rate)
        except Exception as error:  # Decoders fail in many ways, and one bad file must not end the run.
            for cause in (error, error.__cause__):
                if isinstance(cause, OSError) and cause.errno in (errno.ENOSPC, errno.EDQUOT):
                    raise cause from None
            known = isinstance(error, EgotsrError)
            raise _UnusableError(str(error) if known else f"{type(error).__name__}: {error}") from error

    def _require_single(self, times: list[float], thumbnails: MotionFinder) -> None:
        step = max(round(self.config.rate / RATE), 1)
        if not self.episode.single and (
            found := find_repeats(Film.of(times[::step], lambda index: thumbnails.at(index * step)))
        ):
            raise _UnusableError(
                f"it seems to hold {len(found)} attempts, with the second at {found[1][0]:.0f} s: cut it "
                "with `egotsr split`. If it is one attempt, state its outcome or give --no-split"
            )

    def _require_frames(self, count: int, problem: str) -> None:
        if count < MIN_FRAMES:
            raise _UnusableError(
                f"{problem}: {count} of the {MIN_FRAMES} frames needed at {self.config.rate:g} Hz"
            )

    def _label(self, times: list[float], motion: Motion) -> tuple[EpisodeRecord, list[Pair]]:
        episode = self.episode
        subtasks = sorted(episode.subtasks, key=lambda segment: segment.start)
        start, end = completion.annotated_span(times, subtasks)
        first, last = max(motion.first, start), min(motion.last, end)
        where = " within its subtasks" if subtasks else ""
        self._require_frames(max(last - first + 1, 0), f"{TOO_STILL}{where}")
        index = completion.subtask_index(times, subtasks)
        if episode.outcome is Outcome.SUCCESS:
            done = completion.completion(times, first, last, subtasks)
            pairs = choose_pairs(
                first, last, index, f"{self.config.seed} {episode.name!a}", (done, motion.poses)
            )
        else:
            # Nothing says when it went wrong, so no two of its frames have a known order.
            done, pairs = (0.0,) * len(times), []
        record = EpisodeRecord(
            name=episode.name,
            task=episode.task,
            camera=episode.camera,
            split="train",  # Settled at packing, when it is known which episodes are usable.
            outcome=episode.outcome,
            subtasks=tuple(segment.text for segment in subtasks),
            times=tuple(times),
            first=first,
            last=last,
            completion=done,
            subtask_index=index,
        )
        return record, pairs
