import copy

import pytest
import torch

from pipeline.core.types import Demonstrations
from pipeline.learners.prior import Prior
from pipeline.nets.policy import policy_for
from tests import toy


@pytest.mark.parametrize(("gap", "expected"), [(0.4, 0.25), (0.1, 4), (0, 16)])
def test_a_move_costs_more_the_nearer_the_first_policy_is_to_the_expert(generator, gap, expected):
    start, rows = policy_for(toy.LINE, [4], generator), torch.linspace(-1, 1, 30)[:, None]
    with torch.no_grad():
        shown = start.from_units(start.unit_mean(rows) + gap)
        prior = Prior(start, Demonstrations(rows, shown, rows, rows[:, 0] < 2), weight=1.0)
        moved = copy.deepcopy(start)
        moved.net.biases[-1] += 0.2
        assert prior.penalty(start, start.features(rows)) == 0
        assert prior.penalty(moved, moved.features(rows)).item() == pytest.approx(expected, 1e-3)
