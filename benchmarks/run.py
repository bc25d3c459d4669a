"""Run problems of benchmarks/plan.yaml, record their real scores, and rewrite the tables.

    ./run python -m benchmarks.run [PROBLEM...] [--jobs 2] [--seeds 0] [--no-variants]

Learning sees only data: it has no simulator and no given termination rule. A run whose record
matches the code, params and data is skipped, and an interrupted one resumes.
"""

import argparse
import importlib
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from threading import Lock
from typing import Any

from benchmarks import tables
from benchmarks.machines import MACHINES
from benchmarks.plan import BASE, PLAN, Run, planned_runs
from benchmarks.regulators import REGULATORS
from benchmarks.systems import POSITIONS, SCORES, data_files, write_positions, write_regulator_data
from pipeline.core.errors import UnderstudyError
from pipeline.core.files import atomic_path, read_json, read_record, write_json, write_record
from pipeline.envs.config import PRESET_IDS
from pipeline.methods.milo.settings import STAGE_KEYS, adaptations
from pipeline.methods.registry import find_method
from pipeline.project import layout
from pipeline.project.console import say
from pipeline.project.digests import fingerprint, tree_digests
from pipeline.project.validation import overlay, read_yaml
from pipeline.runtime.driver.dvc_files import outputs, stage_bodies
from pipeline.runtime.driver.process import run_command, stop_with_dvc
from pipeline.runtime.driver.run import run_stage
from pipeline.runtime.driver.stage import usable_cores
from pipeline.runtime.params.resolver import read_files, resolve_params
from pipeline.runtime.params.settings import runs_of
from pipeline.runtime.params.source_digests import source_digest, stage_modules

WORK = Path("data/benchmarks/work")
_DATA = Path("data/given")
_LINKED = ("dvc.yaml", "pipeline", "stages", "data/teachers", "data/outside")


def outside_files(run: Run) -> list[str]:
    data = run.params.get("data", {})
    return [data[role] for role in ("offline", "expert") if data.get(role)]


def learning_params(run: Run) -> dict[str, Any]:
    made = {role: f"{_DATA / x.name}" for role, x in data_files(run.system).items()}
    return overlay({"data": made}, run.params) | {"task": None}


def _preset(run: Run) -> str:
    return "hopper" if run.system == POSITIONS else run.system


def identity(run: Run) -> str:
    """It changes with anything that could change the scores, the device aside."""
    params, files = resolve_params(given := learning_params(run), PLAN), outside_files(run)
    if missing := [file for file in files if not Path(file).exists()]:
        raise UnderstudyError(f"{missing[0]}: No such file. {tables.PAGE} says what it holds")
    modules = stage_modules(find_method()[0])
    used = [module for name in STAGE_KEYS for module in modules[name]]
    code = source_digest([*used, *stage_modules(find_method("seabo")[0])["train"]])
    makers = dict.fromkeys(REGULATORS, "regulators") | dict.fromkeys(MACHINES, "machines")
    maker = (
        f"benchmarks/{makers[run.system]}.py"
        if run.system in makers
        else layout.TEACHERS / _preset(run)
    )
    inputs = tree_digests(files or [str(maker)])
    return fingerprint(params.model_dump(), adaptations(params, given), code, inputs)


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


def run_seabo(updates: int) -> None:
    method, learner = find_method("seabo")
    given = {"learners": [learner], "iql": {"updates": updates}}
    (run,) = runs_of(method, {**read_files(method), method.params_file: given})
    run.write_settings()
    run_stage("train", method.load(method.stages["train"]), outputs=method.outputs(learner))


def lay_out(run: Run, device: str, threads: int = 1, folder: Path | None = None) -> Path:
    """A project that borrows this one's code, and has an MLflow store of its own."""
    folder = folder or folder_of(run)
    for place in _LINKED:
        _link(folder / place, Path(place))
    write_json(folder / layout.PARAMS, run.params | {"device": device, "threads": threads})
    return folder


def _link(place: Path, target: Path) -> None:
    with atomic_path(place) as partial:
        partial.symlink_to(target.resolve())


def execute(run: Run, folder: Path, names: list[str], then: str = "") -> None:
    own = {k: x for k, x in os.environ.items() if k not in ("DVC_ROOT", "MLFLOW_TRACKING_URI")}
    script = f"from benchmarks import run, systems; run.run_stages({names}); {then}"
    with (folder / "log").open("a") as log:
        environment = own | {"PYTHONPATH": os.pathsep.join(sys.path), "OMP_NUM_THREADS": "1"}
        command = [sys.executable, "-c", script]
        if subprocess.run(command, cwd=folder, env=environment, stdout=log, stderr=log).returncode:
            raise UnderstudyError(f"{run.name} failed; see {log.name}")


def make_data(run: Run) -> None:
    """Once for each system and seed."""
    if run.system in REGULATORS:
        write_regulator_data(run.system, run.seed, _data_folder(run))
    elif run.system in MACHINES:
        folders = (_data_folder(run) / x for x in data_files(run.system).values())
        MACHINES[run.system].write(run.seed, *folders)
    elif not outside_files(run):
        params = {"task": _preset(run), "seed": run.seed, "collect": run.params.get("collect", {})}
        folder = lay_out(replace(run, params=params), "cpu", folder=_data_folder(run))
        execute(run, folder, ["collect"])
        if run.system == POSITIONS:
            write_positions(folder)


def _data_folder(run: Run) -> Path:
    return WORK / run.system / f"data-{run.seed}"


def learn_and_score(run: Run, device: str) -> None:
    folder = lay_out(replace(run, params=learning_params(run)), device)
    _link(folder / _DATA, _data_folder(run) / layout.COLLECTED)
    plan = read_yaml(PLAN)
    is_default = run.variant == BASE and not plan["problems"][run.problem].get("tuned")
    has_seabo = is_default and run.system in PRESET_IDS and run.seed in plan["seabo"]["seeds"]
    seabo = f"run.run_seabo({plan['seabo']['updates']}); " if has_seabo else ""
    execute(
        run, folder, list(STAGE_KEYS), f"{seabo}systems.write_scores({run.system!r}, {run.seed})"
    )
    record(run, folder, device)


def ensure_finished(run: Run) -> None:
    """Make the run, unless its folder already holds it."""
    if not (folder_of(run) / layout.METRICS).exists():
        make_data(run)
        learn_and_score(run, "cpu")


def record(run: Run, folder: Path, device: str) -> None:
    found = read_json(folder / SCORES)
    if "seabo" in found["score"]:  # It changes with other code than MILO does.
        score = {"seabo": found["score"].pop("seabo")}
        write_record(replace(run, variant="seabo").record, {"score": score})
    content = {
        "identity": identity(run),
        "device": device,
        "pairs": read_record(folder / layout.DATA_SUMMARY)["expert_pairs"],
        **found,
    }
    write_record(run.record, content)
    say(f"{run.name}: {found['score']['milo']:.2f}, {found['verdict']['level']}")


def run_all(runs: list[Run], jobs: int, device: str) -> None:
    due = sorted((x for x in runs if not is_recorded(x)), key=lambda x: (x.variant != BASE, x.seed))
    locks = {_data_folder(run): Lock() for run in due}

    def work(run: Run) -> None:
        with locks[_data_folder(run)]:
            make_data(run)
        learn_and_score(run, device)

    pool = ThreadPoolExecutor(jobs)
    try:
        list(pool.map(work, due))
    finally:
        pool.shutdown(cancel_futures=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    problems = read_yaml(PLAN)["problems"]
    usual = [name for name, x in problems.items() if not x.get("extra")]
    parser.add_argument("problems", nargs="*", help=f"[default: {' '.join(usual)}]")
    parser.add_argument(
        "--jobs", type=int, default=usable_cores(), help="runs at once, a core each"
    )
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--seeds", type=int, nargs="+", help="instead of the plan's")
    parser.add_argument("--no-variants", action="store_true")
    args = parser.parse_args()
    if unknown := set(args.problems) - set(problems):
        parser.error(f"{PLAN} has no problem {min(unknown)}")
    stop_with_dvc()
    runs = [run for name in args.problems or usual for run in planned_runs(name, args.seeds)]
    wanted = [run for run in runs if run.variant == BASE or not args.no_variants]
    run_all(wanted, args.jobs, args.device)
    if not args.problems:
        tables.main()


if __name__ == "__main__":
    run_command(main)
