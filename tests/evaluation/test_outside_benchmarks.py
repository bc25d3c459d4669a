"""The harness, runner and tables of benchmarks/outside, on a system that needs no package."""

import json
import shutil
import sys
from types import SimpleNamespace

import onnx
import pytest

from benchmarks import outside
from benchmarks.outside import __main__ as runner
from benchmarks.outside import calibration, tables
from pipeline import load_data

# Its cost is the level before each step. The expert empties it at once, which ends the run.
TANK = """
import numpy as np
from harness import Step, System, main

class Tank:
    def __init__(self, purpose, index, rng):
        self.level = 1.0

    def observe(self):
        return np.array([self.level])

    def step(self, action):
        before, self.level = self.level, self.level - action[0]
        return Step(before, done=self.level == 0, failed=self.level < 0)

main(System(
    observations=["level [m]"], actions=["drain [m]"], period=1.0, episode=Tank, steps=3,
    expert=lambda: lambda seen: seen, logged=lambda rng: lambda seen: np.zeros(1), log_rows=6,
    arguments=["system.action_low=0"], flag_endings=True, held_out=True,
    goal={"level": {"target": 0, "tolerance": 0.1}},
))
"""
LIKE_THE_EXPERT = """
<ir_version: 8, opset_import: ["" : 17]>
policy (float[1, 1] observations) => (float[1, 1] actions) { actions = Identity(observations) }
"""


def test_it_writes_data_once_scores_each_seed_and_fills_in_the_tables(tmp_path, monkeypatch):
    shutil.copy(outside.SCRIPTS / "harness.py", tmp_path)
    (tmp_path / "tank.py").write_text(TANK)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    for module in (outside, runner):
        monkeypatch.setattr(module, "SCRIPTS", tmp_path)
    monkeypatch.setattr(runner, "_LAUNCHER", [sys.executable])
    calls, model = [], onnx.parser.parse_model(LIKE_THE_EXPERT)

    def train(**given):
        calls.append(given)
        return SimpleNamespace(
            policy=SimpleNamespace(export_onnx=lambda path: onnx.save(model, path)),
            verdict=SimpleNamespace(level="trusted", delivered="linear"),
        )

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["outside", "tank", *arguments])
        runner.main()

    monkeypatch.setattr(runner.understudy, "train", train)
    monkeypatch.setattr(runner, "needed_factors", lambda kept, logs, real: {"runs": len(real)})
    run("--seeds", "10", "2")
    folder = runner.WORK / "tank"
    shown = folder / "expert/run_0000.csv"
    assert shown.read_text().split("\n", 1)[1].split() == ["0,1,1,0", "1,0,1,1"]
    assert len(load_data(folder / "logs", calls[0]["data"]["columns"]).lengths) == 2
    shown.unlink()
    run("--seeds", "0", "--goal", "--gain", "0.5")
    assert not shown.exists()

    common = {"logs": folder / "logs", "threads": 1, "system.action_low": 0}
    common["data"] = {"columns": {"observations": ["level"], "actions": ["drain"]}}
    assert [x.pop("output").name for x in calls] == ["expert-10", "expert-2", "goal-0"]
    assert calls[0] == common | {"seed": 10, "expert": folder / "expert"}
    goal = {"track": {"level": {"target": 0, "tolerance": 0.1}}}
    assert calls[2] == common | {"seed": 0, "goal": goal}
    assert [x["seed"] for x in tables.recorded("expert")["tank"]] == [2, 10]
    record = json.loads((outside.RECORDS / "tank/goal-0.json").read_text())
    assert record["factors"] == {"runs": 2}
    assert record["gains"] == {"0.5": {"score": pytest.approx(0.625), "failures": 0}}

    tables.PAGE.parent.mkdir(parents=True)
    marks = (f"<!-- table: {name} -->\n<!-- end -->\n" for name in ("expert", "goal", "gains"))
    tables.PAGE.write_text("".join(marks))
    tables.README.write_text("<!-- table: overview -->\n<!-- end -->\n")
    tables.main()
    assert "| Tank | held out | 1.00 | 1.00 | a linear fit" in tables.README.read_text()
    page = tables.PAGE.read_text()
    assert "| `tank` | held out | 1.00 (1.00, 1.00) | 0, 0 | `trusted`, `trusted` |" in page
    assert "| `tank` | held out | 1.00 | 0 | `trusted` | `linear` |" in page
    assert "| `tank` | Goal | 0.5 | 0.62 | 0 |" in page


def test_a_systems_intervals_are_judged_by_the_factor_of_the_others():
    found = calibration.coverage({"calm": [1.0] * 10, "wild": [0.5] * 4 + [3.0] * 6})
    assert "| `calm` | 10 | 3.00 | 100% |" in found and "| `wild` | 10 | 1.00 | 40% |" in found
    assert "| All | 20 | 3.00 | 70% |" in found
