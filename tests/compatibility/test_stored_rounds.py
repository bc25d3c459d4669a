"""Rounds from before runs had records open whole. Release f5af0e7 made the stored project.

It ran one round on the pendulum with seed 0, and then rounds 2 and 3 with seed 1.
"""

import shutil
import tarfile
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import pipeline
from pipeline.core.files import read_record
from tests.projects import ROOT, digests, empty_store, understudy


@pytest.fixture
def project(tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).with_name("newer_formats") / "rounds.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    for file in ("dvc.yaml", "params.yaml", ".dvcignore"):
        shutil.copy(ROOT / file, tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_each_series_becomes_a_run_and_goes_on(project):
    names = {x: read_record(Path(f"data/trials/{x}/round.json"))["offline"] for x in (1, 2, 3)}
    weights = {x: load_file(f"data/refine/{x}/policy.safetensors") for x in names}
    kept = {x for end in ("h5", "html") for x in digests(project, f"[dr]*/**/*.{end}").values()}
    shutil.rmtree("data/refine/3")  # DVC's checkout does that, since its stage has gone.

    assert pipeline.load_run().name == names[3] != names[1]
    for old, number in ((1, 1), (2, 1), (3, 2)):
        result = pipeline.load_run(names[old], round=number)
        assert result.verdict and result.policy.trail.round == number
        result.policy.save("again.safetensors")
        torch.testing.assert_close(load_file("again.safetensors"), weights[old], rtol=0, atol=0)
    assert kept <= set(digests(project, "runs/**/*").values())
    assert sorted(x.name for x in project.glob("reports/refine/*")) == ["1", "2"]

    (project / "mlflow.db").write_bytes(empty_store())
    short = "refine.model_steps=2", "refine.iterations=1", "threads=1"
    understudy(project, "refine", "--run", names[1], "--rounds", "1", "--episodes", "1", *short)
    assert pipeline.load_run(names[1], round=2).metrics["refined"]["real_episodes"] == 2
    pipeline.load_run(round=2).refine(episodes=1, model_steps=2, iterations=1)
    assert pipeline.load_policy("data/refine/3/policy.safetensors").trail.run == names[3]


def test_a_workspace_that_mixes_two_runs_is_no_run(project):
    Path("data/prepared/task.json").write_text("{}")
    with pytest.raises(SystemExit, match="no latest run here"):
        understudy(project, "trial", "plan")
