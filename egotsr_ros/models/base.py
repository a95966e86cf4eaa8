"""Loads a pretrained vision-language model, from the Hugging Face Hub or a folder."""

import logging
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from transformers import AutoConfig, AutoModelForImageTextToText, AutoTokenizer

from egotsr_ros.core import ModelError

FAMILIES = ("smolvlm", "idefics3")


@dataclass(frozen=True)
class Base:
    """The parts of a SmolVLM model."""

    vision: Any
    connector: Any
    language: Any
    output: Any
    tokenizer: Any


def choose_device(name: str) -> torch.device:
    """Return the device called `name`; `auto` is CUDA where there is one."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(name)
        torch.ones(1, device=device).item()
    except Exception as error:  # torch raises four kinds here, by backend
        raise ModelError(f"cannot use the device {name!r}: {first_line(error)}. Try auto or cpu") from error
    return device


def describe_device(name: str) -> str:
    """Say what the device called `name` is, and why it is no GPU if it is not."""
    device = choose_device(name)
    if device.type == "cuda":
        free, total = torch.cuda.mem_get_info(device)
        return f"{torch.cuda.get_device_name(device)}, {free / 1e9:.1f} of {total / 1e9:.1f} GB free"
    sight = "finds no GPU" if torch.version.cuda else "was built without CUDA"
    reason = "" if torch.cuda.is_available() else f"; torch {torch.__version__} {sight}"
    return f"{device}, {torch.get_num_threads()} threads{reason}"


def load_base(name: str, device: torch.device) -> Base:
    """Load `name` frozen, from safetensors and without remote code."""
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        config = AutoConfig.from_pretrained(name, trust_remote_code=False)
        if config.model_type not in FAMILIES:
            raise ModelError(f"{name} is a {config.model_type} model, and only SmolVLM models can judge")
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        model: Any = AutoModelForImageTextToText.from_pretrained(
            name, dtype=torch.float32, use_safetensors=True, trust_remote_code=False
        )
    except ModelError:
        raise
    except Exception as error:  # the Hub client, its HTTP library and safetensors share no base class
        raise ModelError(
            f"cannot download or read the model {name}: check the name or path, and the network "
            f"({first_line(error)})"
        ) from error
    model.requires_grad_(False).eval().to(device)
    inner = model.model
    return Base(inner.vision_model, inner.connector, inner.text_model, model.lm_head, tokenizer)


def first_line(error: Exception) -> str:
    """Return the gist of a library's error."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)
