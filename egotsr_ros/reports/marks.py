"""Shows where an ending was refused: a ring in the frame, and the same ring in a demonstration's ending."""

import numpy as np
import PIL.Image
import PIL.ImageDraw

from egotsr_ros.core import Image
from egotsr_ros.core.progress import Flaw

RADIUS = 0.09
"""As a share of the picture's width."""
FRAME, ENDING = "#ff3b30", "#2fd070"


def marked(image: Image, flaw: Flaw, colour: str = FRAME) -> Image:
    """Return a copy with a ring around the flaw. A white rim keeps it visible on any ground."""
    picture = PIL.Image.fromarray(image)
    (x, y), reach = np.multiply(flaw.place, picture.size), RADIUS * picture.width
    pen, width = PIL.ImageDraw.Draw(picture), max(1, picture.width // 160)
    for radius, ink in ((reach + width, "white"), (reach, colour)):
        pen.ellipse((x - radius, y - radius, x + radius, y + radius), outline=ink, width=2 * width)
    return np.asarray(picture)


def marked_ending(flaw: Flaw) -> Image | None:
    """Return a demonstration's last frame, with the ring at the same place."""
    ending = flaw.ending()
    return None if ending is None else marked(ending, flaw, ENDING)
