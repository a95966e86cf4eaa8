"""One tiny judge taught two tasks in one scene, through two cameras, with failures."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from support.commands import UNHURRIED
from support.recipes import change_recipe
from support.scenes import HEIGHT, WIDTH, compressed, crossing, picture

from egotsr_ros.core import Camera, Episode, Frame, Outcome, State, Task
from egotsr_ros.data.sources import Selection
from egotsr_ros.data.sources.catalog import Listed
from egotsr_ros.data.sources.extra_cameras import fused, through
from egotsr_ros.judges.card import read_card
from egotsr_ros.workflows import replay, teach
from egotsr_ros.workflows.following import follower, following
from egotsr_ros.workflows.monitor import Monitor

PUSH, PULL = "push the block", "pull the block"
COVERED = np.random.default_rng(0).integers(200, 256, (HEIGHT, WIDTH, 3), np.uint8)


@dataclass(frozen=True)
class Rig:
    """The side camera sees the table on end, in other colours. It may start late."""

    positions: tuple
    late: int = 0

    def __call__(self, camera, rate):
        for index, position in enumerate(self.positions):
            if position is None:
                yield Frame(index / 3, COVERED)
            elif camera == "top":
                yield Frame(index / 3, picture(position))
            elif index >= self.late:
                yield Frame(index / 3, np.ascontiguousarray(np.rot90(picture(position))[..., ::-1]))


def episode(name, positions, task=PUSH, outcome=Outcome.SUCCESS, late=0):
    cameras = dict.fromkeys(("top", "side"), Camera(len(positions), WIDTH, HEIGHT))
    return Episode(name, task, len(positions) / 3, cameras, "top", Rig(positions, late), (), outcome)


@pytest.fixture(scope="module")
def judge(tmp_path_factory, tiny_backbone):
    episodes = [episode(f"push {n}", crossing(moving=18 + n)) for n in range(6)]
    episodes += [episode(f"pull {n}", crossing(moving=18 + n)[::-1], PULL) for n in range(6)]
    episodes += [episode(f"stuck {n}", crossing()[: 12 + n], outcome=Outcome.FAILURE) for n in range(3)]
    episodes += [
        episode(f"blind {n}", crossing()[:8] + (None,) * 9, outcome=Outcome.FAILURE) for n in range(2)
    ]
    out = tmp_path_factory.mktemp("taught") / "judge"
    with pytest.MonkeyPatch.context() as patch:
        listed = [Listed(one, number, "", out, None) for number, one in enumerate(episodes)]
        patch.setattr(teach, "list_preferring", lambda *_: listed)
        change_recipe(patch, max_repeats=2, max_steps=500)
        teach.teach([], out, minutes=UNHURRIED, extra_cameras=["side"])
    return out


def follow(judge, task, frames):
    return list(map(Monitor.load(judge, "cpu").start(Task(task)).update, frames))


def both(positions, **options):
    take = episode("new", positions, **options)
    frames = fused(take, through(take, ["side"]), 3)
    return [Frame(one.time, compressed(one.image), tuple(map(compressed, one.others))) for one in frames]


def test_the_card_names_both_tasks_and_cameras(judge):
    card = read_card(judge)
    assert {task.instruction for task in card.tasks} == {PUSH, PULL}
    assert (card.camera, card.extra_cameras) == ("top", ("side",))


@pytest.mark.parametrize(("task", "other", "way"), [(PUSH, PULL, 1), (PULL, PUSH, -1)])
def test_the_instruction_decides_which_end_is_done(judge, task, other, way):
    frames = both(crossing(moving=25)[::way])
    assert follow(judge, task, frames)[-1].state is State.DONE
    assert State.DONE not in [estimate.state for estimate in follow(judge, other, frames)[10:]]


def test_the_second_camera_carries_on_when_the_first_is_covered(judge):
    positions = crossing(moving=25)
    frames = [Frame(one.time, np.zeros_like(one.image), one.others) for one in both(positions)]
    estimates = follow(judge, PUSH, frames)
    assert np.abs([e.completion for e in estimates] - np.array(positions)).mean() < 0.08
    assert estimates[15].state is State.ADVANCING and "calibrated camera" in estimates[-1].status
    assert State.DONE not in {one.state for one in estimates}


def test_a_covered_lens_stays_strange_though_a_failed_episode_showed_it(judge):
    assert follow(judge, PUSH, [Frame(0, COVERED)])[0].state is State.UNSURE


def test_replay_lets_the_calibrated_camera_lead_in_whatever_order_they_are_named(
    judge, tmp_path, monkeypatch
):
    seen, moments = [], follower.moments
    monkeypatch.setattr(
        follower,
        "moments",
        lambda frames, source, _, *rest: seen.extend(frames) or moments(seen, source, None, *rest),
    )
    listed = Listed(replace(episode("new", (0, 1)), camera="side"), 0, "", tmp_path, None)
    monkeypatch.setattr(following, "list_episodes", lambda *_, **__: [listed])
    replay.replay("", judge, tmp_path / "out", selection=Selection("side"), extra_cameras=["top"])
    assert seen[0].image.shape == (HEIGHT, WIDTH, 3)


def test_a_camera_that_starts_late_is_not_seen_early():
    assert [len(frame.others) for frame in both((0, 0.5, 1), late=2)] == [0, 0, 1]
