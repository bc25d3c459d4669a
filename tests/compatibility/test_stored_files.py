"""What any release stored opens whole."""

import json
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

from tests.compatibility.record import RELEASES, actions_of, observations_for
from tests.compatibility.tiny_runs import LEARNERS, TINY, change, find, run_command, stages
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
def stored(release, tmp_path_factory):
    with tarfile.open(release / "project.tar.xz") as archive:
        archive.extractall(folder := tmp_path_factory.mktemp("stored"), filter="data")
    return folder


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
    rows = observations_for(find("pipeline:load_policy")(stored / "data/models/policy.safetensors"))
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
    assert find("pipeline.runtime.labelling.answers:Answers")(path.parent, queries).given == [
        "left"
    ]
    state = find("pipeline.runtime.driver.snapshots:read_snapshot")(
        stored / "more/stage.checkpoint"
    )
    assert (state["step"], state["weights"].tolist()) == (7, [[0, 3], [1, 4], [2, 5]])


def test_its_params_run_and_its_rows_show_beside_new_ones(stored, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(project := make_project(tmp_path))
    shutil.copytree(stored / "shipped", project, dirs_exist_ok=True)
    shutil.copytree(stored / "mlruns", project / "mlruns")
    shutil.copy(stored / "mlflow.db", project)
    old_rows = runs(project, "understudy")
    change(Path("params.yaml"), TINY["main"] | {"seed": 1})
    for stage in stages()["dvc.yaml"].values():
        run_command(stage["cmd"])
    for method, learners in LEARNERS.items():
        change(Path("stages", method, "params.yaml"), TINY[method] | {"learners": learners[-1:]})
        # IMPALA's other stages need Ray, which takes as long as all the rest.
        listed = list(stages()[f"stages/{method}/dvc.yaml"].values())
        for stage in listed[: 1 if method == "impala" else None]:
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
    policy = find("pipeline:load_policy")(stored / "data/models/policy.safetensors")
    model, rows = mlflow.pyfunc.load_model(f"runs:/{run_id}/policy"), observations_for(policy)[0]
    np.testing.assert_allclose(model.predict(rows)["actions"], policy.act(rows), atol=1e-5)


def test_the_first_verdict_and_evidence_open_whole():
    folder, read_record = NEWER, find("pipeline.core.files:read_record")
    written = read_record(folder / "policy.verdict.json")
    verdict = find("pipeline:load_policy")(folder / "policy.safetensors").verdict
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
    assert find("pipeline.evaluation.trials:judge")(record).delivered == record["delivered"]


def test_a_waiting_stage_run_reaches_mlflow(tmp_path, monkeypatch):
    monkeypatch.chdir(project := make_project(tmp_path))
    shutil.copy(
        NEWER / "stage_run.json", find("pipeline.project.layout:local_folder")("stage_runs")
    )
    find("pipeline.runtime.tracking.runs:send_stage_runs")()
    assert runs(project, "understudy-stages") == [("warmstart", "FINISHED")]
    assert query(project, "SELECT key, step, value FROM metrics") == [("warmstart/loss", 1, 0.5)]
