from dataclasses import replace

import gymnasium
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pipeline.core.types import Step
from pipeline.envs.config import SystemConfig
from pipeline.envs.play import RandomPolicy, play
from pipeline.envs.simulator import Simulator
from pipeline.envs.spaces import make_flat_env
from pipeline.envs.tasks import TASKS, simulated_task

every_task = pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)


@every_task
def test_spaces_and_horizon_are_gymnasiums(task):
    with Simulator(task, 1, 0):
        env = gymnasium.make(task.env_id, **task.kwargs)
    assert env.observation_space.shape == (task.observation_size,)
    assert tuple(env.action_space.low) == pytest.approx(task.action_low)
    assert tuple(env.action_space.high) == pytest.approx(task.action_high)
    assert env.spec.max_episode_steps == task.horizon


@every_task
def test_rules_agree_with_recorded_episodes(task):
    task, count = replace(task, horizon=100), 10 if task.healthy else 2
    steps = Step.concatenate(list(play(task, RandomPolicy(task), count, 0, sampled=True)))
    assert steps.ended.sum() == count
    assert torch.equal(task.terminated(steps.next_observations), steps.terminated)
    if task.name != "humanoid":
        error = (task.estimate_reward(steps) - steps.rewards).abs().mean()
        assert error < 0.25 * steps.rewards.std()
    going = ~steps.ended[:-1]
    assert torch.equal(steps.next_observations[:-1][going], steps.observations[1:][going])


@pytest.mark.parametrize("name", ["hopper", "walker2d"])
def test_rules_agree_with_gymnasium_on_extreme_states(name):
    task = TASKS[name]
    env = gymnasium.make(task.env_id).unwrapped

    @given(st.floats(0.5, 2.2), st.floats(-1.2, 1.2), st.sampled_from([0, 99, -150]))
    def check(height, pitch, speed):
        positions, speeds = env.init_qpos.copy(), env.init_qvel.copy()
        positions[1], positions[2], speeds[-1] = height, pitch, speed
        env.set_state(positions, speeds)
        observation = torch.tensor(np.concatenate([positions[1:], speeds]))
        assert bool(task.terminated(observation)) != bool(env.is_healthy)

    check()


def test_an_ended_episode_reports_its_own_last_state():
    task = TASKS["hopper"]
    with Simulator(task, 1, 0) as simulator:
        while not (step := simulator.step(torch.full((1, 3), 5.0))).ended:
            pass
        assert task.terminated(step.next_observations)
        assert not task.terminated(simulator.observations)
        assert step.actions.max() == 1


def test_threads_change_nothing_and_seeds_do(monkeypatch):
    task = TASKS["walker2d"]

    def states(seed, threads):
        episodes = play(task, RandomPolicy(task), 5, seed, True, threads)
        return torch.cat([episode.observations for episode in episodes])

    assert torch.equal(states(0, 1), states(0, 3))
    assert not torch.equal(states(0, 1)[0], states(1, 1)[0])
    monkeypatch.setattr("sys.platform", "darwin")
    monkeypatch.setattr("os.fork", lambda: pytest.fail("it forked on macOS"))
    assert torch.equal(states(0, 1), states(0, 3))


def test_remembered_minigrid_pictures_are_those_that_minigrid_draws():
    pytest.importorskip("minigrid")
    task = simulated_task("MiniGrid-DoorKey-5x5-v0", SystemConfig())
    with make_flat_env(task) as env:
        env.reset(seed=0)
        for action in np.random.default_rng(0).integers(7, size=600):
            shown, _, terminated, truncated, _ = env.step(np.eye(7)[action])
            assert np.array_equal(shown, env.unwrapped.get_frame(False, 8, True).ravel())
            if terminated or truncated:
                env.reset()


@pytest.mark.parametrize("name", ["hopper", "walker2d", "halfcheetah", "ant"])
def test_gaits_that_are_stepped_together_are_exactly_gymnasiums(name, generator):
    task = replace(TASKS[name], horizon=45)
    with Simulator(task, 3, 0) as simulator:
        assert simulator._gait
        envs = [gymnasium.make(task.env_id, task.horizon, **task.kwargs) for _ in range(3)]
        for env, seed in zip(envs, simulator.seeds, strict=True):
            env.reset(seed=seed)
        ends = 0
        for _ in range(100):
            step = simulator.step(torch.randn(3, task.action_size, generator=generator))
            for i, env in enumerate(envs):
                seen, reward, terminated, truncated, _ = env.step(step.actions[i].numpy())
                assert np.array_equal(step.next_observations[i], seen.astype(np.float32))
                assert float(step.rewards[i]) == np.float32(reward)
                assert (step.terminated[i], step.ended[i]) == (terminated, terminated or truncated)
                if terminated or truncated:
                    ends += 1
                    assert np.array_equal(simulator.observations[i], np.float32(env.reset()[0]))
    assert ends >= 6


def test_a_gait_with_other_settings_is_left_to_gymnasium():
    task = replace(TASKS["halfcheetah"], kwargs={"forward_reward_weight": 0.0})
    with Simulator(task, 2, 0) as simulator:
        assert simulator.step(torch.ones(2, 6)).rewards.tolist() == pytest.approx([-0.6, -0.6])


@pytest.mark.parametrize("name", ["hopper", "ant"])
def test_a_reused_simulator_plays_as_a_new_one_does(name):
    task = replace(TASKS[name], horizon=41)  # No other test has left one of this horizon.

    def episodes(seed):
        return Step.concatenate(list(play(task, RandomPolicy(task), 3, seed, True))).columns()

    new, _, reused = episodes(0), episodes(1), episodes(0)
    torch.testing.assert_close(reused, new, rtol=0, atol=0)
