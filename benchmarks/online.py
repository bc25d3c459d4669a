"""Run problems of benchmarks/online.yaml through the online pipeline's stages, and record them.

./run python -m benchmarks.online [PROBLEM...] [--seeds 0 1 2]
"""

import argparse
import os
from contextlib import chdir
from dataclasses import asdict
from pathlib import Path
from typing import Any

from benchmarks import logged_preferences
from benchmarks.experts import demonstrations
from benchmarks.plan import BASE, RECORDS, Run
from benchmarks.run import lay_out, run_stages
from pipeline.core.files import read_json, read_record, write_record
from pipeline.core.verdict import Verdict
from pipeline.methods.registry import methods
from pipeline.project.validation import read_yaml
from pipeline.runtime.driver.process import run_command
from pipeline.runtime.driver.run import run_stage
from pipeline.runtime.params.resolver import read_files
from pipeline.runtime.params.settings import runs_of

ONLINE_PLAN = Path("benchmarks/online.yaml")
PREFERENCES_PLAN = Path("benchmarks/preferences.yaml")


def read_plan() -> dict[str, Any]:
    plan: dict[str, Any] = read_yaml(ONLINE_PLAN)
    return plan | {"problems": plan["problems"] | read_yaml(PREFERENCES_PLAN)["problems"]}


def record_of(name: str, seed: int) -> Path:
    return RECORDS / "online" / f"{name}-{seed}.json"


def measure(problem: dict[str, Any]) -> dict[str, Any]:
    """In a project's root."""
    learner, method = problem["learner"], next(x for x in methods() if x.name in problem)
    outputs, given = method.outputs(learner), problem[method.name] | {"learners": [learner]}
    (run,) = runs_of(method, {**read_files(method), method.params_file: given})
    run.write_settings()
    if method.upstream:
        run_stages(list(method.upstream))
    for name, recipe in method.stages.items():
        if name != "collect":
            run_stage(name, method.load(recipe), outputs=outputs)
    record = read_json(outputs.metrics)
    if verdict := Verdict.beside(outputs.policy):
        record = method.results(outputs).metrics | {"verdict": asdict(verdict)}
    if "regulator" in problem:
        record["score"] = logged_preferences.scores(problem["regulator"], outputs)
    record["seconds"] = read_record(outputs.timings / "train.json")["seconds"]
    return dict(record)


def expert_file(problem: dict[str, Any]) -> Path:
    """The problem's `expert` is a path, or `scripted`."""
    task, expert, kwargs = problem["task"], problem["expert"], problem.get("kwargs", {})
    return (demonstrations(task, kwargs) if expert == "scripted" else Path(expert)).resolve()


def main() -> None:
    plan = read_plan()
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    usual = [name for name, x in plan["problems"].items() if not x.get("only_by_name")]
    parser.add_argument("problems", nargs="*", help=f"[default: {' '.join(usual)}]")
    parser.add_argument("--seeds", type=int, nargs="+", help="[default: the plan's]")
    args = parser.parse_args()
    if unknown := set(args.problems) - set(plan["problems"]):
        parser.error(f"{ONLINE_PLAN} and {PREFERENCES_PLAN} have no problem {min(unknown)}")
    for variable in ("DVC_ROOT", "MLFLOW_TRACKING_URI"):  # Each run has a store of its own.
        os.environ.pop(variable, None)
    for name in args.problems or usual:
        problem = plan["problems"][name]
        data = {"expert": str(expert_file(problem))} if "expert" in problem else {}
        data |= {role: str(Path(x).resolve()) for role, x in problem.get("data", {}).items()}
        if "regulator" in problem:
            data = dict.fromkeys(("offline", "expert"), str(logged_preferences.LOGS))
        for seed in args.seeds or problem.get("seeds", plan["seeds"]):
            params = {"task": problem.get("task"), "seed": seed, "data": data}
            params["system"] = {"kwargs": problem.get("kwargs", {})}
            with chdir(lay_out(Run(f"online/{name}", BASE, seed, params), "cpu")):
                if "regulator" in problem:
                    logged_preferences.write_logs(problem["regulator"], seed)
                record = measure(problem)
            write_record(record_of(name, seed), record)


if __name__ == "__main__":
    run_command(main)
