"""Measure the guard and the exports on other people's simulators, and rewrite their page.

    ./run python -m benchmarks.guard SYSTEM... [--runs FOLDER]

Each system is trained from its expert with seed 0, unless FOLDER/SYSTEM-expert-0 holds that run.
It needs gcc, clang and arm-none-eabi-gcc.
"""

import argparse
import json
import os
import subprocess
from pathlib import Path
from typing import Any

import numpy as np

import pipeline as understudy
from benchmarks import plan
from benchmarks.compiled import footprint, run, speeds
from benchmarks.fault_trials import FAULTS, Compiled
from benchmarks.outside import SCRIPTS, system_names
from benchmarks.outside.__main__ import current_commit, data_folder, run_script
from benchmarks.tables import fill_in, table
from pipeline.core.files import read_record, write_json, write_record
from pipeline.envs.config import SystemConfig
from pipeline.export.vectors import command_sizes
from pipeline.methods.common.prepared_task import load_task
from pipeline.methods.milo.imagination import read_problem, with_goal
from pipeline.methods.milo.setup.guard import limits_for
from pipeline.nets.stored_actors import read_actor
from pipeline.project import layout
from pipeline.runtime.driver.process import run_command
from pipeline.runtime.params.changes import parse_values

PAGE = Path("docs/explanation/benchmarks/deployment.md")
RECORDS, WORK = plan.RECORDS / "guard", Path("data/benchmarks/guard")
_CLEAN_STEPS, _WORN = 20_000, {"heaters": 0.8, "aircraft": 0.8, "swingup": 0.8}


def _train(system: str, folder: Path) -> None:
    facts, data = json.loads(run_script(system, "describe")), data_folder(system)
    settings = {key: value for key, (value,) in parse_values(facts["arguments"]).items()}
    settings |= {"threads": 1, "data": {"columns": facts["columns"]}}
    understudy.train(logs=data / "logs", expert=data / "expert", output=folder, **settings)


def _export(root: Path, folder: Path) -> tuple[understudy.TrainedPolicy, list[int]]:
    """Also returns the columns to break: those that it tracks, or else those that it watches.

    The guard is fitted anew, so that a change to it can be measured without training again.
    """
    params = read_record(root / layout.SETTINGS / "all.json")
    problem = with_goal(read_problem(load_task(params, "cpu", root), "cpu", root), params, root)
    recordings = [x for x in (problem.logs, problem.holdout, problem.runs_with_actions) if x]
    system = SystemConfig.model_validate(params["system"])
    limits = limits_for(problem.task, system, problem.goal, recordings).model_dump()
    for kind, guard in (("unguarded", {"safe_action": limits["safe_action"]}), ("guarded", limits)):
        (net := read_actor(layout.MAIN.under(root).policy)).config["guard"] = guard
        (policy := understudy.TrainedPolicy(net)).export(folder / kind / "policy.c")
        run("gcc -O2 -shared -fPIC policy.c -o policy.so -lm", folder / kind)
    policy.export(folder / "policy.onnx")
    unwatched = policy.description().unwatched
    watched = [i for i, x in enumerate(policy.observation_names) if x not in unwatched]
    return policy, [x for x in problem.aims.tracked if x in watched] or watched


def _largest_gap(policy: understudy.TrainedPolicy, folder: Path, facts: dict[str, Any]) -> float:
    """Between C and Python on the faulty episodes' readings, as a share of the commands' range."""
    gaps, size = [], policy.observation_size
    for fault in FAULTS:
        readings = np.load(folder / f"{fault}-{facts['columns'][0]}.npy")[:, :size]
        compiled = Compiled(folder / "guarded/policy.so", facts)
        policy.reset()
        gaps += [np.abs(policy.act(x) - compiled(x)) for x in readings]
    return float((np.array(gaps) / command_sizes(policy.description())).max())


def measure(system: str, runs: Path) -> dict[str, Any]:
    root, folder = runs / f"{system}-expert-0", (WORK / system).resolve()
    if not root.exists():
        _train(system, root)
    policy, columns = _export(root, folder)
    facts = {"memory": policy.memory, "actions": len(policy.action_names), "columns": columns}
    facts |= {"choices": policy.choices, "range": policy.training_range}
    write_json(folder / "facts.json", facts | {"gains": sorted({1.0, _WORN.get(system, 1.0)})})
    held_out = json.loads(run_script(system, "describe"))["held_out"]  # It installs the simulator.
    python = run(f"uv python find --script {system}.py", SCRIPTS).strip()
    command = [python, Path(__file__).with_name("fault_trials.py"), system, folder, _CLEAN_STEPS]
    variables = os.environ | {"PYTHONPATH": str(SCRIPTS), "PYTHONSAFEPATH": "1"}
    printed = subprocess.check_output(list(map(str, command)), text=True, env=variables)
    return {
        "held_out": held_out,
        **json.loads(printed.splitlines()[-1]),
        "gap": _largest_gap(policy, folder, facts),
        **footprint(folder / "guarded"),
        **speeds(policy, folder / "guarded", folder / "policy.onnx"),
    }


def _flagged(trials: list[dict[str, Any]]) -> str:
    return f"{sum(x['flagged'] is not None for x in trials)}/{len(trials)}"


def _faults(record: dict[str, Any]) -> list[str]:
    *sudden, slips, freezes = (record["faults"][x] for x in FAULTS)
    trials = [x for some in record["faults"].values() for x in some]
    guarded, unguarded = (sum(x[key] for x in trials) for key in ("left", "left_unguarded"))
    unflagged = sum(x["left"] and x["flagged"] is None for x in trials)
    counts = map(_flagged, ([x for some in sudden for x in some], slips, freezes))
    alarms = sum(x["alarms"] for x in record["clean"].values())
    return [str(alarms), *counts, f"{guarded} ({unguarded})", str(unflagged)]


def _code(record: dict[str, Any]) -> list[str]:
    sizes = (f"{record[x] / 1024:.1f}" for x in ("flash", "ram"))
    return [*sizes, f"{record['c_us']:.1f}", f"{record['onnx_us']:.0f}", f"{record['gap']:.0e}"]


def tables() -> dict[str, str]:
    found = {f"`{x.stem}`": read_record(x) for x in sorted(RECORDS.glob("*.json"))}
    faults = "False alarms", "Sudden faults", "Slips", "Freezes", "Left limits", "Unflagged"
    code = "Flash (KB)", "RAM (KB)", "C (µs)", "ONNX Runtime (µs)", "Gap to Python"
    return {
        "faults": table(["System", *faults], ([name, *_faults(x)] for name, x in found.items())),
        "c": table(["System", *code], ([name, *_code(x)] for name, x in found.items())),
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("systems", nargs="*", metavar="SYSTEM", help=" ".join(system_names()))
    parser.add_argument("--runs", type=Path, default=WORK / "runs")
    args = parser.parse_args()
    os.environ.update(OMP_NUM_THREADS="1", ORT_DISABLE_TELEMETRY="1")
    for system in args.systems:
        record = measure(system, args.runs) | {"commit": current_commit()}
        write_record(RECORDS / f"{system}.json", record)
    fill_in(PAGE, tables())


if __name__ == "__main__":
    run_command(main)
