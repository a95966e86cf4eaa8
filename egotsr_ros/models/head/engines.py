"""Runs a head's backbone: on ONNX Runtime where that can serve the device and precision, else in torch."""

import logging
import re
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, Protocol

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from egotsr_ros.core import Image, ModelError
from egotsr_ros.models.card import BackboneShape
from egotsr_ros.models.checkpoint import Arrays
from egotsr_ros.models.head.graphs import backbone_graph
from egotsr_ros.models.head.weights import digest
from egotsr_ros.models.patches import Patches, resized
from egotsr_ros.models.runtime import Runtime, cache_folder, count_threads

CPU, CUDA, TENSORRT = (f"{name}ExecutionProvider" for name in ("CPU", "CUDA", "Tensorrt"))
VERSION = onnxruntime.__version__
FATAL_ONLY = 4
"""ONNX Runtime's log level. Its errors arrive as exceptions too."""
Seen = Patches[NDArray[np.float32]]
Providers = Sequence[tuple[str, dict[str, Any]]]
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
        """`providers` are tried in order, before the CPU."""
        self.shape, self._threads = shape, count_threads(threads)
        self._open = partial(open_session, backbone_graph(weights, shape, precision == "int8"), providers)
        self._sessions: dict[int, Any] = {}
        self._opening = threading.Lock()
        self.provider: str = self._session(self._threads).get_providers()[0]
        self.precision = "fp32" if precision == "fp16" and self.provider != TENSORRT else precision
        self.name = f"ONNX Runtime, {self.provider}, {self.precision}"

    def __call__(self, images: Sequence[Image]) -> Seen:
        threads = self._threads
        if self.provider == CPU and len(images) >= threads > 1:  # A picture for each core wastes least.
            with ThreadPoolExecutor(threads) as pool:
                found = list(pool.map(partial(self._see, self._session(1)), images))
        else:
            found = list(map(partial(self._see, self._session(threads)), images))
        return Patches(*map(np.stack, zip(*found, strict=True)))

    def use_threads(self, threads: int) -> None:
        self._threads = count_threads(threads)

    def _see(self, session: Any, image: Image) -> Any:
        pixels = resized(image, self.shape.width, self.shape.height)
        return session.run(None, {"input": pixels.astype(np.float32)})

    def _session(self, threads: int) -> Any:
        """A session's threads are fixed. Keep one for a single thread, and one for the latest other count."""
        with self._opening:
            if self._sessions and self.provider != CPU:
                return next(iter(self._sessions.values()))
            if threads not in self._sessions:
                self._sessions = {n: one for n, one in self._sessions.items() if 1 in (n, threads)}
                self._sessions[threads] = self._open(threads)
            return self._sessions[threads]


def open_session(graph: bytes, providers: Providers, threads: int) -> Any:
    """Return a session whose threads sleep while they wait, so that a policy can have their cores."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, FATAL_ONLY
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        return onnxruntime.InferenceSession(graph, options, [*providers, CPU])
    except Exception as error:  # ONNX Runtime's errors share no base class.
        raise RuntimeError(str(error)) from error


def open_engine(weights: Arrays, shape: BackboneShape, runtime: Runtime) -> Engine:
    """Return the backbone on the device and at the precision that `runtime` asks for."""
    device, precision = runtime.device, "auto" if runtime.precision == "4bit" else runtime.precision
    if precision == "int8" and device not in ("auto", "cpu"):
        raise ModelError(f"precision int8 runs on the CPU alone, and the device is {device!r}")
    if precision in ("auto", "fp16", "fp32") and (engine := _on_gpu(weights, shape, runtime)):
        return engine
    if device in ("auto", "cpu") and precision in ("auto", "int8", "fp32"):
        return OnnxEngine(weights, shape, "fp32" if precision == "fp32" else "int8", runtime.threads)
    try:
        from egotsr_ros.models.head.in_torch import open_in_torch
    except ModuleNotFoundError as error:
        raise ModelError(
            f"ONNX Runtime has no provider for the device {device!r} at precision {precision}, and torch is "
            "not installed: leave both at auto, or install onnxruntime-gpu or torch"
        ) from error
    return open_in_torch(weights, shape, runtime)


def gpu_providers(device: str) -> list[str]:
    """Return those that this build of ONNX Runtime has for the device, best first."""
    built = onnxruntime.get_available_providers() if re.fullmatch(r"auto|cuda(:\d+)?", device) else ()
    return [name for name in (TENSORRT, CUDA) if name in built]


def _on_gpu(weights: Arrays, shape: BackboneShape, runtime: Runtime) -> Engine | None:
    """A build lists its providers even where their libraries, or the GPU, are missing."""
    if not (offered := gpu_providers(runtime.device)):
        return None
    onnxruntime.preload_dlls()
    precision = "fp32" if runtime.precision == "fp32" else "fp16"
    number = int(runtime.device.partition(":")[2] or 0)
    options: dict[str, dict[str, Any]] = {name: {"device_id": number} for name in offered}
    if TENSORRT in offered:
        options[TENSORRT]["trt_fp16_enable"] = precision == "fp16"
        with suppress(OSError):  # Then TensorRT builds its engine at every start.
            built = cache_folder("tensorrt", digest(weights))
            options[TENSORRT] |= {"trt_engine_cache_enable": True, "trt_engine_cache_path": str(built)}
    for first in range(len(offered)):
        with suppress(RuntimeError):
            engine = OnnxEngine(weights, shape, precision, runtime.threads, list(options.items())[first:])
            if engine.provider != CPU:
                return engine
    log.warning("ONNX Runtime cannot start its %s: check its CUDA libraries", " or ".join(offered))
    return None
