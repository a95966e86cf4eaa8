"""Changes to a good episode's pictures that no demonstration showed. All are drawn, not filmed."""

from collections.abc import Iterator, Sequence

import numpy as np
import PIL.Image
import PIL.ImageDraw
import PIL.ImageFilter

from egotsr_ros.core import Image

Hues = Sequence[tuple[int, int]]
"""Ranges of hue, in degrees."""
KINDS = ("clutter", "late clutter", "dimmed", "hand", "bumped", "upside down", "swapped", "missing")
DIMMED = 0.7
BUMP_SHIFT, BUMP_TURN = 0.08, 4
"""As a share of the picture's width, and in degrees."""


def disturbed(images: Sequence[Image], objects: Hues, other: Sequence[Image]) -> Iterator[tuple[str, list]]:
    """Yield each kind and its pictures. `other` are a second camera's, if there is one."""
    count, spot = len(images), _quiet_spot(images)
    yield "clutter", [with_mug(image, spot) for image in images]
    yield "late clutter", [*images[: count // 2], *(with_mug(image, spot) for image in images[count // 2 :])]
    yield (
        "dimmed",
        [*images[: count // 2], *((DIMMED * image).astype(np.uint8) for image in images[count // 2 :])],
    )
    reach = np.sin(np.pi * np.clip(2 * np.arange(count) / count - 0.4, 0, 1))
    yield "hand", list(map(_hand, images, reach))
    yield "bumped", [*images[: count // 3], *map(_bump, images[count // 3 :])]
    yield "upside down", [image[::-1, ::-1].copy() for image in images]
    if other:
        yield "swapped", list(other)
    if objects:
        yield "missing", [_erase(image, objects) for image in images]


def _quiet_spot(images: Sequence[Image]) -> tuple[float, float]:
    """Return the place in the picture's lower part that changes least, as shares of its width and height."""
    change = PIL.Image.fromarray(np.std(images, axis=0, dtype=np.float32).mean(2))
    cells = np.asarray(change.resize((6, 5), PIL.Image.Resampling.BOX))[2:]
    row, column = np.unravel_index(cells.argmin(), cells.shape)
    return (column + 0.5) / 6, (row + 2.5) / 5


def with_mug(image: Image, spot: tuple[float, float]) -> Image:
    picture = PIL.Image.fromarray(image)
    pen, r = PIL.ImageDraw.Draw(picture), 0.045 * picture.width
    x, y = np.multiply(spot, picture.size)
    pen.ellipse(
        (x + 0.4 * r, y - 0.6 * r, x + 1.7 * r, y + 0.7 * r), outline=(170, 25, 25), width=round(r / 4)
    )
    pen.rounded_rectangle((x - r, y - r, x + r, y + 1.2 * r), r / 3, (195, 30, 30))
    pen.ellipse((x - r, y - 1.4 * r, x + r, y - 0.6 * r), (90, 15, 15), (220, 70, 70), 2)
    return np.asarray(picture)


def _hand(image: Image, reach: float) -> Image:
    """Come in from the right, as far as a third of the picture."""
    if reach < 0.01:
        return image
    picture = PIL.Image.fromarray(image)
    pen, r = PIL.ImageDraw.Draw(picture), 0.06 * picture.width
    x, y = picture.width * (1.15 - 0.33 * reach), 0.75 * picture.height
    pen.line((x, y, x + 6 * r, y + r), (200, 150, 120), round(1.3 * r))
    for angle in (-1.1, -0.4, -0.1, 0.2, 0.5):
        tip = x - 2.3 * r * np.cos(angle), y + 2.3 * r * np.sin(angle)
        pen.line((x, y, *tip), (215, 160, 130), round(0.4 * r))
    pen.ellipse((x - r, y - r, x + r, y + r), (222, 170, 140))
    return np.asarray(picture)


def _bump(image: Image) -> Image:
    height, width = image.shape[:2]
    padded = PIL.Image.fromarray(np.pad(image, ((height // 4,) * 2, (width // 4,) * 2, (0, 0)), "edge"))
    shift = (BUMP_SHIFT * width, -BUMP_SHIFT * width / 2)
    moved = np.asarray(padded.rotate(BUMP_TURN, PIL.Image.Resampling.BILINEAR, translate=shift))
    return moved[height // 4 :, width // 4 :][:height, :width].copy()


def _erase(image: Image, objects: Hues) -> Image:
    """Paint over the vivid pixels of these hues with the colours around them."""
    picture = PIL.Image.fromarray(image)
    hue, saturation, value = np.moveaxis(np.asarray(picture.convert("HSV")), 2, 0)
    degrees = hue * (360 / 255)
    found = np.any([(degrees - low) % 360 <= (high - low) % 360 for low, high in objects], axis=0)
    found &= (saturation > 110) & (value > 50)
    kept = np.asarray(PIL.Image.fromarray(found * np.uint8(255)).filter(PIL.ImageFilter.BoxBlur(5))) < 8
    filled = picture.resize((1, 1), PIL.Image.Resampling.BOX)
    for side in (4, 8, 16, 32, 64):
        known, weight = (
            np.asarray(PIL.Image.fromarray(one).resize((side, side), PIL.Image.Resampling.BOX), float)
            for one in (image * kept[..., None], kept * np.uint8(255))
        )
        below = np.asarray(filled.resize((side, side), PIL.Image.Resampling.BILINEAR))
        share = weight[..., None] / 255
        colours = np.where(share > 0.2, known / share.clip(0.2), below)
        filled = PIL.Image.fromarray(colours.clip(0, 255).astype(np.uint8))
    return np.where(kept[..., None], image, filled.resize(picture.size, PIL.Image.Resampling.BILINEAR))
