"""LeRobot's reward classifier and SARM, trained on stored features."""

from collections.abc import Sequence
from functools import cache
from unittest.mock import patch

import numpy as np
import torch
from lerobot.configs import FeatureType, PolicyFeature
from lerobot.rewards import RewardClassifierConfig, make_reward_model
from lerobot.utils.constants import OBS_IMAGE, REWARD

from egotsr_ros.core import Image
from egotsr_ros.judges.backbone import pixels
from egotsr_ros.judges.card import HEAD_BASE
from egotsr_ros.judges.patches import IMAGENET

from .. import sarm as small_sarm
from .episodes import SECOND, Demonstration, Follower, Reading
from .features import CHANNELS, DINO_COLUMNS, DTYPE, Encoder

RESNET, SIDE = "microsoft/resnet-18", 128
"""It stands in for `lerobot/resnet10`, at the one size of picture that LeRobot's pooling fits."""
POSITIVE_FROM = (0.8, 0.95)
"""A classifier is trained for each of these completions. Earlier frames are its negatives."""
STEPS, BATCH, LEARNING_RATE = 300, 64, 1e-3
COMPONENTS, WINDOW, REWOUND = 128, 9, 0.5


def _classifier(name: str, kind: str) -> torch.nn.Module:
    torch.manual_seed(0)
    camera = {OBS_IMAGE: PolicyFeature(FeatureType.VISUAL, (3, SIDE, SIDE))}
    return make_reward_model(
        RewardClassifierConfig(model_name=name, model_type=kind, num_cameras=1, input_features=camera)
    )


@cache
def resnet() -> Encoder:
    """All of the classifier that LeRobot leaves untrained, which includes its pooling."""
    (encoder,) = _classifier(RESNET, "cnn").eval().encoders.values()
    encoder[0].to(DTYPE, memory_format=torch.channels_last)

    @torch.no_grad()
    def encode(images: Sequence[Image]) -> np.ndarray:
        return encoder(pixels(images, SIDE, SIDE, IMAGENET).to(DTYPE)).numpy()

    return encode


def resnet_classifier(demonstrations: Sequence[Demonstration]) -> Follower:
    return _classify(demonstrations, RESNET, "cnn", RewardClassifierConfig.latent_dim)


def dino_classifier(demonstrations: Sequence[Demonstration]) -> Follower:
    """On a transformer, LeRobot reads the class token."""
    return _classify(demonstrations, HEAD_BASE, "transformer", CHANNELS)


def _classify(demonstrations: Sequence[Demonstration], name: str, kind: str, columns: int) -> Follower:
    known = torch.tensor(np.concatenate([one.features[:, :columns] for one in demonstrations]))
    completion = torch.tensor(np.concatenate([one.completion for one in demonstrations]))
    deviation, mean = torch.std_mean(known, 0)
    models = []
    for least in POSITIVE_FROM:
        model, labels = _classifier(name, kind).train(), (completion >= least).float()
        model._get_encoder_output = lambda features, _: (features[:, :columns] - mean) / (deviation + 1e-6)
        optimiser = torch.optim.AdamW(model.classifier_head.parameters(), LEARNING_RATE)
        balanced = torch.where(labels == 1, 1 - labels.mean(), labels.mean())
        for rows in torch.multinomial(balanced, STEPS * BATCH, replacement=True).split(BATCH):
            optimiser.zero_grad()
            model({OBS_IMAGE: known[rows], REWARD: labels[rows]})[0].backward()
            optimiser.step()
        models.append(model.eval())

    @torch.no_grad()
    def follow(features: np.ndarray) -> Reading:
        return Reading(None, [model.predict([torch.tensor(features)]).logits.numpy() for model in models])

    return follow


def sarm(demonstrations: Sequence[Demonstration]) -> Follower:
    """The small SARM of `benchmarks.sarm`, with DINOv2's main components in place of CLIP's features.

    Any columns after DINOv2's are joint positions. LeRobot's window looks four seconds ahead. This one ends
    at the frame that is judged, in training too, where some turn back as in LeRobot's rewinding.
    """
    torch.manual_seed(0)
    known = torch.tensor(np.concatenate([one.features for one in demonstrations]))
    deviation, mean = torch.std_mean(known, 0)
    _, sizes, basis = torch.pca_lowrank(known[:, :DINO_COLUMNS], COMPONENTS)
    basis /= (sizes.square().mean() / len(known)).sqrt()
    text, rng = torch.ones(1, 512), np.random.default_rng(0)
    backs = SECOND * np.arange(WINDOW)[::-1]

    def inputs(features: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
        centred = torch.tensor(features) - mean
        return centred[:, :DINO_COLUMNS] @ basis, (centred / (deviation + 1e-6))[:, DINO_COLUMNS:]

    def batch(video: torch.Tensor, state: torch.Tensor) -> dict[str, torch.Tensor]:
        return {
            "video_features": video,
            "state_features": state,
            "text_features": text.expand(len(video), -1),
        }

    targets = [torch.tensor(one.completion).float().clamp(max=0.999) for one in demonstrations]

    def windows(config, runs, places, _):
        rows = []
        for run, row in places:
            turn = SECOND * rng.integers(1, config.max_rewind_steps + 1) * (rng.random() < REWOUND)
            one = demonstrations[run]
            at = one.rows(one.frames[row] - np.abs(backs - turn))
            rows.append([values[at] for values in (*runs[run], targets[run])])
        video, state, target = map(torch.stack, zip(*rows, strict=True))
        return batch(video, state) | {"sparse_targets": target}

    with patch.object(small_sarm, "windows", windows), patch.dict(small_sarm.SIZE, image_dim=COMPONENTS):
        model = small_sarm.train([inputs(one.features) for one in demonstrations], text)

    @torch.no_grad()
    def follow(features: np.ndarray) -> Reading:
        at = (np.arange(len(features))[:, None] - backs).clip(0)
        progress = model.predict_progress(batch(*(one[at] for one in inputs(features)))).progress[:, -1]
        return Reading(progress.numpy(), [progress.numpy()])

    return follow
