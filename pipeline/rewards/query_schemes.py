"""Which candidate pairs are worth a label: the six schemes of B-Pref (Lee et al., 2021)."""

from collections.abc import Callable

import torch
from torch import Tensor

from ..core.preferences import Queries
from ..maths.kernels import farthest_first
from .config import Scheme

# From each member's chances, (M, N), to (N,).
_DOUBTS: dict[str, Callable[[Tensor], Tensor]] = {
    "disagreement": lambda chances: chances.std(0),
    "entropy": lambda chances: torch.special.entr(torch.stack([chances, 1 - chances])).sum((0, 1)),
}


def choose_queries(
    scheme: Scheme,
    pool: Queries,
    count: int,
    chances: Callable[[Queries], Tensor],
    asked: Queries,
) -> Queries:
    """Pick `count` pairs. A combined scheme spreads them over the pool's more doubtful half."""
    covers = scheme.endswith("coverage")
    if doubt := _DOUBTS.get(scheme.partition("_")[0]):
        kept = max(count, len(pool) // 2) if covers else count
        pool = pool[doubt(chances(pool)).topk(kept).indices]
    if not covers:
        return pool[:count]
    return pool[farthest_first(pool.observations.flatten(1), asked.observations.flatten(1), count)]
