"""Recordings in; curves, a report and, if asked for, a video and a bag out."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from egotsr_ros.core import Outcome
from egotsr_ros.core.output import require_free, require_outside
from egotsr_ros.data.sources import Selection
from egotsr_ros.data.sources.catalog import Listed, Sources, as_paths
from egotsr_ros.data.sources.selection import format_numbers
from egotsr_ros.judges.endings import EPISODES
from egotsr_ros.reports.bag import write_bag
from egotsr_ros.reports.commands import beside, command, sources_of
from egotsr_ros.reports.replay_report import keeping_keyframes, write_replay
from egotsr_ros.reports.video import write_video
from egotsr_ros.reports.worth_adding import worth_adding
from egotsr_ros.workflows.following import DEFAULT_RATE, Following, Options

__all__ = ["replay"]


def replay(
    source: Sources,
    judge: str | Path,
    out: str | Path,
    *,
    selection: Selection | None = None,
    rate: float = DEFAULT_RATE,
    subtasks: Sequence[str] = (),
    device: str = "auto",
    reference: str | Path | None = None,
    goal_image: str | Path | None = None,
    extra_cameras: Sequence[str] | None = None,
    precision: str = "auto",
    model: str = "",
    video: bool = False,
    mcap: bool = False,
    trust_untested: bool = False,
) -> dict[str, Any]:
    """Judge `rate` frames a second of each episode, write the report to `out`, and return its metrics.

    `source` may be a list. Without `extra_cameras`, those that the judge was taught on are used, unless
    `selection` names a camera.
    """
    require_free(Path(out))
    source = as_paths(source)
    if video or mcap:
        require_outside(Path(out), source, "where the video or bag would count as another episode")
    options = Options(
        selection,
        rate,
        subtasks,
        device,
        reference,
        goal_image,
        extra_cameras,
        precision,
        model,
        trust_untested,
    )
    following = Following(source, judge, options)
    runs, card = list(following.gather(lambda one: keeping_keyframes(one.run))), following.card
    teachable = not (card.takes_any_task or reference or goal_image)
    known = [run for run in runs if teachable and card.find(run.task.instruction)]
    new = {run.episode.name: run.estimates for run in known if run.episode.name not in following.learnt}
    failures = {run.episode.name for run in known if run.episode.outcome is Outcome.FAILURE}
    writers = [write for write, wanted in ((write_video, video), (write_bag, mcap)) if wanted]
    skipped, worth = list(following.skipped.items()), worth_adding(new, failures)
    by_name = {one.episode.name: one for one in following.listed}
    chosen = [by_name[entry["name"]] for entry in worth if entry["name"] in by_name]
    parent = Path(judge).expanduser()
    can_add = chosen and (parent / EPISODES).is_dir()
    adding = _teach_command(source, following.listed, chosen, selection, parent) if can_add else ""
    if worth and (len(chosen) < len(worth) or any(one.episode.judged for one in chosen)):
        adding = command(
            "review", source, selection or Selection(), {"judge": judge}
        )  # They need a person's word.
    return write_replay(Path(out), str(judge), runs, skipped, worth, writers, adding)


def _teach_command(
    roots: Sequence[Path],
    listed: Sequence[Listed],
    chosen: Sequence[Listed],
    selection: Selection | None,
    judge: Path,
) -> str:
    """Each source numbers its own episodes, so the command takes only those that share the first one's."""
    group = chosen[0].group
    sources = sources_of(roots, [one for one in listed if one.group == group])
    numbers = format_numbers((one.number for one in chosen if one.group == group), whole=True)
    options: dict[str, object] = {"episodes": numbers, "from": judge, "out": beside(judge, "new")}
    return command("teach", sources, selection or Selection(), options)
