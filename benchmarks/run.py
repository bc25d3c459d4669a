"""Run problems of benchmarks/plan.yaml through the main pipeline's stages, and record the scores.

    ./run python -m benchmarks.run PROBLEM... [--jobs 2] [--device cpu] [--seeds 0] [--no-variants]

A run whose record matches the code, params and data is skipped, and an interrupted one resumes.
"""

import argparse
import importlib
import os
import shutil
import subprocess
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from benchmarks.plan import BASE, PLAN, Run, planned_runs
from pipeline.core.errors import UnderstudyError
from pipeline.core.files import atomic_path, read_json, read_record, write_json, write_record
from pipeline.methods.milo.settings import STAGE_KEYS, adaptations
from pipeline.methods.registry import find_method
from pipeline.project import layout
from pipeline.project.console import say
from pipeline.project.digests import fingerprint, tree_digests
from pipeline.project.validation import read_yaml
from pipeline.runtime.driver.dvc_files import outputs, stage_bodies
from pipeline.runtime.driver.process import run_command, stop_with_dvc
from pipeline.runtime.driver.run import run_stage
from pipeline.runtime.driver.stage import usable_cores
from pipeline.runtime.params.resolver import resolve_params
from pipeline.runtime.params.source_digests import source_digest, stage_modules

WORK = Path("data/benchmarks/work")
# No variant changes these stages' settings or the offline data.
_SHARED = ("collect", "ensemble")
_LINKED = ("dvc.yaml", "pipeline", "stages", "data/teachers", "data/outside")


def identity(run: Run) -> str:
    """It changes with anything that could change the scores, the device aside."""
    params = resolve_params(run.params, PLAN)
    files = [x for x in (params.data.offline, params.data.expert) if isinstance(x, str)]
    if missing := [file for file in files if not Path(file).exists()]:
        raise UnderstudyError(f"{missing[0]}: No such file. docs/benchmarks.md says how to make it")
    modules = stage_modules(find_method()[0])
    code = source_digest([module for name in STAGE_KEYS for module in modules[name]])
    inputs = tree_digests(files or [f"{layout.TEACHERS}/{params.task}"])
    return fingerprint(params.model_dump(), adaptations(params, run.params), code, inputs)


def folder_of(run: Run, variant: str | None = None) -> Path:
    return WORK / run.problem / f"{variant or run.variant}-{run.seed}"


def is_recorded(run: Run) -> bool:
    return run.record.exists() and read_record(run.record)["identity"] == identity(run)


def run_stages(names: list[str]) -> None:
    """In this one process, since starting Python for each stage would take as long as some do."""
    importlib.import_module("stages.validate").main()
    for name in names:
        inputs, done = tree_digests(stage_bodies()[name]["deps"]), Path(f"done/{name}.json")
        if not done.exists() or read_json(done) != inputs:
            done.unlink(missing_ok=True)
            for output in outputs(stage_bodies()[name]):
                shutil.rmtree(output, ignore_errors=True)  # Files are simply replaced.
            run_stage(name, importlib.import_module(f"stages.{name}").main)
            write_json(done, inputs)


def lay_out(run: Run, device: str, threads: int = 1, folder: Path | None = None) -> Path:
    """A project that borrows this one's code, and has an MLflow store of its own."""
    folder, links = folder or folder_of(run), {Path(x): Path(x) for x in _LINKED}
    if run.variant != BASE:
        links |= {x: folder_of(run, BASE) / x for x in (layout.COLLECTED, layout.ENSEMBLE)}
    for place, target in links.items():
        with atomic_path(folder / place) as partial:
            partial.symlink_to(target.resolve())
    write_json(folder / layout.PARAMS, run.params | {"device": device, "threads": threads})
    return folder


def execute(run: Run, folder: Path, names: list[str]) -> None:
    own = {k: x for k, x in os.environ.items() if k not in ("DVC_ROOT", "MLFLOW_TRACKING_URI")}
    script = f"from benchmarks.run import run_stages; run_stages({names})"
    with (folder / "log").open("a") as log:
        environment = own | {"PYTHONPATH": os.pathsep.join(sys.path), "OMP_NUM_THREADS": "1"}
        command = [sys.executable, "-c", script]
        if subprocess.run(command, cwd=folder, env=environment, stdout=log, stderr=log).returncode:
            raise UnderstudyError(f"{run.name} failed; see {log.name}")


def record(run: Run, folder: Path, device: str) -> None:
    metrics = read_json(folder / layout.METRICS)
    content = {
        "identity": identity(run),
        "device": device,
        "pairs": read_record(folder / layout.DATA_SUMMARY)["expert_pairs"],
        "coverage_ratio": read_json(folder / layout.REPORTS / "coverage.json")["coverage"]["ratio"],
        **{key: metrics[key] for key in ("score", "return", "iteration")},
    }
    write_record(run.record, content)
    say(f"{run.name}: {metrics['score']['milo']:.2f}")


def run_all(runs: list[Run], jobs: int, device: str) -> None:
    due = [run for run in runs if not is_recorded(run)]
    needed = {(run.problem, run.seed) for run in due}
    bases = [run for run in runs if run.variant == BASE and (run.problem, run.seed) in needed]
    models: dict[tuple[str, int], Future[None]] = {}

    def model(run: Run) -> None:
        execute(run, lay_out(run, device), ["collect", "prepare", "ensemble"])

    def policy(run: Run) -> None:
        models[run.problem, run.seed].result()
        execute(run, folder := lay_out(run, device), [x for x in STAGE_KEYS if x not in _SHARED])
        record(run, folder, device)

    pool = ThreadPoolExecutor(jobs)
    try:
        models.update({(run.problem, run.seed): pool.submit(model, run) for run in bases})
        list(pool.map(policy, sorted(due, key=lambda run: run.variant != BASE)))
    finally:
        pool.shutdown(cancel_futures=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("problems", nargs="+", choices=list(read_yaml(PLAN)["problems"]))
    parser.add_argument(
        "--jobs", type=int, default=usable_cores(), help="runs at once, a core each"
    )
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--seeds", type=int, nargs="+", help="instead of the plan's")
    parser.add_argument("--no-variants", action="store_true")
    args = parser.parse_args()
    stop_with_dvc()
    runs = [run for name in args.problems for run in planned_runs(name, args.seeds)]
    wanted = [run for run in runs if run.variant == BASE or not args.no_variants]
    run_all(wanted, args.jobs, args.device)


if __name__ == "__main__":
    run_command(main)
