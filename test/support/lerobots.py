"""LeRobot's own datasets, commands and reward models, at a tiny size."""

import importlib
import sys
from unittest import mock

import numpy as np
import torch
import transformers
from lerobot.datasets import LeRobotDataset
from lerobot.rewards import RABCWeights
from support.tiny import SIZE, write_tiny

from egotsr_ros.judges.card import VLM_BASE

CAMERA, JOINTS, REPO_ID = "observation.images.top", ["a.pos", "b.pos"], "lab/toys"
CHUNK = 6
CHAT = (
    "{% for message in messages %}<|im_start|>{% for part in message.content %}"
    "{% if part.type == 'text' %}{{ part.text }}"
    "{% else %}<|vision_start|><|{{ part.type }}_pad|><|vision_end|>{% endif %}"
    "{% endfor %}<|im_end|>{% endfor %}"
)


def run(command, flags):
    """Run `lerobot-COMMAND` in this process."""
    flags = flags | ({"trackio.enable": "false", "num_workers": 0} if command == "train" else {})
    with mock.patch.object(sys, "argv", [command, *(f"--{name}={value}" for name, value in flags.items())]):
        importlib.import_module(f"lerobot.scripts.lerobot_{command}").main()


def write_dataset(root, episodes, task, fps):
    joints = {"dtype": "float32", "shape": (2,), "names": JOINTS}
    camera = {"dtype": "image", "shape": episodes[0][0].shape, "names": ["height", "width", "channels"]}
    features = {CAMERA: camera, "observation.state": joints, "action": joints}
    dataset = LeRobotDataset.create(REPO_ID, fps, features, root=root, use_videos=False)
    for images in episodes:
        for frame, image in enumerate(images):
            pose = np.array([frame, -frame], np.float32)
            dataset.add_frame({CAMERA: image, "observation.state": pose, "action": pose, "task": task})
        dataset.save_episode()
    dataset.finalize()
    return root


def train_with_rabc(out, flags):
    """Train a tiny SmolVLA, and return the weight that it gave each row, as a share of a full one."""
    weights, compute = {}, RABCWeights.compute_batch_weights

    def noting(self, batch):
        found, statistics = compute(self, batch)
        shares = (found * self.dataset_mean_weight).tolist()
        weights.update(zip(batch["index"].flatten().tolist(), shares, strict=True))
        return found, statistics

    base = out.with_name("base")
    transformers.AutoProcessor.from_pretrained(VLM_BASE).save_pretrained(base)
    config = transformers.AutoConfig.from_pretrained(VLM_BASE)
    config.vision_config.update(SIZE)
    config.text_config.update(SIZE | {"num_key_value_heads": 2, "head_dim": 16})
    config.save_pretrained(base)
    policy = {"type": "smolvla", "device": "cpu", "push_to_hub": "false", "vlm_model_name": base}
    policy |= {"chunk_size": CHUNK, "n_action_steps": CHUNK, "num_vlm_layers": 2, "num_steps": 1}
    policy |= {"resize_imgs_with_padding": "[64,64]"}
    usual = {f"policy.{name}": value for name, value in policy.items()} | {"output_dir": out}
    with mock.patch.object(RABCWeights, "compute_batch_weights", noting):
        run("train", usual | flags)
    return weights


def write_qwen(folder):
    """Qwen3-VL with the processor that LeRobot asks for. Returns its folder."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(write_tiny(folder, "qwen3_vl"))
    tokenizer.add_tokens(["<|image_pad|>", "<|video_pad|>"], special_tokens=True)
    tokenizer.eos_token = tokenizer.pad_token = "<|im_end|>"
    config = transformers.AutoConfig.from_pretrained(folder)
    config.text_config.vocab_size = len(tokenizer)
    for part in ("image", "video"):
        setattr(config, f"{part}_token_id", tokenizer.convert_tokens_to_ids(f"<|{part}_pad|>"))
    config.vision_end_token_id = tokenizer.convert_tokens_to_ids("<|vision_end|>")
    transformers.Qwen3VLForConditionalGeneration(config).save_pretrained(folder)
    pictures = transformers.Qwen2VLImageProcessor(patch_size=16)
    videos = transformers.Qwen3VLVideoProcessor()
    transformers.Qwen3VLProcessor(pictures, tokenizer, videos, chat_template=CHAT).save_pretrained(folder)
    return folder


def write_clip(home):
    """SARM names its CLIP in its code, so this one is found only with `home` as the working directory."""
    folder = home / "openai" / "clip-vit-base-patch32"
    letters = [letter + end for letter in "abcdefghijklmnopqrstuvwxyz" for end in ("", "</w>")]
    words = {word: index for index, word in enumerate([*letters, "<|startoftext|>", "<|endoftext|>"])}
    ends = {"vocab_size": len(words), "bos_token_id": len(words) - 2, "eos_token_id": len(words) - 1}
    torch.manual_seed(0)
    config = transformers.CLIPConfig(text_config=SIZE | ends, vision_config=SIZE)
    transformers.CLIPModel(config).save_pretrained(folder)
    tokenizer = transformers.CLIPTokenizer(vocab=words, merges=[], model_max_length=77)
    transformers.CLIPProcessor(transformers.CLIPImageProcessor(), tokenizer).save_pretrained(folder)
    return home
