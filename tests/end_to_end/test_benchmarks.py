"""The benchmark pipeline, on a tiny plan."""

import json
import shutil
import sys

import pytest

from benchmarks import run as runner
from benchmarks import tables
from benchmarks.plan import PLAN, planned_runs
from pipeline.project.validation import read_yaml
from pipeline.runtime.params.resolver import resolve_params
from tests.projects import ROOT, command, digests, make_project


def test_every_planned_run_is_valid_and_has_a_stage(monkeypatch):
    monkeypatch.chdir(ROOT)
    problems = list(read_yaml(PLAN)["problems"])
    assert read_yaml(PLAN.with_name("dvc.yaml"))["stages"]["run"]["foreach"] == problems
    for run in (run for problem in problems for run in planned_runs(problem, [7])):
        assert resolve_params(run.params, PLAN).seed == 7


def test_it_records_each_run_once_and_writes_the_tables(tmp_path, monkeypatch, capfd):
    project = make_project(tmp_path)
    shutil.copytree(
        ROOT / "benchmarks", project / "benchmarks", ignore=shutil.ignore_patterns("records")
    )
    (project / "docs").mkdir()
    shutil.copy(ROOT / "docs/benchmarks.md", project / "docs")
    plan = {
        "seeds": [3],
        "set": {},
        "problems": {
            "pendulum": {"title": "Tiny", "target": 2, "set": read_yaml(project / "params.yaml")}
        },
        "variants": {
            "set": {},
            "pairs": {"problems": ["pendulum"], "counts": [10]},
            "ablated": "pendulum",
            "ablations": {},
        },
    }
    (project / PLAN).write_text(json.dumps(plan))
    run = ("benchmarks.run", "pendulum", "--jobs", "1")
    assert "pendulum/pairs10-3" in command(project, sys.executable, "-m", *run)
    records = digests(project, "benchmarks/records/**/*")
    assert len(records) == 2

    monkeypatch.chdir(project)
    monkeypatch.setattr(sys, "argv", list(run))
    monkeypatch.setattr(runner, "execute", lambda *_: pytest.fail("a recorded run was repeated"))
    capfd.readouterr()
    runner.main()
    assert capfd.readouterr() == ("", "")

    tables.main()
    page = (project / "docs/benchmarks.md").read_text()
    score = json.loads((project / max(records)).read_text())["score"]["milo"]
    assert "| Tiny | 2, missed |" in page and f"| Tiny | 10 | {score:z.2f} " in page
