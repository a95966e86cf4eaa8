"""Saves and loads what `train` makes: a judge and planner for any instruction."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from egotsr_ros.core import Image
from egotsr_ros.models.adapters import adapter_tensors, apply_adapters, group
from egotsr_ros.models.base import Base, load_base
from egotsr_ros.models.card import TRAINED_FILE, Architecture
from egotsr_ros.models.checkpoint import read_tensors, write_tensors
from egotsr_ros.models.design import TRAINED_VERSION, Design, read_trained
from egotsr_ros.models.devices import choose_device, choose_dtype
from egotsr_ros.models.judge import VlmJudge
from egotsr_ros.models.language import Language
from egotsr_ros.models.prompt import STYLES
from egotsr_ros.models.reader import PatchReader
from egotsr_ros.models.runtime import Runtime
from egotsr_ros.models.vision import Look, judge_tower, plain_looks

WEIGHTS_FILE = "trained.safetensors"
WHOLE_MODEL = "model"
"""The subfolder for a model that was trained without adapters, as transformers saves it."""


class Vlm(nn.Module):
    """A base model with its prompts, and with a `reader` in place of its own eyes if it has one."""

    def __init__(self, base: Base, design: Design, reader: PatchReader | None, dtype: torch.dtype) -> None:
        super().__init__()
        self.model = base.model
        self.reader = reader
        self.base = base
        self.design = design
        self.language = Language(base, STYLES[design.prompt])
        self._tower = judge_tower(base, Architecture(), dtype) if reader else None

    @torch.no_grad()
    def prepare(self, images: Sequence[Image]) -> Tensor:
        """Do the part of seeing that adapters leave as it is."""
        if self.reader and self._tower:
            return self.reader.reduce(self._tower(images).patches)
        return self.base.see(images, self.design.side)

    def tokens(self, prepared: Tensor) -> Tensor:
        """Do the rest, and return frames x tokens x width."""
        found: Tensor = self.reader(prepared) if self.reader else prepared
        return found

    def judge(self) -> VlmJudge:
        """Return the model as a `Judge`."""

        def see(images: Sequence[Image]) -> list[Look]:
            return plain_looks(self.tokens(self.prepare(images)), images)

        return VlmJudge(see, self.language, self.design.side, self.design.reasons)


def save_trained(
    folder: Path, vlm: Vlm, training: Mapping[str, Any], whole: Mapping[str, Tensor] | None
) -> None:
    """`whole` is the model's state, if it has no adapters."""
    tensors = adapter_tensors(vlm.base.language) | (
        vlm.reader.state_dict(prefix="reader.") if vlm.reader else {}
    )
    write_tensors(folder / WEIGHTS_FILE, tensors)
    if whole is not None:
        vlm.model.save_pretrained(folder / WHOLE_MODEL, state_dict=dict(whole))
        vlm.base.tokenizer.save_pretrained(folder / WHOLE_MODEL)
    card = {"version": TRAINED_VERSION, "design": asdict(vlm.design), "training": training}
    (folder / TRAINED_FILE).write_text(json.dumps(card, indent=1) + "\n")


def load_vlm(folder: Path, runtime: Runtime) -> Vlm:
    """Return a trained model, with its adapters merged."""
    (design, _), device = read_trained(folder), choose_device(runtime.device)
    name = design.base if design.lora_rank else str(folder / WHOLE_MODEL)
    with read_tensors(folder / WEIGHTS_FILE, name, device) as tensors:
        base = load_base(name, device, "fp32" if design.vision == "patches" else _stock(runtime, device))
        apply_adapters(base.language, tensors, design.lora_scale)
        reader = None
        if design.vision == "patches":
            reader = PatchReader(tensors["reader.basis"], base.language.get_input_embeddings().weight)
            reader.to(device).eval().load_state_dict(group(tensors, "reader."))
        return Vlm(base, design, reader, choose_dtype(runtime.precision, device))


def load_untaught(name: str, runtime: Runtime) -> VlmJudge:
    """Return a pretrained model as it is, asked with the paper's prompts."""
    device = choose_device(runtime.device)
    base = load_base(name, device, _stock(runtime, device))
    return Vlm(base, Design(name, side=base.family.side), None, torch.float32).judge()


def _stock(runtime: Runtime, device: torch.device) -> str:
    """On a CPU, a language model keeps its 32 bits unless the user says otherwise."""
    return "fp32" if runtime.precision == "auto" and device.type == "cpu" else runtime.precision
