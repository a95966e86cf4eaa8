"""Asks a judge's questions as the paper's code does: the stock processor and `generate`, one at a time."""

from collections.abc import Sequence
from typing import Any

import PIL.Image
import torch
from transformers.models.auto.image_processing_auto import AutoImageProcessor

from egotsr_ros.core import Image, Task
from egotsr_ros.models.base import Base, fetching, load_base
from egotsr_ros.models.card import Card
from egotsr_ros.models.devices import choose_dtype, memory_advice
from egotsr_ros.models.judge import VlmJudge
from egotsr_ros.models.prompt import PAPER


class Stock:
    """The baseline of `egotsr bench`. It takes over the judge's weights, so the judge is spent."""

    def __init__(self, judge: VlmJudge, card: Card | None, side: int, precision: str) -> None:
        """Pictures are squares of `side` pixels, in one tile."""
        base = judge.language.base
        device = base.model.device
        if card:  # A taught judge has dropped most of its tower.
            base = load_base(card.architecture.base, device)
            base.language.load_state_dict(judge.language.model.state_dict())
        if precision != "4bit":
            base.model.to(choose_dtype(precision, device))
        self._base: Base = base
        self._side = side
        with fetching(base.model.name_or_path):
            self._processor = AutoImageProcessor.from_pretrained(
                base.model.name_or_path, do_resize=False, do_image_splitting=False, trust_remote_code=False
            )

    @torch.no_grad()
    @memory_advice()
    def answer(self, task: Task, images: Sequence[Image]) -> str:
        """Answer for a pair, or for one frame that may be finished, at the length of a right answer."""
        base, model = self._base, self._base.model
        question, spell = PAPER.pair if len(images) == 2 else PAPER.finished, base.family.chat.spell
        pictures = [PIL.Image.fromarray(image).resize((self._side, self._side)) for image in images]
        inputs: dict[str, Any] = dict(self._processor(images=pictures, return_tensors="pt").to(model.device))
        placeholder = torch.full((self._picture_tokens(),), model.config.image_token_id)
        first, *rest = (base.ids(spell(piece)) for piece in question.pieces)
        opening = [base.ids(spell("{start}")), base.ids(PAPER.describe(task), literal=True), first]
        ids = torch.cat([*opening, *(part for piece in rest for part in (placeholder, piece))])[None]
        if base.family.spatial:
            inputs["mm_token_type_ids"] = (ids == model.config.image_token_id).int().to(model.device)
        length = len(base.ids(spell(question.lead + question.labels[0] + "{end}")))
        written = model.generate(
            ids.to(model.device), **inputs, do_sample=False, min_new_tokens=length, max_new_tokens=length
        )
        return str(base.tokenizer.decode(written[0, ids.shape[1] :]))

    def _picture_tokens(self) -> int:
        config = self._base.model.config
        merged = getattr(config.vision_config, "spatial_merge_size", None) or config.scale_factor
        return int(self._side // (config.vision_config.patch_size * merged)) ** 2
