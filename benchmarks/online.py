"""Run problems of benchmarks/online.yaml through the online pipeline's stages, and record them.

./run python -m benchmarks.online [PROBLEM...] [--seeds 0 1 2]
"""

import argparse
import os
from contextlib import chdir
from dataclasses import asdict
from pathlib import Path
from statistics import fmean, median
from typing import Any

from benchmarks import logged_preferences
from benchmarks.experts import demonstrations
from benchmarks.plan import BASE, RECORDS, Run
from benchmarks.run import lay_out, run_stages
from pipeline.core.files import read_json, read_record, write_record
from pipeline.core.verdict import Verdict
from pipeline.methods.milo.settings import STAGE_KEYS
from pipeline.methods.registry import methods
from pipeline.project import layout
from pipeline.project.curves import read_curves
from pipeline.project.validation import read_yaml
from pipeline.runtime.driver.process import run_command
from pipeline.runtime.driver.run import run_stage
from pipeline.runtime.params.resolver import read_files
from pipeline.runtime.params.settings import runs_of

ONLINE_PLAN = Path("benchmarks/online.yaml")
PREFERENCES_PLAN = Path("benchmarks/preferences.yaml")
_WINDOW, _EXPERT_SEED = 10, 100


def read_plan() -> dict[str, Any]:
    plan: dict[str, Any] = read_yaml(ONLINE_PLAN)
    return plan | {"problems": plan["problems"] | read_yaml(PREFERENCES_PLAN)["problems"]}


def record_of(name: str, seed: int) -> Path:
    return RECORDS / "online" / f"{name}-{seed}.json"


def measured_problems(plan: dict[str, Any]) -> dict[str, tuple[dict[str, Any], list[Any]]]:
    """Those with records, and the records of their seeds."""
    found = {}
    for name, problem in plan["problems"].items():
        paths = (record_of(name, seed) for seed in problem.get("seeds", plan["seeds"]))
        if records := [read_record(path) for path in paths if path.exists()]:
            found[name] = problem, records
    return found


def steps_to(target: float, curve: list[dict[str, float]]) -> float | None:
    """When training episodes, with their exploration, first averaged it over several reports."""
    reports = [row for row in curve if "return" in row]
    for end in range(_WINDOW, len(reports) + 1):
        if fmean(row["return"] for row in reports[end - _WINDOW : end]) >= target:
            return reports[end - 1]["step"]
    return None


def holds_from(target: float, curve: list[dict[str, float]]) -> float | None:
    """The first snapshot whose greedy return is at the target, as is every later one's."""
    snapshots = [row for row in curve if "real_return" in row]
    last_miss = max((row["step"] for row in snapshots if row["real_return"] < target), default=0)
    return next((row["step"] for row in snapshots if row["step"] > last_miss), None)


def measure(problem: dict[str, Any], collects: bool = False) -> dict[str, Any]:
    """In a project's root."""
    learner, method = problem["learner"], next(x for x in methods() if x.name in problem)
    outputs, given = method.outputs(learner), problem[method.name] | {"learners": [learner]}
    (run,) = runs_of(method, {**read_files(method), method.params_file: given})
    run.write_settings()
    if method.upstream:
        run_stages(list(method.upstream))
    for name, recipe in method.stages.items():
        if name != "collect" or collects or problem.get("then_milo"):
            run_stage(name, method.load(recipe), outputs=outputs)
    curve, record = read_curves(outputs)["train"], read_json(outputs.metrics)
    if verdict := Verdict.beside(outputs.policy):
        record = method.results(outputs).metrics | {"verdict": asdict(verdict)}
    if "regulator" in problem:
        record["score"] = logged_preferences.scores(problem["regulator"], outputs)
    if "threshold" in problem:
        record["steps_to_target"] = steps_to(problem["threshold"], curve)
    if "holds" in problem:
        record["holds_from"] = holds_from(problem["holds"], curve)
    record["seconds"] = read_record(outputs.timings / "train.json")["seconds"]
    if "frames_per_second" in curve[0]:
        record["frames_per_second"] = median(row["frames_per_second"] for row in curve)
    for key in ("reconstruction_loss", "next_reconstruction_loss"):
        if losses := [row[key] for row in curve if key in row]:
            record[key] = [losses[0], losses[-1]]
    if problem.get("then_milo"):
        record["grades"] = read_record(outputs.data_sets / "grades.json")
        run_stages(list(STAGE_KEYS))
        record["milo"] = {key: read_json(layout.METRICS)[key] for key in ("score", "return")}
    return dict(record)


def expert_file(problem: dict[str, Any]) -> Path:
    """A path, `scripted`, or the online problem whose best policy demonstrates."""
    task, expert, kwargs = problem["task"], problem["expert"], problem.get("kwargs", {})
    if isinstance(expert, str):
        return (demonstrations(task, kwargs) if expert == "scripted" else Path(expert)).resolve()
    run = Run(f"experts/{task}", BASE, _EXPERT_SEED, {"task": task, "seed": _EXPERT_SEED})
    with chdir(lay_out(run, "cpu")):
        if not (path := layout.online(expert["learner"]).data_sets / "expert.h5").exists():
            measure(expert, collects=True)
        return path.resolve()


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
        sets = layout.online(problem["learner"]).data_sets
        data = {"offline": str(sets / "medium-replay.h5"), "expert": str(sets / "expert.h5")}
        if not problem.get("then_milo"):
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
