"""The hand-written backward pass of a rollout gives what autograd does."""

from dataclasses import replace

import pytest
import torch

from pipeline.core.task import Task
from pipeline.core.types import Transitions
from pipeline.core.window import Angle, Switch, Window
from pipeline.dynamics.ensemble import Ensemble
from pipeline.nets.tracking_policy import TrackingPolicy
from pipeline.offline.adjoint import Adjoint, ThroughPolicy, through_gains
from pipeline.offline.config import GradientsConfig
from pipeline.offline.simulator import Simulator

STEPS = 12
PAST = {"steps": 2, "averages": (3, 10), "inputs": (2,), "earlier_action": ((0.0, 0.0),) * 5}
CASES = {
    "plain": ({}, {"activation": "tanh"}, False),
    "model history": ({}, {"activation": "relu", "history": 2, "outputs": 6}, True),
    "angle": (
        {"angles": (Angle(1, 4.0, 0.5),)},
        {"activation": "leaky_relu", "linear": True},
        True,
    ),
    "everything": (
        PAST
        | {"angles": (Angle(0),), "max_change": (0.3173, 5.0), "flags": (Switch(1, -0.5, 0.5),)}
        | {"switches": (Switch(1, -1.0, 1.0),)},
        {"activation": "silu"},
        False,
    ),
}


@pytest.fixture(params=CASES)
def parts(request, generator):
    """Everything is random, and large enough to reach each limit now and then."""
    layout, settings, has_state = CASES[request.param]
    window = Window(3, 2, **layout)
    task = Task("", "", 3, (-1.0, -1.0), (1.0, 1.0), 100, window=window)
    model = Ensemble(3, 2, 2, [8, 8], generator=generator, window=window.record(), **settings)
    shape = {"errors": 2, "wraps": False, "has_state": has_state}
    policy = TrackingPolicy.for_task(task, [8, 8], generator, **shape)
    with torch.no_grad():
        for x in (*policy.parameters(), policy.errors.weights, getattr(model, "linear_weights", 0)):
            x += 0.3 * torch.randn(torch.as_tensor(x).shape, generator=generator)
    for x in (model.observations, model.actions, model.changes, policy.normaliser, policy.commands):
        x.set(0.1 + 0 * x.centre, 0.2 + torch.rand(x.scale.shape, generator=generator))
    policy.max_change += 0.7321
    if window.max_change:  # Where two limits meet exactly, the gradient is a matter of convention.
        policy.action_low[0], policy.action_high[0] = -100, 100
    policy.normaliser.scale[0] = 0.05
    policy.commands.scale *= 0.3
    rows = 0.2 * torch.randn(41, 5, generator=generator)
    states, never = window.first(rows[:, :3], rows[:, 3:]), torch.zeros(40, dtype=torch.bool)
    recorded = Transitions(states[:-1], rows[:-1, 3:], states[1:], never, never)
    simulator = Simulator(model, task, recorded, generator)
    starts = simulator.reset(simulator.draw_rows(16, 0.5), policy.memory)
    return simulator, policy, simulator.varied(starts, GradientsConfig())


def cost_of(rollout, policy):
    features = policy.features(rollout.next_observations, rollout.memories)
    return (features.sin().sum(-1) + rollout.actions.square().sum(-1) + rollout.uncertainty).sum()


def test_the_slopes_of_a_policys_commands(parts, monkeypatch):
    simulator, policy, starts = parts
    trace, _ = simulator.trace(policy.respond, starts, STEPS, noise=0)
    cost_of(simulator.steps_of(trace, starts), policy).backward()
    features = policy.features(trace.states[:-1], trace.memories[:-1])
    with policy.net.recording() as layers:
        wanted = policy.wanted(features)
    backward = ThroughPolicy(policy, trace, features, wanted, layers)
    Adjoint(simulator).pull_back(trace, starts, backward)

    commands, plain = [], policy.wanted
    monkeypatch.setattr(policy, "wanted", lambda x: commands.append(plain(x)) or commands[-1])
    rollout, _ = simulator.rollout(policy.respond, starts, STEPS, noise=0)
    expected = torch.stack(torch.autograd.grad(cost_of(rollout, policy), commands))
    assert 0.1 < (expected != 0).float().mean() < 0.95
    torch.testing.assert_close(backward.slopes, expected, rtol=1e-3, atol=1e-3)


def test_the_gradient_of_the_members_weights_under_a_linear_law(parts, generator):
    simulator, policy, starts = parts
    gains = 0.3 * torch.randn(starts.seen.shape[1], 2, generator=generator)
    starts, weights = replace(starts, memory=0 * starts.memory), list(simulator.net.parameters())

    def respond(states, own):
        return states @ gains, own

    trace, _ = simulator.trace(respond, starts, STEPS, noise=0)
    cost_of(simulator.steps_of(trace, starts, doubts_every=0), policy).backward()
    slopes = Adjoint(simulator).pull_back(trace, starts, through_gains(gains))
    outputs = torch.stack([simulator.net(x)[..., :3] for x in trace.inputs.detach()])
    rollout, _ = simulator.rollout(respond, starts, STEPS, noise=0, doubts=False)
    expected = torch.autograd.grad(cost_of(rollout, policy), weights)
    found = torch.autograd.grad(outputs, weights, slopes)
    torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-2)
