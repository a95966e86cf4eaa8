"""Describes a scene for a judge that shares no features of its own."""

import numpy as np
import PIL.Image

from egotsr_ros.core import Image
from egotsr_ros.judges.scenes import Descriptor


def colour_layout(image: Image) -> Descriptor:
    """Return the picture's coarse layout of colour, which is the same in any light."""
    cells = np.asarray(PIL.Image.fromarray(image).resize((4, 3), PIL.Image.Resampling.BOX), np.float32)
    return np.asarray(cells.ravel() / (cells.mean() + 1), np.float32)
