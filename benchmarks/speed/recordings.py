"""Writes real episodes again, in the formats whose decoding costs differ most."""

import os
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

import av
import numpy as np

from egotsr_ros.core import Episode, Image
from egotsr_ros.core.output import staged
from egotsr_ros.data.images import encode_jpeg
from egotsr_ros.reports.bag import GAP, PICTURE, Bag, header, picture, serialize

FPS, RAW = 30, "sensor_msgs/msg/Image"


def write_video(codec: str, size: tuple[int, int], preset: str, path: Path, images: Sequence[Image]) -> None:
    with av.open(path.with_suffix(".mp4"), "w") as file:
        stream = file.add_stream(codec, FPS, {"preset": preset})
        (stream.width, stream.height), stream.thread_type = size, "AUTO"
        for frame in (*map(av.VideoFrame.from_ndarray, images), None):
            file.mux(stream.encode(frame))
    # As root, SVT-AV1 leaves its caller at real-time priority, where spinning threads starve all others.
    os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))


def _bag(kind: str, path: Path, images: Sequence[Image]) -> None:
    with closing(Bag(path)) as bag:
        for index, image in enumerate(images):
            now, (height, width, _) = GAP + index / FPS, image.shape
            layout = {
                "height": height,
                "width": width,
                "encoding": "rgb8",
                "is_bigendian": 0,
                "step": 3 * width,
            }
            message = (
                SimpleNamespace(header=header(now), data=image.ravel(), **layout)
                if kind == RAW
                else picture(header(now), encode_jpeg(image))
            )
            bag.write(now, "/camera", kind, serialize(kind, message))


FORMATS = {
    "av1": partial(write_video, "libsvtav1", (640, 480), "12"),
    "h264-1080p": partial(write_video, "libx264", (1920, 1080), "veryfast"),
    "jpeg-bag": partial(_bag, PICTURE),
    "raw-bag": partial(_bag, RAW),
}


def write(episodes: Sequence[Episode], count: int, name: str, folder: Path) -> None:
    """Write `count` recordings, at twice their speed. An episode that comes again is shifted sideways."""
    with staged(folder) as inside:
        for number in range(count):
            again, index = divmod(number, len(episodes))
            frames = islice(episodes[index].frames(), 0, None, 2)
            FORMATS[name](inside / f"take_{number}", [np.roll(one.image, 16 * again, 1) for one in frames])
