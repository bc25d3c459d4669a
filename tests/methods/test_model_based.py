import json
import shutil
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch

from pipeline import load_data, train
from pipeline.core.seeds import make_generator
from pipeline.core.types import Experience, Rewards, Transitions
from pipeline.datasets.store import read_batch
from pipeline.dynamics.probabilistic_training import EnsembleFit, new_ensemble
from pipeline.dynamics.stored_ensembles import read_ensemble
from pipeline.envs.config import SystemConfig
from pipeline.envs.tasks import simulated_task
from pipeline.methods.loops.rounds import Rounds
from pipeline.methods.mbpo.recipe import MBPOLoop
from pipeline.methods.mopo.config import MOPOConfig
from pipeline.methods.mopo.recipe import MOPO
from pipeline.project.layout import params_of
from pipeline.project.validation import overlay, validate
from tests import toy
from tests.online_runs import mean_return, recorded, rounds_of, taken_over, task_named
from tests.projects import (
    SIZES,
    TINY,
    configured,
    forbid_simulators,
    make_project,
    query,
    run_here,
    run_online,
    runs,
    set_params,
)

SAC = {"critic_hidden": [32], "batch_size": 64, "discount": 0.5, "temperature": 0.02}
SAC |= {"learning_rate": 5e-3, "critic_learning_rate": 1e-2, "target_rate": 0.05}
MODEL = {"members": 3, "elites": 2, "hidden": [32], "steps": 100, "batch_size": 64, "checks": 2}
SMALL = {"learners": ["sac"], "sac": SAC, "model": MODEL, "evaluation": {"episodes": 2}}
SMALL |= {"branches": {"count": 300, "every": 50, "length": 2, "real_share": 0.0}}
ONLINE = {"steps": 160, "policy": {"hidden": [32]}, "sac": {"warmup_steps": 100}}
ONLINE = overlay(SMALL, ONLINE | {"evaluation": {"snapshots": 1, "snapshot_episodes": 1}})
OFFLINE = SMALL | {"updates": 200, "hidden": [32]}


def mbpo(task, healthy=None, **changes):
    config = configured("mbpo", task, overlay(ONLINE, changes))
    env = recorded(task, config)
    loop = MBPOLoop(SystemConfig(healthy=healthy), env, config, make_generator(0, ""))
    return rounds_of(loop, config, env.take_outcomes)


def assert_same_weights(*runs):
    torch.testing.assert_close(*(x.loop.policy.state_dict() for x in runs), atol=0, rtol=0)


def test_mbpo_learns_from_imagined_steps_alone():
    task = task_named("Aim")
    list(run := mbpo(task, sac={"updates_per_step": 8.0}, normalise_observations=True))
    assert mean_return(task, run.loop.policy) > 0.65  # The best constant action returns 0.5.


def test_mbpo_learns_where_episodes_end_and_resumes_exactly(tmp_path):
    task = simulated_task("InvertedPendulum-v5", SystemConfig())
    quick = {"sac": {"updates_per_step": 0.5}, "model": {"steps": 20}, "branches": {"every": 20}}
    whole, first, second = (mbpo(task, **quick) for _ in range(3))
    *_, last = whole
    assert not task.healthy and 0.05 < last["imagined_falls"] < 0.7
    list(taken_over(first, second, 130, tmp_path))
    assert_same_weights(second, whole)
    *_, last = mbpo(task, healthy=[], **quick)
    assert last["imagined_falls"] == 0


@cache
def unsure_world():
    """Pushing right pays a little more, but its reward is far less sure."""
    generator, config = make_generator(0, ""), validate(MOPOConfig, "", OFFLINE).model
    steps = toy.random_walks(generator, 60)
    push, luck = steps.actions[:, 0], torch.randn(len(steps), generator=generator)
    offline = Experience(**steps.columns(), rewards=push + (push + 1.1) * luck / 2)
    model = new_ensemble(offline, config, True, generator)
    list(fit := EnsembleFit(model, offline[200:], offline[:200], config, generator))
    return fit.elites(), toy.LINE, offline


def mopo(**changes):
    config = validate(MOPOConfig, "", OFFLINE, changes)
    return Rounds(MOPO(*unsure_world(), config, make_generator(0, "mopo")), config.updates)


@pytest.mark.parametrize(("penalty", "direction"), [(0.0, 1), (5.0, -1)])
def test_mopos_penalty_steers_away_from_what_is_unsure(monkeypatch, penalty, direction):
    forbid_simulators(monkeypatch)
    list(run := mopo(branches={"penalty": penalty}))
    assert direction * run.loop.policy(torch.zeros(1, 1)).item() > 0.7


def test_mopo_resumes_exactly(tmp_path):
    whole, first, second = (mopo(updates=12, branches={"every": 5}) for _ in range(3))
    list(whole), list(taken_over(first, second, 7, tmp_path))
    assert_same_weights(second, whole)


def test_both_pipelines_write_rows_and_the_main_one_takes_the_ensemble(finished, tmp_path):
    project = shutil.copytree(finished, tmp_path / "project")
    (project / params_of("mbpo")).write_text(
        json.dumps(overlay(ONLINE, {"steps": 110, "sac": {"updates_per_step": 1.0}}))
    )
    (project / params_of("mopo")).write_text(json.dumps(OFFLINE | {"updates": 20}))
    for family in ("mbpo", "mopo"):
        run_online(project, "sac", family=family)
        assert read_ensemble(project / f"data/{family}/sac/ensemble.safetensors").members == 2
    assert [name.split("-")[1] for name, _ in runs(project, "understudy")[1:]] == ["mbpo", "mopo"]
    steps = query(project, "SELECT DISTINCT value FROM latest_metrics WHERE key = 'env_steps'")
    assert sorted(steps) == [(0,), (110,)]
    assert (
        "bc_offline" in json.loads((project / "reports/mopo/sac/metrics.json").read_text())["score"]
    )

    set_params(project, {"ensemble.kind": "probabilistic", "ensemble.probabilistic": MODEL})
    set_params(project, {"optimize.iterations": 1})
    run_here(project, "validate", "ensemble", "threshold", "optimize")
    assert read_ensemble(project / "data/models/ensemble.safetensors").config["rewards"] is False


def test_rewards_stay_with_their_steps_in_shuffled_logs_and_are_never_invented(tmp_path, capsys):
    steps = toy.random_walks(generator := make_generator(0, ""), 10)
    steps = steps[torch.randperm(len(steps), generator=generator)]
    unpaid = replace(steps, truncated=steps.terminated).columns()
    project = make_project(
        tmp_path, {"task": None, "data.offline": "a.npz", "data.expert": "a.npz"}
    )
    np.savez(project / "a.npz", **unpaid, rewards=7 * steps.actions)
    (project / params_of("mopo")).write_text(json.dumps(OFFLINE | {"updates": 5}))
    run_here(project, "validate", "collect", "prepare")
    for name in ("train.h5", "holdout.h5"):
        actions = read_batch(project / "data/prepared" / name, Transitions).actions
        assert torch.equal(
            read_batch(project / "data/rewards" / name, Rewards).rewards, 7 * actions
        )
    run_online(project, "sac", family="mopo")
    assert "No real return was measured" in capsys.readouterr().out

    np.savez(project / "b.npz", **unpaid)
    set_params(project, {"data.offline": ["a.npz", "b.npz"]})
    run_here(project, "validate", "prepare")
    with pytest.raises(SystemExit, match=r"data\.offline: 'rewards' is missing"):
        run_online(project, "sac", "ensemble", family="mopo")


def test_logs_that_stand_in_for_the_expert_set_no_scale_for_scores(finished):
    logs = load_data(finished / "data/collected/offline.h5")
    sizes = SIZES["mopo"] | {key: x for key, x in TINY.items() if key.startswith("baselines.")}
    metrics = train("mopo", logs=logs, expert=logs, task="pendulum", threads=1, **sizes).metrics
    assert metrics["return"]["offline"] < 0 and "score" not in metrics
