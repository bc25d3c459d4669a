import itertools
import json
import shutil
from contextlib import contextmanager
from dataclasses import replace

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
from pipeline.envs.play import play
from pipeline.envs.recorder import Recorder
from pipeline.envs.simulator import Simulator
from pipeline.envs.tasks import simulated_task
from pipeline.evaluation.returns import Returns
from pipeline.methods.common.training import OnlineTraining
from pipeline.methods.mbpo.recipe import MBPOLoop
from pipeline.methods.mopo.config import MOPOConfig
from pipeline.methods.mopo.recipe import MOPO
from pipeline.project.layout import params_of
from pipeline.project.validation import overlay, validate
from pipeline.runtime.driver.snapshots import read_snapshot, write_snapshot
from tests import toy
from tests.methods.test_online_learning import task_named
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
ONLINE = overlay(SMALL, ONLINE | {"evaluation": {"snapshots": 1}})
OFFLINE = SMALL | {"updates": 400, "hidden": [32]}


@contextmanager
def mbpo(task, **changes):
    config = configured("mbpo", task, overlay(ONLINE, changes))
    with Simulator(task, 1, 0) as simulator:
        env, generator = Recorder(simulator, torch.device("cpu"), False), make_generator(0, "")
        loop = MBPOLoop(task, env, config, generator)
        yield OnlineTraining("sac", task, env, config, generator, loop=loop)


def test_mbpo_learns_from_imagined_steps_alone():
    with mbpo(
        task := task_named("Aim"), sac={"updates_per_step": 8.0}, normalise_observations=True
    ) as run:
        list(run)
    # The best constant action returns 0.5.
    assert Returns.of(play(task, run.policy, 32, 9, sampled=False)).mean > 0.65


def test_mbpo_learns_where_episodes_end_and_resumes_exactly(tmp_path):
    task = simulated_task("InvertedPendulum-v5", SystemConfig())
    quick = {"sac": {"updates_per_step": 0.5}, "model": {"steps": 20}, "branches": {"every": 20}}
    with mbpo(task, **quick) as whole:
        *_, last = whole
    assert not task.healthy and 0.05 < last["imagined_falls"] < 0.7
    with mbpo(task, **quick) as run:
        list(itertools.islice(run.steps(), 130))
        write_snapshot(tmp_path / "state", run.capture())
    with mbpo(task, **quick) as run:
        run.restore(read_snapshot(tmp_path / "state"))
        list(run)
    torch.testing.assert_close(run.policy.state_dict(), whole.policy.state_dict(), atol=0, rtol=0)


def mopo(**changes):
    """Pushing right pays a little more, but its reward is far less sure."""
    generator, config = make_generator(0, ""), validate(MOPOConfig, "", OFFLINE, changes)
    steps = toy.random_walks(generator, 60)
    push, luck = steps.actions[:, 0], torch.randn(len(steps), generator=generator)
    offline = Experience(**steps.columns(), rewards=push + (push + 1.1) * luck / 2)
    model = new_ensemble(offline, config.model, True, generator)
    list(fit := EnsembleFit(model, offline[200:], offline[:200], config.model, generator))
    return MOPO(fit.elites(), toy.LINE, offline, config, generator)


@pytest.mark.parametrize(("penalty", "direction"), [(0.0, 1), (5.0, -1)])
def test_mopos_penalty_steers_away_from_what_is_unsure(monkeypatch, penalty, direction):
    forbid_simulators(monkeypatch)
    list(run := mopo(branches={"penalty": penalty}))
    assert direction * run.policy(torch.zeros(1, 1)).item() > 0.7


def test_mopo_resumes_exactly(tmp_path):
    list(whole := mopo(updates=60))
    list(itertools.islice((run := mopo(updates=60)).steps(), 30))
    write_snapshot(tmp_path / "state", run.capture())
    (run := mopo(updates=60)).restore(read_snapshot(tmp_path / "state"))
    list(run)
    torch.testing.assert_close(run.policy.state_dict(), whole.policy.state_dict(), atol=0, rtol=0)


def test_both_pipelines_write_rows_and_the_main_one_takes_the_ensemble(finished, tmp_path):
    project = shutil.copytree(finished, tmp_path / "project")
    (project / params_of("mbpo")).write_text(json.dumps(overlay(ONLINE, {"steps": 110})))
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
