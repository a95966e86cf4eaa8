"""Tells when two instructions surely ask for the same thing."""

import re

FILLERS = ("please", "could you", "can you", "the", "a", "an", "now")
SAME = {
    "put": ("put down", "set down", "place", "set", "lay"),
    "pick up": ("grab", "grasp"),
    "in": ("inside of", "in to", "into", "inside"),
    "on": ("on top of", "on to", "onto", "upon"),
    "off": ("off of",),
    "close": ("shut",),
    "and": ("and then", "then"),
}
"""Only words that ask the same of any robot. An embedding would put "on the plate" beside "off the plate"."""
_USUAL = {other: usual for usual, others in SAME.items() for other in others}
_PHRASES = re.compile(rf"(?<!\S)({'|'.join(sorted(_USUAL, key=len, reverse=True))})(?!\S)")
# An article has a word after it that it belongs to: the "a" of "put block a on block b" is a name.
_FILLERS = re.compile(
    rf"(?<!\S)(?!a(?: (?:{'|'.join([*SAME, *_USUAL])}|to|from)\b|$))({'|'.join(FILLERS)})(?!\S)"
)


def meaning(instruction: str) -> str:
    """Return what two English wordings of one instruction share. All other words count, in order."""
    text = " ".join(re.sub(r"[.,!?]+(?!\S)|_", " ", instruction.casefold()).split())
    text = " ".join(_FILLERS.sub("", text).split()) or text
    return _PHRASES.sub(lambda found: _USUAL[found[0]], text)
