"""The model that `train` trains, and its loss: next-token, on the answers alone."""

from collections import OrderedDict
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from egotsr_ros.core import Image
from egotsr_ros.data.images import decode_image
from egotsr_ros.data.shards import ShardSet
from egotsr_ros.models.adapters import add_adapters
from egotsr_ros.models.base import load_base
from egotsr_ros.models.card import Architecture
from egotsr_ros.models.devices import cast_frozen, training_dtype
from egotsr_ros.models.packing import PROMPT, Pack, Row
from egotsr_ros.models.prompt import DETAILS
from egotsr_ros.models.reader import PatchReader
from egotsr_ros.models.trained import Vlm
from egotsr_ros.models.vision import judge_tower
from egotsr_ros.training.exercises import Exercise, Shot
from egotsr_ros.training.recipe import Recipe
from egotsr_ros.training.spotting import new_spotter
from egotsr_ros.training.variation import vary

CACHE_BYTES = 2_000_000_000
SAMPLED_EPISODES = 12


class Frames:
    """The shards' pictures, and a cache of what frozen weights make of them."""

    def __init__(self, shards: ShardSet) -> None:
        self.shards = shards
        self.records = {record.name: record for record in shards.episodes("all")}
        self._jpegs = lru_cache(maxsize=128)(lambda name: list(shards.jpegs(self.records[name])))
        self._prepared: OrderedDict[Shot, Tensor] = OrderedDict()

    def image(self, shot: Shot) -> Image:
        """Decode one frame."""
        image = decode_image(self._jpegs(shot.episode)[shot.frame])
        seed = [shot.variation, *shot.episode.encode()]
        return vary(image, np.random.default_rng(seed)) if shot.variation else image

    def tokens(self, vlm: Vlm, shots: Sequence[Shot]) -> Tensor:
        """Return the frames' tokens, with gradients for whatever learns."""
        if not vlm.design.lora_rank:
            return vlm.base.see([self.image(shot) for shot in shots], vlm.design.side)
        with torch.autocast(vlm.model.device.type, enabled=False):
            for shot in shots:
                if shot not in self._prepared:  # One at a time, so that a resumed run gets the same numbers.
                    self._prepared[shot] = vlm.prepare([self.image(shot)])[0].cpu()
            prepared = torch.stack([self._prepared[shot] for shot in shots])
        while len(self._prepared) * prepared[0].nbytes > CACHE_BYTES:
            self._prepared.popitem(last=False)
        return vlm.tokens(prepared.to(vlm.model.device))


class Pupil(nn.Module):
    """Whatever it is given runs in a single pass, as several processes have to stay in step."""

    def __init__(self, recipe: Recipe, frames: Frames, device: torch.device) -> None:
        super().__init__()
        torch.manual_seed(recipe.seed)
        dtype, stock = training_dtype(device), recipe.vision == "stock"
        halved = stock and recipe.lora_rank and dtype == torch.bfloat16
        place = torch.device("cpu") if recipe.sharding == "fsdp" else device
        base = load_base(recipe.base, place, "bf16" if halved else "fp32")
        reader = None
        if not stock:
            records = frames.shards.episodes("train")
            chosen = records[:: max(1, len(records) // SAMPLED_EPISODES)]
            tower = judge_tower(base, Architecture(), dtype)
            views = ([frames.image(Shot(r.name, at)) for at in (0, r.last // 2, r.last)] for r in chosen)
            basis = new_spotter(torch.cat([tower(images).patches for images in views]), 1).basis
            reader = PatchReader(basis, base.language.get_input_embeddings().weight).to(device)
        self.vlm = Vlm(base, recipe.design, reader, dtype)
        self.frames = frames
        if recipe.lora_rank:
            alpha = recipe.design.lora_scale * recipe.lora_rank
            add_adapters(base.language, recipe.lora_rank, alpha, Architecture.lora_modules)
            for parameter in base.language.parameters():
                parameter.data = parameter.data.float() if parameter.requires_grad else parameter.data
            cast_frozen(base.language, dtype)
            cast_frozen(base.output, dtype)
        else:
            base.model.requires_grad_(True)
        if recipe.recompute:
            renamed = getattr(base.model, "activation_checkpointing_enable", None)  # Within transformers 5.
            (renamed or base.model.gradient_checkpointing_enable)({"use_reentrant": False})

    def forward(self, exercises: Sequence[Exercise]) -> tuple[Tensor, int]:
        """Return the mean loss over the answers' tokens, and how many tokens the pass held."""
        shots = list(dict.fromkeys(shot for exercise in exercises for shot in exercise.shots))
        pictures = dict(zip(shots, self.frames.tokens(self.vlm, shots), strict=True))
        language = self.vlm.language
        texts = [self.prompt(exercise) for exercise in exercises]
        prompts = {
            text: Row(PROMPT, language.opening(text), group)
            for group, text in enumerate(dict.fromkeys(texts))
        }
        answers = [self.answer(exercise) for exercise in exercises]
        rows = []
        for owner, (exercise, text, answer) in enumerate(zip(exercises, texts, answers, strict=True)):
            asked = getattr(language.style, exercise.question), [pictures[shot] for shot in exercise.shots]
            rows.append(Row(owner, [*language.parts(asked), answer[:-1]], prompts[text].group))
        hidden = Pack(self.vlm.base, remember=False).feed([*prompts.values(), *rows])
        states = [one[-len(answer) :] for one, answer in zip(hidden[len(prompts) :], answers, strict=True)]
        logits = self.vlm.base.output(torch.cat(states)).float()
        return functional.cross_entropy(logits, torch.cat(answers).to(logits.device)), sum(map(len, hidden))

    def prompt(self, exercise: Exercise) -> str:
        """Return the text that opens the user's turn."""
        style, task = self.vlm.language.style, exercise.task
        return style.request_plan(task.instruction) if exercise.question == "plan" else style.describe(task)

    def answer(self, exercise: Exercise) -> Tensor:
        """Return the tokens of the model's whole turn."""
        spell, base = self.vlm.language.spell, self.vlm.base
        if exercise.question == "plan":
            return torch.cat([base.ids(base.family.chat.space + exercise.text, literal=True), spell("{end}")])
        question = getattr(self.vlm.language.style, exercise.question)
        thought = [spell("{space}" + DETAILS), base.ids(exercise.text, literal=True), spell("\n")]
        verdict = [spell(question.lead), spell(question.labels[exercise.label]), spell("{end}")]
        return torch.cat(thought + verdict if exercise.text else verdict)
