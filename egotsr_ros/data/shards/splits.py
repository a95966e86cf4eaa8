"""Divides episodes among train, validation and test."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence

from egotsr_ros.core import Episode, Outcome
from egotsr_ros.core.task import task_key
from egotsr_ros.data.shards.config import ShardConfig
from egotsr_ros.data.shards.records import Split


def lot(seed: int, name: str) -> bytes:
    """Return a sort key that shuffles names the same way on every machine, whatever their order."""
    return hashlib.sha256(f"{seed} {name!a}".encode()).digest()


def assign_splits(episodes: Sequence[Episode], config: ShardConfig) -> dict[str, Split]:
    """Return each name's split. Every task and outcome gives up its share of episodes."""
    strata = defaultdict(list)
    for episode in sorted(episodes, key=lambda episode: lot(config.seed, episode.name)):
        strata[task_key(episode.task), episode.outcome].append(episode)
    # Held-out episodes come off the front. Each stratum is spread evenly along the queue, and its final
    # episode waits at the back so that training sees every task.
    place = {
        episode.name: (rank == len(stratum) - 1, (rank + 0.5) / len(stratum))
        for stratum in strata.values()
        for rank, episode in enumerate(stratum)
    }
    queue = sorted(episodes, key=lambda episode: (place[episode.name], lot(config.seed, episode.name)))
    splits: dict[str, Split] = {episode.name: "train" for episode in episodes}
    shares: dict[Split, float] = {"validation": config.validation, "test": config.test}
    for split, share in shares.items():
        count = max(int(share * len(episodes) + 0.5), share > 0 and len(episodes) >= 3)
        successes = [episode for episode in queue if episode.outcome is Outcome.SUCCESS]
        # Only successes have pairs: one leads each held-out split, and one always stays for training.
        kept = (successes or queue)[-1]
        offered = {episode.name: episode for episode in successes[:1] + queue if episode is not kept}
        for name in list(offered)[:count]:
            splits[name] = split
        queue = [episode for episode in queue if splits[episode.name] == "train"]
    return splits
