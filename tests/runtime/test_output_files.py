"""No run removes a file that no stage wrote."""

import shutil
from pathlib import Path

import pytest
from dvc.repo import Repo

from pipeline.core.errors import UnderstudyError
from pipeline.methods.registry import methods
from pipeline.runtime.driver.dvc_files import outputs, stage_bodies
from pipeline.runtime.driver.output_files import only_listed_files, refuse_foreign_files
from tests.projects import ROOT, run_here

PIPELINES = {x.outputs().pipeline: x.learners or [""] for x in methods()}
PIPELINES[Path("stages/teachers/dvc.yaml")] = ["hopper"]


def touch(path):
    (path := Path(path)).parent.mkdir(parents=True, exist_ok=True)
    path.write_text("mine")
    return path


def deleted_folders(pipeline, item):
    for body in stage_bodies(pipeline).values():
        options = {
            k: x for out in body.get("outs", ()) if isinstance(out, dict) for k, x in out.items()
        }
        for path in outputs(body):
            if not Path(path).suffix and not options.get(path, {}).get("persist"):
                yield path.replace("${item}", item)


def test_a_users_file_in_any_output_folder_is_hidden_from_dvc_and_stops_the_run(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    for file in (*PIPELINES, ".dvcignore"):
        shutil.copy(ROOT / file, touch(file))
    with Repo.init(no_scm=True) as dvc:
        for pipeline, items in PIPELINES.items():
            folders = [(x, item) for item in items for x in deleted_folders(pipeline, item)]
            assert folders
            for folder, item in folders:
                for name in ("mine.h5", "mine.png", "mine.safetensors", "march/train.h5"):
                    file = touch(Path(folder, name))
                    assert dvc.dvcignore.is_ignored(dvc.fs, str(file.resolve())), file
                    with pytest.raises(UnderstudyError, match=f"^{file}: no stage wrote this"):
                        refuse_foreign_files(pipeline, [item])
                    file.unlink()
            refuse_foreign_files(pipeline)


def test_a_stage_fails_if_dvc_would_not_keep_its_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for file in ("dvc.yaml", ".dvcignore"):
        shutil.copy(ROOT / file, file)
    touch("reports/plots/earlier.png")
    with only_listed_files(Path("dvc.yaml")):
        touch("reports/plots/returns.png")
    match = "add the line !/reports/plots/new.png "
    with pytest.raises(UnderstudyError, match=match), only_listed_files(Path("dvc.yaml")):
        touch("reports/plots/new.png")


def test_a_run_refuses_data_that_it_would_write_over(tmp_path):
    for file in ("dvc.yaml", ".dvcignore"):
        shutil.copy(ROOT / file, tmp_path)
    for folder in ("pipeline", "stages"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    touch(tmp_path / (path := "data/collected/offline.h5"))
    (tmp_path / "params.yaml").write_text(
        f"{{task: null, data: {{offline: {path}, expert: {path}}}}}"
    )
    with pytest.raises(SystemExit, match=f"{path}.*: this run would replace that data"):
        run_here(tmp_path, "validate")
