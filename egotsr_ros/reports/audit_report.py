"""The findings of `audit`, and their page."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from egotsr_ros.reports.page import OPEN, folded, page, strip, table, tag

EXAMPLES = 4


@dataclass(frozen=True)
class Finding:
    """A row of audit.csv."""

    episode: str
    number: int
    verdict: str
    """drop, keep, or unchecked, which is kept too."""
    fault: str
    severity: float | None
    time: float | None
    reason: str


@dataclass(frozen=True)
class Question:
    """A task whose endings are of two kinds, of which either may be the success."""

    task: str
    kinds: tuple[list[str], list[str]]
    """The episodes' names, the most typical first."""

    def __str__(self) -> str:
        first, second = (f"{len(names)} end like {names[0]}" for names in self.kinds)
        return (
            f"Which ending of {self.task!r} is the success? Of those compared, {first}, and {second}. Its "
            "episodes stay unchecked until you state the outcome of one of these two in annotations.csv."
        )


def to_keep(kept: Mapping[str, Any]) -> str:
    """Return the option that chooses one source's kept episodes."""
    return f"--episodes {kept['episodes']}" if kept["episodes"] else "none"


def audit_page(
    metrics: dict[str, Any],
    findings: Sequence[Finding],
    pictures: Mapping[str, str],
    questions: Sequence[Question],
    endings: Mapping[str, bytes],
) -> str:
    """`pictures` holds each episode's frames and curve as HTML, and `endings` last frames as JPEGs."""
    faults = Counter(one.fault for one in findings if one.fault)
    parts = [
        tag(
            "p",
            f"{faults.total()} of {len(findings)} episodes look bad. Check them before you drop them.",
        ),
        table(["Fault", "Episodes"], faults.most_common()) if faults else "",
        *(tag("p", line) for line in metrics["warnings"]),
    ]
    for one in metrics["keep"]:
        parts.append(tag("p", f"To keep, of {', '.join(one['sources'])}: {to_keep(one)}"))
    for question in questions:
        parts.append(tag("h2", f"Which is the success of {question.task!r}?"))
        for names in question.kinds:
            parts.append(tag("p", f"{len(names)} episodes end like these:"))
            parts.append(strip((name, endings[name]) for name in names[:EXAMPLES]))
    titles = {
        "drop": "To drop, the worst first",
        "unchecked": "Not checked",
        "keep": "To keep, the most doubtful first",
    }
    for verdict, title in titles.items():
        chosen = [one for one in findings if one.verdict == verdict]
        parts += [tag("h2", title)] * bool(chosen)
        for rank, one in enumerate(chosen):
            shown = verdict == "drop" and rank < OPEN
            parts.append(folded(one.fault or verdict, one.episode, one.reason, pictures[one.episode], shown))
    return page("Dataset audit", parts)
