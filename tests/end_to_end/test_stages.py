"""The real stage scripts, run in this process."""

import json
import logging
import shutil
import signal

import h5py
import pytest
import torch
from mlflow import MlflowClient

from pipeline.dynamics.ensemble import Ensemble
from pipeline.methods.milo.policy_gradient import Milo
from tests.marks import needs_gpu
from tests.projects import (
    EVERY_STAGE,
    LEARNING,
    WEIGHTS,
    digests,
    forbid_simulators,
    make_project,
    query,
    run_here,
    runs,
    set_params,
    stage_runs,
)


@pytest.fixture
def project(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "copy é %20")


@pytest.fixture
def live(monkeypatch):
    monkeypatch.setattr("pipeline.runtime.tracking.stage_log.LIVE_AFTER_SECONDS", 0)


def forget(project):
    for folder in ("data/models", "data/prepared"):
        shutil.rmtree(project / folder)


@pytest.mark.renders
def test_the_same_seed_gives_the_same_files_and_another_does_not(finished, tmp_path):
    again = make_project(tmp_path)
    run_here(again, *EVERY_STAGE)
    for pattern in ("data/**/*", "reports/*.json", "reports/curves/*", "reports/plots/*"):
        assert digests(again, pattern) == digests(finished, pattern)
    set_params(again, {"seed": 1})
    run_here(again, "validate", *LEARNING)
    assert set(digests(again, WEIGHTS).values()).isdisjoint(digests(finished, WEIGHTS).values())


def test_supplied_data_trains_the_same_with_no_reward_simulator_or_teacher_and_has_no_scores(
    finished, project, monkeypatch, capsys
):
    for role in ("offline", "expert"):
        shutil.move(project / f"data/collected/{role}.h5", project / f"my {role}.h5")
        with h5py.File(project / f"my {role}.h5", "r+") as file:
            del file["rewards"]
        set_params(project, {f"data.{role}": f"my {role}.h5"})
    forget(project)
    shutil.rmtree(project / "data/teachers")
    with monkeypatch.context() as patch:
        forbid_simulators(patch)
        run_here(project, "validate", "collect", *LEARNING)
        with pytest.raises(AssertionError, match="a simulator was used"):
            run_here(project, "evaluate")
    assert not list(project.glob("data/collected/*.h5"))
    assert digests(project, WEIGHTS) == digests(finished, WEIGHTS)
    run_here(project, "evaluate", "plot", "report")
    assert json.loads((project / "reports/metrics.json").read_text())["score"]["milo"] is None
    assert "set evaluate.expert_return" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"data.expert": "absent.npz"}, "data.expert: .*absent.npz: No such file"),
        ({"data.expert": ".dvcignore"}, ".dvcignore: 'observations' is missing"),
        ({"task": "hopper"}, "no teachers for hopper .* Give data.offline and data.expert a path"),
    ],
)
def test_bad_input_ends_in_one_message_before_training(project, changes, message):
    shutil.rmtree(project / "data/teachers/hopper", ignore_errors=True)
    set_params(project, changes)
    with pytest.raises(SystemExit, match=f"^Error: .*{message}"):
        run_here(project, "validate", "prepare")


def test_the_monitor_logs_real_returns_and_changes_nothing(finished, project):
    set_params(project, {"monitor.every": 2})
    run_here(project, "validate", "optimize", "plot")
    weights = digests(project, WEIGHTS)
    assert weights.pop("data/models/checkpoints/oracle.safetensors")
    assert weights == digests(finished, WEIGHTS)
    header = (project / "reports/curves/optimize.csv").read_text().split()[0].split(",")
    assert {"real_return", "real_sampled_length", "real_mmd", "task_reward"} <= set(header)
    assert sorted(path.stem for path in finished.glob("data/models/checkpoints/*")) == [
        "best_imagined",
        "iteration_000002",
        "iteration_000004",
        "selected",
    ]


def test_a_level_score_stops_the_run_early_with_its_schedules_finished(project, monkeypatch):
    progress, iterate = [], Milo._iterate
    monkeypatch.setattr(Milo, "_iterate", lambda x, p: progress.append(p) or iterate(x, p))
    monkeypatch.setattr("pipeline.methods.milo.recipe.selection_score", lambda *_: 0.99)
    selection = {"patience": 1, "rule": "last"}
    set_params(project, {"optimize.iterations": 40, "optimize.selection": selection})
    run_here(project, "validate", "optimize")
    assert progress == pytest.approx([0, 0.025, 0.05, 0.075, 0.1, 0.55])
    last = project / "data/models/checkpoints/iteration_000006.safetensors"
    assert (project / "data/models/policy.safetensors").read_bytes() == last.read_bytes()


def test_the_best_scored_checkpoint_is_delivered_and_the_oracle_only_reported(project, monkeypatch):
    scores = iter([0.2, 0.9, 0.1] * 2)
    monkeypatch.setattr("pipeline.methods.milo.recipe.selection_score", lambda *_: next(scores))
    set_params(project, {"optimize.iterations": 5, "warmstart.steps": 0})
    set_params(project, {"optimize.selection.rule": "imagined"})
    run_here(project, "validate", "warmstart", "optimize", "evaluate")
    metrics = json.loads((project / "reports/metrics.json").read_text())
    assert (metrics["iteration"]["milo"], metrics["iteration"]["milo_last"]) == (4, 5)
    returns = metrics["return"]
    assert returns["milo_oracle"] >= max(returns["milo"], returns["milo_last"])
    assert returns["milo"] != returns["milo_last"]

    set_params(project, {"optimize.selection": {"rule": "last"}})
    run_here(project, "validate", "optimize")
    last = project / "data/models/checkpoints/iteration_000005.safetensors"
    assert (project / "data/models/policy.safetensors").read_bytes() == last.read_bytes()


def test_held_out_members_change_no_checkpoint(finished, project):
    model = Ensemble.load(path := project / "data/models/ensemble.safetensors")
    model.held_out_net.biases[-1].data += 3
    model.save(path)
    run_here(project, "optimize")
    trained = "data/models/checkpoints/iteration_*"
    assert digests(project, trained) == digests(finished, trained)
    curve = "reports/curves/optimize.csv"
    assert digests(project, curve) != digests(finished, curve)


def test_the_original_preset_runs(project):
    set_params(project, {"preset": "original", "optimize.inner_steps": 2, "reward.input": "sas"})
    set_params(project, {"optimize.iterations": 2, "reward.features": 64})
    forget(project)
    run_here(project, "validate", *LEARNING)
    assert len((project / "reports/curves/optimize.csv").read_text().split()) == 1 + 2


@needs_gpu
def test_the_stages_run_on_a_gpu(project):
    set_params(project, {"device": "cuda", "monitor.every": 2})
    run_here(project, *EVERY_STAGE)
    assert len(runs(project, "understudy")) == 2


def test_scores_follow_from_returns(finished):
    metrics = json.loads((finished / "reports/metrics.json").read_text())
    returns = metrics["return"]
    names = {"milo", "bc_expert", "bc_offline", "bc_both", "offline", "expert", "random"}
    names |= {"milo_last", "milo_oracle"}
    assert set(returns) == set(metrics["score"]) == names
    for name in names:
        expected = (returns[name] - returns["random"]) / (returns["expert"] - returns["random"])
        assert metrics["score"][name] == pytest.approx(expected)
    assert metrics["sampled_return"]["milo"] != returns["milo"]


def test_the_row_holds_params_metrics_curves_and_plots(finished):
    client = MlflowClient(f"sqlite:///{finished}/mlflow.db")
    (row,) = client.search_runs([client.get_experiment_by_name("understudy").experiment_id])
    metrics = json.loads((finished / "reports/metrics.json").read_text())
    assert row.data.metrics["score.milo"] == metrics["score"]["milo"]
    assert row.data.params["optimize.npg.cloning_weight"] == "0.1"  # left at `auto`
    assert row.data.params["optimize.imagination.noise"] == "0.0"  # a pendulum cannot fall
    assert [m.step for m in client.get_metric_history(row.info.run_id, "optimize/mmd")] == [
        1,
        2,
        3,
        4,
    ]
    assert len(list(finished.glob(f"mlruns/understudy/{row.info.run_id}/artifacts/*.png"))) == 4
    stages = ["collect", *LEARNING, "evaluate"]
    seconds = [row.data.metrics[f"seconds.{name}"] for name in stages]
    assert min(seconds) > 0 and row.data.metrics["seconds.total"] == pytest.approx(sum(seconds))
    assert row.info.end_time - row.info.start_time == pytest.approx(1000 * sum(seconds), abs=1)
    assert row.data.tags["version.torch"] == torch.__version__
    (digest,) = digests(finished, "data/collected/expert.h5").values()
    assert row.data.tags["data.expert.sha256"] == digest
    assert runs(finished, "understudy-stages") == [(name, "FINISHED") for name in stages]


def test_a_moved_project_writes_nothing_to_its_old_place(finished, project, monkeypatch):
    before = digests(finished, "mlruns/**/*")
    monkeypatch.setenv("DVC_EXP_NAME", "it's `new`")
    run_here(project, "warmstart", "report", "report")
    assert [name for name, _ in runs(project, "understudy")][1:] == ["it's `new`"]
    assert digests(finished, "mlruns/**/*") == before
    assert all(
        project.as_uri() in uri for (uri,) in query(project, "SELECT artifact_uri FROM runs")
    )


def test_a_deleted_mlflow_experiment_comes_back(tmp_path, finished):
    project = shutil.copytree(finished, tmp_path / "copy")
    client = MlflowClient(f"sqlite:///{project}/mlflow.db")
    client.delete_experiment(client.get_experiment_by_name("understudy").experiment_id)
    run_here(project, "report")
    assert len(runs(project, "understudy")) == 1


def test_a_broken_store_warns_and_ends_no_stage(finished, project, live, capsys):
    (project / "mlflow.db").write_text("not a database" * 99)
    (project / "data/models/warmstart.safetensors").unlink()
    run_here(project, "warmstart", "report")
    assert digests(project, WEIGHTS) == digests(finished, WEIGHTS)
    printed = capsys.readouterr()
    assert "MLflow is not recording" in printed.err and "Cloning, both" in printed.out


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_stop_waits_for_the_write_to_the_store(project, live, monkeypatch, stop):
    write, written = MlflowClient.log_batch, []

    def stopped_write(client, run_id, metrics=(), **rest):
        if metrics:
            signal.raise_signal(stop)
        write(client, run_id, metrics, **rest)
        written.extend(metrics)

    monkeypatch.setattr(MlflowClient, "log_batch", stopped_write)
    with pytest.raises(SystemExit, match="130"):
        run_here(project, "warmstart")
    assert written and stage_runs(project)[-1] == ("warmstart", "KILLED")


def test_a_fault_of_the_database_prints_no_traceback(project, live, monkeypatch, capsys, caplog):
    query(project, "CREATE TRIGGER t BEFORE INSERT ON runs BEGIN DELETE FROM absent; END")
    monkeypatch.setattr(logging.getLogger("mlflow"), "propagate", True)
    run_here(project, "prepare")
    assert "MLflow is not recording" in capsys.readouterr().err
    assert "Traceback" not in caplog.text
