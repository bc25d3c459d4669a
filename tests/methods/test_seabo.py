import pytest
import torch

from pipeline import train
from pipeline.core.seeds import make_generator
from tests import toy
from tests.projects import forbid_simulators

QUICK = {f"baselines.{name}.steps": 5 for name in ("bc_expert", "bc_offline", "bc_both")}


def columns(steps, with_actions=True):
    found = {"observations": steps.observations, "timeouts": steps.truncated}
    found |= {"actions": steps.actions} if with_actions else {}
    return {key: x.numpy() for key, x in found.items()}


@pytest.mark.parametrize("with_actions", [True, False])
def test_it_reaches_the_experts_goal_from_random_logs_without_rewards(monkeypatch, with_actions):
    forbid_simulators(monkeypatch)
    generator = make_generator(0, "data")
    logs, shown = toy.random_walks(generator), toy.walk(lambda x: 3 * (0.5 - x), 4, generator)
    iql = {
        "updates": 400,
        "hidden": [32],
        "learning_rate": 1e-2,
        "discount": 0.8,
        "target_rate": 0.1,
    }
    result = train(
        "seabo", logs=columns(logs), expert=columns(shown, with_actions), iql=iql, **QUICK
    )
    steps = toy.walk(lambda x: torch.as_tensor(result.policy.act(x.numpy())), 20, generator)
    assert (steps.next_observations[steps.ended] - 0.5).abs().mean() < 0.15
    assert result.verdict is None and "gives no verdict" in repr(result)
