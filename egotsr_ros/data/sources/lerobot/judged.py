"""The columns that a judge adds to the episodes that `lerobot-rollout` records."""

PROGRESS = "egotsr.progress"
JUDGED = "egotsr.judged"
"""`success`, `failure` or `unsure` in an episode's last row, and empty before it."""
SUCCESS = "next.success"
"""LeRobot's own flag. Beside `JUDGED` it is the judge's word too, and so no stated outcome."""
FEATURES = {PROGRESS: "float32", JUDGED: "string", SUCCESS: "bool"}
