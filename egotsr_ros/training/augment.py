"""Changes a picture in ways that say nothing about the task, so that the judge learns to ignore them."""

import numpy as np
import PIL.Image
import PIL.ImageDraw

from egotsr_ros.core import Image
from egotsr_ros.training.head_recipe import RECIPE

BYTE_DEVIATION = 256 / 12**0.5


def augment(image: Image, rng: np.random.Generator) -> Image:
    """Shift, zoom, relight and add noise. What comes into view repeats the picture's edge."""
    height, width = image.shape[:2]
    size = np.array([width, height])
    margin = np.ceil(size * (RECIPE.shift + RECIPE.zoom / 2)).astype(int)
    padded = np.pad(image, ((margin[1],) * 2, (margin[0],) * 2, (0, 0)), mode="edge")
    centre = margin + size * (0.5 + rng.uniform(-RECIPE.shift, RECIPE.shift, 2))
    half = size * rng.uniform(1 - RECIPE.zoom, 1 + RECIPE.zoom) / 2
    (left, top), (right, bottom) = centre - half, centre + half
    moved = PIL.Image.fromarray(padded).resize((width, height), box=(left, top, right, bottom))
    gains = rng.uniform(1 - RECIPE.light, 1 + RECIPE.light) * rng.uniform(1 - RECIPE.tint, 1 + RECIPE.tint, 3)
    lit = np.asarray(moved).reshape(height, -1) * np.tile(gains, width).astype(np.float32)
    # Random bytes are ten times quicker than normal noise, and alike once the picture has been shrunk.
    noise = np.frombuffer(rng.bytes(lit.size), np.int8).reshape(lit.shape)
    lit += noise * np.float32(rng.uniform(0, RECIPE.noise) / BYTE_DEVIATION)
    varied: Image = lit.clip(0, 255, out=lit).astype(np.uint8).reshape(image.shape)
    return varied


def clutter(image: Image, rng: np.random.Generator) -> Image:
    """Paint a few things of random outline, colour and texture over the picture."""
    picture = PIL.Image.fromarray(image)
    for _ in range(rng.integers(1, RECIPE.max_clutter + 1)):
        angles = np.sort(rng.uniform(0, 2 * np.pi, rng.integers(4, 20)))
        radii = picture.width * rng.uniform(*RECIPE.clutter_radii, 2)
        corners = rng.uniform(0, picture.size) + radii * np.column_stack([np.cos(angles), np.sin(angles)])
        outline = PIL.Image.new("L", picture.size)
        PIL.ImageDraw.Draw(outline).polygon(corners.ravel().tolist(), 255)
        cells = int(2 ** rng.uniform(2, 6))
        texture = rng.uniform(0, 255, 3) * rng.normal(1, rng.uniform(0, 0.4), (cells, cells, 1))
        paint = PIL.Image.fromarray(texture.clip(0, 255).astype(np.uint8)).resize(picture.size)
        picture.paste(paint, mask=outline)
    return np.asarray(picture)
