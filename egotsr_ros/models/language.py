"""Puts many questions to the language model in one pass, and reads the answers from label logits."""

import copy
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor, nn
from transformers import DynamicCache

from egotsr_ros.core import ModelError, Task
from egotsr_ros.models.base import Base
from egotsr_ros.models.prompt import TURN_START, Question, Style

Asked = tuple[Question, Sequence[Tensor]]
"""A question, and the tokens of each of its images."""

TOKENS_PER_PASS = 512


class Language(nn.Module):
    """Questions are packed into one sequence. Each sees the task's prompt and itself, no other."""

    def __init__(self, base: Base, style: Style) -> None:
        super().__init__()
        self.model = base.language
        self.style = style
        self._tokenizer = base.tokenizer
        self._pieces = {
            question: [self._embed(piece) for piece in question.pieces]
            for question in (style.pair, style.finished)
        }
        self._labels = {question: self._label_row(base.output.weight, question) for question in self._pieces}
        self._cached_prompt = lru_cache(maxsize=4)(self._run_prompt)

    def forward(self, task: Task, questions: Sequence[Asked]) -> Tensor:
        """Return each question's log-odds, with the prompt in the same pass so that it can learn."""
        self._cached_prompt.cache_clear()
        prompt = self._prompt(task)
        return self._answer(questions, prompt, len(prompt), None)

    @torch.no_grad()
    def ask(self, task: Task, questions: Sequence[Asked]) -> list[float]:
        """Return what `forward` would, from the prompt's cached keys and values."""
        prompt, cache = self._cached_prompt(task)
        longest = max((len(self._tokens(question)) for question in questions[:1]), default=1)
        size = max(1, TOKENS_PER_PASS // longest)
        answers: list[float] = []
        for start in range(0, len(questions), size):
            batch = questions[start : start + size]
            answers += self._answer(batch, prompt[:0], len(prompt), copy.deepcopy(cache)).tolist()
        return answers

    def _answer(self, questions: Sequence[Asked], head: Tensor, offset: int, cache: Any) -> Tensor:
        """Run `head` and the questions. The prompt is `offset` long, and is in `head` or in `cache`."""
        parts = [self._tokens(question) for question in questions]
        tokens = torch.cat([head, *parts])
        lengths = torch.tensor([len(part) for part in parts])
        owner = torch.cat([torch.full((offset,), -1), torch.repeat_interleave(lengths)])
        position = torch.cat([torch.arange(offset), *(offset + torch.arange(len(part)) for part in parts)])
        fed = slice(offset - len(head), None)
        visible = (position <= position[fed, None]) & ((owner == -1) | (owner == owner[fed, None]))
        mask = torch.zeros(visible.shape).masked_fill(~visible, torch.finfo(tokens.dtype).min)
        # The cache goes by position: its keyword differs between releases of transformers.
        hidden = self.model(
            None,
            mask[None, None].to(tokens),
            position[None, fed].to(tokens.device),
            cache,
            inputs_embeds=tokens[None],
            use_cache=cache is not None,
        ).last_hidden_state[0]
        rows = torch.stack([self._labels[question] for question, _ in questions])
        return torch.einsum("qd,qd->q", hidden[len(head) + lengths.cumsum(0) - 1], rows)

    def _tokens(self, asked: Asked) -> Tensor:
        question, images = asked
        first, *rest = self._pieces[question]
        return torch.cat([first, *(part for pair in zip(images, rest, strict=True) for part in pair)])

    def _prompt(self, task: Task) -> Tensor:
        return torch.cat([self._embed(TURN_START), self._embed(self.style.describe(task), literal=True)])

    def _run_prompt(self, task: Task) -> tuple[Tensor, Any]:
        prompt = self._prompt(task)
        cache = DynamicCache()
        self.model(None, None, None, cache, inputs_embeds=prompt[None], use_cache=True)
        return prompt, cache

    def _ids(self, text: str, literal: bool = False) -> list[int]:
        """Tokenize. In `literal` text, which users typed, a control token's name is plain text."""
        return list(self._tokenizer.encode(text, add_special_tokens=False, split_special_tokens=literal))

    def _embed(self, text: str, literal: bool = False) -> Tensor:
        table: Tensor = self.model.get_input_embeddings().weight
        return table[self._ids(text, literal)]

    def _label_row(self, output: Tensor, question: Question) -> Tensor:
        first, second = (self._ids(label) for label in question.labels)
        if len(first) != 1 or len(second) != 1:
            raise ModelError(f"this model's tokenizer has no single tokens for {question.labels}")
        return output[first[0]] - output[second[0]]
