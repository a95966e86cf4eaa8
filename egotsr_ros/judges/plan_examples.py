"""The worked examples from which a text model learns what a plan is. Carrying a thing takes two steps."""

from egotsr_ros.judges.prompt import STEP_SEPARATOR

EXAMPLES = {
    "put the hammer in the toolbox": ("pick up the hammer", "put the hammer in the toolbox"),
    "ring the bell": ("ring the bell",),
    "put the kiwi and the plum on the scale": (
        "pick up the kiwi",
        "put the kiwi on the scale",
        "pick up the plum",
        "put the plum on the scale",
    ),
    "pour oil from the flask into the wok": ("pick up the flask", "pour the oil into the wok"),
    "stack the white tile on the black tile": (
        "pick up the white tile",
        "stack the white tile on the black tile",
    ),
    "close the suitcase": ("close the suitcase",),
    "open the safe, put the ring in and close it": (
        "open the safe",
        "pick up the ring",
        "put the ring in the safe",
        "close the safe",
    ),
    "dust the piano with the feather": ("pick up the feather", "dust the piano with the feather"),
    "take the key off the nail and leave it on the desk": (
        "pick up the key from the nail",
        "put the key on the desk",
    ),
    "pull the lever down": ("pull the lever down",),
    "rake the leaves into the sack": ("pick up the rake", "rake the leaves into the sack"),
    "swap the torch from the right gripper to the left": (
        "pick up the torch with the right gripper",
        "pass the torch to the left gripper",
    ),
    "stow the two oars in the boat": (
        "pick up the first oar",
        "put the first oar in the boat",
        "pick up the second oar",
        "put the second oar in the boat",
    ),
    "fetch the coat from the wardrobe": ("open the wardrobe", "take the coat out of the wardrobe"),
    "fire the vase in the kiln": (
        "open the kiln",
        "pick up the vase",
        "put the vase in the kiln",
        "close the kiln",
        "start the kiln",
    ),
    "lift the brick": ("lift the brick",),
    "roll up the mat": ("grasp the edge of the mat", "roll up the mat"),
    "steady the plank with one hand and saw it with the other": (
        "hold the plank with one hand",
        "saw the plank with the other hand",
    ),
}


def request(instruction: str) -> str:
    """Return what follows `PREFIX`, up to where the steps start. A line's end ends them."""
    return f"Task: {instruction}\nSteps:"


RULES = (
    "Split each of a robot arm's tasks into steps. Do all that the task asks, and nothing else. "
    "The arm holds one thing at a time, and must pick up a thing or a tool before it carries or uses it. "
    "What is only pushed, pulled, opened or closed is not picked up."
)
PREFIX = f"<|im_start|>user\n{RULES}<|im_end|>\n<|im_start|>assistant\n" + "".join(
    f"{request(task)} {STEP_SEPARATOR.join(steps)}\n" for task, steps in EXAMPLES.items()
)
"""In the default model's chat format, with the examples as the start of its own answer."""
