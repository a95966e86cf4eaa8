from itertools import permutations

import pytest

from egotsr_ros.reports.plans import subtask_f1
from egotsr_ros.reports.steps import same_step


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("pick up the cup", "Grasp the blue cup with the left gripper."),
        ("use the right arm to put a pear into the bowl", "place the pears in the bowl"),
        ("put it on the shelf", "move the book to the top shelf"),
        ("switch the lamp off", "turn off the lamp"),
        ("take the boxes from the cart", "lift the box"),
        ("拿起杯子", "拿起杯子"),
    ],
)
def test_other_words_for_one_step(first, second):
    assert same_step(first, second) and same_step(second, first)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("pick up the cup", "put the cup down"),
        ("open the drawer", "close the drawer"),
        ("turn on the tap", "turn off the tap"),
        ("put the cup on the plate", "put the plate on the cup"),
        ("put the cup in the box", "put the cup in the sink"),
        ("pick up the red cube", "pick up the green cube"),
        ("pick up the red cube", "pick up the red ball"),
        ("push button 1", "push button 2"),
        ("pull the lever up", "pull the lever down"),
        ("拿起杯子", "放下杯子"),
        ("a", "b"),
    ],
)
def test_different_steps(first, second):
    assert not same_step(first, second) and not same_step(second, first)


def test_a_step_said_twice_matches_once():
    assert subtask_f1(["grasp the cup", "lift the cup", "take the cup"], ["pick up the cup"]) == 0.5


def test_a_vague_step_leaves_a_precise_one_its_partner():
    colours = ("red", "green", "blue")
    for *named, _ in permutations(colours):
        made = ["lift the cube", *(f"lift the {colour} cube" for colour in named)]
        assert subtask_f1(made, [f"grasp the {colour} cube" for colour in colours]) == 1
