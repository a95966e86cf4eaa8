from dataclasses import replace

import numpy as np
import pytest
import torch

from egotsr_ros.core import Camera, Episode, Outcome, SourceError, Task
from egotsr_ros.data.pairs import choose_pairs
from egotsr_ros.data.shards import EpisodeRecord
from egotsr_ros.models.connector import Connector
from egotsr_ros.training.alignment import align, contradicting, reconcile
from egotsr_ros.training.batches import FINISHED, Questions
from egotsr_ros.training.demonstrations import Demonstration
from egotsr_ros.training.fitting import familiar
from egotsr_ros.training.ridge import Ridge
from egotsr_ros.training.syllabus import check_episodes, plan_lessons, uneven

COUNT = 40
CLOCK = torch.linspace(0, 1, COUNT)
WAVES = torch.randn(2, 4, 16, generator=torch.Generator().manual_seed(0)) * 4


def demo(name, truth=CLOCK, task="push", lesson=0, outcome=Outcome.SUCCESS, split="train", subtasks=()):
    """An episode labelled by the clock, whose features show `truth`."""
    completion = CLOCK * (outcome is Outcome.SUCCESS)
    times, index = tuple(range(COUNT)), (-1,) * COUNT
    record = EpisodeRecord(
        str(name), task, "top", split, outcome, subtasks, times, 0, COUNT - 1, tuple(completion), index
    )
    noise = torch.randn(COUNT, 4, 16, generator=torch.Generator().manual_seed(name)) / 20
    features = torch.sin(truth[:, None, None] * WAVES[0] + WAVES[1] + lesson) + noise
    pairs = choose_pairs(0, COUNT - 1, index, "seed") if outcome is Outcome.SUCCESS else ()
    return Demonstration(record, lesson, times, features, torch.empty(0), completion, tuple(pairs))


def test_held_out_predictions_ignore_the_episode_s_own_labels():
    ridge = Ridge([demo(number).cells for number in range(6)], 0.3, 0.1)
    targets = CLOCK.repeat(6)[:, None]
    flipped = torch.cat([1 - targets[:COUNT], targets[COUNT:]])
    assert ridge.held_out(flipped)[:COUNT] == pytest.approx(ridge.held_out(targets)[:COUNT], abs=1e-4)
    projection, offset = ridge.fit(targets)
    assert (demo(9).cells.flatten(1) @ projection + offset - CLOCK[:, None]).abs().mean() < 0.03


def test_an_episode_that_runs_backwards_is_found():
    demos = [demo(number) for number in range(8)]
    assert contradicting(demos) == []
    assert [found.record.name for found in contradicting([*demos, demo(8, 1 - CLOCK)])] == ["8"]


def test_alignment_sees_through_a_pause_but_leaves_annotated_episodes_alone():
    paused = torch.tensor(np.interp(CLOCK, [0, 0.1, 0.6, 1], [0, 0.2, 0.2, 1]), dtype=torch.float32)
    others = [demo(number) for number in range(8)]
    aligned = align([demo(9, paused), *others])[0].completion
    assert (aligned - paused).abs().mean() < 0.5 * (CLOCK - paused).abs().mean()
    assert (aligned.diff() >= 0).all() and (aligned[0], aligned[-1]) == (0, 1)
    assert torch.equal(align([demo(9, paused, subtasks=("a",)), *others])[0].completion, CLOCK)


def test_a_further_camera_takes_its_completion_and_its_fate_from_the_first():
    demos = [demo(number) for number in range(8)] + [demo(8, 1 - CLOCK)]
    further = [replace(one, camera=1, completion=CLOCK**3) for one in demos]
    kept, backwards = reconcile(demos + further)
    assert backwards == ["8"] and len(kept) == 16
    assert kept[8].completion == pytest.approx(kept[0].completion)


def test_failed_and_wrongly_instructed_endings_are_only_ever_unfinished():
    demos = [demo(0), demo(1), demo(2, outcome=Outcome.FAILURE), demo(3, task="pull", lesson=1)]
    codes = [torch.stack([torch.full((COUNT,), number), CLOCK], dim=1)[:, None] for number in range(4)]
    questions, rng = Questions(Task("push", ("a", "b")), 0, demos, codes), np.random.default_rng(0)
    unfinished = set()
    for long in (True, False) * 10:
        batch = questions.draw(long, rng)
        assert bool(batch.task.subtasks) == long
        assert set(batch.pairs[..., 0].flatten().tolist()) <= {0, 1}
        later = batch.pairs[:, 0, 1] > batch.pairs[:, 1, 1]
        assert torch.equal(batch.answers[:-FINISHED] > 0.5, later) and later.float().mean() == 0.5
        for (episode, completion), answer in zip(
            batch.singles.tolist(), batch.answers[-FINISHED:], strict=True
        ):
            assert answer == (episode < 2 and completion > 0.95)
            unfinished |= set() if answer else {episode}
    assert unfinished == {0, 1, 2, 3}


def test_lessons_join_spellings_and_never_starve_training():
    records = [demo(0).record, demo(1, task="Push.", split="validation").record, demo(2, task="pull").record]
    tasks, chosen, left_out = plan_lessons(records)
    assert tasks == [Task("push")]
    assert chosen == [(records[0], 0), (replace(records[1], split="train"), 0)]
    assert list(left_out) == ["2"]
    with pytest.raises(SourceError, match="'pull' needs 2"):
        plan_lessons(records[2:])


def test_episodes_annotated_unlike_the_rest_are_named():
    plans = [("a", "b"), ("a", "b"), ("A", "B"), ("a", "b", "c"), ()]
    records = [demo(number, subtasks=plan).record for number, plan in enumerate(plans)]
    tasks, chosen, _ = plan_lessons([*records, demo(5, outcome=Outcome.FAILURE).record])
    (warning,) = uneven(tasks, chosen)
    assert warning.endswith(": 3, 4") and uneven(tasks, chosen[:3]) == []


def test_varied_demonstrations_do_not_make_every_scene_familiar():
    """A wrist camera's episodes differ from each other almost as much as from another room."""
    rng = torch.Generator().manual_seed(0)

    def views(spread):
        return torch.randn(COUNT, 4, 400, generator=rng) * spread

    connector = Connector(*familiar([views(0.11) for _ in range(5)]), torch.ones(1, 8))
    codes = torch.ones(COUNT, 1, 1)
    assert max(look.strangeness for look in connector.looks(codes, views(0.11))) < 1
    assert min(look.strangeness for look in connector.looks(codes, views(0.18))) > 1


def test_only_a_readable_episode_needs_an_instruction():
    good = Episode("good", "push", 5.0, {"top": Camera(15, 8, 8)}, "top", reader=None)
    check_episodes([good, good, replace(good, name="corrupt", task="", seconds=0.0)])
    with pytest.raises(SourceError, match="bare names no task"):
        check_episodes([good, good, replace(good, name="bare", task="")])
