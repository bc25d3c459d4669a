import json
import statistics
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.core.errors import UnderstudyError
from pipeline.core.files import read_record
from pipeline.envs.tasks import TASKS
from pipeline.evaluation.returns import Returns, score
from pipeline.methods.common.collection import CARD, expert_episodes, offline_episodes
from pipeline.methods.teachers.config import ShipConfig
from pipeline.methods.teachers.ship import choose_behaviours
from pipeline.nets.policy import GaussianPolicy
from tests.dvc_here import dvc
from tests.online_runs import task_named
from tests.projects import ROOT, command, lighten, make_project, run_here

SHIPPED = sorted((ROOT / "data/teachers").iterdir())


@pytest.mark.parametrize("folder", SHIPPED, ids=lambda folder: folder.name)
def test_a_shipped_expert_is_what_its_card_says_and_the_earlier_snapshots_are_mediocre(folder):
    task, card = replace(TASKS[folder.name], horizon=200), read_record(folder / CARD)
    random, expert = card["random_return"], card["expert"]["return"]
    measured = Returns.of(expert_episodes(task, folder, 4 if task.name != "pendulum" else 30, 0, 1))
    # A gait spends some of so short an episode gathering speed, and scores 0.7 to 1.05.
    at_the_cards_length = measured.mean * card["expert"]["length"] / measured.length
    assert 0.55 < score(at_the_cards_length, random, expert) < 1.25
    assert measured.length > task.horizon / 2

    snapshots = card["behaviours"]
    assert 0.15 < score(statistics.fmean(x["return"] for x in snapshots), random, expert) <= 0.5
    for snapshot in snapshots:
        assert snapshot["iteration"] < card["expert"]["iteration"]
        stored = GaussianPolicy.load(folder / snapshot["file"])
        assert stored.config["observation_size"] == task.observation_size


@pytest.mark.parametrize("name", ["pendulum", "hopper"])
def test_the_logs_that_the_snapshots_make_are_mediocre(name):
    card = read_record((folder := ROOT / "data/teachers" / name) / CARD)
    logs = list(offline_episodes(TASKS[name], folder, 3200, 0, 1))
    assert sum(map(len, logs)) >= 3200
    scale = card["random_return"], card["expert"]["return"]
    assert 0.15 < score(Returns.of(logs).mean, *scale) < 0.6


@given(st.lists(st.floats(0, 1), max_size=40))
def test_chosen_snapshots_are_early_and_mediocre(rest):
    shares, config = [0.0, 0.3, *rest], ShipConfig()
    chosen = choose_behaviours(len(shares), shares.__getitem__, config)
    assert 0 < len(set(chosen)) == len(chosen) <= config.max_snapshots
    assert statistics.fmean(shares[index] for index in chosen) < 0.5
    assert max(shares[: max(chosen) + 1]) <= config.highest_share


def test_training_that_skips_mediocrity_says_so():
    with pytest.raises(UnderstudyError, match="snapshot_every"):
        choose_behaviours(2, [0.0, 0.9].__getitem__, ShipConfig())


def test_the_teacher_pipeline_ships_teachers_that_collect_uses(tmp_path, monkeypatch):
    monkeypatch.setitem(TASKS, "pendulum", replace(task_named("Aim"), name="pendulum"))
    project = make_project(tmp_path)
    npg = "{discount: 0.5, kl_first: 0.05, critic: {hidden: [16], steps: 5}}"
    train = f"{{iterations: 20, envs: 20, rollout_steps: 5, snapshot_every: 2, npg: {npg}}}"
    ship = "{snapshot_episodes: 32, expert_episodes: 32, lowest_share: 0.0}"
    with (project / "stages/teachers/params.yaml").open("w") as file:
        file.write(f"pendulum: {{seed: 1, train: {train}, ship: {ship}}}")
    lighten(project, "teachers")
    command(project, "git", "init")
    dvc(project, "repro", "stages/teachers/dvc.yaml:ship@pendulum")
    card = json.loads((project / "data/teachers/pendulum/teachers.json").read_text())
    assert card["expert"]["iteration"] <= 20
    assert card["expert"]["return"] > card["random_return"] + 0.3
    run_here(project, "validate", "collect")
    assert (project / "data/collected/offline.h5").exists()
