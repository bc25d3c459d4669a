"""What any release stored opens whole."""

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
from safetensors import safe_open
from safetensors.torch import load_file

from tests.compatibility.record import (
    RELEASES,
    VERSIONS,
    actions_of,
    observations_for,
    predictions_of,
    unchecked,
)
from tests.compatibility.tiny_runs import (
    LEARNERS,
    TINY,
    change,
    find,
    run_command,
    run_pipeline,
    stages,
)
from tests.export.runners import first_actions
from tests.projects import commit, make_project, query, runs, understudy

NEWER = RELEASES.parent / "newer_formats"
MODULES = {
    "dynamics_ensemble": "pipeline.dynamics.ensemble:Ensemble",
    "probabilistic_ensemble": "pipeline.dynamics.probabilistic:ProbabilisticEnsemble",
    "end_classifier": "pipeline.dynamics.termination:EndClassifier",
    "familiarity": "pipeline.nets.familiarity:Familiarity",
    "inverse_model": "pipeline.nets.inverse:InverseModel",
    "reward_model": "pipeline.rewards.reward_model:RewardModel",
    "gaussian_policy": "pipeline.nets.policy:GaussianPolicy",
    "categorical_policy": "pipeline.nets.policy:CategoricalPolicy",
    "tracking_policy": "pipeline.nets.tracking_policy:TrackingPolicy",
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


ARCHIVES = {
    x.name: x / "project.tar.xz" for folder in (RELEASES, VERSIONS) for x in folder.iterdir()
}
of_any_commit = pytest.mark.parametrize("stored", sorted(ARCHIVES), indirect=True)
of_releases = pytest.mark.parametrize(
    "stored", sorted(x.name for x in RELEASES.iterdir()), indirect=True
)


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    for name, path in ARCHIVES.items():
        with tarfile.open(path) as archive:
            archive.extractall(folder / name, filter="data")
    return folder


@pytest.fixture
def stored(unpacked, request):
    return unpacked / request.param


def header_of(path):
    with safe_open(path, "np") as file:
        return json.loads(file.metadata()["understudy"])


def test_the_files_cover_every_kind_and_every_released_version(unpacked):
    headers = list(map(header_of, unpacked.rglob("*.safetensors")))
    assert {x["kind"] for x in headers} == set(MODULES)
    for kind in ("gaussian_policy", "dynamics_ensemble"):
        assert {x["version"] for x in headers if x["kind"] == kind} >= {1, 2, 3, 4, 5}
    formats = set()
    for path in unpacked.rglob("*.h5"):
        with h5py.File(path) as file:
            formats.add(file.attrs["format"])
    assert formats == {*BATCHES, "understudy.episodes"}


@of_any_commit
def test_weights_open_whole(stored):
    for path in stored.rglob("*.safetensors"):
        loaded = find(MODULES[header_of(path)["kind"]]).load(path).state_dict()
        torch.testing.assert_close(dict(loaded), load_file(path), rtol=0, atol=0)


@of_any_commit
def test_policies_give_the_same_actions(stored):
    recorded = json.loads((stored / "actions.json").read_text())
    assert len(recorded) > 3
    for file, actions in recorded.items():
        np.testing.assert_allclose(actions_of(stored / file), actions, atol=1e-5, err_msg=file)


@pytest.mark.parametrize("stored", sorted(ARCHIVES.keys() - {"10abdd4"}), indirect=True)
def test_a_model_and_an_export_with_a_history_give_the_same_values(stored, monkeypatch):
    # The values were recorded on a CPU with bfloat16, and other CPUs would round less.
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": True})
    recorded = json.loads((stored / "predictions.json").read_text())
    np.testing.assert_allclose(predictions_of(stored / "table"), recorded, rtol=1e-5, atol=1e-4)
    path = stored / "table/data/models/policy.safetensors"
    exported = onnxruntime.InferenceSession(stored / "table/policy.onnx")
    is_guarded = len(exported.get_outputs()) > 2
    policy = find("pipeline:load_policy")(path) if is_guarded else unchecked(path)
    state = np.zeros((4, exported.get_inputs()[1].shape[1]), "f")
    origin = [5e4 * ("place" in name) for name in policy.observation_names]
    for rows in (observations_for(policy) + origin).astype(policy.observation_dtype):
        given = (rows - policy.observation_origin).astype("f") if is_guarded else rows
        actions, state, *_ = exported.run(None, {"observations": given, "state": state})
        np.testing.assert_allclose(actions, policy.act(rows), atol=1e-4)


@pytest.mark.filterwarnings("ignore:The (guard|safe action)")
@pytest.mark.parametrize("stored", sorted(ARCHIVES.keys() - {"10abdd4"}), indirect=True)
def test_a_policy_gets_the_guard_that_its_facts_allow(stored):
    policy = find("pipeline:load_policy")(stored / "table/data/models/policy.safetensors")
    usual = np.array([5e4 * ("place" in name) for name in policy.observation_names])
    policy.act([usual] * 3)
    assert np.isfinite(policy.act([usual, usual * np.nan, usual - 9999 * (usual > 0)])).all()
    assert policy.status[:, 0].tolist() == [0, 1, policy.training_range is not None]


@of_any_commit
def test_data_sets_open_whole(stored):
    for path in stored.rglob("*.h5"):
        with h5py.File(path) as file:
            kind = file.attrs["format"]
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


@of_any_commit
def test_records_open_whole(stored):
    read_record = find("pipeline.core.files:read_record")
    for path in [*stored.glob("**/data/**/*.json"), *stored.glob("reports/**/timings/*.json")]:
        assert {"version": 1, **read_record(path)} == json.loads(path.read_text())
    for path in stored.rglob("prepared/task.json"):
        found = json.loads(json.dumps(find("pipeline.core.task:Task").load(path).record()))
        assert found.items() >= read_record(path).items()
    for path in stored.rglob("prepared/statistics.json"):
        found = find("pipeline.core.statistics:Statistics").load(path).model_dump()
        assert found.items() >= read_record(path).items()


@of_releases
def test_answers_checkpoints_and_an_export_open_whole(stored):
    (path,) = stored.glob("more/answers/*.h5")
    queries = find("pipeline.datasets.store:read_batch")(path, find(BATCHES["understudy.queries"]))
    assert find("pipeline.runtime.labelling.answers:Answers")(path.parent, queries).given == [
        "left"
    ]
    state = find("pipeline.runtime.driver.snapshots:read_snapshot")(
        stored / "more/stage.checkpoint"
    )
    assert (state["step"], state["weights"].tolist()) == (7, [[0, 3], [1, 4], [2, 5]])
    policy = find("pipeline:load_policy")(stored / "data/models/policy.safetensors")
    exported, rows = (
        onnxruntime.InferenceSession(stored / "more/policy.onnx"),
        observations_for(policy)[0],
    )
    np.testing.assert_allclose(
        exported.run(None, {"observations": rows})[0], policy.act(rows), atol=1e-5
    )


def test_a_finished_project_still_exports_its_run_and_its_round_and_plans_trials(
    unpacked, tmp_path
):
    stored = unpacked / "f5af0e7"
    shutil.copytree(stored, project := make_project(tmp_path), dirs_exist_ok=True)
    commit(project)
    for folder, flags in (("data/models", ()), ("data/refine/1", ("--round", "1"))):
        understudy(project, "export", "new.onnx", "--allow-untrusted", *flags)
        policy = find("pipeline:load_policy")(stored / folder / "policy.safetensors")
        exported, rows = (
            onnxruntime.InferenceSession(project / "new.onnx"),
            observations_for(policy)[0],
        )
        np.testing.assert_allclose(first_actions(exported, rows), policy.act(rows), atol=1e-5)
        assert policy.verdict.level in exported.get_modelmeta().custom_metadata_map["understudy"]
    understudy(project, "trial", "plan")
    assert (project / "trials/round_1.onnx").exists()


@of_releases
def test_its_params_run_and_its_rows_show_beside_a_new_one(stored, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(project := make_project(tmp_path))
    shutil.copytree(stored / "shipped", project, dirs_exist_ok=True)
    shutil.copytree(stored / "mlruns", project / "mlruns")
    shutil.copy(stored / "mlflow.db", project)
    old_rows = runs(project, "understudy")
    change(Path("params.yaml"), TINY["main"] | {"seed": 1, "system": {"horizon": 50}})
    run_pipeline("dvc.yaml")
    for method, learners in LEARNERS.items():
        change(Path("stages", method, "params.yaml"), {"learners": learners})
        run_command(stages()[f"stages/{method}/dvc.yaml"]["validate"]["cmd"])
    rows = runs(project, "understudy")
    assert rows[:-1] == old_rows

    capsys.readouterr()
    understudy(project, "compare")
    page, (old, new) = Path("comparison.html").read_text(), (rows[0][0], rows[-1][0])
    assert "seed0" in old and "seed1" in new and f">{old}<" in page and f">{new}<" in page
    score = json.loads((stored / "reports/metrics.json").read_text())["score"]["milo"]
    shown = re.search(f">{old}</th><td>([-.\\d]+)<", page)[1]
    assert float(shown) == pytest.approx(score, 0.01) and "score.milo" in capsys.readouterr().out

    ((run_id,),) = query(project, f"SELECT run_uuid FROM runs WHERE name = '{old}'")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{project}/mlflow.db")
    policy = find("pipeline:load_policy")(stored / "data/models/policy.safetensors")
    model, rows = mlflow.pyfunc.load_model(f"runs:/{run_id}/policy"), observations_for(policy)[0]
    np.testing.assert_allclose(model.predict(rows)["actions"], policy.act(rows), atol=1e-5)


def test_the_first_verdict_and_evidence_open_whole():
    folder, read_record = NEWER, find("pipeline.core.files:read_record")
    written = read_record(folder / "policy.verdict.json")
    verdict = find("pipeline:load_policy")(folder / "policy.safetensors").verdict
    assert vars(verdict) | {"sha256": written["sha256"]} == written | {"checks": []}
    assert read_record(folder / "evidence.json")["delivered"] == verdict.delivered == "linear"


@pytest.mark.renders
def test_the_first_traces_are_drawn_whole(tmp_path):
    outputs = find("pipeline.project.layout:MAIN").under(tmp_path)
    outputs.reports.mkdir()
    traces = Path(shutil.copy(NEWER / "traces.json", outputs.reports))
    find("pipeline.report.run_charts:write_charts")(outputs)
    sections = find("pipeline.core.files:read_record")(traces).values()
    lines = sum(len(chart["lines"]) for charts in sections for chart in charts)
    drawn = "".join(x["svg"] for x in json.loads(outputs.charts.read_text())["model"])
    assert len(re.findall(r"clip-path.*stroke-width: (1\.3|3);", drawn)) == lines > 10


def test_the_first_ensemble_with_history_predicts_the_same():
    model = find(MODULES["dynamics_ensemble"]).load(NEWER / "ensemble_with_history.safetensors")
    recorded = load_file(NEWER / "ensemble_with_history.predictions")
    expected = recorded.pop("successors")
    torch.testing.assert_close(model.predict(**recorded)[0], expected)


def test_the_first_policy_and_task_with_centring_open_whole():
    policy = find("pipeline:load_policy")(NEWER / "policy_with_centring.safetensors")
    recorded = json.loads((NEWER / "policy_with_centring.json").read_text())
    np.testing.assert_allclose(policy.act(recorded["observations"]), recorded["actions"], atol=1e-4)
    task = find("pipeline.core.task:Task").load(NEWER / "task_with_centring.json")
    assert task.centring.origin[0] == 5_400_000
    assert [list(x) for x in task.training_range] == policy.training_range


def test_the_first_policy_that_samples_still_does():
    policy = find("pipeline:load_policy")(NEWER / "policy_that_samples.safetensors")
    rows = np.zeros((100, 1))
    assert set(policy.act(rows)) == {0, 1} and len(set(policy.act(rows, sample=False))) == 1


def test_the_first_policy_with_a_window_and_the_first_round_open_whole():
    policy = find("pipeline:load_policy")(NEWER / "policy_with_window.safetensors")
    recorded = json.loads((NEWER / "policy_with_window.json").read_text())
    actions = [policy.act(row) for row in recorded["observations"]]
    np.testing.assert_allclose(actions, recorded["actions"], atol=1e-4)
    familiarity = policy.familiarity(recorded["observations"])
    np.testing.assert_allclose(familiarity, recorded["familiarity"], atol=1e-4)
    record = find("pipeline.core.files:read_record")(NEWER / "round.json")
    assert find("pipeline.methods.refine.verdict:judge")(record).delivered == record["delivered"]


def test_waiting_stage_runs_reach_mlflow(unpacked, tmp_path, monkeypatch):
    monkeypatch.chdir(project := make_project(tmp_path))
    shutil.copytree(unpacked / "798704b/.resume", project / ".resume")
    waiting = [json.loads(x.read_text()) for x in project.glob(".resume/*/*.json")]
    records = {x["stage"]: x for x in waiting}
    find("pipeline.runtime.tracking.runs:send_stage_runs")()
    assert sorted(runs(project, "understudy-stages")) == [
        (x, "FINISHED") for x in ("collect", "ensemble", "prepare")
    ]
    written = {
        (prefix + key, step, value)
        for metrics, step, prefix, _ in records["ensemble"]["entries"]
        for key, value in metrics.items()
        if prefix
    }
    assert set() < written <= set(query(project, "SELECT key, step, value FROM metrics"))
