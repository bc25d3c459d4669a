"""Pick the logged episodes that are most like the expert's, for filtered behaviour cloning."""

import torch

from ..core.types import Transitions
from ..maths.kernels import quantile
from .space import MatchingSpace

_MOST_CREDIT = 5.0  # A few steps that pass right by an expert pair must not decide.


def most_like_the_expert(
    logs: Transitions, space: MatchingSpace, share: float, horizon: int
) -> Transitions:
    """Return whole episodes with about this share of the rows. A failure loses its later steps."""
    distances = space.distances(space.points(logs))
    credits = ((distances.median() - distances) / (distances.std() + 1e-9)).exp()
    ends = torch.cat([logs.early_rows(1)[1:], logs.early_rows(1).new_tensor([len(logs)])]) - 1
    lengths = ends.diff(prepend=ends.new_tensor([-1]))
    running = credits.clamp(max=_MOST_CREDIT).double().cumsum(0)[ends]
    totals = running.diff(prepend=running.new_zeros(1))
    means = totals / lengths.clamp(min=horizon).where(logs.terminated[ends], lengths)
    by_row = means.repeat_interleave(lengths)
    return logs[by_row >= quantile(by_row, 1 - share)]
