"""Compares sentences by their embeddings."""

from functools import cache

import torch
from torch import Tensor
from transformers import AutoModel, AutoTokenizer

from egotsr_ros.judges.hub import fetching

MODEL = "sentence-transformers/all-MiniLM-L6-v2"


class Sentences:
    """Embeds each text once."""

    def __init__(self) -> None:
        with fetching(MODEL):
            self._tokenizer = AutoTokenizer.from_pretrained(MODEL)
            self._model = AutoModel.from_pretrained(MODEL).requires_grad_(False)
        self._embedding = cache(self._embed)

    def cosine(self, first: str, second: str) -> float:
        return float(self._embedding(first) @ self._embedding(second))

    def _embed(self, text: str) -> Tensor:
        tokens = self._model(**self._tokenizer(text, return_tensors="pt")).last_hidden_state[0]
        return torch.nn.functional.normalize(tokens.mean(0), dim=0)
