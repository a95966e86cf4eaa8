"""Back-projects depth into points, in the layout of a `PointCloud2`'s fields."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from egotsr_ros.core import EgotsrError, Image

POINT = np.dtype([("x", "<f4"), ("y", "<f4"), ("z", "<f4"), ("rgb", "<f4")])
"""What `sensor_msgs_py.point_cloud2` uses for these four fields. `rgb` holds 0x00RRGGBB's bits."""


@dataclass(frozen=True)
class Intrinsics:
    """A pinhole camera, in pixels of a picture of `width` by `height`."""

    fx: float
    fy: float
    cx: float
    cy: float
    width: float
    height: float

    @classmethod
    def parse(cls, text: str) -> "Intrinsics":
        """Read the six numbers, between commas."""
        try:
            values = [float(word) for word in text.split(",")]
        except ValueError:
            values = []
        if len(values) != 6 or not all(0 < value < math.inf for value in values):
            raise EgotsrError(f"--intrinsics is six positive numbers, fx,fy,cx,cy,width,height, not {text!r}")
        return cls(*values)


def back_project(image: Image, depth: NDArray[np.float32], camera: Intrinsics) -> NDArray[Any]:
    """Return a point for each pixel, row by row, with x right, y down and z ahead. No depth gives NaN."""
    height, width = depth.shape
    rows, columns = np.indices(depth.shape) + 0.5
    z = np.where(np.isfinite(depth) & (depth > 0), depth, np.nan)
    cloud = np.empty(depth.shape, POINT)
    cloud["x"] = (columns * camera.width / width - 0.5 - camera.cx) * z / camera.fx
    cloud["y"] = (rows * camera.height / height - 0.5 - camera.cy) * z / camera.fy
    cloud["z"] = z
    cloud["rgb"] = (image @ np.array([1 << 16, 1 << 8, 1])).astype("<u4").view("<f4")
    return cloud.ravel()
