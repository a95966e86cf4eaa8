"""The demo's judge and episode, with things painted in beside the task."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.real.disturbances import with_mug
from egotsr_ros.assets import DEMO_EPISODE, DEMO_FAILURE, DEMO_JUDGE
from egotsr_ros.core import Frame, Progress, State
from egotsr_ros.core.progress import Flaw
from egotsr_ros.data.sources import open_episodes
from egotsr_ros.judges.damage import Damage, Unmended, fit_backdrop
from egotsr_ros.reports.chart import deciding_frames
from egotsr_ros.reports.overlay import Overlay
from egotsr_ros.reports.rollouts import rule
from egotsr_ros.reports.runs import Run
from egotsr_ros.tracking.trust import DAMAGED
from egotsr_ros.workflows.monitor import Monitor

SPOT, ELSEWHERE = (0.15, 0.14), (0.2, 0.9)


def mug(image, spot=SPOT):
    return with_mug(image, spot)


@pytest.fixture(scope="module")
def images():
    found = [frame.image for frame in open_episodes(DEMO_EPISODE)[0].frames(1)]
    return found + found[-1:] * 4


@pytest.fixture(scope="module")
def monitor(images):
    """Its demonstrations had a mug standing at `SPOT`."""
    loaded = Monitor.load(DEMO_JUDGE, "cpu").loaded
    start, end = (
        one.patches.reshape(12, 16, -1) for one in loaded.judge.encode([mug(images[0]), mug(images[-1])])
    )
    first, *others = loaded.profiles
    landmarks = replace(first.landmarks, backdrop=fit_backdrop([(start, [end])]))
    return Monitor("", replace(loaded, profiles=(replace(first, landmarks=landmarks), *others)))


def follow(monitor, images):
    tracker, estimates, views = monitor.start(monitor.tasks[0]), [], []
    for time, image in enumerate(images):
        estimates.append(tracker.update(Frame(time, image)))
        views.append(tracker.views)
    return estimates, rule(estimates, views, tracker.config)


def test_an_ending_is_refused_where_a_thing_that_stays_put_has_gone(monitor, images):
    estimates, ruling = follow(monitor, [*map(mug, images[:8]), *images[8:]])
    assert State.DONE not in {one.state for one in estimates} and ruling.judged == "failure"
    assert estimates[-1].status == DAMAGED and estimates[-1].flaw.place == pytest.approx(SPOT, abs=0.06)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (mug, mug),
        (np.copy, np.copy),
        (mug, lambda image: mug(mug(image), ELSEWHERE)),
        (mug, lambda image: (0.8 * mug(image)).astype(np.uint8)),
    ],
    ids=["as shown", "tidied away beforehand", "another set down", "less light"],
)
def test_other_changes_are_no_damage(monitor, images, before, after):
    estimates, ruling = follow(monitor, [*map(before, images[:8]), *map(after, images[8:])])
    assert estimates[-1].state is State.DONE and estimates[-1].flaw is None and ruling.judged == "success"


def test_a_second_goal_on_the_damaged_scene_is_refused_until_it_has_been_reset(monitor, images):
    follow(monitor, [*map(mug, images[:8]), *images[8:]])
    assert follow(monitor, images[-4:])[0][-1].status == DAMAGED
    follow(monitor, images[:1])
    assert follow(monitor, images[-4:])[0][-1].state is State.DONE


def test_the_next_attempt_is_held_against_its_own_start(monitor, images):
    estimates, _ = follow(monitor, [*map(mug, images[:8]), *images[8:], *images[:1] * 4, *images])
    assert estimates[-1].state is State.DONE


@pytest.mark.parametrize(
    ("columns", "together", "found"),
    [
        (slice(6, 9), True, True),
        (slice(6, 9), False, False),
        (slice(10, 13), True, False),
        (slice(6, 8), True, False),
    ],
    ids=["pulled along", "set down later", "far off", "small"],
)
def test_a_large_strange_thing_counts_if_it_came_with_what_the_robot_moved(columns, together, found):
    table, book, other, fallen = np.eye(4, dtype=np.float32)
    start = np.tile(table, (12, 16, 1))
    good = start.copy()
    good[8:11, 3:6] = book
    end, damage = good.copy(), Damage(fit_backdrop([(start, [good])]), book[None], Unmended())
    end[8:11, columns] = other
    settled = end.copy()
    settled[8:11, columns] = fallen
    places = [damage.see(frame, 0.9, True) for frame in (start, start if together else good, end, settled)]
    assert [place is not None for place in places[2:]] == [found, found]


def test_an_arm_that_hides_a_thing_as_it_sets_out_does_not_excuse_its_loss():
    table, vase, arm = np.eye(3, dtype=np.float32)
    bare, start, hidden = np.tile(table, (3, 12, 16, 1))
    start[2:4, 2:5], hidden[2:4, 2:5] = vase, arm
    damage = Damage(fit_backdrop([(start, [start])]), table[None], Unmended())
    for frame, reading in ((start, 0.0), (hidden, 0.08), (start, 0.4)):
        damage.see(frame, reading, False)
    assert damage.see(bare, 1.0, True) == (3.5 / 16, 3 / 12)


def test_a_failure_s_report_marks_its_last_frame_beside_a_demonstration_s_ending(monitor, images):
    (episode,) = open_episodes(DEMO_FAILURE)
    *earlier, last = map(monitor.start(monitor.tasks[0]).update, episode.frames(1))
    shown = replace(last, flaw=replace(last.flaw, ending=lambda: images[-1]))
    plain, bare, beside = (
        deciding_frames(Run(episode, monitor.tasks[0], [*earlier, one], 1), 5)
        for one in (replace(last, flaw=None), last, shown)
    )
    assert plain != bare and plain.count("<img") == bare.count("<img") == beside.count("<img") - 1


@pytest.mark.parametrize(
    ("state", "status", "marked"), [(State.UNSURE, DAMAGED, True), (State.ADVANCING, "", False)]
)
def test_the_overlay_rings_only_a_refused_ending_and_puts_the_demonstration_away_from_it(
    state, status, marked
):
    grey, white = (np.full((480, 640, 3), level, np.uint8) for level in (100, 255))
    estimate = Progress(0, 1, 1, state, status=status, flaw=Flaw((0.25, 0.25), lambda: white))
    picture = Overlay().picture(grey, "tidy", estimate, True)
    assert (tuple(picture[120, 160 + 55]) == (255, 59, 48)) == marked == (picture[470, 630].min() == 255)


def test_a_recording_is_not_held_to_the_damage_in_another(monitor, images):
    follow(monitor, [*map(mug, images[:8]), *images[8:]])
    tracker = monitor.start(monitor.tasks[0], alone=True)
    assert [*map(tracker.update, map(Frame, range(4), images[-4:]))][-1].state is State.DONE
