"""Changes a picture in ways that say nothing about the task, so that the judge learns to ignore them."""

import numpy as np
import PIL.Image

from egotsr_ros.core import Image

SHIFT, ZOOM, LIGHT, TINT, NOISE = 0.1, 0.1, 0.35, 0.05, 8


def augment(image: Image, rng: np.random.Generator) -> Image:
    """Shift, zoom, relight and add noise. What comes into view repeats the picture's edge."""
    height, width = image.shape[:2]
    size = np.array([width, height])
    margin = np.ceil(size * (SHIFT + ZOOM / 2)).astype(int)
    padded = np.pad(image, ((margin[1],) * 2, (margin[0],) * 2, (0, 0)), mode="edge")
    centre = margin + size * (0.5 + rng.uniform(-SHIFT, SHIFT, 2))
    half = size * rng.uniform(1 - ZOOM, 1 + ZOOM) / 2
    (left, top), (right, bottom) = centre - half, centre + half
    moved = PIL.Image.fromarray(padded).resize((width, height), box=(left, top, right, bottom))
    lit = np.asarray(moved) * rng.uniform(1 - LIGHT, 1 + LIGHT) * rng.uniform(1 - TINT, 1 + TINT, 3)
    noise = rng.normal(0, rng.uniform(0, NOISE), image.shape)
    varied: Image = np.clip(lit + noise, 0, 255).astype(np.uint8)
    return varied
