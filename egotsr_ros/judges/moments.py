"""Decodes and encodes a recording's frames for a tracker, ahead of it. A head's may come from the cache."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count, islice
from typing import NamedTuple, cast

import numpy as np

from egotsr_ros.core import Encoded, Frame, Image, Size
from egotsr_ros.core.threads import batches_ahead
from egotsr_ros.data.images import encode_jpeg
from egotsr_ros.data.motion import Thumbnail, thumbnail
from egotsr_ros.judges.checkpoint import Arrays
from egotsr_ros.judges.head.cache import FeatureCache, packed, unpacked
from egotsr_ros.judges.head.engines import Engine
from egotsr_ros.judges.head.evidence import HeadEvidence
from egotsr_ros.judges.head.judge import HeadJudge
from egotsr_ros.judges.patch_reader import small
from egotsr_ros.judges.patches import resized
from egotsr_ros.judges.scenes import is_blank
from egotsr_ros.tracking import Source

BATCH = 8
"""How many of a recording's frames are encoded together."""
END = {"times": np.empty(0)}
"""The batch after a recording's last."""


class Moment(NamedTuple):
    """All that is needed of a frame."""

    time: float
    thumbnail: Thumbnail
    jpeg: bytes
    """Its picture for a report, squeezed to a backbone's size."""
    views: Sequence[Encoded]


def moments(
    frames: Iterable[Frame], source: Source, cache: FeatureCache | None, key: str, due: Callable[[], int]
) -> Iterator[Moment]:
    """Yield each frame as `source` encodes it. If the `cache` has all under `key`, none is drawn.

    With fewer frames than are `due`, the next run draws them again, and so again warns of the lost ones.
    """
    if isinstance(source, HeadEvidence):
        judge = cast(HeadJudge, source.judge)
        for batch in _kept(frames, judge.backbone, cache, key, due):
            views = iter(judge.features(unpacked(batch), batch["blanks"].tolist()))
            jpegs = np.split(batch["jpegs"], batch["sizes"].cumsum()[:-1])
            for row, (time, jpeg) in enumerate(zip(batch["times"].tolist(), jpegs, strict=True)):
                cells = batch["thumbnails"][row].astype(np.float32)
                yield Moment(time, cells, jpeg.tobytes(), list(islice(views, batch["cameras"][row])))
        return
    shown = ((one, thumbnail(one.image), encode_jpeg(small(one.image))) for one in frames)
    for some in batches_ahead(shown, BATCH):
        encoded = source.encode_batch([(one.image, *one.others) for one, *_ in some])
        for (frame, cells, picture), own in zip(some, encoded, strict=True):
            yield Moment(frame.time, cells, picture, own)


def _kept(
    frames: Iterable[Frame], backbone: Engine, cache: FeatureCache | None, key: str, due: Callable[[], int]
) -> Iterator[Arrays]:
    """Yield the batches that the cache has, and from the first that it lacks, new ones."""
    seen, last = 0, -math.inf
    for number in count():
        if not (batch := cache.read(f"{key} {number}") if cache else {}):
            break
        if not len(batch["times"]):
            return
        seen, last = seen + len(batch["times"]), batch["times"][-1]
        yield batch
    size = backbone.shape.width, backbone.shape.height
    for some in batches_ahead((_shrunk(one, size) for one in frames if one.time > last), BATCH):
        times, thumbnails, jpegs, pictures, blanks = zip(*some, strict=True)
        batch = _each_once(backbone, [picture for own in pictures for picture in own]) | {
            "times": np.array(times, float),
            "thumbnails": np.array(thumbnails, np.uint8),
            "jpegs": np.frombuffer(b"".join(jpegs), np.uint8),
            "sizes": np.array(list(map(len, jpegs))),
            "cameras": np.array(list(map(len, pictures))),
            "blanks": np.concatenate(blanks),
        }
        if cache:
            cache.write(f"{key} {number}", batch)
        number, seen = number + 1, seen + len(times)
        yield batch
    if cache and seen < due():
        cache.forget(f"{key} 0")
    elif cache:
        cache.write(f"{key} {number}", END)


def _each_once(backbone: Engine, pictures: Sequence[Image]) -> Arrays:
    """A held ending shows one picture many times."""
    keys = [one.tobytes() for one in pictures]
    distinct = dict(zip(keys, pictures, strict=True))
    rows = list(map(list(distinct).index, keys))
    return {name: one[rows] for name, one in packed(backbone(list(distinct.values()))).items()}


def _shrunk(frame: Frame, size: Size) -> tuple[float, Thumbnail, bytes, list[Image], list[bool]]:
    images = frame.image, *frame.others
    pictures = [resized(image, *size) for image in images]
    cells = thumbnail(min(frame.image, pictures[0], key=np.size))
    return frame.time, cells, encode_jpeg(pictures[0]), pictures, list(map(is_blank, images))
