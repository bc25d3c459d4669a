import copy
from dataclasses import replace

import pytest
import torch
from torch.distributions import Normal, kl_divergence

from pipeline.learners.cloning import clone, new_policy
from pipeline.learners.config import CloningConfig, CriticConfig, NPGConfig, PPOConfig
from pipeline.learners.npg import NPG, fisher_product
from pipeline.learners.ppo import PPO, clipped_surrogate
from pipeline.nets.policy import CategoricalPolicy, GaussianPolicy
from tests import toy


def distribution(policy, observations):
    return Normal(policy.unit_mean(observations), policy.log_std.exp())


def test_the_fisher_product_is_the_hessian_of_the_kl(generator):
    policy = GaussianPolicy(2, 2, [3], generator).double()
    with torch.no_grad():
        for parameter in policy.parameters():
            parameter.normal_(0, 0.5, generator=generator)
    observations = torch.randn(7, 2, generator=generator).double()
    frozen = distribution(copy.deepcopy(policy).requires_grad_(False), observations)
    kl = kl_divergence(frozen, distribution(policy, observations)).sum(-1).mean()

    def gradient(value):
        parts = torch.autograd.grad(
            value, list(policy.parameters()), create_graph=True, materialize_grads=True
        )
        return torch.cat([part.flatten() for part in parts])

    hessian = torch.stack([gradient(entry) for entry in gradient(kl)])
    product = fisher_product(policy, policy.distribution(policy.features(observations)).geometry())
    columns = torch.stack([product(unit) for unit in torch.eye(len(hessian)).double()])
    torch.testing.assert_close(columns, hessian.detach())


@pytest.mark.parametrize(("progress", "wanted"), [(0.0, 0.01), (1.0, 0.002)])
def test_a_step_has_the_scheduled_kl_and_favours_rewarded_actions(generator, progress, wanted):
    policy = GaussianPolicy.for_task(toy.LINE, [8], generator)
    before, observations = copy.deepcopy(policy), torch.randn(1, 4000, 1, generator=generator)
    actions, _ = policy.act(observations, generator)
    config = NPGConfig(kl_first=0.01, kl_last=0.002, fisher_rows=None, damping=1e-3, discount=0.0)
    rollout = toy.rollout_of(observations, actions, rewards=actions[..., 0])
    NPG(policy, config, generator).update(rollout, progress)
    old, new = distribution(before, observations), distribution(policy, observations)
    assert kl_divergence(old, new).mean().item() == pytest.approx(wanted, rel=0.15)
    assert (new.mean - old.mean).mean() > 0.05


def test_the_critic_bootstraps_a_time_limit_but_not_a_fall(generator):
    """Unlike the online learners' critics, this one takes its scale from the discount."""
    policy = GaussianPolicy.for_task(toy.LINE, [8], generator)
    critic = CriticConfig(hidden=[16], steps=10, batch_size=32, learning_rate=1e-2)
    learner = NPG(policy, NPGConfig(discount=0.8, cg_steps=1, critic=critic), generator)
    states = torch.tensor([[1.0], [-1.0]]).repeat(4, 4, 1)
    ends = {"terminated": states[..., 0] < 0, "truncated": states[..., 0] > 0}
    rollout = toy.rollout_of(states, 0 * states, rewards=torch.ones(4, 8), **ends)
    for _ in range(30):
        learner.update(rollout, 0)
    assert learner.critic(states[0, :2]).tolist() == pytest.approx([5, 1], rel=0.05)


def test_the_cloning_term_alone_leads_to_the_expert_and_the_std_has_a_floor(generator):
    policy, expert = GaussianPolicy.for_task(toy.LINE, [8], generator), toy.expert_pairs(generator)
    critic = CriticConfig(steps=1)
    config = NPGConfig(cloning_weight=100.0, min_log_std=-0.5, critic=critic)
    learner, states = NPG(policy, config, generator, expert), expert.observations[None]
    for _ in range(40):
        learner.update(toy.rollout_of(states, policy.act(states, generator)[0]), 0)
    assert (policy.act(expert.observations)[0] - expert.actions).abs().mean() < 0.1
    assert policy.log_std.item() == -0.5


def test_a_faded_cloning_term_is_no_cloning_term(generator):
    start, expert = GaussianPolicy.for_task(toy.LINE, [8], generator), toy.expert_pairs(generator)
    states = expert.observations[None]
    rollout = toy.rollout_of(states, start.act(states, generator)[0])

    def bias(progress, **settings):
        policy, draws = copy.deepcopy(start), torch.Generator().manual_seed(1)
        NPG(policy, NPGConfig(**settings), draws, expert).update(rollout, progress)
        return policy.net.biases[-1].item()

    assert bias(1, cloning_fade=1.0) == bias(1, cloning_weight=0.0) != bias(1)
    assert bias(0, cloning_fade=1.0) == bias(0)


def test_ppo_favours_rewarded_actions_and_gains_nothing_past_its_clip(generator):
    policy = GaussianPolicy.for_task(toy.LINE, [8], generator)
    observations = torch.randn(1, 2000, 1, generator=generator)
    actions, _ = policy.act(observations, generator)
    rollout = toy.rollout_of(observations, actions, rewards=actions[..., 0])
    PPO(policy, PPOConfig(discount=0.0, learning_rate=3e-3), generator).update(rollout, 0)
    assert 0.05 < policy.unit_mean(observations).mean() < 0.5
    ratios, advantages = torch.tensor([2.0, 2.0, 0.5, 0.5]), torch.tensor([1.0, -1.0, 1.0, -1.0])
    surrogate = clipped_surrogate(ratios.log(), advantages, 0.2)
    assert surrogate.item() == pytest.approx((1.2 - 2 + 0.5 - 0.8) / 4)


@pytest.mark.parametrize(("share", "action"), [(0.0, -2.0), (0.25, -1.0), (1.0, 2.0)])
def test_cloning_weighs_ten_expert_rows_by_their_share(generator, share, action):
    offline = toy.random_walks(generator, 4)
    statistics = toy.statistics_of(offline)
    offline.observations.zero_()
    offline.actions.fill_(-2)
    expert = toy.demonstrations(offline[:10].map(torch.clone))
    expert.actions.fill_(2)
    task = replace(toy.LINE, action_low=(-2.0,), action_high=(2.0,))
    config = CloningConfig(steps=200, expert_share=share, learning_rate=0.03, hidden=[8])
    policy = new_policy(task, statistics, config, generator)
    list(clone(policy, offline, expert, config, generator))
    assert policy.act(torch.zeros(1, 1))[0].item() == pytest.approx(action, abs=0.05)


def test_a_categorical_policys_samples_and_fisher_product(generator):
    policy = CategoricalPolicy(2, 3, [4], generator)
    policy.net.weights[-1].data *= 200
    observations = torch.randn(5, 2, generator=generator)
    chances = policy.outputs(observations).softmax(-1).detach()
    samples = policy.act(observations.expand(20_000, 5, 2), generator)[0]
    torch.testing.assert_close(samples.mean(0), chances, atol=0.015, rtol=0)

    parameters = list(policy.parameters())
    vector = torch.randn(sum(x.numel() for x in parameters), generator=generator)
    cross_entropy = -policy.log_likelihood(observations, chances).mean()
    slopes = torch.autograd.grad(cross_entropy, parameters, create_graph=True)
    curvature = torch.autograd.grad(torch.cat([x.flatten() for x in slopes]) @ vector, parameters)
    expected = torch.cat([x.flatten() for x in curvature])
    torch.testing.assert_close(
        fisher_product(policy, policy.distribution(policy.features(observations)).geometry())(
            vector
        ),
        expected,
    )
