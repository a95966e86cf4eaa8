"""Each way to run a head, against transformers and torch."""

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
import transformers
from torch.nn import functional

from egotsr_ros.core import EgotsrError
from egotsr_ros.judges.backbone import pixels
from egotsr_ros.judges.card import BackboneShape
from egotsr_ros.judges.devices import to_arrays
from egotsr_ros.judges.head import engines
from egotsr_ros.judges.head.engines import CUDA, TENSORRT, open_engine
from egotsr_ros.judges.head.graphs import backbone_graph, heads_graph
from egotsr_ros.judges.head.in_torch import open_in_torch
from egotsr_ros.judges.head.judge import Heads
from egotsr_ros.judges.head.weights import digest, fetch_weights
from egotsr_ros.judges.onnx.sessions import CPU
from egotsr_ros.judges.patches import IMAGENET
from egotsr_ros.judges.runtime import Runtime, count_threads
from egotsr_ros.training.head.network import Head

SHAPE = BackboneShape()
IMAGES = list(np.random.default_rng(0).integers(0, 256, (3, 12, 16, 3), np.uint8).repeat(9, 1).repeat(9, 2))


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    """A tiny DINOv2 in which no bias is 0 and no scale is 1, so that none can be lost unnoticed."""
    torch.manual_seed(0)
    config = transformers.Dinov2Config(hidden_size=64, num_hidden_layers=5, num_attention_heads=4)
    model, folder = transformers.Dinov2Model(config).requires_grad_(False), tmp_path_factory.mktemp("base")
    for parameter in model.parameters():
        parameter += torch.randn_like(parameter) * (0.3 if parameter.ndim in (1, 3) else 0.05)
    model.save_pretrained(folder)
    return model.eval(), fetch_weights(str(folder), "", SHAPE)


@pytest.mark.parametrize(
    ("opened", "precision", "within"),
    [(open_engine, "fp32", 1e-4), (open_in_torch, "fp32", 1e-4), (open_engine, "int8", 0.06)],
)
def test_each_engine_gives_the_first_layers_of_the_stock_model(base, opened, precision, within):
    model, weights = base
    depths = model(pixels(IMAGES, SHAPE.width, SHAPE.height, IMAGENET), output_hidden_states=True)
    half, full = (functional.layer_norm(depths.hidden_states[n][:, 1:], (64,)).numpy() for n in (2, 4))
    seen = opened(weights, SHAPE, Runtime("cpu", precision))(IMAGES)
    assert np.std(seen.patches - full.reshape(3, 12, 16, 64)) < within
    assert np.std(seen.descriptors - np.stack([half.mean(1), full.mean(1)], 1)) < within


def test_a_picture_s_features_depend_on_neither_its_batch_nor_the_threads(base):
    engine = open_engine(base[1], SHAPE, Runtime("cpu"))
    together = engine(IMAGES).patches
    for threads in (1, 2, 1):
        engine.use_threads(threads)
        assert np.array_equal(engine(IMAGES[1:2]).patches[0], together[1])
    assert engine.name == f"ONNX Runtime, {CPU}, int8"


def test_the_heads_answer_as_they_did_in_training():
    torch.manual_seed(0)
    networks, reduced = [Head(8, 2, 16) for _ in range(3)], 20 * torch.randn(4, 12, 16, 8)
    stored = Heads(np.eye(8, dtype=np.float32), [to_arrays(one.state_dict()) for one in networks]).arrays()
    trained = torch.stack([one(reduced) for one in networks], 1).detach().numpy()
    assert np.array([one.odds for one in Heads.restore(stored)(reduced.numpy())]) == pytest.approx(
        trained, abs=1e-3
    )


def test_the_graphs_are_valid_onnx_and_a_gpu_gets_only_standard_operators(base):
    for graph in (
        backbone_graph(base[1], SHAPE, False),
        heads_graph([to_arrays(Head(8, 1, 4).state_dict())], 20),
    ):
        onnx.checker.check_model(graph, full_check=True)
        assert {node.domain for node in onnx.load_from_string(graph).graph.node} == {""}


@pytest.fixture(params=["can turn its fallback off", "1.21"])
def gpu_build(request, monkeypatch):
    """Stands in for onnxruntime-gpu. It runs on the CPU, under the name of a provider that `works`."""
    asked, works = [], []

    class Session(onnxruntime.InferenceSession):
        def __init__(self, *arguments, **options):
            super().__init__(*arguments, **({} if request.param == "1.21" else options))

        def _create_inference_session(self, providers, *_):
            named = [one if isinstance(one, tuple) else (one, {}) for one in providers]
            asked.append(named[0])
            if named[0][0] == TENSORRT and TENSORRT not in works:
                self._fallback_providers = [CUDA, CPU]
                raise RuntimeError("libnvinfer.so is missing")
            super()._create_inference_session([CPU], None)
            self._providers = [name for name, _ in named if name in works] + [CPU]

    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [TENSORRT, CUDA, CPU])
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: print("Failed to load libcudnn.so"))
    monkeypatch.setattr(onnxruntime, "InferenceSession", Session)
    return asked, works


@pytest.mark.parametrize(
    ("working", "runtime", "name"),
    [
        ([TENSORRT, CUDA], Runtime(), f"{TENSORRT}, fp16"),
        ([TENSORRT, CUDA], Runtime("cuda", "fp32"), f"{TENSORRT}, fp32"),
        ([CUDA], Runtime("cuda", "fp16"), f"{CUDA}, fp32"),
        ([], Runtime(), f"{CPU}, int8"),
        ([TENSORRT, CUDA], Runtime("cpu"), f"{CPU}, int8"),
        ([TENSORRT, CUDA], Runtime(precision="int8"), f"{CPU}, int8"),
    ],
)
def test_the_best_provider_that_starts_is_used_and_named(base, gpu_build, working, runtime, name):
    gpu_build[1].extend(working)
    engine = open_engine(base[1], SHAPE, runtime)
    assert engine.name == f"ONNX Runtime, {name}" and len(engine(IMAGES).patches) == 3


def test_a_numbered_gpu_reaches_its_provider(base, gpu_build):
    asked, works = gpu_build
    works.append(TENSORRT)
    open_engine(base[1], SHAPE, Runtime("cuda:1"))
    assert (asked[0][1]["device_id"], asked[0][1]["trt_engine_cache_enable"]) == (1, True)


def test_without_tensorrt_cuda_gets_our_options_and_nothing_is_printed(base, gpu_build, capsys):
    asked, works = gpu_build
    works.append(CUDA)
    assert CUDA in open_engine(base[1], SHAPE, Runtime("cuda:1")).name
    assert asked[-1] == (CUDA, {"device_id": 1}) and capsys.readouterr().out == ""


def test_a_gpu_that_fails_while_it_runs_never_becomes_the_cpu(base, gpu_build, monkeypatch):
    def fail(*_):
        raise onnxruntime.capi._pybind_state.EPFail("the GPU is lost")

    asked, works = gpu_build
    works.append(TENSORRT)
    engine = open_engine(base[1], SHAPE, Runtime("cuda"))
    monkeypatch.setattr(onnxruntime.capi._pybind_state.InferenceSession, "run", fail)
    with pytest.raises(EgotsrError, match="GPU is lost"):
        engine(IMAGES)
    assert len(asked) == 1


def test_a_gpu_that_was_asked_for_never_becomes_the_cpu(base, gpu_build):
    with pytest.raises(EgotsrError, match="cuda:99"):
        open_engine(base[1], SHAPE, Runtime("cuda:99"))
    with pytest.raises(EgotsrError, match="CPU alone"):
        Runtime("cuda", "int8")


@pytest.mark.skipif(not engines.gpu_providers("cuda"), reason="needs onnxruntime-gpu")
def test_a_real_gpu_provider_gives_the_cpu_s_features(base):
    cpu, gpu = (open_engine(base[1], SHAPE, Runtime(device, "fp32")) for device in ("cpu", "cuda"))
    assert "ONNX Runtime" in gpu.name and np.std(gpu(IMAGES).patches - cpu(IMAGES).patches) < 0.01


@pytest.mark.parametrize(("asked", "limit", "count"), [(0, "", 8), (0, "3", 3), (2, "3", 2), (64, "", 8)])
def test_threads_are_capped_by_the_cores(monkeypatch, asked, limit, count):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: set(range(8)))
    monkeypatch.setenv("OMP_NUM_THREADS", limit)
    assert count_threads(asked) == count


def test_the_backbone_s_stored_names_and_digest_stay_as_checkpoints_have_them(base):
    parts = ("norm1", "qkv", "mix", "norm2", "widen", "narrow")
    layers = {f"layers.{n}.{part}.{kind}" for n in range(4) for part in parts for kind in ("weight", "bias")}
    assert base[1].keys() == {"stem", "places", "attention_heads", "epsilon", *layers}
    arrays = {"b": np.frombuffer(b"c", np.uint8), "a": np.frombuffer(b"ab", np.uint8)}
    assert digest(arrays) == "ba7816bf8f01cfea"
