from dataclasses import replace

import numpy as np
import pytest

from egotsr_ros.reports.faults import Signs, find_faults

RISE = np.linspace(0, 1, 31).tolist()


def signs(curve=RISE, unread=0.0, still=0.5, lack=0.0, rival=""):
    finished = [8.0 if value > 0.95 else -12.0 for value in curve]
    return Signs([n / 3 for n in range(len(curve))], curve, unread, still, 4.0, finished, lack, rival)


def fault_of(one):
    every = [*(signs(lack=n / 500) for n in range(10)), one]
    *others, found = find_faults(every, every)
    assert all(fault.severity < 1 for fault in others)
    return found.kind if found.severity > 1 else None


@pytest.mark.parametrize(
    ("one", "kind"),
    [
        (signs(RISE[::-1]), "reversed"),
        (signs([0.3, 0.3, *RISE[24::-1]]), "reversed"),
        (signs(RISE[:20]), "cut short"),
        (signs(RISE[15:]), "cut short"),
        (signs(RISE[:15] + [0.5] * 20, still=6), "frozen"),
        (signs(still=8), "frozen"),
        (signs(RISE[:20] + RISE[20:5:-1]), "failed"),
        (signs(lack=0.2), "failed"),
        (signs(RISE[:18] + RISE[18:10:-1] + RISE[10:]), "retries"),
        (signs(RISE[:25], rival="open it"), "mislabelled"),
        (signs([], unread=1.0), "mislabelled"),
        (signs(unread=0.4), "unreadable"),
        (signs(RISE + [0.85] * 12), None),
        (signs(RISE[:15] + [0.5] * 5 + [0.44] * 30 + RISE[15:]), None),
        (signs([*RISE[:10], 0.6, 0.6, *RISE[12:]]), None),
        (signs([0.9, 0.9, 0.9, 0.3, *RISE]), None),
        (signs(np.repeat(RISE, 2).tolist(), still=2), None),
    ],
)
def test_each_fault_has_its_name_and_a_slow_or_briefly_misread_episode_has_none(one, kind):
    assert fault_of(one) == kind


def test_a_pause_that_every_episode_makes_is_part_of_the_task():
    every = [signs(still=8 + n / 5) for n in range(10)]
    assert all(fault.severity < 1 for fault in find_faults(every, every))


def test_many_failures_do_not_become_what_is_usual():
    good, bad = [signs(lack=n / 50) for n in range(6)], [signs(lack=0.4 + n / 50) for n in range(5)]
    assert [fault.severity > 1 for fault in find_faults(good + bad, good)] == [False] * 6 + [True] * 5


def test_an_episode_that_goes_all_the_way_without_finishing_has_failed():
    assert fault_of(replace(signs(), finished=[-12.0] * len(RISE))) == "failed"
