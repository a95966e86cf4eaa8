"""Base models at their real sizes with random weights, to be timed without a download."""

import json
from pathlib import Path
from typing import Any

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

from egotsr_ros.core import Task
from egotsr_ros.judges.patches import HALF
from egotsr_ros.judges.prompt import DETAILS, STYLES
from egotsr_ros.judges.vlm.families import CLIP, FAMILIES

TASK = Task("put the toys in the bin", ("pick up the red toy", "drop it in the bin", "pick up the blue toy"))
DESCRIPTION = "the gripper is open, 12 cm above the red toy, and the blue toy lies to the left of the bin"
CONTROL = "im_start im_end vision_start vision_end"
TEXT = ("hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads", "num_key_value_heads")
SIZES = {
    "SmolVLM2-256M": ((576, 1536, 30, 9, 3), 49280, (768, 3072, 12, 12)),
    "Qwen2.5-VL-3B": ((2048, 11008, 36, 16, 2), 151936, (1280, 3420, 32, 16)),
    "Qwen2.5-VL-7B": ((3584, 18944, 28, 28, 4), 152064, (1280, 3420, 32, 16)),
}
"""The language model's `TEXT` and vocabulary, and the vision encoder's width, MLP, layers and heads."""
TINY = ((128, 64, 2, 1, 1), 1024, (32, 32, 2, 2))


def write_model(name: str, out: Path, device: str, tiny: bool = False) -> Path:
    """Write a folder that `--judge` and a recipe's `base` take. Its answers mean nothing."""
    tokenizer, (sizes, words, vision) = _tokenizer(), TINY if tiny else SIZES[name]
    text = dict(
        zip(TEXT, sizes, strict=True), vocab_size=words, pad_token_id=0, bos_token_id=0, eos_token_id=0
    )
    if name.startswith("Qwen"):
        rope = {"rope_type": "default", "rope_theta": 1e6, "mrope_section": [16, 24, 24]}
        encoder = dict(zip(("hidden_size", "intermediate_size", "depth", "num_heads"), vision, strict=True))
        config: Any = transformers.Qwen2_5_VLConfig(
            text_config=text | {"rope_parameters": rope},
            vision_config=encoder | {"out_hidden_size": text["hidden_size"]},
            vision_start_token_id=tokenizer.convert_tokens_to_ids("<|vision_start|>"),
            image_token_id=words - 1,
            video_token_id=words - 2,
            tie_word_embeddings=name.endswith("3B"),
        )
        processor, (mean, deviation) = "Qwen2VLImageProcessor", CLIP
    else:
        config = transformers.SmolVLMConfig(
            text_config=text | {"model_type": "llama"},
            vision_config=dict(zip(TEXT, vision, strict=False), image_size=512, patch_size=16),
            scale_factor=4,
            image_token_id=words - 1,
            pad_token_id=0,
        )
        processor, mean, deviation = "SmolVLMImageProcessor", HALF, HALF
    torch.manual_seed(0)
    with torch.device(device):
        model = transformers.AutoModelForImageTextToText.from_config(config, dtype=torch.bfloat16)
    model.save_pretrained(out)
    tokenizer.save_pretrained(out)
    settings = {"image_processor_type": processor, "image_mean": mean, "image_std": deviation}
    (out / "preprocessor_config.json").write_text(json.dumps(settings))
    return out


def _tokenizer() -> Any:
    """It has a token for each word of the prompts, as the real ones have for nearly all."""
    templates = [DETAILS, DESCRIPTION, "{start}{answer}"]
    for style in STYLES.values():
        for question in (style.pair, style.finished):
            templates += [*question.pieces, question.lead, *question.labels]
        templates += [style.describe(TASK), style.request_plan(TASK.instruction)]
    words = Tokenizer(models.BPE())
    words.pre_tokenizer, words.decoder = (
        pre_tokenizers.ByteLevel(add_prefix_space=False),
        decoders.ByteLevel(),
    )
    control = [f"<|{name}|>" for name in CONTROL.split()]
    control += ["<end_of_utterance>", "<fake_token_around_image>", "<global-img>"]
    trainer = trainers.BpeTrainer(
        vocab_size=1000,
        special_tokens=control,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    words.train_from_iterator(
        [one.chat.spell(text) for one in FAMILIES.values() for text in templates], trainer
    )
    return transformers.PreTrainedTokenizerFast(tokenizer_object=words)
