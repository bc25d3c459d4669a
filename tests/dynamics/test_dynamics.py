import pytest
import torch

from pipeline.core.seeds import make_generator
from pipeline.core.types import Step, Transitions
from pipeline.dynamics.config import ImaginationConfig
from pipeline.dynamics.coverage import Coverage, disagreements
from pipeline.dynamics.ensemble import Ensemble
from pipeline.dynamics.errors import open_loop_errors
from pipeline.dynamics.model_env import ModelEnv
from tests import toy
from tests.toy_learning import fitted_ensemble


def trained(data, **settings):
    return fitted_ensemble(data, make_generator(0, "ensemble"), **settings)


PUBLISHED = {
    "activation": "relu",
    "spread": "mean_absolute",
    "loss": "squared",
    "optimiser": "nesterov",
    "max_gradient_norm": 1.0,
    "anneal": False,
    "weight_decay": 0.0,
}


@pytest.mark.parametrize("settings", [{}, {"optimiser": "adamw"}, PUBLISHED])
def test_the_ensemble_predicts_held_out_episodes(generator, settings, tmp_path):
    trained(toy.random_walks(generator), **settings).save(tmp_path / "model")
    model = Ensemble.load(tmp_path / "model")
    errors = open_loop_errors(model, toy.random_walks(generator, 10), generator)
    assert [point["step"] for point in errors] == list(range(1, 21))
    assert all(point["model"] < 0.1 * point["no_change"] for point in errors)
    assert errors[-1]["model"] > errors[0]["model"]


def test_a_stored_models_input_limits_hold_in_long_rollouts_too(generator):
    model = trained(toy.random_walks(generator))
    model.input_low, model.input_high = torch.tensor([-0.1]), torch.tensor([0.1])
    states, actions = torch.randn(2, model.members, 1, generator=generator)
    predict = model.predictor(model.net, torch.ones(1), 50)
    changes, _, _ = predict(states, actions, model.history.unknown(states))
    expected = model.advance(states[:, None], actions[:, None])[:, 0]
    torch.testing.assert_close(states + changes, expected)


def test_coverage_warns_only_far_from_the_data(generator):
    offline = toy.random_walks(generator)
    model, expert = trained(offline), toy.demonstrations(toy.random_walks(generator, 3))
    usual = disagreements(model, offline)
    assert Coverage.compare(usual, disagreements(model, expert)).warning() is None
    expert.observations.add_(10)
    far = Coverage.compare(usual, disagreements(model, expert))
    assert "does not cover the expert" in far.warning()
    assert far.metrics()["covered"] == 0


def test_a_clipped_sensor_is_never_predicted_past_its_limit(generator):
    free = toy.random_walks(generator)
    before = free.observations.clamp(max=0.5)
    after = toy.move(before, free.actions).clamp(max=0.5)
    model = trained(Transitions(before, free.actions, after, free.terminated, free.truncated))
    successors, _ = model.predict(torch.full((2, 1), 0.45), torch.tensor([[1.0], [-1.0]]))
    assert successors[:, 0].unique().tolist() == [0.5]
    assert successors[:, 1].mean().item() == pytest.approx(0.25, abs=0.01)
    assert model.floor.item() == -torch.inf


def imagine(model, steps, generator, task=toy.LINE, **settings):
    """Recorded episodes start at 1, and the expert is at 2."""
    offline = toy.random_walks(generator, 2)
    offline.observations.clamp_(-1, 1)[::30] = 1
    expert = toy.demonstrations(offline[:5].map(torch.clone))
    expert.observations.fill_(2)
    defaults = {"episodes": 4, "expert_starts": 0.0, "noise": 0.0, "horizon": 10**8}
    config = ImaginationConfig(**defaults | settings)
    env = ModelEnv(model, 2.0, task, offline, expert, config, generator)
    return Step.stack([env.step(torch.zeros(config.episodes, 1)) for _ in range(steps)])


def twice(function, **settings):
    return toy.ScriptedModel(function, function, **settings)


def test_a_predicted_fall_ends_the_episode(generator):
    steps = imagine(twice(lambda x, _: x + 1.25), 4, generator)[:, 0]
    assert steps.terminated.tolist() == [False, True] * 2
    assert steps.next_observations.flatten().tolist() == [2.25, 3.5] * 2
    assert steps.episode_steps.tolist() == [1, 2] * 2
    assert not steps.truncated.any()


@pytest.mark.parametrize("factor", [10, torch.inf, torch.nan])
def test_a_blow_up_ends_the_episode_and_stays_finite(generator, factor):
    task = toy.Task("unbounded", "none", 1, (-1.0,), (1.0,), 30)
    steps = imagine(twice(lambda x, _: x * factor, disagreement=factor), 3, generator, task)
    assert (steps.diverged & steps.truncated & ~steps.terminated).all()
    assert all(column.isfinite().all() for column in steps.columns().values())


def test_members_take_whole_episodes_in_turn(generator):
    model = toy.ScriptedModel(lambda x, _: x + 0.125, lambda x, _: x - 0.125, disagreement=0.5)
    steps = imagine(model, 12, generator, horizon=3)[:, 0]
    episode = steps.ended.cumsum(0) - steps.ended.long()
    assert torch.equal((steps.next_observations < steps.observations)[:, 0], episode % 2 == 1)
    assert steps.episode_steps[steps.truncated][1:].unique().tolist() == [3]
    assert steps.uncertainty.unique().tolist() == [0.25]


def test_the_members_mean_can_play_instead(generator):
    model = toy.ScriptedModel(lambda x, _: x + 0.5, lambda x, _: x - 0.25)
    steps = imagine(model, 3, generator, averaged=True)
    assert (steps.next_observations - steps.observations).unique().tolist() == [0.125]


def test_an_averaged_predictor_plays_the_mean_and_reports_each_rows_own_member(generator):
    model = Ensemble(1, 1, 2, [4], "relu", generator)
    rows = torch.randn(2, 6, 1, generator=generator)
    alone, averaged = (
        model.predictor(model.net, torch.ones(1), 50.0, x)(*rows, torch.zeros(6, 0))
        for x in (False, True)
    )
    torch.testing.assert_close(averaged[0], model.advance(*rows).mean(0) - rows[0])
    torch.testing.assert_close(averaged[1:], alone[1:])


def test_the_linear_part_takes_no_large_weights_that_only_cancel(generator):
    first, noise = torch.randn(2, 500, 1, generator=generator)
    states, actions = torch.cat([first, first + 0.003 * noise], 1), torch.zeros(500, 1)
    never = torch.zeros(500, dtype=torch.bool)
    steps = Transitions(states, actions, states + 0.5 * first + 0.1 * noise, never, never)
    model = Ensemble(2, 1, 2, [4], "relu", generator, linear=True)
    model.fit_linear_part(steps)
    assert model.linear_weights.abs().max() < 2.5  # The exact fit has weights of 33.
    assert model.linear_weights[:2].sum(0).tolist() == pytest.approx([0.5, 0.5], abs=0.02)


def test_the_share_of_expert_starts(generator):
    starts = imagine(twice(toy.move), 1, generator, episodes=2000, expert_starts=0.2).observations
    assert starts.unique().tolist() == [1, 2]
    assert (starts == 2).float().mean().item() == pytest.approx(0.2, abs=0.03)


def test_noise_scales_with_the_members_spread(generator):
    apart = toy.ScriptedModel(lambda x, _: x + 0.01, lambda x, _: x - 0.01)
    for model, spread in ((apart, 0.01 * 2**0.5), (twice(toy.move), 0)):
        steps = imagine(model, 1, generator, episodes=4000, noise=3.0)
        assert steps.next_observations[0, ::2].std().item() == pytest.approx(3 * spread, rel=0.1)


@pytest.mark.parametrize(("spread", "fewest", "most"), [(0.001, 0, 0), (0.3, 0.008, 0.012)])
def test_noise_rises_until_the_fall_rate_or_its_cap(generator, spread, fewest, most):
    offline, expert = toy.random_walks(generator, 10), toy.expert_pairs(generator)
    model = toy.ScriptedModel(lambda x, _: x / 2 + 3 * spread, lambda x, _: x / 2 - 3 * spread)
    config = ImaginationConfig(episodes=512, noise=1.0, fall_rate=0.01)
    env = ModelEnv(model, 1.0, toy.LINE, offline, expert, config, generator)
    assert env.noise == 0
    steps = Step.stack([env.step(torch.zeros(512, 1)) for _ in range(500)])
    assert fewest <= steps.terminated[300:].float().mean() <= most
    assert (env.noise == config.noise) == (most == 0)
