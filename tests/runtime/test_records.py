"""A finished run is one named record, and every command says which one it reads."""

import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import pipeline
from pipeline.core.errors import UnderstudyError
from pipeline.core.files import copy_file
from pipeline.core.trail import Trail
from pipeline.methods.spec import Results
from pipeline.project import layout
from pipeline.runtime.records.index import find_run
from pipeline.runtime.records.keeping import cached_file, keep
from pipeline.runtime.records.run import Card
from tests.export.runners import first_actions
from tests.manual import shrink, write_data
from tests.projects import (
    EVERY_STAGE,
    TINY,
    digests,
    leave_pictures_blank,
    query,
    run_here,
    run_online,
    runs,
    set_params,
    understudy,
)

ONE_ROUND = "refine", "--episodes", "1", "refine.model_steps=4", "refine.iterations=2"


def exported(project, *options):
    """The ONNX file's header, and its action for one observation."""
    understudy(project, "export", "out.onnx", "--allow-untrusted", *options)
    return read_onnx(project / "out.onnx")


def read_onnx(path):
    session = onnxruntime.InferenceSession(path)
    header = json.loads(session.get_modelmeta().custom_metadata_map["understudy"])
    rows = np.full((1, session.get_inputs()[0].shape[1]), 0.5, np.float32)
    return header, first_actions(session, rows).item()


@pytest.fixture(scope="module")
def history(finished, tmp_path_factory):
    """Two rounds on the pendulum, MILO with a round on other logs, and then SEABO."""
    project = Path(shutil.copytree(finished, tmp_path_factory.mktemp("records") / "project"))
    (first,) = (x.name for x in project.glob("runs/[!.]*"))
    write_data(project, None)
    for file in (*project.glob("logs/*"), project / "shown.csv"):
        file.write_text(file.read_text().replace("obs_", "obs_rig_"))
    with pytest.MonkeyPatch.context() as patch:
        leave_pictures_blank(patch)
        understudy(project, *ONE_ROUND, "--rounds", "2")
        sealed = digests(project, f"runs/{first}/**/*")
        patch.setattr("pipeline.dynamics.identification._PROBE_STEPS", 10)
        patch.setenv("DVC_EXP_NAME", "rig")
        set_params(project, {"task": None, "data.offline": "logs", "data.expert": "shown.csv"})
        run_here(project, *EVERY_STAGE)
        patch.delenv("DVC_EXP_NAME")
        understudy(project, *ONE_ROUND, "logs/first.csv")
        patch.setenv("DVC_EXP_NAME", "other")
        shrink(project)
        set_params(project, {"task": "pendulum", "data.offline": None, "data.expert": None})
        seabo = project / "stages/seabo/params.yaml"
        seabo.write_text(json.dumps(json.loads(seabo.read_text()) | {"learners": ["iql"]}))
        run_here(project, "validate", "collect", "prepare", "baselines")
        run_online(project, "iql", family="seabo")
    return project, first, sealed


def test_later_runs_change_no_record_and_a_repeated_one_adds_none(history):
    project, first, sealed = history
    run_online(project, "iql", "validate", "report", family="seabo")
    assert digests(project, f"runs/{first}/**/*") == sealed
    assert {x.name for x in project.glob("runs/[!.]*")} == {first, "rig", "other-seabo-iql"}
    assert {first, "rig", "other-seabo-iql"} < {name for name, _ in runs(project, "understudy")}


def test_export_takes_the_last_run_whatever_its_method(history, capsys):
    header, action = exported(project := history[0])
    assert header["trail"]["run"] == "other-seabo-iql" and "verdict" not in header
    assert capsys.readouterr().out.startswith("Run other-seabo-iql, ")
    seabo = pipeline.load_policy(project / "data/seabo/iql/policy.safetensors")
    assert action == pytest.approx(seabo.act([0.5] * 3).item(), abs=1e-5)
    assert exported(project, "--run", "other") == (header, action)
    with pytest.raises(SystemExit, match=r"rgi: no finished run .* did you mean rig"):
        exported(project, "--run", "rgi")


@pytest.mark.parametrize("words", ["export", "trial plan", "refine --rounds 1", "render"])
def test_nothing_falls_back_on_an_earlier_run(history, words):
    project = history[0]
    if words != "export":
        with pytest.raises(SystemExit, match="other-seabo-iql is a run of seabo"):
            understudy(project, *words.split())
    with pytest.raises(SystemExit, match=r"absent\.csv"):
        understudy(project, "train", "--logs", "absent.csv", "--expert", "shown.csv")
    try:
        with pytest.raises(SystemExit, match=r"has not finished.*--run other-seabo-iql"):
            understudy(project, *words.split())
    finally:
        run_online(project, "iql", "report", family="seabo")


def test_each_run_counts_its_own_rounds_and_their_rows_name_their_parents(history):
    project, first, _ = history
    for name, number in ((first, 1), (first, 2), ("rig", 1)):
        header, _ = exported(project, "--run", name, "--round", str(number))
        assert (header["trail"]["run"], header["trail"]["round"]) == (name, number)
        page = (project / f"runs/{name}/reports/refine/{number}/report.html").read_text()
        assert f"`round_{number}`" in " ".join(header["verdict"]["reasons"])
        assert f"round_{number}" in page and f"round_{number + 1}" not in page
        assert header["verdict"]["level"] in page
    with pytest.raises(SystemExit, match=r"rounds of rig are 1$"):
        exported(project, "--run", "rig", "--round", "2")
    parents = query(project, "SELECT value FROM tags WHERE key = 'understudy.parent'")
    assert {x for (x,) in parents} == {first, f"round-1-of-{first}", "rig"}
    assert not any(project.glob("data/refine/*"))  # The latest run has none.


def test_a_plan_has_one_runs_policy_and_columns(history, capsys):
    understudy(project := history[0], "trial", "plan", "--run", "rig", "--episodes", "1")
    printed = capsys.readouterr().out
    assert printed.startswith("Run rig, ") and "offline data: logs" in printed
    (file,) = project.glob("trials/*.onnx")
    # The workspace now holds SEABO's data, which is the pendulum's.
    assert "rig_" in printed and "rig_" not in (project / layout.TASK).read_text()
    trail = read_onnx(file)[0]["trail"]
    assert (trail["run"], trail["round"], trail["candidate"]) == ("rig", 1, file.stem)


def test_a_deployed_file_alone_leads_to_its_logs(history, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(project := history[0])
    result = pipeline.load_run("rig")
    assert pipeline.load_policy().trail == result.policy.trail
    result.policy.save(weights := tmp_path / "moved.safetensors")
    assert [*tmp_path.iterdir()] == [weights]
    assert pipeline.load_policy(weights).verdict == result.verdict is not None
    exported(project, "--run", "rig", "--round", "1")
    listed = {
        f"{hashlib.sha256(x.read_bytes()).hexdigest()}  {x}"
        for x in (*Path("logs").iterdir(), Path("shown.csv"))
    }
    for file in (weights, "out.onnx"):
        capsys.readouterr()
        understudy(project, "runs", str(file))
        printed = capsys.readouterr().out
        assert listed < set(printed.splitlines()) and "Verdict: " in printed
        assert ("# round 1" in printed) == (file == "out.onnx")
    with pytest.raises(UnderstudyError, match="round=1"):
        result.refine("logs")
    assert pipeline.load_run("rig", round=1).metrics["refined"]["real_episodes"]


def test_a_large_file_shares_its_space_with_the_cache_and_not_the_workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (file := Path("train.h5")).write_bytes(content := bytes(100_000))
    copy_file(file, cached := cached_file(hashlib.md5(content).hexdigest()))
    card = Card(trail=Trail(run="a", date=""), method="milo", results=Results({}, {}, ""))
    kept = keep(card, {file: file}).folder / file
    assert kept.samefile(cached)
    file.write_bytes(b"edited")
    shutil.rmtree(".dvc")
    assert kept.read_bytes() == content


def test_a_taken_name_is_never_given_to_other_results(finished, tmp_path, monkeypatch):
    monkeypatch.chdir(project := shutil.copytree(finished, tmp_path / "project"))
    monkeypatch.setenv("DVC_EXP_NAME", "nightly")
    monkeypatch.setattr("pipeline.runtime.records.finishing.track", lambda *_: "")
    for episodes in (TINY["evaluate.episodes"], 7):
        set_params(project, {"evaluate.episodes": episodes})
        run_here(project, "validate", "report")
    assert find_run().name == "nightly-2"
    assert find_run("nightly").card.results.params["evaluate"]["episodes"] != 7
    with pytest.raises(SystemExit, match="--name nightly: a finished run has it"):
        understudy(project, "train", "-n", "nightly")
    Path("runs/nightly/understudy.json").write_text('{"version": 1}')
    assert find_run("nightly-2").policy.exists()
