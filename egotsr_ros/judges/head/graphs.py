"""Writes the backbone and the heads as ONNX graphs. A checkpoint holds only their weights."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from egotsr_ros.judges.card import BackboneShape
from egotsr_ros.judges.checkpoint import Arrays, group
from egotsr_ros.judges.head.weights import count_layers
from egotsr_ros.judges.onnx.graph import RUNTIME_DOMAIN, Graph
from egotsr_ros.judges.patches import IMAGENET

FAINTEST_SIGN, LOWEST_INPUT = 15, -5
"""What lies beyond has no effect on a head but denormal numbers, which make a CPU five times slower."""
DILATIONS = (1, 2)


def backbone_graph(weights: Arrays, shape: BackboneShape, int8: bool) -> bytes:
    """From one picture, height x width x 3 from 0 to 255, to the two arrays of `Patches`."""
    op, stem, places = Graph(picture=[shape.height, shape.width, 3]), weights["stem"], weights["places"]
    channels, patch = len(stem), stem.shape[-1]
    rows, columns = shape.height // patch, shape.width // patch
    mean, deviation = 255 * np.array(IMAGENET)
    matrix = (stem.transpose(0, 2, 3, 1) / deviation).reshape(channels, -1).T
    strips = op("Reshape", "picture", [rows, patch, columns, 3 * patch])
    squares = op("Reshape", op("Transpose", strips, perm=[0, 2, 1, 3]), [rows * columns, -1])
    hidden = op("MatMul", op("Sub", squares, np.tile(mean, patch**2)), matrix)
    hidden = op("Add", op("Concat", np.zeros((1, channels)), hidden, axis=0), places)
    depths = []
    for number in range(count_layers(weights)):
        hidden = _Layer(op, weights, number, int8)(hidden)
        depths.append(hidden)
    half, full = (
        op("LayerNormalization", op("Slice", depth, [1], [len(places)]), np.ones(channels))
        for depth in (depths[(len(depths) - 1) // 2], depths[-1])
    )
    descriptors = op("Concat", *(op("ReduceMean", one, axes=[0]) for one in (half, full)), axis=0)
    patches = op("Reshape", full, [rows, columns, channels])
    return op.serialize({patches: [rows, columns, channels], descriptors: [2, channels]})


class _Layer:
    """One of the transformer's."""

    def __init__(self, op: Graph, weights: Arrays, number: int, int8: bool) -> None:
        self._op, self._own, self._int8 = op, group(weights, f"layers.{number}."), int8
        self._heads, self._epsilon = weights["attention_heads"].item(), weights["epsilon"].item()
        self._tokens, self._channels = weights["places"].shape

    def __call__(self, hidden: str) -> str:
        op = self._op
        hidden = op("Add", hidden, self._linear("mix", self._attend(self._norm("norm1", hidden))))
        wide = self._linear("widen", self._norm("norm2", hidden))
        wide = op("FastGelu", wide, domain=RUNTIME_DOMAIN) if self._int8 else _gelu(op, wide)
        return op("Add", hidden, self._linear("narrow", wide))

    def _attend(self, hidden: str) -> str:
        op, size = self._op, self._channels // self._heads
        split = op("Reshape", self._linear("qkv", hidden), [self._tokens, 3, self._heads, size])
        roles = op("Transpose", split, perm=[1, 2, 0, 3])
        queries, keys, values = (op("Gather", roles, role) for role in range(3))
        scores = op("Mul", op("MatMul", queries, op("Transpose", keys, perm=[0, 2, 1])), size**-0.5)
        mixed = op("MatMul", op("Softmax", scores), values)
        return op("Reshape", op("Transpose", mixed, perm=[1, 0, 2]), [self._tokens, self._channels])

    def _norm(self, name: str, hidden: str) -> str:
        scale, bias = self._own[f"{name}.weight"], self._own[f"{name}.bias"]
        return self._op("LayerNormalization", hidden, scale, bias, epsilon=self._epsilon)

    def _linear(self, name: str, hidden: str) -> str:
        op, matrix, bias = self._op, self._own[f"{name}.weight"].T, self._own[f"{name}.bias"]
        if self._int8:
            return op.int8_product(hidden, matrix, bias)
        return op("Add", op("MatMul", hidden, matrix), bias)


def heads_graph(members: Sequence[Mapping[str, Any]], levels: int) -> bytes:
    """From reduced patches to frames x heads x log-odds. Each head computes what `Head` does in torch.

    The second output is frames x tasks x rows x columns: how strongly the heads deny the task's end there.
    """
    op = Graph(reduced=["frames", "rows", "columns", members[0]["entry.weight"].shape[1]])

    def joined(part: str, *layers: str) -> Any:
        """The heads run as one network, in which each is a group of channels."""
        return np.concatenate([own[f"{layer}.{part}"] for own in members for layer in layers])

    def convolve(name: str, values: str, **options: Any) -> str:
        found = op("Conv", values, joined("weight", name), joined("bias", name), **options)
        return _gelu(op, op("Max", found, float(LOWEST_INPUT)))

    heads, hidden = len(members), convolve("entry", op("Transpose", "reduced", perm=[0, 3, 1, 2]))
    for index, gap in enumerate(DILATIONS):
        context = convolve(f"context.{index}", hidden, pads=[gap] * 4, dilations=[gap] * 2, group=heads)
        hidden = op("Add", hidden, context)
    weight, bias = (joined(part, "signs", "confirmations") for part in ("weight", "bias"))
    width, count = weight.shape[1], len(members[0]["signs.bias"])
    signs = op("MatMul", weight.reshape(heads, -1, width), op("Reshape", hidden, [0, heads, width, -1]))
    top = op("ReduceMax", signs, axes=[3])
    total = op("ReduceSum", op("Exp", op("Max", op("Sub", signs, top), -float(FAINTEST_SIGN))), [3])
    strongest = op("Add", op("Add", op("Log", total), top), bias.reshape(heads, -1, 1))
    denied, confirmed = (op("Slice", strongest, [start], [start + count], [2]) for start in (0, count))
    odds = op("Min", op("Neg", denied), confirmed)
    ends = np.concatenate([own["signs.weight"][levels :: levels + 1] for own in members], axis=1)
    offsets = np.sum([own["signs.bias"][levels :: levels + 1] for own in members], axis=0)
    places = op("Conv", hidden, ends[..., None, None], offsets)
    return op.serialize({odds: ["frames", heads, "odds", 1], places: ["frames", "tasks", "rows", "columns"]})


def _gelu(op: Graph, values: str) -> str:
    """ONNX Runtime makes one operator of these five."""
    gate = op("Add", op("Erf", op("Div", values, 2**0.5)), 1.0)
    return op("Mul", op("Mul", values, gate), 0.5)
