"""Stages that are stopped, starved of disk or fed a NaN, in this process."""

import gc
import itertools
import os
import resource
import shutil
import signal
import time
from contextlib import chdir, contextmanager

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.envs.simulator import Simulator
from pipeline.envs.tasks import TASKS
from pipeline.methods.teachers.config import TeacherConfig
from pipeline.methods.teachers.recipe import TeacherTraining
from pipeline.project import digests as digests_module
from pipeline.runtime.driver import stage as driver
from pipeline.runtime.driver.snapshots import read_snapshot, write_snapshot
from pipeline.runtime.tracking.stage_log import StageLog, mark_watched
from tests.projects import WEIGHTS, add_code, digests, query, run_here, runs, set_params, stage_runs


@pytest.fixture
def project(finished, tmp_path, monkeypatch):
    monkeypatch.setattr(driver, "CHECKPOINT_SECONDS", 0)
    return shutil.copytree(finished, tmp_path / "copy")


def interrupt(project, stage, after):
    """SIGTERM comes just before a checkpoint, so that some work is lost."""
    count = itertools.count()

    def write(*arguments):
        if next(count) == after:
            os.kill(os.getpid(), signal.SIGTERM)
            time.sleep(5)
        write_snapshot(*arguments)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit, match="130"):
        patch.setattr(driver, "write_snapshot", write)
        run_here(project, stage)
    return next(count)


def checkpoints_written(project, stage, monkeypatch):
    written = []
    monkeypatch.setattr(driver, "write_snapshot", lambda *x: written.append(write_snapshot(*x)))
    run_here(project, stage)
    return len(written)


@pytest.mark.parametrize(
    ("stage", "changes", "outputs", "after"),
    [
        ("collect", {}, "data/collected", 3),
        # Past a change of SOAP's basis, and between two reports.
        ("ensemble", {"ensemble.steps": 90}, "data/models/ensemble.safetensors", 43),
        ("warmstart", {}, "data/models/warmstart.safetensors", 7),
        ("optimize", {"monitor.every": 1, "optimize.inner_steps": 2}, "data/models/checkpoints", 3),
        ("baselines", {}, "data/models/baselines", 25),
        ("evaluate", {}, "reports/metrics.json", 4),
    ],
)
def test_a_resumed_stage_ends_with_the_same_files(
    project, monkeypatch, stage, changes, outputs, after
):
    def results():
        return {
            k: x
            for name in ("data/**/*", "reports/*.json", "reports/curves/*")
            for k, x in digests(project, name).items()
        }

    set_params(project, changes)
    run_here(project, "validate")
    whole, expected, earlier = (
        checkpoints_written(project, stage, monkeypatch),
        results(),
        runs(project, "understudy-stages"),
    )
    shutil.rmtree(project / ".resume/stages")
    interrupt(project, stage, after)
    assert stage_runs(project) == [*earlier, (stage, "KILLED")]
    # As DVC does before it runs a stage.
    shutil.rmtree(project / outputs) if (project / outputs).is_dir() else (
        project / outputs
    ).unlink()

    assert checkpoints_written(project, stage, monkeypatch) == whole - after
    assert results() == expected
    assert runs(project, "understudy-stages") == [*earlier, (stage, "FINISHED")]
    repeated = """SELECT key FROM metrics WHERE key LIKE '%/%'
        GROUP BY run_uuid, key, step HAVING count(*) > 1"""
    assert query(project, repeated) == []


def test_a_stopped_stage_shows_its_curve(project):
    interrupt(project, "optimize", 3)
    stage_runs(project)
    live = """SELECT step FROM metrics JOIN runs USING (run_uuid)
        WHERE status = 'KILLED' AND key = 'optimize/mmd'"""
    assert sorted(query(project, live)) == [(1,), (2,), (3,)]


def edit(path):
    path.write_bytes(path.read_bytes() + b"\n")


@pytest.mark.parametrize(
    ("change", "resumes"),
    [
        (lambda project: set_params(project, {"warmstart.log_std": -0.7}), False),
        (lambda project: edit(project / "data/prepared/statistics.json"), False),
        (lambda project: edit(project / "pipeline/nets/mlp.py"), False),
        (lambda project: edit(project / "pipeline/report/figures.py"), True),
    ],
    ids=["params", "data", "code", "unrelated code"],
)
def test_a_checkpoint_serves_only_the_same_params_data_and_code(project, capsys, change, resumes):
    run_here(add_code(project), "validate")
    interrupt(project, "warmstart", 5)
    change(project)
    run_here(project, "validate", "warmstart")
    assert ("resuming from a checkpoint" in capsys.readouterr().err) == resumes


@pytest.mark.parametrize(
    "damage", [lambda x: x[: len(x) // 2], lambda x: x[:-9] + bytes([x[-9] ^ 1]) + x[-8:]]
)
def test_a_corrupt_checkpoint_is_named_and_not_used(finished, project, capsys, damage):
    interrupt(project, "ensemble", 5)
    (path,) = project.glob(".resume/stages/ensemble-*/*.checkpoint")
    path.write_bytes(damage(path.read_bytes()))
    run_here(project, "ensemble")
    assert f"{path} is corrupt" in capsys.readouterr().err
    assert digests(project, WEIGHTS) == digests(finished, WEIGHTS)


@contextmanager
def room_for(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize(
    ("stage", "output", "named"),
    [
        ("prepare", "data/prepared/train.h5", "train.h5"),
        ("warmstart", "data/models/warmstart.safetensors", "checkpoint"),
    ],
)
def test_a_full_disk_is_said_and_leaves_no_half_file(
    finished, project, capsys, stage, output, named
):
    (project / output).unlink()
    with (
        pytest.raises(SystemExit, match=f"^Error: .*{named} cannot be written: the disk is full"),
        room_for(20_000),
    ):
        run_here(project, stage)
    assert not (project / output).exists() and not any(project.rglob("*.partial"))
    run_here(project, stage)
    assert digests(project, output) == digests(finished, output)


@pytest.mark.parametrize(
    ("stage", "changes", "message"),
    [
        (
            "ensemble",
            {"ensemble.learning_rate": 1e30},
            "ensemble: .*loss is .* step .*learning rate",
        ),
        (
            "optimize",
            {"optimize.npg.critic": {"learning_rate": 1e30}},
            "optimize: value_loss is .* at step 1",
        ),
    ],
)
def test_a_nan_loss_is_said_and_gives_no_weights(project, stage, changes, message):
    set_params(project, changes)
    (weights := project / f"data/models/{stage.replace('optimize', 'policy')}.safetensors").unlink()
    with pytest.raises(SystemExit, match=f"^Error: {message}"):
        run_here(project, "validate", stage)
    assert not weights.exists() and stage_runs(project)[-1] == (stage, "FAILED")


def test_the_run_of_a_stage_that_died_silently_is_closed(project, monkeypatch):
    monkeypatch.setattr("pipeline.runtime.tracking.stage_log.LIVE_AFTER_SECONDS", 0)
    with monkeypatch.context() as patch:
        patch.setattr(StageLog, "finish", lambda *_: None)
        interrupt(project, "warmstart", 1)
    assert runs(project, "understudy-stages")[-1] == ("warmstart", "RUNNING")
    run_here(project, "threshold")
    assert runs(project, "understudy-stages")[-2] == ("warmstart", "KILLED")


def test_training_on_the_real_simulator_resumes_exactly(tmp_path):
    task, config = TASKS["hopper"], TeacherConfig(iterations=4, envs=3, rollout_steps=15)

    def training():
        return TeacherTraining(task, Simulator(task, config.envs, 0), config, 0)

    whole, resumed = training(), training()
    for _ in range(2):
        next(whole)
    write_snapshot(tmp_path / "state", whole.capture())
    resumed.restore(read_snapshot(tmp_path / "state"))
    rest = list(whole)
    assert list(resumed) == rest and any("length" in metrics for metrics in rest)
    assert all(map(torch.equal, whole.policy.parameters(), resumed.policy.parameters()))


plain = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()
keys = st.integers() | st.sampled_from(["tensor", "items", "tree"])


@settings(max_examples=15)
@given(
    st.recursive(plain, lambda inner: st.lists(inner) | st.dictionaries(keys, inner), max_leaves=8),
    st.permutations(range(3)),
)
def test_a_snapshot_keeps_values_and_memory_layout(tmp_path, tree, axes):
    tensor = torch.arange(24.0).view(2, 3, 4).permute(axes)
    write_snapshot(tmp_path / "state", [tree, tensor])
    found_tree, found = read_snapshot(tmp_path / "state")
    assert found_tree == tree and torch.equal(found, tensor) and found.stride() == tensor.stride()


def test_writing_a_snapshot_leaves_no_copy_for_the_collector(tmp_path):
    def copies():
        return sum(type(x) is torch.Tensor and x.shape == (7, 11, 13) for x in gc.get_objects())

    weights = torch.zeros(7, 11, 13)
    gc.disable()
    try:
        write_snapshot(tmp_path / "state", {"weights": weights})
        assert copies() == 1
    finally:
        gc.enable()


def test_a_remembered_digest_notices_an_edit_that_keeps_size_and_date(tmp_path, monkeypatch):
    monkeypatch.setattr(digests_module, "_REMEMBER_FROM_BYTES", 1)
    monkeypatch.setattr(digests_module, "_SETTLED_SECONDS", -1)
    (path := tmp_path / "logs").write_text("one")
    (tmp_path / "dvc.yaml").touch()
    with chdir(tmp_path):
        before, stat = digests_module.file_digest(path), path.stat()
        assert any(tmp_path.glob(".resume/digests/*"))
        time.sleep(0.02)
        path.write_text("two")
        os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
        assert digests_module.file_digest(path) != before


def test_a_stage_logs_at_once_only_if_it_is_watched(project):
    def added():
        return runs(project, "understudy-stages")[len(before) :]

    before = runs(project, "understudy-stages")
    run_here(project, "warmstart")
    assert added() == []
    run_here(project, "report")
    assert added() == [("warmstart", "FINISHED")] and not any(project.glob(".resume/stage_runs/*"))

    interrupt(project, "ensemble", 5)
    assert len(added()) == 1
    with chdir(project):
        mark_watched()
    run_here(project, "ensemble", "warmstart")
    assert not any(project.glob(".resume/stage_runs/*"))
    assert added()[1:] == [("ensemble", "FINISHED"), ("warmstart", "FINISHED")]
    curves = """SELECT group_concat(step || ' ' || value) FROM metrics JOIN runs USING (run_uuid)
        WHERE name = 'warmstart' AND key = 'warmstart/train_loss' GROUP BY run_uuid"""
    assert len(found := query(project, curves)) == 3 and len(set(found)) == 1
