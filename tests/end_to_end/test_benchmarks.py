"""The benchmark pipeline, on a tiny plan."""

import json
import multiprocessing.dummy
import shutil
import sys
from contextlib import chdir
from functools import cache

import numpy as np
import pytest

from benchmarks import run as runner
from benchmarks import scale, systems, tables
from benchmarks.machines import MACHINES
from benchmarks.plan import BASE, PLAN, planned_runs
from benchmarks.regulators import REGULATORS
from benchmarks.systems import POSITIONS, data_files, write_regulator_data
from pipeline import load_data
from pipeline.envs.tasks import TASKS
from pipeline.project.layout import TRAIN
from pipeline.project.validation import read_yaml
from pipeline.runtime.params.resolver import resolve_params
from tests.projects import ROOT, add_code, digests, empty_store, make_project


def test_every_planned_run_is_valid_and_has_a_stage(monkeypatch):
    monkeypatch.chdir(ROOT)
    for module in ("benchmarks.plan", "pipeline.runtime.params.resolver"):
        monkeypatch.setattr(f"{module}.read_yaml", cache(read_yaml))  # Else it is most of the time.
    problems = list(read_yaml(PLAN)["problems"])
    assert read_yaml(PLAN.with_name("dvc.yaml"))["stages"]["run"]["foreach"] == problems
    for run in (run for problem in problems for run in planned_runs(problem, [7])):
        assert resolve_params(runner.learning_params(run), PLAN).seed == 7
        assert runner.learning_params(run)["task"] is None
        assert run.system in TASKS.keys() | REGULATORS.keys() | {*MACHINES, POSITIONS}


def test_it_records_each_run_once_and_writes_the_tables(tmp_path, monkeypatch, capfd):
    project = add_code(make_project(tmp_path))
    shutil.copytree(
        ROOT / "benchmarks", project / "benchmarks", ignore=shutil.ignore_patterns("records")
    )
    for page in (tables.PAGE, tables.MACHINES_PAGE):
        (project / page).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / page, project / page)
    tiny = read_yaml(project / "params.yaml")
    del tiny["data"]["offline"], tiny["data"]["expert"]
    tiny["system"]["history"] = 0  # The tests' short probes could not tell.
    plan = {
        "seeds": [3],
        "variant_seeds": [3],
        "set": tiny,
        "seabo": {"seeds": [3], "updates": 2},
        "problems": {"pendulum": {"title": "Tiny"}},
        "variants": {
            "ablated": ["pendulum"],
            "ablations": {"few": {"title": "Few", "set": {"data": {"expert_samples": 10}}}},
        },
    }
    (project / PLAN).write_text(json.dumps(plan))
    for name in ("data", BASE, "few"):  # Each would take a second to make its own.
        (folder := project / runner.WORK / f"pendulum/{name}-3").mkdir(parents=True)
        (folder / "mlflow.db").write_bytes(empty_store())

    in_a_process = runner.execute

    def execute(run, folder, names, then=""):
        """Only the first call has a process of its own, which takes seconds to start."""
        if not any(project.glob(f"{runner.WORK}/**/log")):
            return in_a_process(run, folder, names)
        with chdir(folder):
            runner.run_stages(names)
            return exec(then, {"run": runner, "systems": systems})

    monkeypatch.chdir(project)
    monkeypatch.setattr(sys, "argv", ["benchmarks.run", "pendulum", "--jobs", "1"])
    monkeypatch.setattr(runner, "execute", execute)
    runner.main()
    assert "pendulum/few-3" in capfd.readouterr().err
    records = digests(project, "benchmarks/records/**/*")
    assert len(records) == 3

    monkeypatch.setattr(runner, "execute", lambda *_: pytest.fail("a recorded run was repeated"))
    capfd.readouterr()
    runner.main()
    assert capfd.readouterr() == ("", "")

    tables.main()
    page = (project / tables.PAGE).read_text()
    usual, few, seabo = (json.loads((project / x).read_text()) for x in sorted(records))
    before, after = (x["score"]["optimised"] for x in (usual, few))
    assert f"| Tiny | Few | {before:z.2f} | {after:z.2f} |" in page
    assert f" | `{usual['verdict']['level']}` | " in page
    assert f" | {seabo['score']['seabo']:z.2f} | " in page


def test_a_regulators_files_hold_its_episodes(tmp_path):
    write_regulator_data("few_logs", 0, tmp_path)
    logs = load_data(tmp_path / data_files("few_logs")["offline"])
    assert logs.lengths.tolist() == [200, 200]
    made = REGULATORS["few_logs"].data(0)[0]
    np.testing.assert_allclose(logs.observations[200:], made[1]["observations"], rtol=1e-6)


def test_the_scale_benchmark_prepares_its_files(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    monkeypatch.setattr(scale, "get_context", lambda _: multiprocessing.dummy)
    scale.lay_out(tmp_path)
    scale.prepare(tmp_path, "d4rl", 2000)
    assert (tmp_path / TRAIN).exists()
