"""Runs a head's backbone: on ONNX Runtime where that can serve the device and precision, else in torch."""

import logging
import re
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout, suppress
from functools import partial
from typing import Any, Protocol

import numpy as np
import onnxruntime

from egotsr_ros.core import Image, ModelError
from egotsr_ros.judges.card import BackboneShape
from egotsr_ros.judges.checkpoint import Arrays
from egotsr_ros.judges.head.graphs import backbone_graph
from egotsr_ros.judges.head.weights import digest
from egotsr_ros.judges.onnx.sessions import CPU, EngineError, Providers, Sessions
from egotsr_ros.judges.patches import Patches, Seen, resized
from egotsr_ros.judges.runtime import Runtime, cache_folder, count_threads

CUDA, TENSORRT = "CUDAExecutionProvider", "TensorrtExecutionProvider"
GPUS = r"auto|cuda(:\d+)?"
GPU_BUILD = '"onnxruntime-gpu[cuda,cudnn]"'
VERSION = onnxruntime.__version__
log = logging.getLogger(__name__)


class Engine(Protocol):
    """A backbone, ready to run. Threads may share it."""

    name: str
    """The library, the device or provider, and the precision."""
    precision: str
    shape: BackboneShape

    def __call__(self, images: Sequence[Image]) -> Seen:
        """Return the features of one or more pictures."""
        ...

    def use_threads(self, threads: int) -> None:
        """Take this many cores from now on, as `Runtime.threads` counts them."""
        ...


class OnnxEngine(Engine):
    """Runs each picture alone: with int8, those of a batch would share their scales and change each other."""

    def __init__(
        self, weights: Arrays, shape: BackboneShape, precision: str, threads: int, providers: Providers = ()
    ) -> None:
        self.shape, self._threads = shape, count_threads(threads)
        graph = backbone_graph(weights, shape, precision == "int8")  # It is smaller than the weights.
        self._sessions = Sessions(lambda: graph, self._threads, providers)
        self.provider = self._sessions.provider
        self.precision = "fp32" if precision == "fp16" and self.provider != TENSORRT else precision
        self.name = f"ONNX Runtime, {self.provider}, {self.precision}"

    def __call__(self, images: Sequence[Image]) -> Seen:
        threads = self._threads
        if self.provider == CPU and len(images) >= threads > 1:  # A picture for each core wastes least.
            with ThreadPoolExecutor(threads) as pool:
                found = list(pool.map(partial(self._see, 1), images))
        else:
            found = list(map(partial(self._see, threads), images))
        return Patches(*map(np.stack, zip(*found, strict=True)))

    def use_threads(self, threads: int) -> None:
        self._threads = count_threads(threads)

    def _see(self, threads: int, image: Image) -> list[Any]:
        pixels = resized(image, self.shape.width, self.shape.height)
        return self._sessions.run(threads, picture=pixels.astype(np.float32))


def open_engine(weights: Arrays, shape: BackboneShape, runtime: Runtime) -> Engine:
    """Return the backbone on the device and at the precision that `runtime` asks for."""
    device, precision = runtime.device, "auto" if runtime.precision == "4bit" else runtime.precision
    if precision in ("auto", "fp16", "fp32") and (engine := _on_gpu(weights, shape, runtime)):
        return engine
    if device in ("auto", "cpu") and precision in ("auto", "int8", "fp32"):
        return OnnxEngine(weights, shape, "fp32" if precision == "fp32" else "int8", runtime.threads)
    try:
        from egotsr_ros.judges.head.in_torch import open_in_torch
    except ModuleNotFoundError as error:
        if not re.fullmatch(f"cpu|{GPUS}", device):
            raise ModelError(f"the device must be auto, cpu, cuda or cuda:N, not {device!r}") from error
        raise ModelError(
            f"ONNX Runtime has no provider for the device {device!r} at precision {precision}, and torch is "
            f"not installed: leave both at auto, or install {GPU_BUILD} or torch"
        ) from error
    return open_in_torch(weights, shape, runtime)


def gpu_providers(device: str) -> list[str]:
    """Return those that this build of ONNX Runtime has for the device, best first."""
    built = onnxruntime.get_available_providers() if re.fullmatch(GPUS, device) else ()
    return [name for name in (TENSORRT, CUDA) if name in built]


def _on_gpu(weights: Arrays, shape: BackboneShape, runtime: Runtime) -> Engine | None:
    """A build lists its providers even where their libraries, or the GPU, are missing."""
    if not (offered := gpu_providers(runtime.device)):
        return None
    precision = "fp32" if runtime.precision == "fp32" else "fp16"
    number = int(runtime.device.partition(":")[2] or 0)
    options: dict[str, dict[str, Any]] = {name: {"device_id": number} for name in offered}
    if TENSORRT in offered:
        options[TENSORRT]["trt_fp16_enable"] = precision == "fp16"
        with suppress(OSError):  # Then TensorRT builds its engine at every start.
            built = cache_folder("tensorrt", digest(weights))
            options[TENSORRT] |= {"trt_engine_cache_enable": True, "trt_engine_cache_path": str(built)}
    with redirect_stdout(sys.stderr):  # ONNX Runtime prints its troubles, which would spoil a command's JSON.
        onnxruntime.preload_dlls()
        for first, name in enumerate(offered):
            with suppress(EngineError):
                engine = OnnxEngine(weights, shape, precision, runtime.threads, list(options.items())[first:])
                if engine.provider == name:
                    return engine
    log.warning(
        "ONNX Runtime cannot start its %s: check the GPU's driver, and CUDA's libraries, "
        "which `pip install %s` brings",
        " or ".join(offered),
        GPU_BUILD,
    )
    return None
