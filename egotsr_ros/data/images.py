"""Turns ROS image messages and picture files into RGB arrays, for bags and live topics alike."""

import io
import re
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
import PIL.ImageOps

from egotsr_ros.core import Image, SourceError

__all__ = ["MAX_SIDE", "decode_image", "decode_message", "encode_jpeg", "is_depth", "read_image"]

MAX_SIDE = 8192
MAX_FILE_BYTES = 100_000_000

# ROS encoding: FFmpeg's pixel format and its bytes per pixel. 16-bit ones take a byte order.
_ENCODINGS = {
    "rgb8": ("rgb24", 3),
    "bgr8": ("bgr24", 3),
    "8uc3": ("bgr24", 3),
    "rgba8": ("rgba", 4),
    "bgra8": ("bgra", 4),
    "8uc4": ("bgra", 4),
    "mono8": ("gray", 1),
    "8uc1": ("gray", 1),
    "mono16": ("gray16{}", 2),
    "rgb16": ("rgb48{}", 6),
    "bgr16": ("bgr48{}", 6),
    "yuv422_yuy2": ("yuyv422", 2),
    "yuyv": ("yuyv422", 2),
    "yuv422": ("uyvy422", 2),
    "uyvy": ("uyvy422", 2),
    **{f"bayer_{tile}8": (f"bayer_{tile}8", 1) for tile in ("rggb", "bggr", "gbrg", "grbg")},
    **{f"bayer_{tile}16": (f"bayer_{tile}16{{}}", 2) for tile in ("rggb", "bggr", "gbrg", "grbg")},
}
_DEPTH = re.compile(r"16[us]c1|32[fs]c1|64fc1|compresseddepth", re.IGNORECASE)
_VIDEO = re.compile(r"h\.?26[45]|hevc|av1|vp[89]", re.IGNORECASE)
_PAGE = 4096
"""Drivers round a buffer up to whole rows, or to pages of this many bytes."""
_FILE_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF")


def is_depth(message: Any) -> bool:
    """Say whether an `Image` or `CompressedImage` message holds distances instead of light."""
    return bool(_DEPTH.search(_label(message)))


def decode_message(message: Any) -> Image:
    """Decode a `sensor_msgs` `Image` or `CompressedImage`, from rclpy or from a bag."""
    if is_depth(message):
        raise SourceError(f"the image is a depth map ({_label(message)}): choose a colour or mono topic")
    if hasattr(message, "encoding"):
        return _decode_raw(message)
    if stream := _VIDEO.search(message.format):
        raise SourceError(
            f"the topic is a video stream ({stream[0]}), which is not read: republish it as JPEG"
        )
    image = decode_image(bytes(message.data))
    original, _, stored = message.format.lower().partition(";")
    if re.fullmatch(r"bayer_(rggb|bggr|gbrg|grbg)(8|16)", original):
        return _convert(image[..., 0], image.shape[1], original[:10] + "8")
    if "compressed rgb" in stored:
        # image_transport's name for RGB pixels that were handed to OpenCV's BGR encoder.
        return np.ascontiguousarray(image[..., ::-1])
    return image


def decode_image(data: bytes) -> Image:
    """Decode a picture file's bytes, turned upright as its EXIF data says."""
    try:
        with PIL.Image.open(io.BytesIO(data), formats=_FILE_FORMATS) as picture:
            check_size(*picture.size)
            PIL.ImageOps.exif_transpose(picture, in_place=True)
            if picture.mode.startswith("I"):
                grey = np.rint(np.asarray(picture) / 257).astype(np.uint8)
                return np.repeat(grey[..., None], 3, axis=2)
            return np.array(picture if picture.mode == "RGB" else picture.convert("RGB"))
    except PIL.Image.DecompressionBombError as error:
        raise SourceError(f"the image is larger than the limit of {MAX_SIDE} pixels a side") from error
    except PIL.UnidentifiedImageError as error:
        raise SourceError(f"the image is none of {', '.join(_FILE_FORMATS)}") from error
    except (OSError, ValueError, SyntaxError) as error:
        raise SourceError(f"the image is damaged: {error}") from error


def read_image(path: str | Path, role: str = "image") -> Image:
    """Decode a picture file, which an error calls by its `role`."""
    try:
        with Path(path).expanduser().open("rb") as file:
            return decode_image(file.read(MAX_FILE_BYTES))
    except (OSError, SourceError) as error:
        raise SourceError(f"cannot read the {role} {path}: {getattr(error, 'strerror', error)}") from error


def encode_jpeg(image: Image, max_side: int | None = None, quality: int = 90) -> bytes:
    """Return the image as a JPEG file, shrunk so that neither side exceeds `max_side`."""
    picture = PIL.Image.fromarray(image)
    if max_side is not None:
        picture.thumbnail((max_side, max_side), PIL.Image.Resampling.BICUBIC)
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=quality)
    return file.getvalue()


def check_size(width: int, height: int) -> None:
    """Refuse an empty or oversized picture, before any pixel of it is decoded."""
    if min(width, height) < 1:
        raise SourceError(f"the image is empty ({width}x{height})")
    if max(width, height) > MAX_SIDE:
        raise SourceError(f"the image is {width}x{height}, and the limit is {MAX_SIDE} pixels a side")


def _label(message: Any) -> str:
    return str(message.encoding if hasattr(message, "encoding") else message.format)


def _decode_raw(message: Any) -> Image:
    if message.encoding.lower() not in _ENCODINGS:
        raise SourceError(
            f"unknown image encoding {message.encoding!r}; these are read: "
            "rgb8, bgr8, rgba8, bgra8, mono8, mono16, rgb16, bgr16, yuv422, yuv422_yuy2, bayer_*"
        )
    layout, pixel_bytes = _ENCODINGS[message.encoding.lower()]
    width, height = int(message.width), int(message.height)
    check_size(width, height)
    row = width * pixel_bytes
    step = int(message.step) or row
    data = np.frombuffer(message.data, np.uint8)
    if step < row or data.size < step * height:
        raise SourceError(
            f"a {width}x{height} {message.encoding} image cannot be {data.size} bytes in rows of {step}"
        )
    if data.size % step and data.size - step * height > max(step, _PAGE):
        raise SourceError(
            f"a {width}x{height} {message.encoding} image in rows of {step} bytes has {data.size} bytes, not "
            f"{step * height}: its `step` is probably wrong, which would shear the picture"
        )
    rows = data[: step * height].reshape(height, step)[:, :row]
    if layout == "rgb24":
        return rows.reshape(height, width, 3).copy()
    return _convert(rows, width, layout.format("be" if message.is_bigendian else "le"))


def _convert(rows: Image, width: int, layout: str) -> Image:
    import av

    height = len(rows)
    if layout.startswith("bayer") and (width % 2 or height % 2 or min(width, height) < 4):
        raise SourceError(f"a Bayer image has even sides of 4 or more, and this one is {width}x{height}")
    frame = av.VideoFrame(width, height, layout)
    plane = frame.planes[0]
    padded = np.zeros((height, plane.line_size), np.uint8)
    padded[:, : rows.shape[1]] = rows
    plane.update(padded.tobytes())
    # With more threads, FFmpeg demosaics in strips and leaves seams between them.
    return np.ascontiguousarray(frame.to_ndarray(format="rgb24", threads=1), np.uint8)
