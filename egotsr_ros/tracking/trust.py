"""How far an estimate can be trusted: its confidence, and whether it is `UNSURE`."""

import math

from egotsr_ros.tracking.alarms import exceeds
from egotsr_ros.tracking.config import TrackerConfig, read_curve
from egotsr_ros.tracking.evidence import chance

TORN = "the judge's answers do not agree, or the scene differs from the demonstrations'"
LACKING = "the task looks over, but something that the demonstrations' endings show is not in view"
DAMAGED = "the task looks over, but the scene has changed where the demonstrations leave it alone"
REFUSALS = (LACKING, DAMAGED)
OTHER_CAMERA = "the task may be finished, but only the calibrated camera can confirm it"
UNFAMILIAR, SOFTNESS = 0.45, 0.008
"""The familiarity of a scene far past `missing_above`, and the lack over which it comes down to that."""


class Familiarity:
    """Follows by how much more one attempt's frames lack the landmarks than good runs do."""

    def __init__(self, config: TrackerConfig) -> None:
        self.lack = -math.inf
        """A running mean, since an unusual pose passes where a missing object stays missing."""
        self._config = config

    @property
    def low(self) -> bool:
        """Whether the scene is clearly unfamiliar, so that its reading alone shows nothing finished."""
        return exceeds(self.lack - 2 * SOFTNESS, self._config.missing_above)

    def update(self, elapsed: float, reading: float, missing: float) -> float:
        """Return a factor on the frame's certainty, which also caps its confidence."""
        config = self._config
        more, kept = missing - read_curve(config.usual_missing, reading), math.exp(-elapsed / config.memory)
        self.lack = more + kept * (self.lack - more) if math.isfinite(self.lack + more) else more
        if config.missing_above is None:
            return 1.0
        return 1 - (1 - UNFAMILIAR) * float(chance((self.lack - config.missing_above) / SOFTNESS - 1))


def confidence(config: TrackerConfig, certainty: float, completion: float) -> float:
    """Return the chance that this completion is right, when the tracker is this certain of it."""
    hit = read_curve(config.confidence_curve, certainty)
    factor = read_curve(config.confidence_by_phase, completion)
    return hit * factor / (hit * factor + 1 - hit)


def trust(config: TrackerConfig, certainty: float, refusal: str, groundless: str) -> str:
    """Return why a frame that could be read is `UNSURE`, or nothing if it is trusted.

    `refusal` is one of `REFUSALS` that has stood for too long. `groundless` is why an ending that the frame
    shows cannot be vouched for.
    """
    if certainty < config.unsure_below:
        return TORN
    return refusal or groundless
