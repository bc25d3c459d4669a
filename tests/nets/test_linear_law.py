"""The linear law that may replace a network."""

import numpy as np
import torch

from pipeline import TrainedPolicy
from pipeline.nets.tracking_policy import TrackingPolicy
from pipeline.offline.checks import choice
from pipeline.offline.linear_law import _terms
from tests.export import rig


def test_its_printed_gains_give_its_commands_from_true_values(generator):
    network = rig.tracking()
    shape = network.config | {"hidden": [], "window": network.config["window"] | {"max_change": []}}
    law = TrackingPolicy(**shape, generator=generator)
    weights = {k: x for k, x in network.state_dict().items() if not k.startswith("net.")}
    law.load_state_dict(weights, strict=False)
    law.normaliser.scale *= _terms(law)
    law.linear.data = 0.1 * torch.randn(law.linear.shape, generator=generator)
    law.errors.weights /= 4  # So that a tolerance is four degrees.
    policy = TrainedPolicy(law)
    before, now = np.array([[40.2, 1, 0.1, 40], [40.5, 1.3, 0.12, 40]]) + np.array(
        [0, 0, rig.NORTH, 0]
    )
    policy.act(before)
    readings = [now[rig.PLACE], now[rig.TARGET], np.cos(1.3), np.sin(1.3)]
    terms = [0.5, 0.2 * rig.PERIOD, *readings, *(now - before)[:3] / rig.PERIOD, 1]
    np.testing.assert_allclose(
        terms @ np.array([*policy.gains.values()]), policy.act(now), atol=1e-3
    )
    assert "integral of (T - 3 target) [°C s]" in policy.review()
    assert TrainedPolicy(network).gains is None


def test_it_is_preferred_only_while_it_is_about_as_good():
    def chosen(cost):
        costs = {"optimised": 1.0, "linear_law": cost}
        found = {name: {"cost": x, "share_of_logs": 0.5} for name, x in costs.items()}
        return choice({"candidates": found})[0]

    assert [*map(chosen, (1.02, 1.1, np.nan))] == ["linear_law", "optimised", "optimised"]
