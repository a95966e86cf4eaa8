"""A language model that finishes a line after a fixed prefix, within a caller's rule."""

import hashlib
import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from transformers import AutoModelForCausalLM, AutoTokenizer, DynamicCache

from egotsr_ros.core import ModelError
from egotsr_ros.judges.devices import choose_device, choose_dtype, memory_advice, use_threads
from egotsr_ros.judges.hub import WITHOUT_CODE, fetching
from egotsr_ros.judges.runtime import Runtime, cache_folder

GUESSES = 7
"""Tokens that are guessed ahead. A pass reads all the weights, so checking them adds little to its time."""
CHOICES = 20
"""How many of the likeliest tokens may stand in for one that the rule refuses."""
MAX_TOKENS = 160
MEMINFO = Path("/proc/meminfo")


class TextModel:
    """Decodes greedily. The prefix is read once, and its keys and values are kept on disk."""

    @memory_advice()
    def __init__(self, folder: Path, prefix: str, runtime: Runtime) -> None:
        if runtime.threads:
            use_threads(runtime.threads)
        device = choose_device("cpu" if runtime.precision == "int8" else runtime.device)
        dtype, files = choose_dtype(runtime.precision, device), sorted(folder.glob("*.safetensors"))
        _require_memory(sum(file.stat().st_size for file in files) * dtype.itemsize / 2)
        with fetching(str(folder)):
            self._tokenizer: Any = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
            self._model: Any = AutoModelForCausalLM.from_pretrained(
                folder, dtype=dtype, device_map=device, **WITHOUT_CODE
            ).requires_grad_(False)
        if device.type == "cpu" and dtype == choose_dtype("auto", device) == torch.bfloat16:
            _pack(self._model.base_model)
        self._prefix = self._ids(prefix, literal=False)
        weights = [(file.resolve(), file.stat().st_mtime_ns) for file in files]
        key = hashlib.sha256(repr((weights, dtype, prefix)).encode()).hexdigest()
        self._past = self._read_prefix(f"{key}.safetensors").to(device)

    @memory_advice()
    def finish(self, start: str, allowed: Callable[[str], bool]) -> str:
        """Return the rest of the line, each beginning of which is `allowed`; nothing, if it does not end."""
        cache = DynamicCache()
        for layer, (keys, values) in enumerate(self._past):
            cache.update(keys, values, layer)
        asked = self._ids(start, literal=True)
        line: list[int] = []
        unread = asked
        while len(line) < MAX_TOKENS:
            guesses = guess(self._prefix, asked + line, GUESSES)
            hidden = self._feed(unread + guesses, cache)[len(unread) - 1 :]
            likeliest = self._model.lm_head(hidden).topk(CHOICES).indices.tolist()
            for right, choices in enumerate(likeliest):
                token = next((one for one in choices if allowed(self._text([*line, one]))), None)
                if token is None:
                    return ""
                line.append(token)
                if "\n" in (text := self._text(line)):
                    return text
                if [token] != guesses[right : right + 1]:
                    break
            if wrong := len(guesses) - right:
                cache.crop(-wrong)
            unread = line[-1:]
        return ""

    def _read_prefix(self, name: str) -> Tensor:
        """Return the keys and values of each layer."""
        with suppress(OSError, SafetensorError):
            return load_file(cache_folder("prefixes") / name)["past"]
        cache = DynamicCache()
        self._feed(self._prefix, cache)
        layers: Any = cache.layers
        past = torch.stack([torch.stack([layer.keys, layer.values]) for layer in layers])
        with suppress(OSError, SafetensorError):  # Without room for it, the next start is only slower.
            draft = cache_folder("prefixes") / f"{name}.{os.getpid()}"
            save_file({"past": past}, draft)
            draft.replace(draft.with_name(name))
        return past

    def _feed(self, ids: list[int], cache: Any) -> Tensor:
        """The cache goes by position: its keyword differs between releases of transformers."""
        fed = torch.tensor([ids], device=self._model.device)
        hidden: Tensor = self._model.base_model(fed, None, None, cache, use_cache=True).last_hidden_state[0]
        return hidden

    def _ids(self, text: str, literal: bool) -> list[int]:
        """In `literal` text, which users typed, a control token's name is plain text."""
        return list(self._tokenizer.encode(text, add_special_tokens=False, split_special_tokens=literal))

    def _text(self, ids: list[int]) -> str:
        return str(self._tokenizer.decode(ids))


def guess(prefix: list[int], recent: list[int], count: int) -> list[int]:
    """Return tokens that may come next: each is what first followed the same ones, in `recent` if it can."""
    ids = list(recent)
    for _ in range(count):
        followers = (
            source[at]
            for source in (ids, prefix)
            for length in (3, 2, 1)
            for at in range(length, len(source))
            if source[at - length : at] == ids[-length:]
        )
        if (token := next(followers, None)) is None:
            break
        ids.append(token)
    return ids[len(recent) :]


def _pack(model: nn.Module) -> None:
    """Lay the matrices out for oneDNN once. torch would at every pass, which takes half of its time."""
    ops = torch.ops.mkldnn
    for layer in model.modules():
        if isinstance(layer, nn.Linear) and torch.backends.mkldnn.is_available():
            weight = ops._reorder_linear_weight(layer.weight, GUESSES + 1)
            layer.forward = partial(  # type: ignore[method-assign]
                ops._linear_pointwise, W=weight, B=layer.bias, attr="none", scalars=[], algorithm=""
            )
            del layer.weight


def _require_memory(needed: float) -> None:
    """A planner node that is killed for memory would take the judge with it."""
    with suppress(OSError):
        free = re.search(r"MemAvailable: +(\d+)", MEMINFO.read_text())
        if free and 1024 * int(free[1]) < 1.3 * needed:
            raise ModelError(
                f"the planner needs {1.3 * needed / 1e9:.1f} GB of free memory: "
                "close other programs, or name a smaller planner"
            )
