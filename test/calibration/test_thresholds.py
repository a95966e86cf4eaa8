from dataclasses import replace

import pytest
from support.readings import CONFIG, STEADY, reading

from egotsr_ros.calibration.thresholds import calibrate, fit_done, tally
from egotsr_ros.core import Outcome, State, Task
from egotsr_ros.judges.base import Profile
from egotsr_ros.reports.curves import ended


@pytest.mark.parametrize(
    ("yes", "no", "others", "bar"),
    [(5, -5, (), 0), (5, 2, (), 2), (5, -5, [4] * 9, 5), (-2, -6, (), -4), (-2, -3, (), 0)],
)
def test_the_bar_for_done_lies_above_what_unfinished_frames_read(yes, no, others, bar):
    assert fit_done(CONFIG, [reading(yes=yes, no=no)], others).finished_above == bar


@pytest.mark.parametrize(("late", "failed", "bar"), [(2, 0, 0), (6, 0, 7), (0, 1, 7)])
def test_a_few_successes_that_are_finished_early_do_not_raise_the_bar_as_a_failure_does(late, failed, bar):
    runs = [reading(yes=8, no=-5)] * (20 - late) + [reading(yes=8, no=7)] * late
    runs += [reading(yes=7, no=7, outcome=Outcome.FAILURE)] * failed
    usual = fit_done(CONFIG, runs[:14]).finished_above
    assert fit_done(CONFIG, runs).finished_above == pytest.approx(max(bar, usual), abs=0.2)


@pytest.mark.parametrize(("ending", "done"), [({}, True), ({"yes": 1}, False), ({"lacks": 0.1}, False)])
def test_successes_alone_refuse_an_ending_that_is_less_sure_or_lacks_their_parts(ending, done):
    usual = {"yes": 8, "lacks": -0.05}
    config = fit_done(CONFIG, [reading(**usual)] * 20)
    assert ended(reading(**usual | ending).follow(config)) == done


def test_a_slow_run_that_stops_right_at_its_outcome_is_held_long_enough_for_done():
    run = reading([*(step / 100 for step in range(0, 72, 2)), 1.0])
    estimates = run.follow(replace(CONFIG, seconds=130))
    assert estimates[len(run.evidence) - 1].completion < CONFIG.done_from and ended(estimates)


def test_done_needs_the_bar_to_begin_and_a_plain_yes_to_last():
    run = reading([*STEADY, *[1.0] * 7])
    odds = [1, 5, 5, 1, 1, -1, 1, 1]
    ending = [replace(one, finished=value) for one, value in zip(run.evidence[10:], odds, strict=True)]
    estimates = replace(run, evidence=[*run.evidence[:10], *ending]).follow(replace(CONFIG, finished_above=3))
    assert [index for index, one in enumerate(estimates[10:]) if one.state is State.DONE] == [2, 3, 4]


@pytest.mark.parametrize(("runs", "kept"), [(1, True), (10, False)])
def test_a_few_runs_do_not_replace_a_measured_bar_on_parts(runs, kept):
    config = fit_done(CONFIG, [reading(lacks=0.1)] * 20)
    again = fit_done(config, [reading(lacks=0)] * runs)
    assert (again.missing_at_end_above == config.missing_at_end_above) == kept


def test_a_failure_that_passed_as_done_is_counted():
    bad = [reading(curve, outcome=Outcome.FAILURE) for curve in ([0, 0.2, *[0.4] * 9], STEADY)]
    found = tally([reading(), *bad], [CONFIG])
    assert [found[key] for key in ("ends_recognised", "failures_noticed", "failures_called_done")] == [
        1,
        1,
        1,
    ]


def test_only_a_success_that_was_tried_makes_a_task_tested():
    profiles = [Profile(Task(name), CONFIG, ()) for name in ("push", "pull")]
    assert [one.tested for one in calibrate(profiles, [reading()])[0]] == [True, False]
    assert not calibrate(profiles, [reading(outcome=Outcome.FAILURE)])[0][0].tested
