"""Who is compared, and on what."""

from dataclasses import dataclass

SETS = ("cr5-banana", "g1-can", "allegro-peg", "allegro-tin", "allegro-book", "ur-cube")
"""Those with about 20 demonstrations."""
TIMED = "allegro-peg"
"""Rates and training times are those of this set's first fold."""


@dataclass(frozen=True)
class Peer:
    """Its functions are named as `module:function`."""

    learner: str
    encoder: str = ""
    joints: bool = False
    """Whether it also gets the robot's joint positions, where a set has them."""


PEERS = {
    "classifier-resnet": Peer("lerobot_models:resnet_classifier", "lerobot_models:resnet"),
    "classifier-dino": Peer("lerobot_models:dino_classifier", "features:dino"),
    "sarm": Peer("lerobot_models:sarm", "features:dino", joints=True),
    "transport": Peer("untrained:transport", "features:dino"),
    "nearest": Peer("untrained:nearest", "features:dino"),
    "length": Peer("untrained:length"),
}
