"""Opens a shard folder."""

import json
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from egotsr_ros.core import Image, SourceError
from egotsr_ros.core.task import numbered
from egotsr_ros.data.images import decode_image
from egotsr_ros.data.pairs import Pair
from egotsr_ros.data.shards.card import split_table
from egotsr_ros.data.shards.records import (
    FORMAT,
    MANIFEST,
    SPLITS,
    VERSION,
    EpisodeRecord,
    Skipped,
    load_pairs,
    load_record,
)
from egotsr_ros.data.shards.stages import FILE as STAGES
from egotsr_ros.data.shards.stages import Found, read_stages

MAX_MEMBER_BYTES = 64 * 2**20
_MEND = "copy the folder anew, or shard again"


class ShardSet:
    """A folder that `write_shards` made. Members are read in place and never extracted."""

    def __init__(self, path: Path, manifest: dict[str, Any]) -> None:
        self.path = path
        self.manifest = manifest
        self.skipped = tuple(Skipped(skip["name"], skip["reason"]) for skip in manifest["skipped"])
        self._splits = {_inside(path, shard["file"]): shard["split"] for shard in manifest["shards"]}
        self._places = {
            entry["name"]: (path / shard["file"], str(entry["key"]))
            for shard in manifest["shards"]
            for entry in shard["episodes"]
        }
        self._offsets: dict[Path, dict[str, int]] = {}
        self._records: dict[str, EpisodeRecord] = {}

    @classmethod
    def open(cls, path: Path | str) -> "ShardSet":
        """Read the manifest, and check that every shard it lists is there."""
        path = Path(path)
        if not (path / MANIFEST).is_file():
            problem = f"has no {MANIFEST}" if path.exists() else "does not exist"
            raise SourceError(f"{path} {problem}: make a shard folder with `egotsr shard`")
        with _reading(path / MANIFEST):
            manifest = json.loads((path / MANIFEST).read_bytes())
            if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
                raise SourceError(f"{path} is no shard folder: make one with `egotsr shard`")
            if manifest["version"] > VERSION:
                raise SourceError(
                    f"{path} has shard format version {manifest['version']}, and this egotsr_ros reads up "
                    f"to version {VERSION}: upgrade egotsr_ros"
                )
            split_table(manifest)  # Fails here, and not in a later summary, if the counts are damaged.
            return cls(path, manifest)

    def files(self, split: str = "all") -> list[Path]:
        """Return a split's tar files, for a WebDataset loader."""
        if split not in (*SPLITS, "all"):
            raise SourceError(f"there is no split {split!r}: choose {', '.join(SPLITS)} or all")
        return [file for file, held in self._splits.items() if split in (held, "all")]

    def episodes(self, split: str = "all") -> list[EpisodeRecord]:
        """Return the episodes of "train", "validation", "test" or "all", in their sources' order."""
        files = set(self.files(split))
        names = [name for name, (file, _) in self._places.items() if file in files]
        for name in names:
            if name not in self._records:
                with _reading(self._places[name][0]):
                    self._records[name] = load_record(json.loads(next(self._members(name))))
        return [self._records[name] for name in sorted(names, key=lambda name: self._places[name][1])]

    @cached_property
    def stages(self) -> Found:
        """The subtasks that were found in episodes whose records have none."""
        with _reading(self.path / STAGES):
            return read_stages(self.path)

    def skeleton(self, record: EpisodeRecord) -> tuple[str, ...]:
        """Return the names of an episode's subtasks, annotated or found. Mere numbers are no skeleton."""
        found = tuple(step.text for step in self.stages.get(record.name, ()))
        return record.subtasks or (() if found == numbered(len(found)) else found)

    def pairs(self, record: EpisodeRecord) -> list[Pair]:
        """Return an episode's pairs, each followed by its inverse. They index `images(record)`."""
        with _reading(self._places[record.name][0]):
            return load_pairs(json.loads(next(self._members(record.name))))

    def images(self, record: EpisodeRecord) -> list[Image]:
        """Decode all of an episode's frames."""
        images = []
        for index, jpeg in enumerate(self.jpegs(record)):
            try:
                images.append(decode_image(jpeg))
            except SourceError as error:
                file = self._places[record.name][0]
                raise SourceError(
                    f"{file} is damaged at frame {index} of {record.name}: {error}; {_MEND}"
                ) from error
        return images

    def jpegs(self, record: EpisodeRecord) -> Iterator[bytes]:
        """Yield an episode's frames as they are stored, one at a time."""
        with _reading(self._places[record.name][0]):
            members = self._members(record.name, len(record.times))
            next(members)
            yield from members

    def _members(self, name: str, frames: int = 0) -> Iterator[bytes]:
        """Yield an episode's JSON and then its first `frames` JPEGs."""
        path, key = self._places[name]
        if path not in self._offsets:
            with tarfile.open(path, "r:") as tar:
                self._offsets[path] = {info.name: info.offset for info in tar if info.name.endswith(".json")}
        with path.open("rb") as file:
            file.seek(self._offsets[path][f"{key}.json"])
            with tarfile.open(fileobj=file, mode="r:") as tar:
                for expected in (f"{key}.json", *(f"{key}.{index:06d}.jpg" for index in range(frames))):
                    info = tar.next()
                    if info is None or info.name != expected or not info.isreg():
                        raise ValueError(f"it lacks the file {expected}")
                    if info.size > MAX_MEMBER_BYTES:
                        raise ValueError(f"{expected} is larger than {MAX_MEMBER_BYTES // 2**20} MiB")
                    member = tar.extractfile(info)
                    assert member
                    yield member.read()


def is_shard_folder(path: Path) -> bool:
    """Tell a shard folder, even a damaged or newer one, from a recording."""
    try:
        return bool(json.loads((path / MANIFEST).read_bytes())["format"] == FORMAT)
    except (OSError, ValueError, LookupError, TypeError):
        return False


def _inside(folder: Path, name: str) -> Path:
    """Return a shard's path. A link is followed only within the folder."""
    file = folder / name
    if Path(name).name != name or file.resolve().parent != folder.resolve():
        raise SourceError(
            f"{folder / MANIFEST} names the shard {name!r}, which lies outside its folder: "
            "put the file itself there, not a link"
        )
    if not file.is_file():
        raise SourceError(f"the shard {file} is missing: copy the whole folder")
    return file


@contextmanager
def _reading(file: Path) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise SourceError(f"{file} is damaged: it lacks {error}; {_MEND}") from error
    except (ValueError, TypeError, OverflowError, RecursionError, tarfile.TarError) as error:
        raise SourceError(f"{file} is damaged: {error}; {_MEND}") from error
    except OSError as error:
        raise SourceError(f"cannot read {file}: {error.strerror or error}") from error
