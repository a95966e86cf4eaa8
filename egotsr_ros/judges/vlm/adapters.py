"""LoRA adapters: adds them for training, names them for a checkpoint, and applies stored ones.

peft only adds them. Its merging needs the adapters rebuilt first, and its names are not a checkpoint's.
"""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from egotsr_ros.judges.checkpoint import group

MODULES = ["q_proj", "k_proj", "v_proj", "o_proj", "down_proj"]
FACTORS = {"lora_a": ".lora_A.default.weight", "lora_b": ".lora_B.default.weight"}
"""A checkpoint's prefix for each factor, and the end of its parameter's name in peft."""


def add_adapters(language: nn.Module, rank: int, alpha: int) -> None:
    """Give the `MODULES` trainable adapters."""
    from peft import LoraConfig, inject_adapter_in_model  # A second to import, and only training needs it.

    inject_adapter_in_model(LoraConfig(r=rank, lora_alpha=alpha, target_modules=MODULES), language)


def adapter_tensors(language: nn.Module) -> dict[str, Tensor]:
    """Return the adapters' factors under a checkpoint's names."""
    return {
        f"{prefix}.{name.removesuffix(suffix)}": value
        for name, value in language.named_parameters()
        for prefix, suffix in FACTORS.items()
        if name.endswith(suffix)
    }


@torch.no_grad()
def apply_adapters(language: Any, tensors: Mapping[str, Tensor], scale: float, merge: bool = True) -> None:
    """Merge the factors into the weights. Without `merge`, or beside 4-bit weights, they run as they are."""
    for name, a in group(tensors, "lora_a.").items():
        layer, b = language.get_submodule(name), scale * tensors[f"lora_b.{name}"]
        quantised = hasattr(layer.weight, "quant_state")
        if merge and not quantised:
            layer.weight += b @ a
            continue
        for prefix, factor in zip(FACTORS, (a, b), strict=True):
            layer.register_buffer(prefix, factor.to(layer.compute_dtype if quantised else layer.weight.dtype))
        layer.register_forward_hook(_adapted)


def merged(layer: Any) -> Tensor:
    """Return a linear layer's matrix, with any factors that run beside it."""
    found: Tensor = layer.weight + layer.lora_b @ layer.lora_a if hasattr(layer, "lora_a") else layer.weight
    return found


def _adapted(layer: Any, inputs: tuple[Tensor], output: Tensor) -> Tensor:
    found: Tensor = output + inputs[0] @ layer.lora_a.T @ layer.lora_b.T
    return found
