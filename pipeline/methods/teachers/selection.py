"""From one training run's snapshots, choose an expert and mediocre earlier policies."""

import statistics
from collections.abc import Callable, Sequence

from ...core.errors import UnderstudyError
from .config import ShipConfig


def choose_behaviours(
    snapshots: int, share_of: Callable[[int], float], config: ShipConfig
) -> Sequence[int]:
    """Choose evenly spread snapshots from before training first passed the highest share."""
    shares: dict[int, float] = {}
    for index in range(snapshots):
        share = share_of(index)
        if share > config.highest_share:
            break
        if share >= config.lowest_share:
            shares[index] = share
    candidates = list(shares)
    while candidates:
        count = min(len(candidates), config.max_snapshots)
        chosen = [candidates[i * (len(candidates) - 1) // max(1, count - 1)] for i in range(count)]
        if statistics.fmean(shares[index] for index in chosen) <= config.max_mean_share:
            return chosen
        candidates.pop()
    raise UnderstudyError(
        "no snapshot is mediocre enough: lower train.snapshot_every or ship.lowest_share"
    )
