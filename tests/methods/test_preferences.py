import json

import pytest
import torch

from pipeline.core.errors import UnderstudyError
from pipeline.core.preferences import Preferences
from pipeline.core.seeds import make_generator
from pipeline.datasets.store import read_batch
from pipeline.envs.config import SystemConfig
from pipeline.envs.tasks import simulated_task
from pipeline.methods.preferences.recipe import PreferenceLoop
from pipeline.project.layout import params_of
from pipeline.project.validation import overlay
from pipeline.rewards.reward_model import RewardModel
from pipeline.rewards.scripted_labeller import ScriptedLabeller
from tests.online_runs import mean_return, recorded, rounds_of, taken_over, task_named
from tests.projects import configured, make_project, query, run_online, runs

PREFERENCES_PARAMS = params_of("preferences")
SMALL = {
    "learners": ["ppo"],
    "steps": 640,
    "envs": 8,
    "rollout_steps": 16,
    "policy": {"hidden": [32]},
    "ppo": {"learning_rate": 5e-3, "epochs": 4, "discount": 0.9, "critic": {"hidden": [16]}},
    "pretraining": {"steps": 256, "epochs": 5},
    "queries": {"budget": 50, "per_round": 20, "segment_length": 5, "scheme": "entropy_coverage"},
    "reward_model": {"hidden": [16], "learning_rate": 0.01, "steps": 30},
    "evaluation": {"snapshots": 2, "episodes": 3},
}


def config_of(task, **changes):
    return configured("preferences", task, overlay(SMALL, changes))


def training(task, **changes):
    config = config_of(task, **changes)
    teacher = ScriptedLabeller(config.scripted, config.kept_steps, 20, make_generator(0, "whims"))
    env = recorded(task, config)
    loop = PreferenceLoop(env, config, teacher, make_generator(0, ""))
    return rounds_of(loop, config, env.take_outcomes)


@pytest.mark.parametrize(
    ("task", "bar", "lies"),
    [
        (task_named("Aim"), 0.8, False),
        (task_named("Aim"), 0.8, True),
        (simulated_task("CartPole-v1", SystemConfig(horizon=100)), 80, False),
    ],
    ids=["continuous", "lying teacher", "uneven episodes"],
)
def test_it_learns_what_the_teacher_prefers(task, bar, lies):
    changes = {"steps": 4000, "queries": {"budget": 300, "per_round": 60}}
    list(run := training(task, scripted={"mistakes": float(lies)}, **changes))
    assert (mean_return(task, run.loop.policy) > bar) != lies


def test_only_labels_pass_from_true_rewards_and_an_interruption_changes_nothing(tmp_path):
    """Twice the reward gives the same labels. Scaling is off, since it would hide a leak."""
    same = {"teacher": "mistake", "normalise_rewards": False}
    history = list(whole := training(task_named("Aim"), **same))
    doubled = (training(task_named("Aim", paid=2.0), **same) for _ in range(2))
    *_, last = run = taken_over(*doubled, 3, tmp_path)
    assert last["return"] == pytest.approx(2 * history[-1]["return"]) != 0
    assert [row["queries"] for row in history] == [0, 0, 20, 40, 50]
    assert ["novelty" in row for row in history] == [False, True, False, False, False]
    for part in (lambda x: x.loop.policy, lambda x: x.loop.feedback.reward.model):
        torch.testing.assert_close(part(run).state_dict(), part(whole).state_dict(), atol=0, rtol=0)


def test_labels_follow_the_true_reward_when_the_learned_one_is_its_opposite():
    run = training(task_named("Aim"))
    run.loop.feedback.reward.model.forward = lambda seen, done: abs(done - seen)[..., 0] - 1
    list(run)
    asked = run.loop.feedback.preferences
    misses = abs(asked.actions - asked.observations).sum((2, 3))
    assert asked.labels.tolist() == (misses[:, 1] < misses[:, 0]).tolist()


def test_ppo_gets_the_falling_clip_range_and_gsde_where_it_applies():
    continuous, discrete = (config_of(task_named(x)) for x in ("Aim", "Corridor"))
    assert (continuous.policy.gsde_steps, discrete.policy.gsde_steps) == (4, 0)
    assert (discrete.ppo.clip_at(0), discrete.ppo.clip_at(1)) == (0.4, 0)


def test_the_wider_noise_comes_and_goes_with_gsde():
    on, off = (config_of(task_named("Aim"), policy={"gsde_steps": x}) for x in ("auto", 0))
    assert on.policy.log_std > off.policy.log_std and on.ppo.min_log_std > off.ppo.min_log_std


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"steps": 200}, "steps: should be above pretraining.steps"),
        ({"queries": {"every": 200}}, "queries.every: the run would end after 40 of 50"),
        ({"queries": {"segment_length": 99}}, "queries.segment_length: no environment"),
        ({"queries": {"scheme": "disagreement"}, "reward_model": {"members": 1}}, "at least 2"),
        ({"teacher": "me"}, "teacher: should be 'oracle'"),
    ],
)
def test_settings_that_cannot_work_are_refused(changes, message):
    with pytest.raises(UnderstudyError, match=f"preferences/params.yaml: .*{message}"):
        config_of(task_named("Aim"), **changes)


def preferences_project(folder, **changes):
    system = {"system.kwargs": {"judges": True}, "system.horizon": 20}
    project = make_project(folder, {"task": "tests.online_tasks:Corridor", **system})
    (project / PREFERENCES_PARAMS).write_text(json.dumps(overlay(SMALL, changes)))
    return project


def test_the_row_counts_steps_queries_and_successes_and_the_artifacts_open(tmp_path, capsys):
    project = preferences_project(tmp_path, evaluation={"episodes": 40})
    run_online(project, "ppo", family="preferences")
    assert "640 steps, 50 queries" in capsys.readouterr().out
    ((name, _),) = runs(project, "understudy")
    metrics = dict(query(project, "SELECT key, value FROM latest_metrics"))
    assert "preferences-ppo" in name and (metrics["env_steps"], metrics["queries"]) == (640, 50)
    assert 0 < metrics["success_rate.random"] < 0.5
    asked = read_batch(project / "data/preferences/ppo/preferences.h5", Preferences)
    model = RewardModel.load(project / "data/preferences/ppo/reward_model.safetensors")
    strict = asked[asked.labels != 0.5]
    assert ((model.chances(strict) > 0.5) == strict.labels).float().mean() > 0.9
