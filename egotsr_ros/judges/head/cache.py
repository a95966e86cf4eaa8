"""Keeps the backbone's features on disk, for a repeated run or one with another head."""

import hashlib
import logging
import math
import os
import threading
import uuid
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy

from egotsr_ros.core import Image
from egotsr_ros.judges.checkpoint import Arrays
from egotsr_ros.judges.head.engines import Engine
from egotsr_ros.judges.patches import Patches, Seen
from egotsr_ros.judges.runtime import cache_folder

MAX_BYTES = 2e9
"""A picture's features take 150 kB."""
SUFFIX = ".features"
STEPS = 1024
"""Patches are kept as whole numbers of 16 bits, with so many steps to 1. Their norm keeps them under 32."""
log = logging.getLogger(__name__)


class FeatureCache:
    """Arrays by key, for one backbone. Threads and programs may share it."""

    def __init__(self, engine: Engine, folder: Path | None = None) -> None:
        """Without a `folder` it uses the user's cache, trims that to `MAX_BYTES`, and claims no more."""
        self._salt, self._folder = _fingerprint(engine), folder
        self._room = math.inf if folder else MAX_BYTES
        """The bytes that this run may still claim."""
        self._claimed, self._claiming = set[Path](), threading.Lock()
        if folder is None:
            try:
                self._folder = cache_folder("features")
                self._folder.chmod(0o700)  # It holds small pictures of the recordings.
                trim(self._folder, MAX_BYTES)
            except OSError as error:
                self._give_up(error)

    def read(self, key: str) -> Arrays:
        """Return what was written. A file that is absent or damaged gives nothing."""
        if self._folder:
            with suppress(OSError, safetensors.SafetensorError):
                path = self._folder / self._name(key)
                with path.open("rb") as file:
                    check, data = file.read(4), file.read()
                if check == _checksum(data):
                    if self._claim(path, len(check) + len(data)):
                        os.utime(path)
                    return safetensors.numpy.load(data)
        return {}

    def write(self, key: str, arrays: Arrays) -> None:
        """Keep the arrays, if there is room."""
        if self._folder and self._room > 0:
            path, unfinished = self._folder / self._name(key), self._folder / f"{uuid.uuid4().hex}{SUFFIX}"
            data = safetensors.numpy.save(arrays)
            try:
                if self._claim(path, len(data := _checksum(data) + data)):
                    unfinished.write_bytes(data)
                    unfinished.replace(path)
            except OSError as error:
                self._give_up(error)

    def forget(self, key: str) -> None:
        """Delete what was written."""
        if self._folder:
            with suppress(OSError):
                (self._folder / self._name(key)).unlink()

    def _claim(self, path: Path, size: int) -> bool:
        """All that a run claims outlasts the next `trim`, so a larger job finds its first part again."""
        with self._claiming:
            if path not in self._claimed and size <= self._room:
                self._claimed.add(path)
                self._room -= size
            return path in self._claimed

    def _name(self, key: str) -> str:
        return hashlib.sha256(f"{self._salt} {key}".encode()).hexdigest()[:32] + SUFFIX

    def _give_up(self, error: OSError) -> None:
        room, self._room = self._room, 0
        if room:
            log.warning("features are not cached: %s. EGOTSR_CACHE names another folder", error)


class CachedEngine(Engine):
    """Looks each picture up by its pixels."""

    def __init__(self, engine: Engine, folder: Path | None = None) -> None:
        self.name, self.precision, self.shape = engine.name, engine.precision, engine.shape
        self._engine, self._cache = engine, FeatureCache(engine, folder)

    def __call__(self, images: Sequence[Image]) -> Seen:
        keys = [f"{one.shape} {hashlib.sha256(np.ascontiguousarray(one).data).hexdigest()}" for one in images]
        return self.named(keys, lambda rows: [images[row] for row in rows])

    def named(self, keys: Sequence[str], make: Callable[[list[int]], Sequence[Image]]) -> Seen:
        """Look pictures up by `keys` that decide their pixels, and `make` only the rows that it lacks."""
        found = {key: self._cache.read(key) for key in keys}
        if new := {key: row for row, key in enumerate(keys) if not found[key]}:
            arrays = packed(self._engine(make(list(new.values()))))
            for row, key in enumerate(new):
                found[key] = {name: one[row] for name, one in arrays.items()}
                self._cache.write(key, found[key])
        return unpacked({name: np.stack([found[key][name] for key in keys]) for name in found[keys[0]]})

    def use_threads(self, threads: int) -> None:
        self._engine.use_threads(threads)


def packed(seen: Seen) -> Arrays:
    """Return features as the cache keeps them. Use them `unpacked`, so that the cache changes no result."""
    with np.errstate(invalid="ignore"):  # The descriptors keep a NaN, which is refused later.
        return {"patches": np.rint(seen.patches * STEPS).astype(np.int16), "descriptors": seen.descriptors}


def unpacked(arrays: Arrays) -> Seen:
    """Undo `packed`."""
    return Patches(np.multiply(arrays["patches"], 1 / STEPS, dtype=np.float32), arrays["descriptors"])


def _checksum(data: bytes) -> bytes:
    """Files are not synced, so a power cut can leave holes in one."""
    return zlib.crc32(data).to_bytes(4, "big")


def _fingerprint(engine: Engine) -> str:
    """Other weights, another precision or a release that computes otherwise all show in a test picture."""
    seen = engine([np.random.default_rng(0).integers(0, 256, (720, 1280, 3), np.uint8)])
    return hashlib.sha256(seen.patches.tobytes() + seen.descriptors.tobytes()).hexdigest()


def trim(folder: Path, limit: float) -> None:
    """Delete the features that were used longest ago, until the rest take at most `limit` bytes."""
    files = []
    for path in folder.glob(f"*{SUFFIX}"):
        with suppress(FileNotFoundError):  # Another run may be at work here.
            files.append((path.stat(), path))
    for status, path in sorted(files, key=lambda file: -file[0].st_mtime):
        limit -= status.st_size
        if limit < 0:
            path.unlink(missing_ok=True)
