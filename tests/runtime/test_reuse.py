"""What a second `understudy train` does not do again."""

import shutil
from pathlib import Path

import pytest

from pipeline.api.fitting import run_until
from pipeline.core.files import read_record, write_record
from pipeline.project import layout
from pipeline.project.digests import file_digest
from pipeline.project.validation import flatten
from pipeline.runtime.driver.dvc_files import stage_bodies
from pipeline.runtime.records.finishing import finish_again
from pipeline.runtime.records.index import find_run, last_name, mark_started
from pipeline.runtime.sweeps.single import _sees_only_the_copy
from tests.offline.plants import COLUMNS, LOGS, SYSTEM
from tests.projects import ROOT


def test_nothing_that_the_model_depends_on_changes_with_the_goal():
    given = flatten({"data": COLUMNS, "system": SYSTEM}) | {"data.offline": LOGS}
    given["system.history"] = 0
    goals = {"model_only": True}, {"goal.track": {"level": "level_target"}}
    bodies, found, guards = stage_bodies(ROOT / layout.PIPELINE), [], []
    needed = {*bodies["ensemble"]["deps"], *bodies["threshold"]["deps"]} - {str(layout.ENSEMBLE)}
    for goal in goals:
        with run_until("prepare", given | goal) as root:
            found.append({x: file_digest(root / x) for x in needed})
            guards.append(read_record(root / layout.TASK)["guard"])
    assert found[0] == found[1] and guards[0] != guards[1]


@pytest.mark.parametrize("lost", [None, layout.POLICY, "mlflow.db"])
def test_a_run_is_only_shown_again_while_all_that_it_made_is_there(
    finished, tmp_path, monkeypatch, lost
):
    monkeypatch.chdir(shutil.copytree(finished, tmp_path / "project", symlinks=True))
    monkeypatch.setattr(
        "pipeline.runtime.tracking.store_location.artifact_location",
        lambda name: (finished / "mlruns" / name).as_uri(),
    )
    write_record(layout.local_folder() / "last_row.json", {"place": ""})
    name = find_run().name
    mark_started()
    if lost:
        Path(lost).unlink()
    assert (finish_again(name), last_name()) == ((False, None) if lost else (True, name))


@pytest.mark.parametrize("own", ["deps: [/mnt/logs]", "always_changed: true, deps: []", "outs: []"])
def test_a_users_stage_that_may_read_anything_is_left_to_dvc(tmp_path, own):
    (pipeline := tmp_path / "dvc.yaml").write_text(f"stages: {{mine: {{cmd: a, {own}}}}}")
    shipped = [ROOT / layout.PIPELINE, ROOT / "stages/online/dvc.yaml"]
    assert _sees_only_the_copy(shipped) and not _sees_only_the_copy([*shipped, pipeline])
