"""Finds episodes that are copies of others, also after they were encoded or resized anew."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import PIL.Image

from egotsr_ros.core import Image
from egotsr_ros.data.images import decode_image
from egotsr_ros.data.motion import Thumbnail, has_moved
from egotsr_ros.data.shards import EpisodeRecord, ShardSet

PROBES = (0.5, 0.25, 0.75, 0.1, 0.9, 0.4, 0.6, 1.0)
"""Where in two episodes of one length their pictures are compared."""


def find_copies(shards: ShardSet, records: Sequence[EpisodeRecord]) -> dict[str, str]:
    """Return, by each copy's name, that of the earlier record with as many frames and the same pictures."""
    originals: dict[int, list[tuple[str, Thumbnail]]] = defaultdict(list)
    copies = {}
    for record in records:
        jpegs = list(shards.jpegs(record))
        probes = np.stack([_thumbnail(decode_image(jpegs[round(at * (len(jpegs) - 1))])) for at in PROBES])
        for name, earlier in originals[len(jpegs)]:
            if not any(map(has_moved, earlier, probes)):
                copies[record.name] = name
                break
        else:
            originals[len(jpegs)].append((record.name, probes))
    return copies


def _thumbnail(image: Image) -> Thumbnail:
    """The motion finder's is quicker, but its cells shift with the picture's size."""
    return np.asarray(
        PIL.Image.fromarray(image).resize((32, 24), PIL.Image.Resampling.BILINEAR), np.float32
    ).reshape(-1, 3)
