import numpy as np
import pytest
from support.takes import take

from egotsr_ros.core import Outcome, Task
from egotsr_ros.tracking import Evidence, TrackerConfig
from egotsr_ros.tracking.evidence import SPREAD, around
from egotsr_ros.training import advice
from egotsr_ros.training.calibrate import LEAST_PATIENCE, Reading, fit_confidence, fit_thresholds, tally

CONFIG = TrackerConfig(seconds=10, finished_above=0, patience=4)
STEADY = np.linspace(0, 1, 11)


def reading(curve=STEADY, labels=None, outcome=Outcome.SUCCESS, yes=5.0, no=-5.0, spread=SPREAD):
    """The judge reads `curve`, a frame a second. The labels rise evenly, unless given."""
    labels = np.linspace(0, 1, len(curve)) if labels is None else labels
    evidence = [Evidence(around(value, spread), yes if value > 0.97 else no) for value in curve]
    return Reading(take(labels, outcome=outcome), evidence)


def test_patience_covers_a_pause_in_what_the_judge_reads_though_the_labels_have_none():
    assert fit_thresholds(CONFIG, [reading()]).patience == LEAST_PATIENCE
    paused = reading([*STEADY[:5], *[0.4] * 6, *STEADY[5:]])
    config = fit_thresholds(CONFIG, [paused])
    assert config.patience > 5 and [tally([paused], [one])["false_alarms"] for one in (CONFIG, config)] == [
        1,
        0,
    ]


def test_a_slow_start_gets_a_patience_of_its_own():
    slow = reading([0] * 6 + [*STEADY[1:]])
    config = fit_thresholds(CONFIG, [slow])
    assert (config.start_patience, config.patience) == (12, LEAST_PATIENCE)
    assert [tally([slow], [one])["false_alarms"] for one in (CONFIG, config)] == [1, 0]


def test_patience_covers_a_reading_that_tops_out_early_and_ignores_one_that_never_rose():
    assert fit_thresholds(CONFIG, [reading([*STEADY[:9], *[0.8] * 6, 1])]).patience >= 12
    assert fit_thresholds(CONFIG, [reading([0.5] * 9)]).patience == CONFIG.patience


@pytest.mark.parametrize(
    ("yes", "no", "others", "bar"),
    [(5, -5, (), 0), (5, 2, (), 2), (5, -5, [4] * 9, 5), (-2, -6, (), -4), (-2, -3, (), 0)],
)
def test_the_bar_for_done_lies_above_what_unfinished_frames_read(yes, no, others, bar):
    assert fit_thresholds(CONFIG, [reading(yes=yes, no=no)], others).finished_above == bar


def test_confidence_is_no_higher_than_the_share_of_hits():
    hits = fit_confidence([reading([0.5] * 400, [0.5, 0.55, 0.8, 0.3] * 100, spread=0.01)], [CONFIG])
    assert hits[-1] == pytest.approx(0.5, abs=0.01) and list(hits) == sorted(hits)
    assert fit_confidence([], []) == (0, 0.5)


def test_the_user_is_told_of_a_failure_that_passed_as_done():
    good = reading([*STEADY, 1, 1, 0.3], [*STEADY, 1, 1, 0.3])
    bad = [reading(curve, outcome=Outcome.FAILURE) for curve in ([0, 0.2, *[0.4] * 9], STEADY)]
    found = {"pairs": {"long": {"accuracy": 99}}, **tally([good, *bad], [CONFIG])}
    assert advice.trust(found)[1:] == [
        "DONE came in 1 of 1 successes, and a needless alarm in 0.",
        "Of 2 failures, 1 raised an alarm and 1 passed as DONE.",
    ]
    assert any("do not act on DONE" in line for line in advice.warnings(found, [good.take] * 10))
    wanted = advice.advice(found, [Task("tidy")], [good.take] * 12 + [bad[0].take] * 2)
    assert wanted[0].startswith("3 failed attempts at 'tidy'") and "end much like a success" in wanted[1]
    assert "under 95%" in advice.trust(tally([good, bad[0]], [CONFIG]))[-1]
