"""Tells whether two English subtasks say the same, by their words. It needs no model."""

import re
from dataclasses import dataclass

from egotsr_ros.core.wording import meaning

ACTIONS = {
    "pick": ("grasp", "grip", "take", "lift", "remove", "fetch", "receive", "hold", "secure"),
    "put": ("move", "insert", "return", "drop", "throw", "release", "stack", "transfer", "load", "store"),
    "pass": ("hand", "give", "deliver"),
    "wipe": ("clean", "scrub", "erase"),
    "wash": ("rinse",),
    "push": ("press",),
    "turn": ("switch", "twist", "rotate"),
}
CONTRASTS = [
    frozenset(words.split())
    for words in (
        "black blue brown gray green grey pink purple red white yellow",
        "first second third fourth fifth",
        "0 1 2 3 4 5 6 7 8 9",
        "left middle right",
        "up down",
        "top bottom",
    )
]
"""Two of a kind tell things apart."""
SPARE = {"a", "an", "and", "back", "both", "its", "of", "one", "other", "out", "over", "their", "your"}
PRONOUNS = {"it", "them"}
_ACTION = {other: usual for usual, others in ACTIONS.items() for other in others}
_HAND = r"(?:(?:the|your|a|one|both|left|right|other) )+(?:hand|arm|gripper)s?\b"
_WITH_HAND = re.compile(rf"^(?:use {_HAND} to|{_HAND}:?|left|right) | (?:with|using) {_HAND}", re.IGNORECASE)
_PLACE = re.compile(r" (?:in|on|to|from|off|at|under|beside|behind|near|with|out of) ")


@dataclass(frozen=True)
class Gist:
    """What a step does, to which thing, and where."""

    action: str
    thing: frozenset[str]
    place: frozenset[str]


def without_hand(step: str) -> str:
    """Drop the words on which hand or gripper does it."""
    return _WITH_HAND.sub("", step)


def gist(step: str) -> Gist:
    """The first word is the verb, and the first preposition starts the place."""
    text = re.sub(r"^(turn|switch) (.*) (on|off)$", r"\1 \3 \2", meaning(without_hand(step)))
    verb, _, rest = text.replace("pick up", "pick").partition(" ")
    action = _ACTION.get(verb, verb)
    if action == "turn" and rest.startswith(("on ", "off ")):
        action, _, rest = rest.partition(" ")
    thing, *place = _PLACE.split(rest, maxsplit=1)
    return Gist(action, _words(thing), _words("".join(place)))


def same_step(first: str, second: str) -> bool:
    """Return whether the actions agree, and the things, and the places where both name one."""
    one, other = gist(first), gist(second)
    return one == other or (
        one.action == other.action
        and _agree(one.thing, other.thing)
        and (not (one.place and other.place) or _agree(one.place, other.place))
    )


def _words(text: str) -> frozenset[str]:
    words = set(re.findall(r"\w+", _PLACE.sub(" ", text))) - SPARE
    return frozenset(re.sub(r"((?<=x)e|(?<=[cs]h)e|(?<=ss)e|(?<!s))s$", "", word) for word in words)


def _agree(one: frozenset[str], other: frozenset[str]) -> bool:
    if any(one & kind and other & kind and not one & other & kind for kind in CONTRASTS):
        return False
    return one == other or bool((one & other).difference(*CONTRASTS) or (one | other) & PRONOUNS)
