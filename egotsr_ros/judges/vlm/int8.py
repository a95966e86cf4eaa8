"""SmolVLM's language model with 8 bits on ONNX Runtime, for questions that follow a cached prompt."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from egotsr_ros.judges.onnx.graph import Graph, Shape
from egotsr_ros.judges.onnx.sessions import CPU, Sessions
from egotsr_ros.judges.vlm.adapters import merged


class Int8Decoder:
    """Only reads the prompt's keys and values, which torch computes once with 32 bits."""

    name = f"ONNX Runtime, {CPU}, int8"

    def __init__(self, model: Any) -> None:
        """`model` is a Llama of transformers, on the CPU."""
        self._rotary = model.rotary_emb
        self._sessions = Sessions(lambda: _Llama(model).graph(), torch.get_num_threads())

    def __call__(self, tokens: Tensor, mask: Tensor, positions: Tensor, cache: Any) -> Tensor:
        """Return the tokens' last hidden states."""
        cos, sin = (one[0] for one in self._rotary(tokens, positions))
        inputs = {"tokens": tokens, "mask": mask, "cos": cos, "sin": sin}
        for number, layer in enumerate(cache.layers):
            inputs |= {f"keys{number}": layer.keys[0], f"values{number}": layer.values[0]}
        arrays = {name: one.numpy() for name, one in inputs.items()}
        return torch.from_numpy(self._sessions.run(torch.get_num_threads(), **arrays)[0])


class _Llama:
    """Writes the graph. Several heads share each head of keys and values."""

    def __init__(self, model: Any) -> None:
        config, self._model = model.config, model
        self._heads, self._shared = config.num_attention_heads, config.num_key_value_heads
        self._size, self._tokens = config.head_dim, ["new", config.hidden_size]
        past: dict[str, Shape] = {
            f"{role}{number}": [self._shared, "past", self._size]
            for number in range(len(model.layers))
            for role in ("keys", "values")
        }
        angles = ["new", self._size]
        self._op = Graph(tokens=self._tokens, mask=["new", "all"], cos=angles, sin=angles, **past)
        self._mask = self._op("Tile", "mask", [self._heads // self._shared, 1])

    def graph(self) -> bytes:
        op, hidden = self._op, "tokens"
        for number, layer in enumerate(self._model.layers):
            attended = self._attend(self._norm(hidden, layer.input_layernorm), layer.self_attn, number)
            hidden = op("Add", hidden, attended)
            hidden = op(
                "Add", hidden, self._mlp(self._norm(hidden, layer.post_attention_layernorm), layer.mlp)
            )
        return op.serialize({self._norm(hidden, self._model.norm): self._tokens})

    def _attend(self, hidden: str, layer: Any, number: int) -> str:
        op, heads, shared, size = self._op, self._heads, self._shared, self._size
        roles = self._linear(hidden, layer.q_proj, layer.k_proj, layer.v_proj)
        roles = op("Transpose", op("Reshape", roles, [0, -1, size]), perm=[1, 0, 2])
        plain = op("Slice", roles, [0], [heads + shared])
        quarter_turn = np.roll(np.diag(np.repeat([1.0, -1.0], size // 2)), size // 2, axis=1)
        turned = op("Add", op("Mul", plain, "cos"), op("Mul", op("MatMul", plain, quarter_turn), "sin"))
        queries = op("Reshape", op("Slice", turned, [0], [heads]), [shared, -1, size])
        keys = op("Concat", f"keys{number}", op("Slice", turned, [heads], [heads + shared]), axis=1)
        values = op("Concat", f"values{number}", op("Slice", roles, [-shared], [heads + 2 * shared]), axis=1)
        scores = op("Mul", op("MatMul", queries, op("Transpose", keys, perm=[0, 2, 1])), size**-0.5)
        mixed = op("MatMul", op("Softmax", op("Add", scores, self._mask)), values)
        mixed = op("Transpose", op("Reshape", mixed, [heads, -1, size]), perm=[1, 0, 2])
        return self._linear(op("Reshape", mixed, [0, -1]), layer.o_proj)

    def _mlp(self, hidden: str, layer: Any) -> str:
        op, width = self._op, layer.up_proj.out_features
        both = self._linear(hidden, layer.gate_proj, layer.up_proj)
        gate, up = (op("Slice", both, [start], [start + width], [1]) for start in (0, width))
        return self._linear(op("Mul", op("Mul", gate, op("Sigmoid", gate)), up), layer.down_proj)

    def _norm(self, hidden: str, layer: Any) -> str:
        scale, epsilon = layer.weight.numpy(), layer.variance_epsilon
        return self._op("SimplifiedLayerNormalization", hidden, scale, epsilon=epsilon)

    def _linear(self, hidden: str, *layers: Any) -> str:
        """Tokens differ much in size, so each is scaled by its own peak."""
        op, matrix = self._op, torch.cat([merged(layer) for layer in layers]).numpy().T
        peaks = op("Max", op("ReduceMax", op("Abs", hidden), axes=[-1]), 1e-6)
        return op("Mul", op.int8_product(op("Div", hidden, peaks), matrix), peaks)
