import pytest

from egotsr_ros.core.wording import meaning

TAUGHT = "put the banana on the plate"


@pytest.mark.parametrize(
    "text",
    [
        "Place the banana on the plate.",
        "please set a banana onto the plate",
        "put_banana_on_plate",
        "lay a banana upon a plate!",
    ],
)
def test_a_plain_rewording_means_the_same(text):
    assert meaning(text) == meaning(TAUGHT)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (TAUGHT, "take the banana off the plate"),
        (TAUGHT, "put the plate on the banana"),
        (TAUGHT, "do not put the banana on the plate"),
        (TAUGHT, "put the banana under the plate"),
        (TAUGHT, "put the bananas on the plate"),
        ("put the blue toy in the box", "put the green toy in the box"),
        ("put block a on the block", "put the block on block a"),
        ("press button A twice", "press the button twice"),
        ("put a on b", "put on b"),
        ("grasp the handle", "pick up the handle"),
        ("put it on top of the shelf", "put it on the shelf"),
        ("move 1.5 m", "move 15 m"),
        ("the", "a"),
    ],
)
def test_any_other_change_means_something_else(first, second):
    assert meaning(first) != meaning(second)
