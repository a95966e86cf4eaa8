"""Turns the pixels of a `sensor_msgs/Image` into RGB, and refuses those that do not fit their encoding."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from egotsr_ros.core import Image, SourceError
from egotsr_ros.data.one_thread import one_thread

# ROS encoding: FFmpeg's pixel format and its first plane's bytes per pixel. 16-bit ones take a byte order.
_ENCODINGS = {
    "rgb8": ("rgb24", 3),
    **dict.fromkeys(("bgr8", "8uc3"), ("bgr24", 3)),
    "rgba8": ("rgba", 4),
    **dict.fromkeys(("bgra8", "8uc4"), ("bgra", 4)),
    **dict.fromkeys(("mono8", "8uc1"), ("gray", 1)),
    "mono16": ("gray16{}", 2),
    "rgb16": ("rgb48{}", 6),
    **dict.fromkeys(("bgr16", "16uc3"), ("bgr48{}", 6)),
    "rgba16": ("rgba64{}", 8),
    **dict.fromkeys(("bgra16", "16uc4"), ("bgra64{}", 8)),
    **dict.fromkeys(("yuyv", "yuv422_yuy2"), ("yuyv422", 2)),
    **dict.fromkeys(("uyvy", "yuv422"), ("uyvy422", 2)),
    **{name: (name, 1) for name in ("nv12", "nv21", "nv24")},
    **{f"bayer_{tile}8": (f"bayer_{tile}8", 1) for tile in ("rggb", "bggr", "gbrg", "grbg")},
    **{f"bayer_{tile}16": (f"bayer_{tile}16{{}}", 2) for tile in ("rggb", "bggr", "gbrg", "grbg")},
}
_CHROMA_SHARE = {"nv12": 0.5, "nv21": 0.5, "nv24": 2.0}
"""The size of the colour plane, which follows the brightness, as a share of that."""
_PAGE = 4096
"""Drivers round a buffer up to whole rows, or to pages of this many bytes."""
_SPARE_ROWS = 64


class BitDepth:
    """How many of a camera's 16 bits are in use. It puts 8, 10, 12 or 14 in the low ones, and does not say.

    This is the most that any of its pictures has needed, so that a darker one is not brightened.
    """

    def __init__(self, fixed: int = 0) -> None:
        """With a `fixed` number, brighter pixels are clipped."""
        self.used = self._fixed = fixed

    def stretch(self, values: NDArray[Any]) -> NDArray[np.uint16]:
        """Scale a picture's pixels up to all 16 bits."""
        self.used = self._fixed or max(self.used, 8, -(-int(values.max()).bit_length() // 2) * 2)
        white = 2**self.used - 1
        return np.asarray(np.minimum(values.astype(np.uint32), white) * 0xFFFF // white, "<u2")

    def to_8_bits(self, values: NDArray[Any]) -> NDArray[np.uint8]:
        """Scale a picture's pixels so that white is 255."""
        return np.rint(self.stretch(values) / 257).astype(np.uint8)


def decode_raw(message: Any, bits: BitDepth) -> Image:
    """Decode an `Image` message whose size is within the limits."""
    if message.encoding.lower() not in _ENCODINGS:
        raise SourceError(
            f"the image encoding {message.encoding!r} is not read. These are: rgb, bgr, rgba, bgra, mono and "
            "bayer_* with 8 or 16 bits, uyvy, yuyv, nv12, nv21 and nv24"
        )
    layout, pixel_bytes = _ENCODINGS[message.encoding.lower()]
    width, height = int(message.width), int(message.height)
    if layout in _CHROMA_SHARE:
        return convert(_planes(message, layout), width, layout)
    step = int(message.step) or width * pixel_bytes
    rows = _unpadded(_rows(message, step, height, width * pixel_bytes), message, pixel_bytes)
    if layout == "rgb24":
        return rows.reshape(height, width, 3).copy()
    if layout.endswith("422"):
        _require_byte_order(rows, layout, message.encoding)
    if "{}" in layout:
        values = np.ascontiguousarray(rows).view(">u2" if message.is_bigendian else "<u2")
        if "a64" in layout:  # Alpha says nothing of the bits in use.
            values = values * np.tile(np.array([1, 1, 1, 0], np.uint16), width)
        rows = bits.stretch(values).view(np.uint8)
    return convert([rows], width, layout.format("le"))


def convert(planes: list[Image], width: int, layout: str) -> Image:
    """Return the picture whose planes, as rows of bytes, are in FFmpeg's pixel format `layout`."""
    import av

    height = len(planes[0])
    if layout.startswith("bayer") and (width % 2 or height % 2 or min(width, height) < 4):
        raise SourceError(f"a Bayer image has even sides of 4 or more, and this one is {width}x{height}")
    frame = av.VideoFrame(width, height, layout)
    for plane, rows in zip(frame.planes, planes, strict=True):
        padded = np.zeros((len(rows), plane.line_size), np.uint8)
        padded[:, : rows.shape[1]] = rows
        plane.update(padded.tobytes())
    # With more threads, FFmpeg demosaics in strips and leaves seams between them.
    return np.ascontiguousarray(frame.to_ndarray(format="rgb24", **one_thread()), np.uint8)


def _rows(message: Any, step: int, count: int, least: int) -> Image:
    """Return `count` rows of `step` bytes, of which the pixels need `least`."""
    data, what = np.frombuffer(message.data, np.uint8), _describe(message)
    spare = data.size - step * count
    if step < least or spare < 0:
        raise SourceError(f"{what} cannot be {data.size} bytes in rows of {step}")
    wider_pixels = data.size % (int(message.width) * int(message.height)) == 0
    if spare > max(step, _PAGE) and (spare % step or spare > _SPARE_ROWS * step or wider_pixels):
        raise SourceError(
            f"{what} in rows of {step} bytes has {data.size} bytes, not {step * count}: its `step` or "
            "encoding is probably wrong, which would shear the picture"
        )
    return data[: step * count].reshape(count, step)


def _unpadded(rows: Image, message: Any, pixel_bytes: int) -> Image:
    """Padding that has the size of further channels, and is as varied as a picture, is part of one."""
    width = int(message.width)
    padding = rows[:, width * pixel_bytes :]
    if padding.size and rows.shape[1] % width == 0 and (padding != padding[0, 0]).mean() > 0.5:
        raise SourceError(
            f"{_describe(message)} has {rows.shape[1] // width} bytes for each pixel, not {pixel_bytes}: "
            "its encoding is probably wrong"
        )
    return rows[:, : width * pixel_bytes]


def _planes(message: Any, layout: str) -> list[Image]:
    """Some drivers give a `step` that counts the colour plane too."""
    width, height, share = int(message.width), int(message.height), _CHROMA_SHARE[layout]
    if share < 1 and (width % 2 or height % 2):
        raise SourceError(f"an {layout} image has even sides, and this one is {width}x{height}")
    count = round(height * (1 + share))
    step = width if len(message.data) == width * count else int(message.step)
    rows = _rows(message, step, count, width)
    chroma = rows[height:, :width] if share < 1 else rows[height:].reshape(height, -1)[:, : 2 * width]
    return [rows[:height, :width], chroma]


def _require_byte_order(rows: Image, layout: str, encoding: str) -> None:
    """With the other order, both colour channels hold the brightness, and the picture is green and pink."""
    pairs = rows[::8, : rows.shape[1] // 4 * 4].reshape(-1, 4)[::4].astype(np.float32)
    luma, u, _, v = (pairs if layout == "yuyv422" else pairs[:, [1, 0, 3, 2]]).T
    if len(u) and u.std() > max(luma.std(), 2 * (u - v).std(), 8):
        other = "uyvy" if layout == "yuyv422" else "yuyv"
        raise SourceError(f"the image says {encoding}, and its bytes are {other}: correct its encoding")


def _describe(message: Any) -> str:
    return f"a {message.width}x{message.height} {message.encoding} image"
