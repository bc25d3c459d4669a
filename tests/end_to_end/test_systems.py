"""Other people's tasks, and no simulator at all, through the stage scripts and the API."""

import json
import pickle
import shutil
from contextlib import chdir
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch

from pipeline.api.fitting import run_until
from pipeline.api.policy import load_policy
from pipeline.core.errors import UnderstudyError
from pipeline.core.task import Task
from pipeline.core.types import Step
from pipeline.datasets.endings import Endings
from pipeline.datasets.load import load_episodes
from pipeline.datasets.store import write_episodes
from pipeline.dynamics.termination import learn_rule
from pipeline.envs.config import SystemConfig
from pipeline.envs.play import RandomPolicy, play
from pipeline.envs.tasks import TASKS
from pipeline.methods.common.prepared_task import load_task
from pipeline.methods.milo.imagination import Imagination
from pipeline.methods.milo.setup.task import settle_termination
from pipeline.project import layout
from pipeline.rewards.config import RewardConfig
from tests import layouts, own_system
from tests.projects import (
    EVERY_STAGE,
    LEARNING,
    forbid_simulators,
    make_project,
    query,
    run_here,
    set_params,
)


def read(project, name):
    return json.loads((project / name).read_text())


def table_data(folder, keys=("obs", "acts", "rews", "terminals"), episodes=8):
    rng = np.random.default_rng(0)
    logs = own_system.record(lambda _: int(rng.integers(1, 5)), episodes, 60)
    shown = [{key: x[key] for key in keys} for x in own_system.record(own_system.expert, 5, 20)]
    (folder / "logs.pkl").write_bytes(pickle.dumps(logs))
    (folder / "shown.pkl").write_bytes(pickle.dumps(shown))
    return {"data.offline": "logs.pkl", "data.expert": "shown.pkl"}


def table_project(folder, changes, **data):
    return make_project(folder, table_data(folder, **data) | changes)


def prepared(folder, changes):
    """The task and the data's summary. It needs no project, which takes long to copy."""
    with chdir(folder), run_until("prepare", changes) as root:
        return Task.load(root / layout.TASK), read(root, layout.DATA_SUMMARY)


def matches(project, kind):
    """Whether the reward's input is `kind` by default."""
    world = Imagination.read(Task.load(project / layout.TASK), {}, "cpu", project)
    spaces = (world.space(RewardConfig(input=x), torch.Generator()) for x in (None, kind))
    return torch.equal(*(x.expert_points for x in spaces))


def test_an_own_module_with_dict_observations_and_discrete_actions_is_learned(tmp_path):
    budgets = {
        "ensemble.steps": 200,
        "optimize.npg.critic.steps": 20,
        "optimize.iterations": 30,
        "optimize.checkpoint_every": 10,
        "optimize.imagination.episodes": 64,
        "evaluate.episodes": 20,
    }
    system = {"task": "tests.own_system:Table-v0", "system.terminated": "tests.own_system:fell"}
    # Without the cloning term, only the reward can lead it to the expert.
    unaided = {"optimize.npg.cloning_weight": 0, "optimize.selection.rule": "imagined"}
    project = table_project(tmp_path, budgets | system | unaided, episodes=150)
    run_here(project, "validate", "collect", *LEARNING, "evaluate", "plot", "report")
    scores = read(project, "reports/metrics.json")["score"]
    assert scores["milo"] > 0.6 > scores["bc_offline"]
    policy = load_policy(project / "data/models/policy.safetensors")
    assert policy.act({"y": [-0.2], "x": [-0.3]}) == 1
    assert list(policy.observation_parts) == ["x", "y"] and matches(project, "sa")
    assert policy.act(np.zeros((5, 2))).shape == (5,)
    with pytest.raises(UnderstudyError, match="must be 2 "):
        policy.act([0, 1, 2])
    noise = "SELECT value FROM params WHERE key = 'optimize.imagination.noise'"
    assert set(query(project, noise)) == {("1.8",)}  # the default for a system that can fall


def test_a_class_in_a_file_gets_its_kwargs_and_editing_it_reruns_stages(tmp_path):
    system = {"task": "robots/my_table.py:Table", "system.kwargs": {"speed": 0.0}}
    project = table_project(tmp_path, system | {"system.horizon": 7, "system.healthy": []})
    (project / "robots").mkdir()
    module = Path(shutil.copy(own_system.__file__, project / "robots/my_table.py"))
    module.write_text(module.read_text().rpartition("gymnasium.register")[0])
    run_here(project, "validate", "prepare")
    with chdir(project):
        task = load_task(settings := read(project, "data/settings/prepare.json"))
        (steps,) = play(task, RandomPolicy(task), 1, 0, sampled=True)
    assert len(steps) == 7 and torch.equal(steps.observations, steps.next_observations)
    module.write_text(module.read_text() + "# edited\n")
    run_here(project, "validate")
    assert read(project, "data/settings/prepare.json") != settings


def test_without_a_simulator_the_report_says_so(tmp_path, monkeypatch, capsys):
    project = table_project(tmp_path, {"task": None}, episodes=150)
    forbid_simulators(monkeypatch)
    run_here(project, *EVERY_STAGE)
    printed, metrics = capsys.readouterr().out, read(project, "reports/metrics.json")
    assert "No real return was measured" in printed and "predicted by the learned model" in printed
    assert metrics["return"]["milo"] is metrics["score"]["milo"] is None
    assert metrics["imagined"]["mmd"]["milo"] > 0
    with chdir(project):
        task = load_task({"task": None})
    assert (task.first_action, task.action_size, task.horizon) == (1, 4, 60)
    # A round edge is no bound on one column.
    corners = torch.tensor([[1.0, 1], [1, -1], [-1, 1], [-1, -1]])
    assert task.terminated(0.77 * corners).all() and not task.terminated(0.6 * corners).any()


def test_demonstrations_may_lack_actions_and_rewards(tmp_path):
    system = {"task": "tests.own_system:Table-v0", "system.healthy": []}
    project = table_project(tmp_path, system, keys=["obs"])
    run_here(project, *EVERY_STAGE)
    returns = read(project, "reports/metrics.json")["return"]
    assert returns["milo"] < 0 and returns["bc_expert"] is None and matches(project, "ss")
    set_params(project, {"reward.input": "sa"})
    with pytest.raises(SystemExit, match="the expert data has no 'actions'"):
        run_here(project, "validate", "optimize")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"data.expert": None}, "with no simulator to make data, give data.expert a path"),
        ({"task": "absent:Env"}, "absent:Env: cannot be imported.*git add"),
        ({"task": "tests.own_system:Chair"}, "has no function or class Chair"),
        (
            {"task": "CartPole-v1", "system.kwargs": {"mass": 1}},
            "cannot be made with system.kwargs",
        ),
        ({"task": "CartPole-v1"}, r"logs.pkl: it has 2 observation .* CartPole-v1 has 4 and 1"),
        ({"system.healthy": [{"column": 2, "low": 0}]}, "names column 2, but observations have 2"),
        ({"system.terminated": "torch:sum"}, r"returned the shape \(\)"),
        (
            {"system.discrete": False, "system.action_low": [0, 0]},
            "has 2 values, but actions have 1",
        ),
    ],
)
def test_a_wrong_system_is_refused_before_training(tmp_path, changes, message):
    with pytest.raises(UnderstudyError, match=message):
        prepared(tmp_path, table_data(tmp_path) | {"task": None} | changes)


def files_for(task, folder, widths, name="shown.h5"):
    for file in ("logs.h5", name):
        layouts.d4rl(folder / file, layouts.random_episodes([20, 20, 20], *widths))
    return {"task": task, "data.offline": "logs.h5", "data.expert": name}


@pytest.mark.parametrize(
    ("task", "widths", "message"),
    [
        ("Ant-v5", (27, 8), "27 observation and 8 action .* has 105 and 8. Ant observes 27 .* v4"),
        ("CartPole-v1", (4, 1), r"action of step 0 .* whole numbers from 0 to 1"),
    ],
)
def test_data_that_does_not_fit_the_task_is_explained(tmp_path, task, widths, message):
    with pytest.raises(UnderstudyError, match=message):
        prepared(tmp_path, files_for(task, tmp_path, widths))


def test_data_from_another_version_is_recorded_and_warned_of(tmp_path, capsys):
    given = files_for("Walker2d-v5", tmp_path, (17, 6), "expert_Walker2d-v4.h5")
    task, summary = prepared(tmp_path, given)
    assert "Walker2d-v4, and the task is Walker2d-v5: their physics" in capsys.readouterr().err
    assert (summary["expert"]["env_id"], task.env_id) == ("Walker2d-v4", "Walker2d-v5")


def test_without_a_simulator_action_bounds_cover_both_files(tmp_path):
    given = files_for(None, tmp_path, (3, 2))
    wild = layouts.random_episodes([20], 3, 2)
    wild[0].actions *= 5
    layouts.d4rl(tmp_path / "shown.h5", wild)
    task, summary = prepared(tmp_path, given)
    assert task.action_high == tuple(wild[0].actions.max(0)) and not task.healthy
    assert any("the model has not seen such actions" in x for x in summary["expert"]["warnings"])


@pytest.fixture(scope="module")
def cartpole_episodes():
    env, rng, episodes = gymnasium.make("CartPole-v1"), np.random.default_rng(0), []
    for seed in range(300):
        states, actions, fell = [env.reset(seed=seed)[0]], [], False
        while not fell and len(actions) < 40:
            actions.append([rng.integers(2)])
            state, _, fell, *_ = env.step(actions[-1][0])
            states.append(state)
        episodes.append(
            layouts.Episode(np.array(states), np.array(actions), np.ones(len(actions)), fell)
        )
    return episodes


@pytest.mark.parametrize("layout", ["d4rl", "imitation", "cs285, protocol 4", "d3rlpy", "mjrl"])
def test_cartpoles_angle_limit_is_learned(tmp_path, cartpole_episodes, generator, layout):
    (layouts.WITH_LAST_STATES | layouts.WITHOUT_LAST_STATES)[layout](
        tmp_path / "x", cartpole_episodes
    )
    rule = learn_rule(Endings.of(load_episodes(tmp_path / "x")), generator)
    limits = sorted((x.columns.start, x.low if x.low > -9 else x.high) for x in rule.healthy)
    np.testing.assert_allclose(limits, [(2, -0.2094), (2, 0.2094)], atol=0.01)
    assert rule.classifier is None


def test_episodes_of_chance_lengths_give_no_rule(tmp_path, generator):
    layouts.imitation(tmp_path / "x", layouts.random_episodes(list(range(5, 60))))
    rule = learn_rule(Endings.of(load_episodes(tmp_path / "x")), generator)
    assert (rule.healthy, rule.classifier) == ((), None)


def test_a_rule_that_contradicts_the_data_is_warned_of(tmp_path, generator):
    task = TASKS["hopper"]
    steps = Step.concatenate(list(play(task, RandomPolicy(task), 5, 0, sampled=True)))
    write_episodes(tmp_path / "x", steps, task.env_id)
    endings = Endings.of(load_episodes(tmp_path / "x"))
    _, right = settle_termination(task, SystemConfig(), endings, False, generator)
    assert (right.source, right.explained, right.false_alarms, right.warnings) == (
        "preset",
        1,
        0,
        [],
    )
    wrong = SystemConfig.model_validate({"healthy": [{"column": 0, "high": 0.7}]})
    assert (
        "wrong way round"
        in settle_termination(task, wrong, endings, False, generator)[1].warnings[0]
    )
