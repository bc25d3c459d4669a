import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pipeline.core.seeds import make_generator
from pipeline.core.types import Demonstrations
from pipeline.datasets.assembly.columns import Column, assemble
from pipeline.datasets.prepare import subsample_episodes
from pipeline.datasets.store import read_batch
from pipeline.methods.common.training import new_loop
from pipeline.nets.mlp import MLP
from pipeline.nets.policy import read_policy
from pipeline.project.layout import params_of
from pipeline.rewards.adversarial import AdversarialReward, gradient_penalty
from pipeline.rewards.config import DiscriminatorConfig
from tests import own_system, toy
from tests.online_runs import mean_return, recorded, rounds_of, taken_over, task_named
from tests.projects import configured, make_project, query, run_online, runs, set_params

AIM, TARGETS = task_named("Aim"), torch.linspace(2, 4, 50)[:, None]
SHOWN = Demonstrations(TARGETS, TARGETS, TARGETS, torch.zeros(50, dtype=torch.bool))


def training(name, steps, task=AIM, **discriminator):
    rule = {"discount": 0.3, "critic": {"hidden": [16], "steps": 5}}
    rule |= {"learning_rate": 5e-3, "epochs": 2} if name == "ppo" else {}
    given = {"steps": steps, "envs": 16, "rollout_steps": 4, "policy": {"hidden": [32]}, name: rule}
    given["discriminator"] = {"hidden": [32], "batch_size": 64, "epochs": 2, "learning_rate": 1e-2}
    given["discriminator"] |= {"gradient_penalty": 0.1, **discriminator}
    config, generator = configured(f"gail-{name}", task, given), make_generator(0, "")
    reward = AdversarialReward(SHOWN, config.discriminator, generator)
    env = recorded(task, config)
    return rounds_of(new_loop(name, env, config, generator, reward), config, env.take_outcomes)


@pytest.mark.parametrize(
    ("name", "reward"), [("ppo", "positive"), ("npg", "logit"), ("ppo", "constant")]
)
def test_it_imitates_unless_the_reward_is_constant(name, reward):
    list(run := training(name, 4000, reward=reward))
    mean = mean_return(AIM, run.loop.policy)
    assert mean < 0.6 if reward == "constant" else mean > 0.8


def test_neither_true_rewards_nor_an_interruption_change_the_result(tmp_path):
    history = list(whole := training("ppo", 320))
    upside_down = (training("ppo", 320, replace(AIM, kwargs={"paid": -3.0})) for _ in range(2))
    *_, last = run = taken_over(*upside_down, 3, tmp_path)
    assert last["return"] == pytest.approx(-3 * history[-1]["return"]) != 0
    resumed, expected = (x.loop.policy.state_dict() for x in (run, whole))
    torch.testing.assert_close(resumed, expected, atol=0, rtol=0)


def test_the_penalty_of_a_linear_discriminator(generator):
    net, (first, second) = MLP([2, 1], "tanh", generator), torch.randn(2, 9, 2, generator=generator)
    net.weights[0].data = torch.tensor([[3.0], [4.0]])
    assert gradient_penalty(net, first, second, generator).item() == pytest.approx((5 - 1) ** 2)


@pytest.mark.parametrize(
    ("kind", "expected"),
    [("logit", np.log(3)), ("positive", -np.log(1 / 4)), ("negative", np.log(3 / 4))],
)
def test_the_warm_up_finds_the_density_ratio(generator, kind, expected):
    """State 1 is three times as common with the expert."""
    states = torch.tensor([1.0, 1, 1, 0]).repeat(100)[:, None]
    config = DiscriminatorConfig(
        reward=kind, hidden=[4], gradient_penalty=0, warmup_epochs=1000, learning_rate=5e-3,
        batch_size=2000,
    )  # fmt: skip
    reward = AdversarialReward(Demonstrations(states, states, states, states), config, generator)
    rewards, _ = reward.relabel(toy.rollout_of(1 - states[None], 1 - states[None]))
    assert rewards[0, 3].item() == pytest.approx(expected, abs=0.08)


@given(st.lists(st.integers(2, 30), min_size=2, max_size=6), st.integers(2, 8), st.integers(1, 25))
def test_subsampling_takes_evenly_spaced_steps_of_whole_episodes(lengths, count, every):
    owners = np.repeat(np.arange(len(lengths)), lengths)
    rows, ends = np.arange(len(owners), dtype="f")[:, None], np.diff(owners, append=-1) != 0
    values = {"observations": rows, "actions": rows, "next": rows + 1, "ends": ends}
    observations, actions, *rest = (Column(*x) for x in (values | {"cut": ends & False}).items())
    episodes = assemble("test", observations, actions, None, *rest)
    drawn = subsample_episodes(episodes, count, every, np.random.default_rng(0))
    assert len(set(owners[drawn])) == min(count, len(lengths))
    for owner in set(owners[drawn]):
        own = drawn[owners[drawn] == owner]
        assert set(np.diff(own)) <= {every} and len(own) >= lengths[owner] // every


def gail_project(folder, changes):
    project = make_project(folder, changes)
    tiny = {"steps": 300, "envs": 2, "rollout_steps": 50, "cloning": {"steps": 200}}
    tiny |= {"learners": ["a2c"], "evaluation": {"snapshots": 1, "episodes": 3}}
    (project / params_of("gail")).write_text(json.dumps(tiny))
    return project


def test_the_row_counts_real_steps_beside_the_baselines(tmp_path, capsys):
    run_online(project := gail_project(tmp_path, {}), "a2c", family="gail")
    assert "Cloning, expert pairs" in capsys.readouterr().out
    ((name, _),) = runs(project, "understudy")
    metrics = dict(query(project, "SELECT key, value FROM latest_metrics"))
    assert "gail-a2c" in name and (metrics["env_steps"], metrics["expert_pairs"]) == (300, 200)
    assert (metrics["score.random"], metrics["score.expert"]) == (0, 1)
    assert metrics["score.bc_expert"] != metrics["score.policy"]
    pairs = read_batch(project / "data/gail/a2c/expert.h5", Demonstrations)
    cloned = read_policy(project / "data/gail/a2c/bc_expert.safetensors")
    assert (cloned(pairs.observations) - pairs.actions).var() < 0.5 * pairs.actions.var()


def test_demonstrations_take_the_simulators_column_order_and_need_actions(tmp_path):
    changes = {"task": "tests.own_system:Table-v0", "data.expert": "shown.pkl"}
    project, paths = gail_project(tmp_path, changes), own_system.record(own_system.expert, 2, 5)
    first = paths[0]["obs"][0]
    for path in paths:
        path["obs"] = [{key: x[key] for key in ("x", "y")} for x in path["obs"]]
    (project / "shown.pkl").write_bytes(pickle.dumps(paths))
    run_online(project, "a2c", "validate", "prepare", family="gail")
    pairs = read_batch(project / "data/gail/a2c/expert.h5", Demonstrations)
    assert pairs.observations[0].tolist() == [first["y"].item(), first["x"].item()]
    assert pairs.actions[0].tolist() == [1, 0, 0, 0]

    (project / "states.pkl").write_bytes(pickle.dumps([{"obs": x["obs"]} for x in paths]))
    set_params(project, {"data.expert": "states.pkl"})
    with pytest.raises(SystemExit, match=r"states\.pkl: 'actions' is missing"):
        run_online(project, "a2c", "validate", "prepare", family="gail")
