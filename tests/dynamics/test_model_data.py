"""What the members learn from besides single logged rows: their past, and the expert's steps."""

from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pipeline.core.seeds import make_generator
from pipeline.core.types import Transitions
from pipeline.dynamics.config import ImaginationConfig
from pipeline.dynamics.ensemble import Ensemble
from pipeline.dynamics.errors import one_step_error, open_loop_errors
from pipeline.dynamics.history import History
from pipeline.dynamics.model_env import ModelEnv
from pipeline.dynamics.training import history_for
from pipeline.nets.normaliser import Normaliser
from tests import toy
from tests.toy_learning import fitted_ensemble


def error_share(model, steps):
    missed, moved = one_step_error(model, steps)
    return missed / moved


def trained(data, expert=None, **settings):
    generator, shown = make_generator(0, "ensemble"), expert and toy.demonstrations(expert)
    return fitted_ensemble(data, generator, shown, hidden=[32, 32], batch_size=128, **settings)


def delayed_walks(generator, episodes=100):
    """Each push acts one step late."""
    steps = toy.random_walks(generator, episodes)
    pushes = steps.actions.roll(-1, 0)
    return replace(steps, actions=pushes)


def test_a_model_with_history_learns_a_delay_and_imagines_it(generator, tmp_path):
    logs, unseen = delayed_walks(generator), delayed_walks(generator, 10)
    trained(logs, history=1).save(tmp_path / "model")
    model = Ensemble.load(tmp_path / "model")
    assert error_share(model, unseen) < 0.15 and error_share(trained(logs), unseen) > 0.9
    assert open_loop_errors(model, unseen, generator)[3]["model"] < 0.1

    config = ImaginationConfig(episodes=4, horizon=10**8, expert_starts=0.0)
    env = ModelEnv(model, 1.0, toy.LINE, logs, toy.demonstrations(logs), config, generator)
    steps = [env.step(torch.full((4, 1), push)) for push in (0.8, -0.8, 0.0)]
    moves = [(x.next_observations - x.observations).mean().item() for x in steps[1:]]
    assert moves == pytest.approx([0.16, -0.16], abs=0.03)


@given(st.lists(st.integers(1, 5), min_size=1, max_size=4), st.integers(0, 3))
def test_a_past_is_the_earlier_steps_of_the_same_episode(lengths, depth):
    times = [(episode, t) for episode, length in enumerate(lengths) for t in range(length)]
    states = torch.tensor([[100.0 * episode + t] for episode, t in times])
    ends = torch.tensor([t == lengths[episode] - 1 for episode, t in times])
    steps = Transitions(states, states + 7, states + 1, ends, torch.zeros_like(ends))
    expected = [
        [
            x
            for back in range(1, depth + 1)
            for x in ([1, 100 * e + t - back + 7] if back <= t else [0, 0])
        ]
        for e, t in times
    ]
    assert History(depth, Normaliser(1), Normaliser(1)).before(steps).tolist() == expected
    assert steps.early_rows(2).tolist() == [i for i, (_, t) in enumerate(times) if t < 2]


def test_history_is_chosen_where_a_sensor_often_clips(generator):
    free = toy.random_walks(generator)
    before, after = (x.clamp(max=0.5) for x in (free.observations, free.next_observations))
    clipped = replace(free, observations=before, next_observations=after)
    held = (torch.arange(len(free)) // 30 % 3).float()[:, None]
    set_point = replace(free, observations=held, next_observations=held)
    assert [history_for(toy.statistics_of(x), x) for x in (free, clipped, set_point)] == [0, 1, 0]


def test_the_experts_steps_teach_what_the_logs_never_show(generator):
    logs = toy.walk(lambda x: torch.rand(x.shape, generator=generator) - 0.5, 100, generator)
    shown = toy.walk(lambda x: torch.ones_like(x), 20, generator, 2)
    shown = replace(shown, next_observations=shown.observations - 0.1)  # A full push slips back.
    assert error_share(trained(logs, shown), shown) < 0.3
    assert error_share(trained(logs, shown, expert_share=0.0), shown) > 1


def test_each_member_is_judged_on_expert_steps_that_it_has_not_seen(generator):
    logs, shown = toy.random_walks(generator), toy.random_walks(generator, 1)[:8]
    # Two places that the logs never reach, each with an outcome that cannot be guessed.
    places = torch.tensor([[4.0], [-4.0]]).repeat_interleave(4, 0)
    shown = replace(shown, observations=places, next_observations=places + 0.5)
    model = trained(logs, shown, expert_share=0.3, members=2)
    misses = (model.advance(shown.observations, shown.actions) - shown.next_observations).abs()
    assert max(misses[0, 4:].mean(), misses[1, :4].mean()) < 0.05
    assert error_share(model, shown) > 0.5
