"""Refine the benchmarks' offline runs in rounds of real trials, and rewrite their table.

    ./run python -m benchmarks.trials [PROBLEM...] [--seeds 0] [--baselines] [--jobs 2]

It starts from the run that `benchmarks.run` left in its folder, and makes that if there is none.
The baselines spend the same real steps on training again from scratch, and on GAIL.
"""

import argparse
import shutil
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

from matplotlib.figure import Figure

import pipeline as understudy
from benchmarks import run as offline
from benchmarks.plan import BASE, PLAN, RECORDS, Run, planned_runs
from benchmarks.systems import scorer_of
from benchmarks.tables import fill_in, spread, table
from pipeline.core.files import atomic_path, read_json, read_record, write_record
from pipeline.core.types import Transitions
from pipeline.datasets.store import read_batch
from pipeline.methods.refine import files
from pipeline.methods.refine.config import RefineConfig
from pipeline.methods.refine.recipe import refine_round
from pipeline.methods.refine.rounds import add_round, begin
from pipeline.methods.refine.simulated import simulated_trials
from pipeline.project import layout
from pipeline.project.console import say
from pipeline.project.validation import read_yaml
from pipeline.runtime.driver.process import run_command
from pipeline.runtime.driver.stage import Stage, usable_cores

PAGE, FIGURE = Path("docs/how-to/trials.md"), Path("docs/images/trials.png")
_PROBLEMS = ("walker2d", "reference_walker2d", "reference_hopper", "hopper", "halfcheetah", "ant")
_ROUNDS, _EPISODES = 4, 20  # The latter only score a policy.


def _record_file(run: Run, kind: str = "rounds") -> Path:
    return RECORDS / "trials" / f"{run.problem}-{run.seed}-{kind}.json"


def refine(run: Run) -> None:
    root, score = offline.folder_of(run), scorer_of(run.system, run.seed, offline.folder_of(run))
    for folder in (files.ROUNDS, files.GIVEN):
        shutil.rmtree(root / folder, ignore_errors=True)
    this, config = begin(root), RefineConfig()
    verdict = read_json(root / layout.METRICS)["verdict"]["level"]
    rounds = [
        {
            "real_episodes": 0,
            "real_steps": 0,
            "score": score(this.outputs.policy, _EPISODES),
            "verdict": verdict,
        }
    ]
    for _ in range(_ROUNDS):
        trials = simulated_trials(this, config.episodes, run.system)
        following = add_round(this, trials, {"refine": config.model_dump(), "threads": 1})
        assert following
        this, started = following, time.perf_counter()
        refine_round(Stage(files.STAGE, read_record(this.settings_file), None, this.outputs))
        found = read_json(this.outputs.metrics)
        rounds.append(
            {
                "seconds": round(time.perf_counter() - started),
                **{key: found["refined"][key] for key in ("real_episodes", "real_steps")},
                "score": score(this.outputs.policy, _EPISODES),
                "verdict": found["verdict"]["level"],
                "delivered": found["verdict"]["delivered"],
            }
        )
    write_record(_record_file(run), {"rounds": rounds})
    scores = " ".join(f"{x['score']:.2f}" for x in rounds)
    say(f"{run.name}: {scores}, {rounds[-1]['verdict']}")


def baselines(run: Run) -> None:
    """Both get the same 100 expert pairs. GAIL also gets a simulator, but no logs."""
    root = offline.folder_of(run)
    score, last = scorer_of(run.system, run.seed, root), files.numbered_rounds(root)[-1]
    trials = read_batch(last.trials, Transitions)
    steps = Transitions.concatenate(
        [*(read_batch(root / x, Transitions) for x in (layout.TRAIN, layout.HOLDOUT)), trials]
    )
    shared: dict[str, Any] = {"expert": root / layout.EXPERT, "seed": run.seed, "threads": 1}
    logs = {name: x.numpy() for name, x in steps.columns().items()}
    results = {
        "scratch": understudy.train(logs=logs, **shared),
        "gail": understudy.train(
            "gail",
            task=run.system,
            steps=len(trials),
            evaluation={"episodes": 1},
            **shared,
        ),
    }
    found = {}
    with TemporaryDirectory() as scratch:
        for name, result in results.items():
            result.policy.save(path := Path(scratch, f"{name}.safetensors"))
            found[name] = score(path, _EPISODES)
    write_record(_record_file(run, "baselines"), found)


def _recorded(problem: str, kind: str = "rounds") -> list[dict[str, Any]]:
    return [read_record(x) for x in sorted((RECORDS / "trials").glob(f"{problem}-*-{kind}.json"))]


def write_tables() -> None:
    titles, rows = read_yaml(PLAN)["problems"], []
    axes = (figure := Figure(figsize=(7, 3.4), layout="constrained")).add_subplot()
    for colour, problem in enumerate(x for x in _PROBLEMS if _recorded(x)):
        seeds, others = [x["rounds"] for x in _recorded(problem)], _recorded(problem, "baselines")
        rows.append(
            [
                titles[problem]["title"],
                *(spread([x[i]["score"] for x in seeds], ".2f") for i in (0, -1)),
                ", ".join(x[-1]["verdict"] for x in seeds),
                f"{fmean(x[-1]['real_steps'] for x in seeds):,.0f}",
                *(
                    ", ".join(f"{x[key]:z.2f}" for x in others) or "not measured"
                    for key in ("scratch", "gail")
                ),
            ]
        )
        episodes = [x["real_episodes"] for x in seeds[0]]
        means = [fmean(x[i]["score"] for x in seeds) for i in range(len(episodes))]
        axes.plot(episodes, means, f"C{colour}", label=titles[problem]["title"])
        for rounds in seeds:
            axes.plot(episodes, [x["score"] for x in rounds], f"C{colour}.", alpha=0.4)
        axes.set(xlabel="Real episodes", ylabel="Score of the delivered policy", xticks=episodes)
    header = [
        "Problem",
        "Offline",
        "After 20 real episodes",
        "Verdict",
        "Real steps",
        "From scratch",
        "GAIL",
    ]
    fill_in(PAGE, {"trials": table(header, rows)})
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right center")
    with atomic_path(FIGURE) as partial:
        figure.savefig(partial, format="png", dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("problems", nargs="*", help="With none, only the table is rewritten")
    parser.add_argument("--seeds", type=int, nargs="+")
    parser.add_argument("--baselines", action="store_true", help="of rounds that have been run")
    parser.add_argument("--jobs", type=int, default=usable_cores())
    args = parser.parse_args()
    runs = [
        x for name in args.problems for x in planned_runs(name, args.seeds) if x.variant == BASE
    ]
    for run in runs:
        offline.ensure_finished(run)
    with ProcessPoolExecutor(args.jobs, get_context("spawn")) as pool:
        list(pool.map(baselines if args.baselines else refine, sorted(runs, key=lambda x: x.seed)))
    write_tables()


if __name__ == "__main__":
    run_command(main)
