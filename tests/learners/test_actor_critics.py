"""Closed forms and probes of the on-policy learners' parts."""

import copy
import math
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.distributions import Normal, TanhTransform, TransformedDistribution
from torch.nn.utils import parameters_to_vector

from pipeline.core.errors import UnderstudyError
from pipeline.core.types import RecurrentRollout
from pipeline.learners.acktr import ACKTR
from pipeline.learners.config import ACKTRConfig, CriticConfig, GradientConfig, PPOConfig
from pipeline.learners.kfac import KFAC
from pipeline.learners.npg import fisher_product
from pipeline.learners.policy_gradient import PolicyGradient
from pipeline.learners.ppo import PPO
from pipeline.maths.advantages import generalised_advantages, tree_backup
from pipeline.maths.kronecker import kronecker_factors
from pipeline.methods.common.training import on_policy_learner
from pipeline.methods.online.config import OnlineConfig
from pipeline.nets.descent import Descent
from pipeline.nets.distributions import Categorical, Gaussian, squashed_sample
from pipeline.nets.layer_hooks import recording_layers
from pipeline.nets.mlp import MLP
from pipeline.nets.policy import CategoricalPolicy, GaussianPolicy
from pipeline.nets.state_dependent import StateDependentPolicy
from pipeline.nets.trunk import Convolution
from pipeline.rewards.scaling import ScaledReward
from tests import toy

ON_POLICY = ("vpg", "a2c", "ppo", "npg", "acktr")


def column(*values):
    return torch.tensor(values)[:, None]


def test_plain_returns_by_hand():
    never, cut = column(False, False, False), column(False, True, False)
    rewards, values, following = column(1.0, 2, 3), column(5.0, 6, 7), column(6.0, 20, 10)
    returns = values + generalised_advantages(rewards, values, following, never, cut, 0.5, 1.0)
    assert returns.flatten().tolist() == [1 + 0.5 * (2 + 0.5 * 20), 2 + 0.5 * 20, 3 + 0.5 * 10]


def test_tree_backup_by_hand():
    rewards, taken, following = column(1.0, 2, 3), column(4.0, 5, 6), column(7.0, 8, 9)
    fell, never = column(False, False, True), column(False, False, False)
    targets = tree_backup(rewards, taken, following, column(0.9, 0.5, 0.25), fell, never, 0.5)
    second = 2 + 0.5 * (8 + 0.25 * (3 - 6))
    assert targets.flatten().tolist() == [1 + 0.5 * (7 + 0.5 * (second - 5)), second, 3]


def test_densities_and_entropies_are_pytorchs(generator):
    mean, log_std, noise = torch.randn(3, 5, 2, generator=generator).double()
    normal, ours = Normal(mean, log_std.exp()), Gaussian(mean, log_std)
    torch.testing.assert_close(ours.log_likelihood(noise), normal.log_prob(noise).sum(-1))
    torch.testing.assert_close(ours.entropy(), normal.entropy().sum(-1).mean())
    choices = torch.distributions.Categorical(logits=mean)
    torch.testing.assert_close(Categorical(mean).entropy(), choices.entropy().mean())
    actions, density = squashed_sample(mean, log_std, noise)
    squashed = TransformedDistribution(normal, TanhTransform())
    torch.testing.assert_close(density, squashed.log_prob(actions).sum(-1))
    assert squashed_sample(mean + 100, log_std, noise)[1].isfinite().all()


@pytest.mark.parametrize("kind", ["adam", "rmsprop"])
def test_a_flat_descent_is_pytorchs_optimiser_with_clipping(generator, kind):
    ours, rows = MLP([3, 4, 2], "tanh", generator), torch.randn(6, 3, generator=generator)
    theirs, descent = copy.deepcopy(ours), Descent(ours.parameters(), 0.01, kind, max_norm=0.5)
    make = torch.optim.Adam if kind == "adam" else torch.optim.RMSprop
    optimiser = make(theirs.parameters(), 0.01)
    for size in (100.0, 0.01, 1.0):
        descent.step(size * ours(rows).square().mean())
        optimiser.zero_grad()
        (size * theirs(rows).square().mean()).backward()
        torch.nn.utils.clip_grad_norm_(theirs.parameters(), 0.5)
        optimiser.step()
    torch.testing.assert_close(list(ours.parameters()), list(theirs.parameters()))


@pytest.mark.parametrize("kl", [1e6, 1e-3])
def test_kfac_on_one_layer_is_the_natural_gradient(generator, kl):
    """Each input meets each output gradient, so the Fisher matrix is a Kronecker product."""
    layer = MLP([3, 2], "tanh", generator).double()
    rows = torch.randn(5, 3, generator=generator).double().repeat_interleave(4, 0)
    slopes = torch.randn(4, 2, generator=generator).double().repeat(5, 1)
    with recording_layers(layer) as uses:
        outputs = layer(rows)
    scores = (outputs * slopes).sum(-1)
    parameters = list(layer.parameters())
    each = [torch.autograd.grad(x, parameters, retain_graph=True) for x in scores]
    jacobian = torch.stack([parameters_to_vector(x) for x in each])
    fisher = jacobian.T @ jacobian / 20 + 0.1 * torch.eye(8)

    kfac = KFAC(ACKTRConfig(damping=0.1, momentum=0.0, kl=kl))
    kfac.observe(uses, scores.sum())
    outputs.square().mean().backward()
    before, gradient = map(parameters_to_vector, (parameters, [x.grad for x in parameters]))
    kfac.descend(uses, rate=0.25)
    natural, step = torch.linalg.solve(fisher, gradient), before - parameters_to_vector(parameters)
    torch.testing.assert_close(step, min(0.25, math.sqrt(kl / (natural @ gradient))) * natural)
    assert (step @ fisher @ step).item() == pytest.approx(kl) or kl > 1


def test_a_convolutions_patches_give_its_gradient_and_its_factors(generator):
    layer, images = Convolution(2, 3, 2, generator), torch.randn(4, 2, 5, 6, generator=generator)
    with recording_layers(layer) as uses:
        outputs = layer(images)
    slopes = torch.randn(outputs.shape, generator=generator)
    outputs.backward(slopes)
    patches, by_place = uses[0].inputs(), slopes.flatten(2).mT
    gradient = torch.einsum("npi,npo->io", patches, by_place)
    torch.testing.assert_close(layer.weight.grad.reshape(-1, 3), gradient)
    inputs, gradients = kronecker_factors(patches, by_place)
    torch.testing.assert_close(inputs, torch.einsum("npi,npj->ij", patches, patches) / 4)
    torch.testing.assert_close(gradients, torch.einsum("nohw,nqhw->oq", slopes, slopes) / 36)


@pytest.mark.parametrize("encoder", ["conv", "residual"])
def test_acktr_trains_every_parameter_of_a_picture_policy(generator, encoder):
    trunk = {"encoder": encoder, "features": 8, "image_shape": [5, 4, 2], "channels": [3, 4]}
    policy = GaussianPolicy(40, 1, [8], generator, trunk=trunk)
    pictures, before = torch.randn(4, 16, 40, generator=generator), copy.deepcopy(policy)
    actions, _ = policy.act(pictures, generator)
    rollout = toy.rollout_of(pictures, actions, rewards=actions[..., 0])
    ACKTR(policy, ACKTRConfig(discount=0.0), generator).update(rollout, 0)
    assert not any(map(torch.equal, before.parameters(), policy.parameters()))
    assert (policy.unit_mean(pictures) - before.unit_mean(pictures)).mean() > 0


def test_acktr_refuses_a_layer_too_wide_to_decompose(generator):
    with pytest.raises(UnderstudyError, match="a layer has 9,408 inputs"):
        ACKTR(GaussianPolicy(9408, 1, [8], generator), ACKTRConfig(), generator)


@pytest.mark.parametrize(("name", "kind"), [*((x, "value") for x in ON_POLICY), ("a2c", "q")])
def test_every_critic_bootstraps_a_time_limit_but_not_a_fall(generator, name, kind):
    rule = getattr(OnlineConfig(), name)
    changes = {"discount": 0.5, "critic": rule.critic.model_copy(update={"kind": kind, "steps": 3})}
    config = OnlineConfig(**{name: rule.model_copy(update=changes)})
    policy = CategoricalPolicy(1, 2, [8], generator)
    learner = on_policy_learner(name, policy, config, generator)
    states = column(1.0, -1.0).repeat(2, 4, 1)
    updates = {"ppo": 40, "a2c": 100}.get(name, 50)
    falls = states[..., 0] < 0
    steps = {"rewards": torch.ones(2, 8), "terminated": falls, "truncated": ~falls}
    for update in range(updates):
        actions = policy.act(states, generator)[0]
        learner.update(toy.rollout_of(states, actions, **steps), update / updates)
    said = learner.critic.prediction(states, actions)
    assert [said[x].mean().item() for x in (~falls, falls)] == pytest.approx([2, 1], rel=0.05)


@pytest.mark.parametrize("name", ON_POLICY)
def test_the_entropy_bonus_widens_a_policy_up_to_the_bound(generator, name):
    changes = {"entropy_weight": 100.0, "max_log_std": 0.002}
    config = OnlineConfig(**{name: getattr(OnlineConfig(), name).model_copy(update=changes)})
    policy, states = GaussianPolicy.for_task(toy.LINE, [8], generator), torch.zeros(4, 64, 1)
    learner = on_policy_learner(name, policy, config, generator)
    for _ in range(3):
        learner.update(toy.rollout_of(states, policy.act(states, generator)[0]), 0)
    assert policy.log_std.item() == pytest.approx(0.002)


def test_the_rate_and_the_clip_range_follow_their_schedules(generator):
    start = GaussianPolicy.for_task(toy.LINE, [8], generator)
    states = torch.randn(1, 500, 1, generator=generator)
    actions, _ = start.act(states, generator)
    rollout = toy.rollout_of(states, actions, rewards=actions[..., 0])

    def shift(kind, config, progress):
        policy = copy.deepcopy(start)
        kind(policy, config, torch.Generator().manual_seed(0)).update(rollout, progress)
        return (policy.net.biases[-1] - start.net.biases[-1]).item()

    shared = {"discount": 0.0, "critic": CriticConfig(hidden=[4], steps=1)}
    # Adam's first step is as long as its rate.
    falling = GradientConfig(learning_rate=0.01, **shared)
    assert shift(PolicyGradient, falling, 0.75) == pytest.approx(0.0025, rel=1e-3)
    narrowing = PPOConfig(anneal=False, epochs=60, learning_rate=2e-3, clip_last=0.02, **shared)
    assert narrowing.clip_at(0.5) == pytest.approx(0.11)
    assert 0 < shift(PPO, narrowing, 1.0) < 0.5 * shift(PPO, narrowing, 0.0)


@given(st.lists(st.booleans(), min_size=12, max_size=12), st.sampled_from([1, 2, 3, 6]))
def test_sequences_replay_the_states_that_acting_had(flags, length):
    generator, starts = torch.Generator().manual_seed(0), torch.tensor(flags).view(6, 2)
    policy = CategoricalPolicy(3, 2, [4], generator, trunk={"features": 5, "memory": 4})
    seen, state, rows = torch.randn(6, 2, 3, generator=generator), torch.ones(2, 4), []
    for observations, is_start in zip(seen, starts, strict=True):
        before = state * ~is_start[:, None]
        actions, state = policy.act(observations, generator, before)
        rows.append((actions, before, state))
    actions, states, after = map(torch.stack, zip(*rows, strict=True))
    steps = toy.rollout_of(seen, actions, episode_steps=2 - starts.long())
    samples = PPO(policy, PPOConfig(), generator)._samples(
        RecurrentRollout(**steps.columns(), states=states)
    )
    expected = replace(samples, states=after).as_sequences(length).states
    torch.testing.assert_close(samples.as_sequences(length).features(policy), expected)


def test_state_dependent_noise_lasts_and_has_the_spread_that_its_likelihood_says(generator):
    policy = StateDependentPolicy(2, 2, [6], generator, noise_steps=3)
    policy.log_std.data.normal_(0, 0.5, generator=generator)
    states, state, drawn = torch.tensor([[1.0, -2.0]]).expand(20_000, 2), None, []
    for _ in range(4):
        actions, state = policy.act(states, generator, state)
        drawn.append(actions)
    assert [torch.equal(drawn[0], x) for x in drawn] == [True, True, True, False]
    std = policy.distribution(states[:1]).log_std.exp()[0]
    torch.testing.assert_close(drawn[3].std(0), std, rtol=0.03, atol=0)

    # The Fisher product against the mean outer product of the scores.
    parameters = list(policy.parameters())
    vector = torch.randn(len(parameters_to_vector(parameters)), generator=generator)
    weights = torch.zeros(len(states), requires_grad=True)
    scores = policy.log_likelihood(states, drawn[3])
    pulled = parameters_to_vector(
        torch.autograd.grad(scores, parameters, weights, create_graph=True)
    )
    along = torch.autograd.grad(pulled @ vector, weights)[0]
    quadratic = vector @ fisher_product(
        policy, policy.distribution(policy.features(states[:3])).geometry()
    )(vector)
    assert quadratic.item() == pytest.approx(along.square().mean().item(), rel=0.05)


@given(st.floats(1e-3, 1e4))
def test_scaled_rewards_do_not_depend_on_their_unit(unit):
    rewards, states = column(1.0, 3, -2, 4), torch.zeros(4, 1, 1)
    rollout = toy.rollout_of(states, states, terminated=column(False, True, False, False))
    scaled, _ = ScaledReward(0.5, torch.device("cpu")).relabel(
        replace(rollout, rewards=unit * rewards)
    )
    torch.testing.assert_close(scaled, rewards / column(1.0, 3.5, -2, 3).std(correction=0))
