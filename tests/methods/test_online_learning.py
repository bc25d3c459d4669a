"""One contract for every online learner, and what each must learn."""

from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.api.policy import load_policy
from pipeline.core.errors import UnderstudyError
from pipeline.core.seeds import make_generator
from pipeline.core.types import Experience
from pipeline.envs.config import SystemConfig
from pipeline.envs.play import RandomPolicy, play
from pipeline.envs.recorder import Recorder
from pipeline.envs.simulator import Simulator
from pipeline.envs.tasks import simulated_task
from pipeline.learners.sac import SAC
from pipeline.methods.common.training import new_loop
from pipeline.methods.online.grades import choose_snapshots
from pipeline.project.validation import overlay
from tests.online_runs import mean_return, recorded, rounds_of, taken_over, task_named
from tests.projects import configured

GRU = {"policy": {"memory": 16}}
# Aiming needs precision, for which the preset's noise is too wide.
GSDE = {"policy": {"gsde_steps": 2, "log_std": -0.5}, "ppo": {"min_log_std": -3.0}}
DECODED = {"reconstruction": {"current": 0.5, "next": 0.5}}
RESIDUAL = {"policy": {"encoder": "residual"}}
CASES = {
    **{name: (name, "Aim", {}) for name in ("vpg", "a2c", "ppo", "npg", "acktr", "sac")},
    "deterministic sac": ("sac", "Aim", {"sac": {"deterministic": True}}),
    "gsde": ("ppo", "Aim", GSDE),
    "gsde and gru": ("ppo", "Aim", overlay(GSDE, GRU)),
    "gru": ("ppo", "Recall", GRU | {"envs": 8, "rollout_steps": 8, "ppo": {"sequence_length": 4}}),
    "gru with npg": ("npg", "Recall", GRU),
    "conv with acktr": ("acktr", "Spot", {}),
    "residual and decoded": ("ppo", "Spot", RESIDUAL | DECODED),
    "q critic": ("a2c", "Spot", {"a2c": {"critic": {"kind": "q"}}}),
}


def training(name, task, changes, steps, seed=0):
    rule = {"discount": 0.5, "critic": {"hidden": [16], "steps": 5}}
    given = {"steps": steps, "envs": 16, "rollout_steps": 4}
    given["policy"] = {"hidden": [32], "channels": [4, 8], "features": 16 * bool(task.image_shape)}
    given[name] = rule | {
        "vpg": {"learning_rate": 3e-2},
        "a2c": {"learning_rate": 5e-3},
        "ppo": {"learning_rate": 1e-2, "epochs": 2},
        "acktr": {"kl": 0.02},
    }.get(name, {})
    if name == "sac":
        rates = {"learning_rate": 1e-2, "critic_learning_rate": 1e-2, "updates_per_step": 0.125}
        given["normalise_observations"] = True
        given[name] = rates | {"discount": 0.5, "critic_hidden": [32], "warmup_steps": 100}
    config = configured(name, task, overlay(given, changes))
    env = recorded(task, config, seed)
    loop = new_loop(name, env, config, make_generator(seed, "test"))
    return rounds_of(loop, config, env.take_outcomes)


def learned(name, task, changes, judged_on=None):
    # The other learners' steps are cheap, and aiming well takes more of them.
    steps = 1280 if name == "sac" or task.is_discrete else 3200
    history = list(run := training(name, task, changes, steps))
    return mean_return(judged_on or task, run.loop.policy), history


@pytest.mark.parametrize("case", CASES)
def test_it_learns(case):
    name, task, changes = CASES[case]
    mean, history = learned(name, task_named(task), changes)
    assert mean > 0.8
    for key in ("reconstruction_loss", "next_reconstruction_loss"):
        assert "reconstruction" not in changes or history[-1][key] < 0.5 * history[1][key]


@pytest.mark.parametrize("name", ["ppo", "sac"])
def test_nothing_is_learned_without_rewards(name):
    assert learned(name, task_named("Aim", paid=False), {}, judged_on=task_named("Aim"))[0] < 0.6


def test_a_simulator_that_gives_nan_is_named():
    with pytest.raises(UnderstudyError, match=r"the simulator gave .* not finite"):
        learned("acktr", replace(task_named("Aim"), kwargs={"paid": np.nan}), {})


def test_nothing_is_recalled_without_a_gru():
    assert learned("ppo", task_named("Recall"), {})[0] < 0.7


@pytest.mark.parametrize("case", CASES)
def test_the_contract(case, tmp_path):
    name, task, changes = CASES[case]
    task = task_named(task)

    whole, first, second = (training(name, task, changes, 256) for _ in range(3))
    history, policy = list(whole), whole.loop.policy
    assert list(taken_over(first, second, 3, tmp_path)) == history[3:]
    torch.testing.assert_close(second.loop.policy.state_dict(), policy.state_dict(), atol=0, rtol=0)
    policy.save(tmp_path / "policy")

    # Stored, as Python and as ONNX, it acts as it did, through a whole episode.
    (episode,), stored = play(task, policy, 1, 0, sampled=False), load_policy(tmp_path / "policy")
    expected = (
        episode.actions.argmax(1) + task.first_action if task.is_discrete else episode.actions
    )
    for _ in range(2):
        stored.reset()
        seen = episode.observations.view(len(episode), *task.image_shape or [-1]).numpy()
        np.testing.assert_allclose([stored.act(x) for x in seen], expected, atol=1e-5)
    stored.export_onnx(tmp_path / "policy.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "policy.onnx")
    feeds, state = {"state": np.zeros((3, policy.memory), "f")} if policy.memory else {}, None
    for row, action in zip(episode.observations, expected, strict=True):
        actions, *after = session.run(None, feeds | {"observations": row.expand(3, -1).numpy()})
        np.testing.assert_allclose(actions[2], action, atol=1e-5)
        if policy.memory:
            feeds["state"], state = after[0], policy.act(row[None], state=state)[1]
            np.testing.assert_allclose(after[0][2], state[0], atol=1e-5)


@pytest.mark.parametrize("name", ["ppo", "sac"])
def test_another_seed_gives_another_run(name):
    first, second = (list(training(name, task_named("Aim"), {}, 128, seed)) for seed in (0, 1))
    assert first != second


@pytest.mark.parametrize("shape", [(6, 8, 3), (6, 8)])
def test_a_stored_policy_takes_pictures_as_the_simulator_gives_them(tmp_path, shape):
    training("ppo", task_named("Spot", shape=list(shape)), {}, 320).loop.policy.save(
        tmp_path / "policy"
    )
    stored = load_policy(tmp_path / "policy")
    assert stored.act(np.zeros(shape)).shape == ()
    assert stored.act(np.zeros((5, *shape))).shape == (5,)
    with pytest.raises(UnderstudyError, match=r"must have shape \(6, 8"):
        stored.act(np.zeros(shape[::-1]))


@pytest.mark.parametrize("name", ["ppo", "sac"])
def test_without_normalisation_large_observations_are_not_clipped(tmp_path, name):
    run = training(name, task_named("Aim"), {"normalise_observations": False}, 320)
    run.loop.policy.save(tmp_path / "policy")
    stored = load_policy(tmp_path / "policy")
    assert stored.act([20.0]) != stored.act([30.0])


@pytest.mark.parametrize(("ratio", "updates"), [(0.25, 55), (2.0, 440)])
def test_sac_updates_at_its_ratio_after_the_warm_up(monkeypatch, ratio, updates):
    calls = []
    monkeypatch.setattr(SAC, "update", lambda _, batch: calls.append(batch) or {})
    list(training("sac", task_named("Aim"), {"sac": {"updates_per_step": ratio}}, 320))
    assert len(calls) == updates
    assert calls[0].actions.min() < 1.2 and calls[0].actions.max() > 4.8


@settings(max_examples=6)
@given(st.lists(st.integers(0, 40), min_size=1, max_size=4))
def test_the_recorder_gives_each_finished_episode_once_and_whole(pauses):
    task, generator = simulated_task("CartPole-v1", SystemConfig()), make_generator(0, "test")
    steps, taken = [], []
    with Simulator(task, 3, 0) as simulator:
        env = Recorder(simulator, keeps_steps=True)
        for count in [*pauses, 60]:
            for _ in range(count):
                steps.append(env.step(RandomPolicy(task).act(env.observations, generator)[0]))
            taken += filter(None, [env.take_episodes()])
    lengths = sorted(n for x in steps for n in x.episode_steps[x.ended].tolist())
    kept = Experience.concatenate(taken)
    assert sorted(kept.ended.nonzero()[:, 0].diff(prepend=torch.tensor([-1])).tolist()) == lengths
    follows = (kept.next_observations[:-1] == kept.observations[1:]).all(1)
    assert torch.equal(follows, ~kept.ended[:-1])
    assert env.take_outcomes()["return"] == pytest.approx(np.mean(lengths))


def test_the_medium_snapshot_is_from_the_way_up():
    returns = {1: 10.0, 2: 30.0, 3: 90.0, 4: 40.0, 5: 100.0, 6: 100.0, 7: 95.0}
    assert choose_snapshots(returns, 0.0, 0.4) == (2, 6)
    assert choose_snapshots({1: 99.0, 2: 100.0}, 0.0, 0.4) == (1, 2)
    assert choose_snapshots({1: -5.0}, 0.0, 0.4) == (1, 1)
