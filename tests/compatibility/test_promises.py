"""Programs written against a release keep working, and what it stored opens whole."""

import importlib
import json
import re
import shutil
import tarfile
from pathlib import Path

import h5py
import mlflow
import numpy as np
import onnxruntime
import pytest
import torch
from safetensors.torch import load_file

from pipeline.cli.unlisted_keys import adding_unlisted_keys
from pipeline.project.validation import flatten, read_yaml
from tests.compatibility import interface as today
from tests.compatibility.interface import find
from tests.compatibility.record import RELEASES, actions_of, observations_for
from tests.compatibility.tiny_runs import LEARNERS, ROOT, TINY, change, run_command
from tests.end_to_end.test_docs import apply_settings
from tests.projects import make_project, query, runs, understudy

NEWER = RELEASES.parent / "newer_formats"
MODULES = {
    "dynamics_ensemble": "pipeline.dynamics.ensemble:Ensemble",
    "probabilistic_ensemble": "pipeline.dynamics.probabilistic:ProbabilisticEnsemble",
    "end_classifier": "pipeline.dynamics.termination:EndClassifier",
    "inverse_model": "pipeline.nets.inverse:InverseModel",
    "reward_model": "pipeline.rewards.reward_model:RewardModel",
    "gaussian_policy": "pipeline.nets.policy:GaussianPolicy",
    "categorical_policy": "pipeline.nets.policy:CategoricalPolicy",
    "squashed_policy": "pipeline.nets.squashed:SquashedPolicy",
    "state_dependent_policy": "pipeline.nets.state_dependent:StateDependentPolicy",
}
BATCHES = {
    "understudy.transitions": "pipeline.core.types:Transitions",
    "understudy.demonstrations": "pipeline.core.types:Demonstrations",
    "understudy.rewards": "pipeline.core.types:Rewards",
    "understudy.preferences": "pipeline.core.preferences:Preferences",
    "understudy.queries": "pipeline.core.preferences:Queries",
}


@pytest.fixture(scope="module", params=sorted(RELEASES.iterdir()), ids=lambda x: x.name)
def release(request):
    return request.param


@pytest.fixture(scope="module")
def promised(release):
    return json.loads((release / "interface.json").read_text())


@pytest.fixture(scope="module")
def stored(release, tmp_path_factory):
    with tarfile.open(release / "project.tar.xz") as archive:
        archive.extractall(folder := tmp_path_factory.mktemp("stored"), filter="data")
    return folder


def takes_old_calls(old, function):
    if old is None:
        return True
    if (new := today.parameters(function)) is None:
        return False
    old, new = old.split(), new.split()
    called = function.__init__ if isinstance(function, type) else function
    for keyword, renamed in getattr(called, "old_keywords", {}).items():
        new = [re.sub(rf"^{renamed}\b", keyword, x) for x in new]
    in_order = [x for x in old if not x.startswith((";", "**"))]
    return (
        [x.strip("=") for x in new[: len(in_order)]] == [x.strip("=") for x in in_order]
        and all(x in new or f"{x}=" in new for x in old)
        and all(x in old or x.endswith("=") or x.startswith("*") for x in new)
    )


def test_the_signature_check_tells_a_break_from_an_addition():
    assert takes_old_calls("a b=", lambda a=1, b=2, c=3, *, d=4: None)
    for broken in (lambda a, b: 0, lambda b=1, a=2: 0, lambda a, c=1: 0, lambda a, b=1, *, c: 0):
        assert not takes_old_calls("a b=", broken)


def test_every_name_imports_and_takes_the_old_calls(promised):
    broken = []
    for module, names in promised["python"].items():
        for name, old in names.items():
            if not hasattr(found := importlib.import_module(module), name):
                broken.append(f"{module}.{name}")
            elif not isinstance(old, dict):
                broken += [f"{module}.{name}()"] * (not takes_old_calls(old, getattr(found, name)))
            else:
                kind = getattr(found, name)
                members = {"", *today.members(kind)}
                broken += [
                    f"{module}.{name}.{member}"
                    for member, parameters in old.items()
                    if member not in members
                    or not takes_old_calls(parameters, getattr(kind, member, kind))
                ]
    assert broken == [] and sum(map(len, promised["python"].values())) > 700


def test_renamed_attributes_and_keywords_work_both_ways():
    from pipeline.methods.impala_queue import UnrollQueue

    from pipeline.core.state import Stateful
    from pipeline.runtime import stage

    class Counter(Stateful):
        changing = ("count",)
        count = 3

    class Two(Counter):
        changing = (*Counter.changing, "other")
        other = 4

    assert Two().capture() == {"count": 3, "other": 4} and "restarts" in UnrollQueue.changing
    config = find("pipeline.methods.impala_config:ImpalaConfig")()
    assert UnrollQueue(crew="here", config=config)._pool == "here"
    assert stage is importlib.import_module("pipeline.runtime.driver.stage")
    exec("from pipeline.methods.milo import *; from pipeline.api import *", names := {})
    assert {"Milo", "load_policy", "UnderstudyError"} < set(names)
    with pytest.raises(ImportError):
        from pipeline.runtime.stage import absent  # noqa: F401


def test_every_command_flag_key_stage_and_output_is_still_there(promised, monkeypatch):
    monkeypatch.chdir(ROOT)
    for old, new in (
        (promised["commands"], today.commands()),
        (promised["params"], today.params_keys()),
    ):
        assert {name: set(items) - set(new[name]) for name, items in old.items()} == {
            name: set() for name in old
        }
    stages = today.stages()
    for file, old in promised["stages"].items():
        for name, stage in old.items():
            assert set(stage["outs"]) <= set(stages[file][name]["outs"]), (file, name)


def test_weights_of_every_kind_open_whole(stored):
    kinds = {x: find("pipeline.nets.weights:stored_kind")(x) for x in stored.rglob("*.safetensors")}
    assert set(kinds.values()) == set(MODULES)
    for path, kind in kinds.items():
        loaded = find(MODULES[kind]).load(path).state_dict()
        torch.testing.assert_close(dict(loaded), load_file(path), rtol=0, atol=0)


def test_policies_give_the_same_actions(stored):
    recorded = json.loads((stored / "actions.json").read_text())
    assert len(recorded) > 30
    for file, actions in recorded.items():
        np.testing.assert_allclose(actions_of(stored / file), actions, atol=1e-5, err_msg=file)
    rows = observations_for(
        find("pipeline.api:load_policy")(stored / "data/models/policy.safetensors")
    )
    (found,) = onnxruntime.InferenceSession(stored / "more/policy.onnx").run(
        None, {"observations": rows[0]}
    )
    np.testing.assert_allclose(found, recorded["data/models/policy.safetensors"][0], atol=1e-5)


def test_data_sets_of_every_kind_open_whole(stored):
    kinds = set()
    for path in stored.rglob("*.h5"):
        with h5py.File(path) as file:
            kinds.add(kind := file.attrs["format"])
            written, has_task = {key: file[key][()] for key in file}, "task" in file.attrs
        if kind in BATCHES:
            found = find("pipeline.datasets.store:read_batch")(path, find(BATCHES[kind])).columns()
        else:
            episodes = find("pipeline.datasets.load:load_episodes")(path)
            rows = np.arange(len(episodes))
            found = vars(episodes) | {
                "next_observations": episodes.next_observations(rows),
                "terminals": episodes.terminated,
                "timeouts": np.isin(rows, episodes.last_rows) & ~episodes.terminated,
            }
        for key, values in written.items():
            np.testing.assert_array_equal(found[key], values, err_msg=f"{path}: {key}")
        if has_task:
            steps, task = find("pipeline.datasets.store:read_task_episodes")([path])
            assert (len(steps), task.env_id) == (len(written["rewards"]), "Pendulum-v1")
    assert kinds == {*BATCHES, "understudy.episodes"}


def test_records_answers_and_checkpoints_open_whole(stored):
    read_record = find("pipeline.core.files:read_record")
    for path in [*stored.glob("data/**/*.json"), *stored.glob("reports/**/timings/*.json")]:
        assert {"version": 1, **read_record(path)} == json.loads(path.read_text())
    task = find("pipeline.core.task:Task").load(stored / "data/prepared/task.json")
    assert (task.env_id, task.action_high, task.horizon) == ("Pendulum-v1", (2.0,), 200)
    statistics = find("pipeline.core.statistics:Statistics")
    path = stored / "data/prepared/statistics.json"
    assert statistics.load(path).model_dump().items() >= read_record(path).items()

    (path,) = stored.glob("more/answers/*.h5")
    queries = find("pipeline.datasets.store:read_batch")(path, find(BATCHES["understudy.queries"]))
    assert find("pipeline.runtime.answers:Answers")(path.parent, queries).given == ["left"]
    state = find("pipeline.runtime.snapshots:read_snapshot")(stored / "more/stage.checkpoint")
    assert (state["step"], state["weights"].tolist()) == (7, [[0, 3], [1, 4], [2, 5]])


def test_its_params_and_commands_run_and_its_rows_show_beside_new_ones(
    promised, stored, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(project := make_project(tmp_path))
    shutil.copytree(stored / "shipped", project, dirs_exist_ok=True)
    shutil.copytree(stored / "mlruns", project / "mlruns")
    shutil.copy(stored / "mlflow.db", project)
    old_rows = runs(project, "understudy")
    change(Path("params.yaml"), TINY["main"] | {"seed": 1})
    for stage in promised["stages"]["dvc.yaml"].values():
        run_command(stage["cmd"])
    for method, learners in LEARNERS.items():
        change(Path("stages", method, "params.yaml"), TINY[method] | {"learners": learners[-1:]})
        # IMPALA's other stages need Ray, which takes as long as all the rest.
        stages = list(promised["stages"][f"stages/{method}/dvc.yaml"].values())
        for stage in stages[: 1 if method == "impala" else None]:
            run_command(stage["cmd"], learners[-1])
    rows = runs(project, "understudy")
    assert rows[: len(old_rows)] == old_rows and len(rows) == len(old_rows) + len(LEARNERS)

    capsys.readouterr()
    understudy(project, "compare")
    page, (old, new) = Path("comparison.html").read_text(), (rows[0][0], rows[len(old_rows)][0])
    assert "seed0" in old and "seed1" in new and f"<td>{old}<" in page and f"<td>{new}<" in page
    score = json.loads((stored / "reports/metrics.json").read_text())["score"]["milo"]
    assert f"<td>{score:.4g}<" in page and "score.milo" in capsys.readouterr().out

    ((run_id,),) = query(project, f"SELECT run_uuid FROM runs WHERE name = '{old}'")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{project}/mlflow.db")
    policy = find("pipeline.api:load_policy")(stored / "data/models/policy.safetensors")
    model, rows = mlflow.pyfunc.load_model(f"runs:/{run_id}/policy"), observations_for(policy)[0]
    np.testing.assert_allclose(model.predict(rows)["actions"], policy.act(rows), atol=1e-5)


def test_the_first_verdict_and_evidence_open_whole():
    folder, read_record = NEWER, find("pipeline.core.files:read_record")
    written = read_record(folder / "policy.verdict.json")
    verdict = find("pipeline.api:load_policy")(folder / "policy.safetensors").verdict
    assert vars(verdict) | {"sha256": written["sha256"]} == written
    judged = find("pipeline.evaluation.verdict:judge")(read_record(folder / "evidence.json"), 1.0)
    assert (judged.level, judged.delivered) == ("trusted", "linear")


def test_the_first_traces_are_drawn_whole(tmp_path):
    outputs = find("pipeline.project.layout:MAIN").under(tmp_path)
    outputs.reports.mkdir()
    outputs.metrics.write_text("{}")
    traces = Path(shutil.copy(NEWER / "traces.json", outputs.reports))
    find("pipeline.evaluation.report_page:write_report_page")(outputs)
    sections = find("pipeline.core.files:read_record")(traces).values()
    lines = sum(len(chart["lines"]) for charts in sections for chart in charts)
    assert outputs.page.read_text("utf-8").count("<polyline") == lines > 10


def test_dvc_still_sets_every_key_that_the_releases_params_file_listed(stored, tmp_path):
    listed = flatten(read_yaml(stored / "shipped/params.yaml"))
    settings = [x for key in sorted(listed) for x in ("-S", f"{key}=1")]
    shutil.copy(ROOT / "params.yaml", tmp_path)
    apply_settings(tmp_path, adding_unlisted_keys(["dvc", "exp", "run", *settings]))
    found = flatten(read_yaml(tmp_path / "params.yaml"))
    assert "reward.kind" in listed and {found[key] for key in listed} == {1}


def test_the_first_ensemble_with_history_predicts_the_same():
    model = find(MODULES["dynamics_ensemble"]).load(NEWER / "ensemble_with_history.safetensors")
    recorded = load_file(NEWER / "ensemble_with_history.predictions")
    expected = recorded.pop("successors")
    torch.testing.assert_close(model.predict(**recorded)[0], expected)


def test_the_first_policy_and_task_with_centring_open_whole():
    policy = find("pipeline.api:load_policy")(NEWER / "policy_with_centring.safetensors")
    recorded = json.loads((NEWER / "policy_with_centring.json").read_text())
    np.testing.assert_allclose(policy.act(recorded["observations"]), recorded["actions"], atol=1e-4)
    task = find("pipeline.core.task:Task").load(NEWER / "task_with_centring.json")
    assert task.centring.origin[0] == 5_400_000
    assert [list(x) for x in task.training_range] == policy.training_range


def test_the_first_policy_that_samples_still_does():
    policy = find("pipeline.api:load_policy")(NEWER / "policy_that_samples.safetensors")
    rows = np.zeros((100, 1))
    assert set(policy.act(rows)) == {0, 1} and len(set(policy.act(rows, sample=False))) == 1


def test_the_first_policy_with_a_window_and_the_first_round_open_whole():
    policy = find("pipeline.api:load_policy")(NEWER / "policy_with_window.safetensors")
    recorded = json.loads((NEWER / "policy_with_window.json").read_text())
    actions = [policy.act(row) for row in recorded["observations"]]
    np.testing.assert_allclose(actions, recorded["actions"], atol=1e-4)
    familiarity = policy.familiarity(recorded["observations"])
    np.testing.assert_allclose(familiarity, recorded["familiarity"], atol=1e-4)
    record = find("pipeline.core.files:read_record")(NEWER / "round.json")
    assert find("pipeline.evaluation.trials:judge")(record).delivered == record["delivered"]


def test_a_waiting_stage_run_reaches_mlflow(tmp_path, monkeypatch):
    monkeypatch.chdir(project := make_project(tmp_path))
    shutil.copy(
        NEWER / "stage_run.json", find("pipeline.project.layout:local_folder")("stage_runs")
    )
    find("pipeline.runtime.tracking.runs:send_stage_runs")()
    assert runs(project, "understudy-stages") == [("warmstart", "FINISHED")]
    assert query(project, "SELECT key, step, value FROM metrics") == [("warmstart/loss", 1, 0.5)]
