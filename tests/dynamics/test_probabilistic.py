from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pipeline.core.seeds import make_generator
from pipeline.core.task import HealthyRange
from pipeline.core.types import Experience
from pipeline.dynamics.branches import BranchEnv
from pipeline.dynamics.config import BranchConfig, ProbabilisticConfig
from pipeline.dynamics.ensemble import HeldOutDynamics
from pipeline.dynamics.probabilistic import uncertainty
from pipeline.dynamics.probabilistic_training import EnsembleFit, interval_coverage, new_ensemble
from pipeline.dynamics.stored_ensembles import read_ensemble
from pipeline.envs.play import RandomPolicy
from pipeline.methods.loops.imagined_replay import ImaginedReplay
from pipeline.methods.loops.on_policy import collect_rollout
from pipeline.methods.loops.replay import ReplayBuffer
from tests import toy

SMALL = ProbabilisticConfig(hidden=[32, 32], steps=600, batch_size=128, patience=20)


def noisy_steps(count, generator):
    """The change's std is 0.01 to the left of 0, and 0.05 to its right. The reward's is 0.5."""
    places, actions = 2 * torch.rand(2, count, 1, generator=generator) - 1
    shake, luck = torch.randn(2, count, 1, generator=generator)
    successors = toy.move(places, actions) + shake * torch.where(places > 0, 0.05, 0.01)
    never = torch.zeros(count, dtype=torch.bool)
    return Experience(
        places, actions, successors, never, never, (100 + 3 * places + luck / 2)[:, 0]
    )


def fit_of(count, config, generator):
    train, holdout = noisy_steps(count, generator), noisy_steps(500, generator)
    model = new_ensemble(train, config, True, generator)
    return model, holdout, EnsembleFit(model, train, holdout, config, generator)


@pytest.fixture(scope="module")
def fitted():
    *_, fit = fit_of(4000, SMALL, make_generator(0, ""))
    list(fit)
    return fit.elites()


def test_it_finds_the_noise_and_its_intervals_cover_as_stated(fitted, generator):
    means, stds = fitted.outcomes(torch.tensor([[-0.5], [0.5]]), torch.ones(2, 1))
    assert means.mean(0).flatten().tolist() == pytest.approx([0.2, 98.5, 0.2, 101.5], rel=0.05)
    assert stds.mean(0).flatten().tolist() == pytest.approx([0.01, 0.5, 0.05, 0.5], rel=0.3)
    assert 0.87 < interval_coverage(fitted, noisy_steps(4000, generator)) < 0.93
    successors, rewards, _ = fitted.sample(*torch.full((2, 3000, 1), 0.5), "std", generator)
    assert [successors.std(), rewards.std()] == pytest.approx([0.05, 0.5], rel=0.15)


def test_disagreement_rises_away_from_the_data_and_survives_saving(fitted, tmp_path):
    fitted.save(path := tmp_path / "ensemble.safetensors")
    places, actions = torch.tensor([[0.5], [3], [10]]), torch.zeros(3, 1)
    successors, (near, far, farther) = (loaded := read_ensemble(path)).predict(places, actions)
    assert 3 * near < far < farther
    assert torch.equal(successors, fitted.predict(places, actions)[0])
    assert (loaded.members, HeldOutDynamics(loaded).members) == (5, 2)


def test_overfitting_stops_it_and_each_member_keeps_its_own_best(generator):
    config = SMALL.model_copy(update={"steps": 2000, "checks": 200, "patience": 3})
    model, holdout, fit = fit_of(20, config, generator)

    def errors(ensemble):
        means, _ = ensemble.standardised(ensemble.inputs(holdout.observations, holdout.actions))
        return (means - ensemble.targets(holdout)).square().mean((1, 2)).detach()

    history = torch.stack([errors(model) for _ in fit])
    assert len(history) < 100 and len(history.argmin(0).unique()) > 1
    torch.testing.assert_close(errors(model), history.amin(0))
    torch.testing.assert_close(errors(fit.elites()), history.amin(0).sort().values[:5])


def test_each_member_draws_from_a_sample_of_its_own(generator):
    model, _, fit = fit_of(
        200, SMALL.model_copy(update={"steps": 1, "batch_size": 5000}), generator
    )
    seen = []
    model.net.register_forward_hook(lambda _, given, __: seen.append(given[0]))
    list(fit)
    rows = [frozenset(member[:, 0].tolist()) for member in seen[0]]
    assert len(set(rows)) == 7 and all(110 < len(x) < 145 for x in rows)  # 63% of 200


def test_the_uncertainty_measures_by_hand():
    means = torch.tensor([[[0.0, 0]], [[0, 0]], [[9, 12]]])
    stds = torch.tensor([[[1.0, 1]], [[3, 4]], [[0, 2]]])
    found = [uncertainty(means, stds, x).item() for x in ("std", "distance", "variance")]
    assert found == pytest.approx([5, 10, 5])


def test_branches_start_at_real_states_stop_at_terminations_and_pay_less_if_unsure(fitted):
    def rollout(penalty):
        generator, config = make_generator(0, ""), BranchConfig(count=500, penalty=penalty)
        env = BranchEnv(fitted, task, real, 3, config, generator)
        return collect_rollout(env, RandomPolicy(task), 3, generator)

    task = replace(toy.LINE, healthy=(HealthyRange(slice(0, 1), -1, 1),))
    real = noisy_steps(50, make_generator(1, ""))
    steps = rollout(0.0)
    assert torch.isin(steps.observations[steps.episode_steps == 1], real.observations).all()
    assert steps.terminated[:-1].any() and (steps.observations.abs() < 1).all()
    assert torch.equal(steps.ended, steps.terminated | (steps.episode_steps == 3))
    assert (steps.rewards - rollout(2.0).rewards).mean() == pytest.approx(2 * 0.5, rel=0.2)


def test_a_minibatch_has_the_real_share_and_only_the_kept_rounds(fitted, generator):
    config = BranchConfig(count=100, length=1, last_length=4, kept_rounds=1, real_share=0.25)
    replay, real = ImaginedReplay(config, generator), noisy_steps(50, generator)
    for starts in (real[:25], real[25:]):
        replay.branch(fitted, toy.LINE, starts, RandomPolicy(toy.LINE), progress=0)
    batch = replay.sample(real, 400)
    is_real = torch.isin(batch.rewards, real.rewards)
    assert is_real.sum() == 100
    assert torch.isin(batch.observations[~is_real], real[25:].observations).all()


def test_the_rollout_length_follows_its_ramp():
    config = BranchConfig(length=1, last_length=15, ramp=[0.2, 0.6])
    assert [config.length_at(x) for x in (0, 0.2, 0.4, 0.6, 1)] == [1, 1, 8, 15, 15]


@given(st.integers(1, 12), st.lists(st.integers(1, 6), min_size=1, max_size=6), st.integers(1, 15))
def test_a_buffer_draws_exactly_its_newest_rows(capacity, sizes, newest):
    generator, buffer = make_generator(0, ""), ReplayBuffer(capacity)
    steps = noisy_steps(sum(sizes), generator)
    for rows in torch.arange(len(steps)).split(sizes):
        buffer.add(steps[rows], newest)
    drawn = buffer.sample(500, generator).rewards
    assert set(drawn.tolist()) == set(steps.rewards[-min(capacity, newest) :].tolist())
