import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pipeline.core.types import Experience
from pipeline.learners.config import SACConfig
from pipeline.learners.sac import SAC
from pipeline.methods.loops.replay import ReplayBuffer
from pipeline.nets.squashed import SquashedPolicy
from tests import toy

QUICK = {"critic_hidden": [32], "critic_learning_rate": 1e-2, "mixed_precision": False}


def experience(actions, rewards, ending="terminated"):
    flags = torch.ones(len(actions), dtype=torch.bool)
    ends = {"terminated": ~flags, "truncated": ~flags, ending: flags}
    return Experience(0 * actions, actions, 0 * actions, rewards=rewards, **ends)


def learner(generator, **settings):
    config = SACConfig(**QUICK | settings)
    noise = config.noise if config.deterministic else None
    return SAC(
        SquashedPolicy.for_task(toy.LINE, [16], generator, fixed_noise=noise), config, generator
    )


def uniform(generator):
    return 2 * torch.rand(128, 1, generator=generator) - 1


@pytest.mark.parametrize(
    ("ending", "temperature", "deterministic"),
    [("truncated", 0.2, True), ("terminated", 0.2, False), ("truncated", 0.5, False)],
)
def test_both_critics_bootstrap_a_time_limit_with_its_entropy(
    generator, ending, temperature, deterministic
):
    settings = {"temperature": temperature, "learn_temperature": False, "target_rate": 0.2}
    sac = learner(generator, discount=0.5, deterministic=deterministic, **settings)
    for _ in range(150):
        metrics = sac.update(batch := experience(uniform(generator), torch.ones(128), ending))
    value = (1 + 0.5 * temperature * metrics["entropy"]) / 0.5 if ending == "truncated" else 1
    values = sac.values(batch.observations, batch.actions).mean(1)
    assert values.tolist() == pytest.approx([value, value], rel=0.05)
    assert (metrics["entropy"] == 0) == deterministic


def test_the_policy_finds_the_best_action_with_the_target_entropy(generator):
    target = -0.5  # It begins near 0.6, and by default would fall to -1.
    sac, entropies = learner(generator, learning_rate=2e-2, target_entropy=target), []
    for _ in range(450):
        actions = uniform(generator)
        rewards = -(actions[:, 0] - 0.4).square()
        entropies.append(sac.update(experience(actions, rewards))["entropy"])
    assert sum(entropies[-100:]) / 100 == pytest.approx(target, abs=0.15)
    assert sac.policy(torch.zeros(1, 1)).item() == pytest.approx(0.4, abs=0.12)


@given(st.integers(1, 9), st.lists(st.integers(1, 12), min_size=1, max_size=6))
def test_the_buffer_holds_the_newest_steps_across_a_restore(capacity, sizes):
    buffer, numbers = ReplayBuffer(capacity), torch.arange(sum(sizes)).float()
    for rewards in numbers.split(sizes):
        buffer.add(experience(rewards[:, None], rewards))
        state, buffer = buffer.capture(), ReplayBuffer(capacity)
        buffer.restore(state)
    drawn = buffer.sample(300, torch.Generator().manual_seed(0))
    assert set(drawn.rewards.tolist()) == set(numbers[-capacity:].tolist())
    assert torch.equal(drawn.actions[:, 0], drawn.rewards)
