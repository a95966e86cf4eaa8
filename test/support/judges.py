"""Judges for tests: ones whose answers are known, and SmolVLM's real classes at a tiny random size."""

import numpy as np

from egotsr_ros.core import Answers, Verdict
from egotsr_ros.tracking import Calibration, Ladder
from egotsr_ros.tracking.ladder import SPREAD

RUNGS = tuple(np.linspace(0, 1, 11).tolist())
LADDER = Ladder(RUNGS, RUNGS, Calibration(seconds=10.0, finished_above=0.0))
CONTROL = ["<|im_start|>", "<end_of_utterance>", "<fake_token_around_image>", "<global-img>"]


class Oracle:
    """Its "images" are their true completion. One above 1 shows a strange scene."""

    def __init__(self, noise=0.0, finished_from=0.97):
        self.rng = np.random.default_rng(0)
        self.noise = noise
        self.finished_from = finished_from
        self.calls = []

    def encode(self, images):
        return [image + self.rng.normal(0, self.noise) for image in images]

    def ask(self, task, pairs=(), finished=()):
        self.calls.append((task, len(pairs)))
        return Answers(
            tuple(Verdict((a - b) / SPREAD, (a - b) / SPREAD) for a, b in pairs),
            tuple(5.0 if frame >= self.finished_from else -5.0 for frame in finished),
            tuple(2.0 if frame > 1.5 else 0.0 for frame in finished),
        )


class Coin(Oracle):
    def ask(self, task, pairs=(), finished=()):
        def toss():
            return self.rng.choice([-4.0, 4.0])

        return Answers(tuple(Verdict(toss(), toss()) for _ in pairs), tuple(toss() for _ in finished))


def write_tiny_base(folder):
    import torch
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import PreTrainedTokenizerFast, SmolVLMConfig, SmolVLMForConditionalGeneration

    letters = sorted(pre_tokenizers.ByteLevel.alphabet())
    bytewise = Tokenizer(models.BPE({letter: index for index, letter in enumerate(letters)}, []))
    bytewise.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=bytewise)
    tokenizer.add_tokens([" Yes", " No", " img", " finished", "Closer to completion, 1 or 2:"])
    tokenizer.add_tokens(CONTROL, special_tokens=True)
    tokenizer.save_pretrained(folder)
    size = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2, "num_attention_heads": 4}
    text = {"model_type": "llama", "vocab_size": len(tokenizer), "initializer_range": 0.15, "pad_token_id": 0}
    config = SmolVLMConfig(
        vision_config={**size, "image_size": 256, "patch_size": 16},
        text_config={**size, **text},
        scale_factor=4,
        pad_token_id=0,
    )
    torch.manual_seed(0)
    SmolVLMForConditionalGeneration(config).save_pretrained(folder)
    return folder
