"""A base model with its adapters, its prompts and its way to see: what `train` trains, saves and loads."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from egotsr_ros.core import Image, ModelError
from egotsr_ros.judges.backbone import smolvlm_backbone
from egotsr_ros.judges.card import WHOLE_MODEL, BackboneShape, Card, Design
from egotsr_ros.judges.checkpoint import Arrays, group
from egotsr_ros.judges.devices import (
    choose_device,
    choose_dtype,
    memory_advice,
    to_arrays,
    to_tensors,
    use_threads,
)
from egotsr_ros.judges.hub import cached_revision
from egotsr_ros.judges.prompt import STYLES
from egotsr_ros.judges.runtime import Runtime
from egotsr_ros.judges.vlm.adapters import adapter_tensors, apply_adapters
from egotsr_ros.judges.vlm.base import Base, load_base
from egotsr_ros.judges.vlm.connector import Connector
from egotsr_ros.judges.vlm.families import SMOLVLM
from egotsr_ros.judges.vlm.int8 import Int8Decoder
from egotsr_ros.judges.vlm.judge import VlmJudge
from egotsr_ros.judges.vlm.language import Language

PATCHES = BackboneShape(width=256, height=192, layers=3)
"""The backbone of `vision: patches`."""


class Vlm(nn.Module):
    """With `vision: patches`, a backbone and a `connector` take the place of the model's vision encoder."""

    def __init__(self, base: Base, design: Design, dtype: torch.dtype) -> None:
        super().__init__()
        self.model = base.model
        self.connector: Connector | None = None
        self.base = base
        self.design = replace(design, side=design.side or base.family.side)
        self.language = Language(base, STYLES[design.prompt])
        self.backbone = smolvlm_backbone(base.vision, PATCHES, dtype) if design.vision == "patches" else None

    def connect(self, basis: Tensor) -> Connector:
        """Add an untrained connector that reads these components of the patches."""
        self.connector = Connector(basis, self.base.language.get_input_embeddings().weight).to(basis.device)
        return self.connector

    @torch.no_grad()
    def prepare(self, images: Sequence[Image]) -> tuple[Tensor, Tensor]:
        """Do the part of seeing that adapters leave as it is. Return its result, and the descriptors."""
        if self.connector and self.backbone:
            seen = self.backbone(images)
            return seen.reduced(self.connector.basis).half(), seen.descriptors.flatten(1)
        tokens = self.base.see(images, self.design.side)
        return tokens, functional.layer_norm(tokens.float(), tokens.shape[-1:]).mean(1)

    def tokens(self, prepared: Tensor) -> Tensor:
        """Do the rest, and return frames x tokens x width."""
        found: Tensor = self.connector(prepared) if self.connector else prepared
        return found

    def judge(self, reasons: bool) -> VlmJudge:
        """Return the model as a `Judge`. One that `reasons` writes before it names a frame."""

        def see(images: Sequence[Image]) -> tuple[Tensor, Tensor, Tensor | None]:
            prepared, descriptors = self.prepare(images)
            return self.tokens(prepared), descriptors, prepared if self.connector else None

        return VlmJudge(see, self.language, self.design.side, reasons)

    def arrays(self) -> Arrays:
        """Return the adapters and the connector as a checkpoint holds them."""
        adapters = {name: factor.half() for name, factor in adapter_tensors(self.base.language).items()}
        return to_arrays(
            adapters | (self.connector.state_dict(prefix="connector.") if self.connector else {})
        )


def load_vlm_judge(card: Card, arrays: Arrays, folder: Path, runtime: Runtime) -> tuple[VlmJudge, Card]:
    """Return the judge, and its card with the picture's side and the base model's revision."""
    if runtime.threads:  # Otherwise the count that a program has given torch stays.
        use_threads(runtime.threads)
    vlm = load_vlm(card, arrays, folder, runtime)
    revision = card.revision or cached_revision(card.base)
    return vlm.judge(vlm.design.reasons), replace(card, architecture=vlm.design, revision=revision)


@memory_advice()
def load_vlm(card: Card, arrays: Arrays, folder: Path, runtime: Runtime) -> Vlm:
    """Return a stock or trained model, with its adapters."""
    design, device = (
        card.architecture,
        choose_device("cpu" if runtime.precision == "int8" else runtime.device),
    )
    # On a CPU, a language model keeps its 32 bits unless the user says otherwise.
    exact = design.vision == "patches" or (runtime.precision in ("auto", "int8") and device.type == "cpu")
    # Only with `patches` has the loss from 8 bits been measured.
    usual = runtime.precision == "auto" and design.vision == "patches" and device.type == "cpu"
    whole = design.tuned and not design.lora_rank
    name, revision = (str(folder / WHOLE_MODEL), "") if whole else (card.base, card.revision)
    base = load_base(name, device, "fp32" if exact else runtime.precision, revision)
    tensors = to_tensors({key: one for key, one in arrays.items() if not key.startswith("tasks.")}, device)
    int8 = usual or runtime.precision == "int8"
    # Weights that are left as they are stay in their file, and take no memory of the process's own.
    apply_adapters(base.language, tensors, design.lora_scale, merge=not int8)
    vlm = Vlm(base, design, choose_dtype(runtime.precision, device))
    if vlm.backbone:
        vlm.connect(tensors["connector.basis"]).load_state_dict(group(tensors, "connector."))
    if int8:
        if base.family is not SMOLVLM:
            raise ModelError(f"precision int8 is for heads and SmolVLM: for {card.base}, try 4bit or bf16")
        vlm.language.decoder = Int8Decoder(base.language)
    return vlm.eval()
