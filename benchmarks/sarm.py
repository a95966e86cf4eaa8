"""Trains a small SARM of LeRobot's on a real set, calibrates it as a judge, and follows held-out episodes.

    python -m benchmarks.sarm DATA/cr5-banana --out sarm --stand-in

With `--stand-in`, DINOv2-small takes the place of CLIP, for a computer that cannot download that.
"""

import argparse
import hashlib
import shelve
from pathlib import Path
from statistics import fmean

import numpy as np
import torch
from lerobot.rewards import SARMConfig, make_reward_model
from lerobot.rewards.sarm import processor_sarm
from lerobot.rewards.sarm.sarm_utils import compute_absolute_indices
from transformers import AutoModel

from egotsr_ros.core import Frame, State, Task
from egotsr_ros.data.sources import Selection, open_episodes
from egotsr_ros.data.sources.endings import held
from egotsr_ros.judges.backbone import pixels
from egotsr_ros.judges.card import HEAD_BASE
from egotsr_ros.reports.curves import alarmed, ended
from egotsr_ros.workflows.calibrate import calibrate
from egotsr_ros.workflows.monitor import Monitor

RATE, STEPS, BATCH, FROZEN_SECONDS = 3, 600, 32, 20
SIZE = {"hidden_dim": 64, "num_heads": 4, "num_layers": 2, "frame_gap": RATE, "device": "cpu"}


def stand_in(cache):
    """Replace the three places at which SARM's processor meets CLIP."""
    model, step = AutoModel.from_pretrained(HEAD_BASE), processor_sarm.SARMEncodingProcessorStep
    mix = torch.randn(768, 512, generator=torch.Generator().manual_seed(0)) / 768**0.5

    @torch.no_grad()
    def features(image):
        if (key := hashlib.sha1(image.tobytes()).hexdigest()) not in cache:
            tokens = model(pixels([image], 112, 84)).last_hidden_state[0]
            cache[key] = (torch.cat([tokens[0], tokens[1:].mean(0)]) @ mix).numpy()
        return torch.from_numpy(cache[key])

    step.__init__ = lambda *_: None
    step._encode_images_batch = lambda _, videos: torch.stack(list(map(features, videos[0])))[None]
    step._encode_text_clip = lambda _, text, count: torch.ones(count, 512)


def encoded(clip, episode):
    frames = list(episode.frames(RATE))
    joints = np.transpose(list(episode.joints([one.time for one in frames]).values()))
    video = clip._encode_images_batch(np.stack([one.image for one in frames])[None])[0]
    return video, torch.tensor(joints, dtype=torch.float32)


def windows(config, runs, places, text):
    """Return LeRobot's windows around these frames of these runs, with its single-stage targets."""
    rows = []
    for run, frame in places:
        video, state = runs[run]
        at, _ = compute_absolute_indices(frame, 0, len(video), config.n_obs_steps, config.frame_gap)
        rows.append((video[at], state[at], (at / (len(video) - 1)).clamp(max=0.999)))
    names = ("video_features", "state_features", "sparse_targets")
    batch = dict(zip(names, map(torch.stack, zip(*rows, strict=True)), strict=True))
    return batch | {"text_features": text.expand(len(rows), -1)}


def train(runs, text):
    torch.manual_seed(0)
    model, rng = make_reward_model(SARMConfig(**SIZE)).train(), np.random.default_rng(0)
    optimiser = torch.optim.AdamW(model.parameters(), 1e-3)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1e-3, total_steps=STEPS)
    for _ in range(STEPS):
        places = [(run, rng.integers(len(runs[run][0]))) for run in rng.integers(len(runs), size=BATCH)]
        optimiser.zero_grad()
        model(windows(model.config, runs, places, text))[0].backward()
        optimiser.step()
        schedule.step()
    return model.eval()


@torch.no_grad()
def own_error(model, runs, text, joints):
    """LeRobot's own reading: the middle of a window that looks four seconds ahead."""
    batch = windows(
        model.config, runs, [(n, at) for n, (v, _) in enumerate(runs) for at in range(len(v))], text
    )
    batch["state_features"] *= joints
    return (model.predict_progress(batch).progress - batch["sparse_targets"])[:, 4].abs().mean().item()


def follow(judge, episodes):
    monitor, errors, good, gains, frozen = Monitor.load(judge, "cpu"), [], [], [], []
    for episode in episodes:
        frames, task = list(held(episode).frames(RATE)), Task(episode.task)
        good.append(list(map(monitor.start(task).update, frames)))
        errors += [abs(e.completion - e.time / episode.seconds) for e in good[-1] if e.time < episode.seconds]
        half = frames[: len(frames) // 2]
        still = [Frame(half[-1].time + n / RATE, half[-1].image) for n in range(1, FROZEN_SECONDS * RATE)]
        frozen.append(list(map(monitor.start(task).update, half + still))[len(half) + 2 * RATE :])
        gains.append(max(e.completion for e in frozen[-1]) - frozen[-1][0].completion)
    stalled = sum(run[-1].state is State.STALLED for run in frozen)
    print(
        f"{judge.name}: error {fmean(errors):.3f}; of {len(good)} good runs DONE {sum(map(ended, good))}, "
        f"alarmed {sum(map(alarmed, good))}; frozen halfway: DONE {sum(map(ended, frozen))}, "
        f"STALLED {stalled}, most gain after 2 s {max(gains):.3f}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--stand-in", action="store_true")
    for name, episodes in (("train", "0-13"), ("calibrate", "14-23"), ("test", "24-43")):
        parser.add_argument(f"--{name}", default=episodes, help=f"episodes ({episodes})")
    args = parser.parse_args()
    args.out.mkdir(exist_ok=True)
    with shelve.open(args.out / "features") as cache:
        if args.stand_in:
            stand_in(cache)
        clip = processor_sarm.SARMEncodingProcessorStep(SARMConfig(**SIZE))
        taught, tested = (open_episodes(args.dataset, Selection(episodes=n)) for n in (args.train, args.test))
        runs, text = (
            [encoded(clip, one) for one in (*taught, *tested)],
            clip._encode_text_clip(taught[0].task, 1),
        )
        deviation, mean = torch.std_mean(torch.cat([state for _, state in runs[: len(taught)]]), 0)
        runs = [(video, (state - mean) / (deviation + 1e-8)) for video, state in runs]
        model = train(runs[: len(taught)], text)
        model.save_pretrained(args.out / "sarm")
        errors = (own_error(model, runs[len(taught) :], text, joints) for joints in (1, 0))
        print("as LeRobot reads it: error {:.3f} with the joints, {:.3f} without".format(*errors))
        selection = Selection(episodes=args.calibrate)
        print(
            calibrate(args.dataset, args.out / "sarm", args.out / "calibrated", selection=selection)[
                "verdict"
            ]
        )
        for name in ("sarm", "calibrated"):
            follow(args.out / name, tested)


if __name__ == "__main__":
    main()
