"""Trains LoRA adapters and the connector's tokens through the curriculum, against a deadline."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from tqdm import tqdm

from egotsr_ros.core import ModelError
from egotsr_ros.models.adapters import add_adapters
from egotsr_ros.models.card import Architecture
from egotsr_ros.models.connector import Connector
from egotsr_ros.models.devices import autocast, cast_frozen, training_dtype
from egotsr_ros.models.language import Asked, Language
from egotsr_ros.training.batches import Batch, Questions

MAX_STEPS = 400
LORA_RATE, TOKEN_RATE = 5e-4, 2e-3
WARM_UP_STEPS = 8


@dataclass(frozen=True)
class Stage:
    """A part of the curriculum."""

    name: str
    until: float
    """The share of training that is over when this stage ends."""
    long_share: float
    """The share of steps with long pairs and the skeleton. The rest keep short pairs from fading."""


CURRICULUM = (Stage("tag", 0.25, 0.0), Stage("longtag", 1.0, 0.75))
"""The paper's first stage, `cot`, needs reasoning text, which recordings do not hold."""


class Student(nn.Module):
    """The parts of a judge that learn from questions."""

    def __init__(self, language: Language, connector: Connector, shape: Architecture) -> None:
        super().__init__()
        add_adapters(language.model, shape.lora_rank, shape.lora_alpha, shape.lora_modules)
        self.language = language
        self.connector = connector.requires_grad_(False)
        connector.tokens.requires_grad_(True)

    def forward(self, batch: Batch) -> Tensor:
        """Return the loss on the label tokens."""
        style, device = self.language.style, self.connector.tokens.device
        firsts, seconds = (self.connector(codes) for codes in batch.pairs.to(device).unbind(1))
        questions: list[Asked] = [(style.pair, pair) for pair in zip(firsts, seconds, strict=True)]
        questions += [(style.finished, (single,)) for single in self.connector(batch.singles.to(device))]
        odds = self.language(batch.task, questions)
        return functional.binary_cross_entropy_with_logits(odds, batch.answers.to(device))


def train(student: Student, lessons: Sequence[Questions], deadline: float, seed: int) -> dict[str, int]:
    """Train for `MAX_STEPS` or until `deadline`, and return the steps taken in each stage.

    The stages and the learning rate follow whichever limit is nearer, so both always run their course.
    """
    rng = np.random.default_rng(seed)
    adapters = [parameter for parameter in student.language.parameters() if parameter.requires_grad]
    rates = (LORA_RATE, TOKEN_RATE)
    optimizer = torch.optim.AdamW(
        [{"params": adapters}, {"params": [student.connector.tokens]}], betas=(0.9, 0.98), foreach=True
    )
    device = student.connector.tokens.device
    dtype = training_dtype(device)
    cast_frozen(student.language.model, dtype)
    steps = dict.fromkeys((stage.name for stage in CURRICULUM), 0)
    started, share, average = time.monotonic(), 0.0, 0.7
    with tqdm(total=100, disable=None, bar_format="{l_bar}{bar}| [{elapsed}<{remaining}{postfix}]") as bar:
        while share < 1:
            stage = next(stage for stage in CURRICULUM if share < stage.until)
            step = sum(steps.values()) + 1
            for group, rate in zip(optimizer.param_groups, rates, strict=True):
                group["lr"] = rate * min(1.0, step / WARM_UP_STEPS) * min(1.0, 1.5 * (1 - share))
            with autocast(device, dtype):
                loss = student(lessons[step % len(lessons)].draw(rng.random() < stage.long_share, rng))
            if not loss.isfinite():
                raise ModelError("training diverged: try another --seed")
            loss.backward()
            nn.utils.clip_grad_norm_(student.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()
            steps[stage.name] += 1
            share = max(step / MAX_STEPS, (time.monotonic() - started) / max(deadline - started, 1e-3))
            average += (loss.item() - average) / min(step, 20)
            bar.set_description(stage.name, refresh=False)
            bar.set_postfix(loss=f"{average:.3f}", refresh=False)
            bar.update(min(100, int(100 * share)) - bar.n)
    cast_frozen(student.language.model, torch.float32)
    return steps
