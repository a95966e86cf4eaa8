"""Calls LeRobot's Robometer, TOPReward and SARM on one window of frames."""

import logging
import math
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from functools import lru_cache
from itertools import groupby
from typing import Any

import numpy as np
import PIL.Image
import torch
from lerobot.configs import RewardModelConfig
from lerobot.rewards import TOPRewardConfig, make_reward_model, make_reward_pre_post_processors
from lerobot.rewards.sarm.processor_sarm import SARMEncodingProcessorStep

from egotsr_ros.core import Image, ModelError
from egotsr_ros.judges import devices
from egotsr_ros.judges.card import TOPREWARD, Card
from egotsr_ros.judges.hub import fetching
from egotsr_ros.judges.lerobot.window import LARGEST, LastSeconds, Past, Reading, RewardModel, WholeAttempt
from egotsr_ros.judges.runtime import Runtime

SMALLER = "set the precision to bf16, or the device to cpu"
log = logging.getLogger(__name__)


class _InTorch(RewardModel):
    def __init__(self, config: Any, dtype: torch.dtype) -> None:
        self.config, self.model = config, make_reward_model(config).eval()
        self.precision = devices.precision_name(dtype)
        self.engine = f"LeRobot's {config.type} on {devices.describe_engine(config.device, self.precision)}"

    def use_threads(self, threads: int) -> None:
        devices.use_threads(threads)


class _OnQwen(_InTorch):
    """Its processor takes the whole window as pictures."""

    def __init__(self, config: Any, dtype: torch.dtype) -> None:
        super().__init__(replace(config, torch_dtype=str(dtype).removeprefix("torch.")), dtype)
        self._process, _ = make_reward_pre_post_processors(replace(config, max_frames=None))

    def prepare(self, images: Sequence[Image]) -> list[Image]:
        shares = (min(math.sqrt(math.prod(LARGEST) / math.prod(one.shape[:2])), 1) for one in images)
        return [
            _sized(one, round(one.shape[0] * share), round(one.shape[1] * share))
            for one, share in zip(images, shares, strict=True)
        ]

    def _inputs(self, instruction: str, window: Sequence[Image]) -> Any:
        video = torch.from_numpy(np.stack([_sized(one, *window[-1].shape[:2]) for one in window]))
        text = instruction.replace("<|", "< |")  # Or the tokenizer would take it for a control token.
        return self._process(
            {self.config.image_key: video.permute(0, 3, 1, 2)[None], self.config.task_key: text}
        )


class Robometer(_OnQwen):
    """It has a head for progress, and one for success."""

    def __init__(self, config: Any, dtype: torch.dtype) -> None:
        config.vlm_config["attn_implementation"] = "sdpa"  # A config could name a kernel to download and run.
        super().__init__(config, dtype)

    def past(self) -> Past:
        return WholeAttempt(self.config.num_subsampled_frames)

    @torch.inference_mode()
    @devices.memory_advice(SMALLER)
    def read(self, instruction: str, window: Sequence[Image]) -> Reading:
        said = self.model.predict_progress(self._inputs(instruction, window))
        return Reading(said.progress[0, -1].item(), said.success_probability[0, -1].item())


class TopReward(_OnQwen):
    """Its one number is the chance that the video completes the task.

    LeRobot stretches that to fill 0 to 1 in each episode, which needs the future and has a failure reach 1.
    """

    def __init__(self, config: Any, dtype: torch.dtype) -> None:
        super().__init__(replace(config, attn_implementation="sdpa"), dtype)

    def past(self) -> Past:
        return WholeAttempt(self.config.max_frames or TOPRewardConfig.max_frames)

    @torch.inference_mode()
    @devices.memory_advice(SMALLER)
    def read(self, instruction: str, window: Sequence[Image]) -> Reading:
        chance = math.exp(self.model.compute_log_probability(self._inputs(instruction, window)).item())
        return Reading(chance, chance)


class Sarm(_InTorch):
    """CLIP encodes each frame once. LeRobot reads a window's middle frame, and a live one is its last."""

    def __init__(self, config: Any, dtype: torch.dtype) -> None:
        super().__init__(config, torch.float32)
        self._clip = SARMEncodingProcessorStep(config)
        self._text = lru_cache(maxsize=16)(self._clip._encode_text_clip)
        self._head = "dense" if config.head_mode == "dense" and config.uses_dual_heads else "sparse"
        log.warning("SARM gets no joint positions here, and takes the robot to be in its mean pose")

    def past(self) -> Past:
        return LastSeconds(self.config.n_obs_steps + 1)

    @devices.memory_advice(SMALLER)
    def prepare(self, images: Sequence[Image]) -> list[torch.Tensor]:
        alike = (np.stack([*same])[None] for _, same in groupby(images, np.shape))
        return [frame for video in alike for frame in self._clip._encode_images_batch(video)[0]]

    @torch.inference_mode()
    @devices.memory_advice(SMALLER)
    def read(self, instruction: str, window: Sequence[torch.Tensor]) -> Reading:
        batch = {"text_features": self._text(instruction, 1), "video_features": torch.stack([*window])[None]}
        batch = {name: value.to(self.config.device) for name, value in batch.items()}
        progress = self.model.predict_progress(batch, head_mode=self._head).progress[0, -1].item()
        return Reading(progress, progress)


MODELS: dict[str, type[Robometer | TopReward | Sarm]] = {
    "robometer": Robometer,
    "topreward": TopReward,
    "sarm": Sarm,
}


def open_model(card: Card, runtime: Runtime) -> RewardModel:
    """Load the model that a card names, downloading what is not cached."""
    if runtime.precision not in ("auto", *devices.DTYPES):
        raise ModelError(f"LeRobot's models run in {', '.join(devices.DTYPES)}, not in {runtime.precision}")
    device = devices.choose_device(runtime.device)
    name = card.architecture.model or TOPRewardConfig.vlm_name if card.base == TOPREWARD else card.base
    with fetching(name), devices.memory_advice(SMALLER), redirect_stdout(sys.stderr):
        if card.base == TOPREWARD:
            config = TOPRewardConfig(vlm_name=name, device=str(device))
        else:
            config = RewardModelConfig.from_pretrained(
                name, revision=card.revision or None, cli_overrides=[f"--device={device}"]
            )
        return MODELS[config.type](config, devices.choose_dtype(runtime.precision, device))


def _sized(image: Image, height: int, width: int) -> Image:
    """Return a copy, since a caller may reuse its array."""
    return np.array(PIL.Image.fromarray(image).resize((width, height), PIL.Image.Resampling.BICUBIC))
