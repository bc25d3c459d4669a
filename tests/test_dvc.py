"""The pipeline under the real DVC. The tests share one project."""

import json
import re

import pytest

from tests.projects import TINY, command, make_project, run_here, runs, set_params

ALWAYS = {"validate", "report"}


def executed(output):
    return set(re.findall(r"Running stage '(\w+)'", output)) - ALWAYS


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    project = make_project(tmp_path_factory.mktemp("dvc") / "my project")
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        command(project, "git", *arguments)
    return project, command(project, "dvc", "repro")


@pytest.fixture
def project(first_run):
    return first_run[0]


def test_the_first_run_ends_with_the_table(first_run):
    project, output = first_run
    assert re.search(
        r"MILO +-?\d\.\d\d .*Cloning, both.*policy.safetensors.*mlflow ui", output, re.S
    )
    assert "100%" in output and "Traceback" not in output
    assert "score.milo" in command(project, "dvc", "metrics", "show")
    assert (
        "reports/curves/optimize.csv"
        in json.loads(command(project, "dvc", "plots", "show", "--json"))["data"]
    )
    changed = command(project, "git", "status", "--short", "--untracked-files").split("\n")
    assert all(
        line.startswith("?? ") and line.endswith((".json", "dvc.lock")) for line in changed if line
    )


def test_a_second_run_trains_nothing_and_adds_no_row(project):
    rows = runs(project, "understudy")
    assert executed(command(project, "dvc", "repro")) == set()
    assert runs(project, "understudy") == rows != []


def test_editing_plotting_code_only_redraws(project):
    with (project / "pipeline/evaluation/figures.py").open("a") as file:
        file.write("# edited\n")
    assert executed(command(project, "dvc", "repro")) == {"plot"}


def test_a_policy_experiment_reuses_the_ensemble_and_is_one_row(project):
    rows, setting = runs(project, "understudy"), "reward.penalty_weight=0.000001"
    output = command(project, "dvc", "exp", "run", "--temp", "-n", "gentle", "-S", setting)
    assert executed(output) == {"optimize", "evaluate", "plot"}
    assert runs(project, "understudy") == [*rows, ("gentle", "FINISHED")]


def test_a_wrong_param_stops_the_run_at_once(project):
    set_params(project, {"evaluate.episodes": "many"})
    output = command(project, "dvc", "repro", check=False)
    set_params(project, {"evaluate.episodes": TINY["evaluate.episodes"]})
    assert "params.yaml: evaluate.episodes: should be a valid integer" in output
    assert "Traceback" not in output and executed(output) == set()


def test_the_teacher_pipeline_ships_teachers_that_collect_uses(tmp_path):
    project = make_project(tmp_path)
    train = (
        "{iterations: 20, envs: 8, rollout_steps: 200, snapshot_every: 2, npg: {discount: 0.95}}"
    )
    ship = "{snapshot_episodes: 8, expert_episodes: 8, lowest_share: 0.0}"
    with (project / "stages/teachers/params.yaml").open("w") as file:
        file.write(f"pendulum: {{seed: 1, train: {train}, ship: {ship}}}")
    command(project, "git", "init")
    command(project, "dvc", "repro", "stages/teachers/dvc.yaml:ship@pendulum")
    card = json.loads((project / "data/teachers/pendulum/teachers.json").read_text())
    assert card["expert"]["iteration"] <= 20
    assert card["expert"]["return"] > card["random_return"] + 100
    run_here(project, "validate", "collect")
    assert (project / "data/collected/offline.h5").exists()
