"""IMPALA, with its actors in this process. test_cluster.py runs them on Ray."""

import json
import shutil
from contextlib import chdir
from functools import partial

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pipeline.core.errors import UnderstudyError
from pipeline.core.files import read_record
from pipeline.maths.vtrace import vtrace
from pipeline.methods.impala.actor import LevelActor, clipped
from pipeline.methods.impala.recipe import ImpalaLoop
from pipeline.project import layout
from pipeline.project.validation import overlay
from pipeline.runtime.driver.stage import Stage
from tests.actor_pools import LocalActorPool, train_on_local_actors
from tests.online_runs import mean_return, rounds_of, taken_over, task_named
from tests.projects import (
    ROOT,
    configured,
    digests,
    make_project,
    query,
    run_online,
    runs,
    settings_of,
)

POLICY = "data/impala/vtrace/policy.safetensors"
SMALL = {"learners": ["vtrace"], "steps": 640, "envs": 4, "rollout_steps": 8}
SMALL |= {"evaluation": {"episodes": 2, "snapshots": 2, "snapshot_episodes": 1}}
SMALL |= {"delivery": {"episodes": 2}}
COSTLY = """
import os, time

class costly(Corridor):
    def step(self, action):
        time.sleep(0.03 * os.path.exists(SLOW))
        observation, reward, *rest = super().step(action)
        return observation, 2 * reward, *rest
"""


def column(*values):
    return torch.tensor(values)[:, None]


def test_vtrace_equals_values_worked_out_by_hand():
    # rho = (1.5, 0.5, 1), c = (1, 0.5, 1), and the one-step errors are (1, 2, 4).
    never = column(False, False, False)
    steps = column(1.0, 2.5, 5.0), column(1.0, 2.0, 3.0), column(2.0, 3.0, 4.0)
    targets, advantages = vtrace(*steps, column(2.0, 0.5, 1.0), never, never, 0.5, rho_limit=1.5)
    assert targets[:, 0].tolist() == [1 + 1.5 + 0.5 * 2, 2 + 1 + 0.25 * 4, 3 + 4]
    assert advantages[:, 0].tolist() == [1.5 * (1 + 0.5 * 4 - 1), 0.5 * (2.5 + 0.5 * 7 - 2), 4]


@given(
    st.lists(st.sampled_from(["on", "on", "fell", "cut"]), min_size=1, max_size=12),
    st.integers(0, 99),
)
def test_on_policy_targets_are_n_step_returns(ends, seed):
    generator = torch.Generator().manual_seed(seed)
    rewards, values, next_values = torch.randn(3, len(ends), 1, generator=generator)
    fell, cut = (column(*(x == kind for x in ends)) for kind in ("fell", "cut"))
    next_values[:-1] = torch.where((fell | cut)[:-1], next_values[:-1], values[1:])
    targets, advantages = vtrace(
        rewards, values, next_values, torch.ones_like(values), fell, cut, 0.9
    )
    for start in range(len(ends)):
        stop = next((t for t in range(start, len(ends)) if ends[t] != "on"), len(ends) - 1)
        total = sum(0.9 ** (t - start) * rewards[t] for t in range(start, stop + 1))
        total += 0.9 ** (stop + 1 - start) * next_values[stop] * (ends[stop] != "fell")
        assert torch.allclose(targets[start], total, atol=1e-5)
    assert torch.allclose(advantages, targets - values, atol=1e-5)


def test_rewards_are_clipped_as_published():
    rewards = torch.tensor([-1000.0, 0.0, 0.5, 1000.0])
    assert clipped(rewards, "unit").tolist() == [-1, 0, 0.5, 1]
    assert clipped(rewards, "soft").tolist() == pytest.approx([-1.5, 0, 0.49834, 5], abs=1e-4)
    assert clipped(rewards, "none") is rewards


def impala(name, deaths=(), **changes):
    task = task_named(name)
    config = configured("impala", task, overlay(SMALL, changes))
    pool = LocalActorPool(
        [partial(LevelActor, task, config, x) for x in range(config.actor_count)], deaths
    )
    loop = ImpalaLoop([task], pool, config, torch.Generator().manual_seed(0))
    return rounds_of(loop, config, loop.take_outcomes), pool, task


def final_return(name, **changes):
    training, _, task = impala(name, **changes)
    list(training)
    return mean_return(task, training.loop.policy)


@pytest.mark.parametrize(
    ("name", "policy"),
    [("Recall", {"memory": 16}), ("Spot", {"channels": [8], "features": 16, "memory": 16})],
)
def test_it_learns_memory_and_pictures(name, policy):
    sizes = {"steps": 4000, "envs": 16, "vtrace": {"learning_rate": 1e-2}}
    assert final_return(name, policy=policy, **sizes) > 0.8


def test_with_a_forced_lag_it_learns_continuous_actions_where_the_uncorrected_update_does_not():
    corrected, uncorrected = (
        final_return(
            "Aim",
            steps=6000,
            envs=8,
            rollout_steps=4,
            lag=30,
            vtrace={"correct": x, "learning_rate": 5e-3},
        )
        for x in (True, False)
    )
    assert corrected > 0.7 and uncorrected < corrected - 0.2


def test_the_learner_rebuilds_the_chances_that_an_actor_saw_across_unrolls_and_episodes():
    training, _, _ = impala("Recall", policy={"memory": 8}, normalise_observations=False)
    for parameter in training.loop.policy.net.parameters():
        parameter.data *= 30  # So that the memory matters.
    training.loop._queue.publish(training.loop.policy.state_dict())
    unrolls = [training.loop._take() for _ in range(6)]
    assert unrolls[-1].first_states.any() and unrolls[-1].starts.any()
    distribution = training.loop.policy.distribution(
        training.loop._learner._features(last := unrolls[-1])
    )
    assert torch.allclose(
        distribution.log_likelihood(last.actions), last.log_likelihoods, atol=1e-4
    )
    assert not torch.equal(unrolls[0].observations, unrolls[1].observations)


def test_a_time_limit_is_no_end_of_value():
    training, _, _ = impala(
        "Steady",
        steps=2000,
        normalise_rewards=False,
        vtrace={"discount": 0.5, "learning_rate": 0.02},
    )
    list(training)
    # It would be about 1.4 if the limit of three steps ended the value.
    assert training.loop._learner.critic(torch.zeros(1, 1)).item() == pytest.approx(2, abs=0.2)


@pytest.mark.parametrize(("queue", "lag"), [(1, 0), (3, 0), (2, 4)])
def test_the_queue_is_bounded_and_sets_the_lag(queue, lag):
    training, pool, _ = impala("Recall", queue=queue, lag=lag)
    last = list(training)[-1]
    assert last["policy_lag"] == queue + lag and last["frames_per_second"] > 0
    assert pool.longest == queue and len(training.loop._queue._weights) <= queue + lag + 1


def test_out_of_order_the_learner_does_not_wait_for_a_slow_actor():
    training, pool, _ = impala("Recall", in_order=False)
    list(training)
    assert pool.actors[0]._scaling._moments[0] == 640


def test_deaths_and_a_resume_change_no_weight(tmp_path):
    settings = {"policy": {"memory": 8}, "lag": 2}
    whole, first, second = (impala("Recall", x, **settings)[0] for x in ((), (3, 4, 9), (1,)))
    list(whole)
    assert list(taken_over(first, second, 5, tmp_path))[-1]["actor_restarts"] == 4
    torch.testing.assert_close(
        second.loop.policy.state_dict(), whole.loop.policy.state_dict(), rtol=0, atol=0
    )


def test_an_actor_that_always_dies_ends_the_run():
    with pytest.raises(UnderstudyError, match="actor 0 died 5 times"):
        list(impala("Recall", deaths=range(99))[0])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"levels": ["CartPole-v1", "Acrobot-v1"]}, "Acrobot-v1 has other observations than"),
        ({"levels": ["CartPole-v1", "CartPole-v1"]}, "listed twice"),
        ({"levels": ["CartPole-v1", "CartPol-v1"]}, "impala/params.yaml: levels: .*CartPol-v1"),
        ({"levels": ["pendulum", "Pendulum-v1"], "actors": 1}, "actors: should be at least 2"),
        ({"ppo": {"clip": 0.1}}, "ppo: impala has no such learner"),
        ({"policy": {"gsde_steps": 4}}, "vtrace does not work with gSDE"),
    ],
)
def test_what_cannot_work_is_refused_by_name(changes, message):
    with pytest.raises(UnderstudyError, match=message):
        settings_of("impala", SMALL | changes, task="pendulum")


def impala_project(folder, **changes):
    """With two levels from a file of the user's own."""
    project = make_project(folder)
    shutil.copy(ROOT / "tests/online_tasks.py", project / "levels.py")
    with (project / "levels.py").open("a") as file:
        file.write(f"SLOW = {str(project / 'slow')!r}{COSTLY}")
    levels = {"levels": ["levels:Corridor", "levels:costly"]}
    (project / layout.params_of("impala")).write_text(json.dumps(SMALL | levels | changes))
    run_online(project, "vtrace", "validate", family="impala")
    return project


def trained_here(project):
    outputs = layout.online("vtrace", "impala")
    with chdir(project):
        settings = read_record(outputs.settings / "train.json")
        train_on_local_actors(Stage("train", settings, None, outputs))
    return digests(project, POLICY)


def test_its_row_has_each_level_the_lag_and_the_speed(tmp_path, capsys):
    trained_here(project := impala_project(tmp_path))
    run_online(project, "vtrace", "evaluate", "plot", "report", family="impala")
    assert "levels_costly\n" in capsys.readouterr().out and len(runs(project, "understudy")) == 1
    logged = dict(query(project, "SELECT key, value FROM latest_metrics"))
    cheap, costly = (logged[f"levels.levels_{x}.return.policy"] for x in ("Corridor", "costly"))
    assert costly == 2 * cheap and logged["return.policy"] == 1.5 * cheap
    assert {"train/policy_lag", "train/frames_per_second", "train/return.levels_costly"} < set(
        logged
    )
