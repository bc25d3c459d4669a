"""Set each run's verdict beside its real score. Learning sees only data; scoring has the simulator.

    ./run python -m benchmarks.verdicts [PROBLEM...] [--seeds 0 1 2]

It rewrites the tables of docs/verdict.md. A run that has a record is skipped.
"""

import argparse
import itertools
from bisect import bisect
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, get_args

import torch

from benchmarks.plan import RECORDS
from benchmarks.regulators import REGULATORS
from benchmarks.tables import fill_in, table
from pipeline import load_policy, train
from pipeline.core.files import read_record, write_record
from pipeline.core.seeds import derive_seed
from pipeline.core.types import Step
from pipeline.core.verdict import Level
from pipeline.datasets.store import write_episodes
from pipeline.envs.play import RandomPolicy, play
from pipeline.envs.tasks import TASKS
from pipeline.evaluation.labels import POLICIES
from pipeline.evaluation.returns import Returns, score
from pipeline.methods.common.collection import expert_episodes, offline_episodes
from pipeline.nets.policy import read_policy
from pipeline.project import layout
from pipeline.runtime.driver.process import run_command
from pipeline.runtime.params.resolver import resolve_params

PAGE, FOLDER = Path("docs/verdict.md"), RECORDS / "verdicts"
# Regulators need far less than the defaults. The problem `tracker_full` keeps those.
SMALL: dict[str, Any] = {
    "ensemble": {"hidden": [64, 64], "steps": 600},
    "optimize": {"iterations": 60, "imagination": {"episodes": 256}},
    "baselines": {"bc_offline": {"steps": 1500}, "bc_both": {"steps": 1500}},
}
PROBLEMS = (*TASKS, "tracker_full", *REGULATORS)
Scorer = Callable[[Path], float]


def preset_problem(name: str, seed: int, folder: Path) -> tuple[dict[str, Any], Scorer]:
    task, teachers = TASKS[name], layout.TEACHERS / name
    steps = resolve_params({"task": name}, layout.PARAMS).collect.offline_steps
    logs = offline_episodes(task, teachers, steps, derive_seed(seed, "logs"), 1)
    shown = list(expert_episodes(task, teachers, 20, derive_seed(seed, "expert"), 1))
    for role, episodes in (("logs", list(logs)), ("expert", shown)):
        write_episodes(folder / f"{role}.h5", Step.concatenate(episodes), task.env_id)
    random = Returns.of(play(task, RandomPolicy(task), 20, seed, sampled=True)).mean

    def real_score(path: Path) -> float:
        returns = Returns.of(play(task, read_policy(path), 20, seed, sampled=False))
        return score(returns.mean, random, Returns.of(shown).mean) or 0.0

    return {role: folder / f"{role}.h5" for role in ("logs", "expert")}, real_score


def regulator_problem(name: str, seed: int) -> tuple[dict[str, Any], Scorer]:
    system = REGULATORS[name.removesuffix("_full")]
    logs, shown = system.data(seed)
    sizes = SMALL if name in REGULATORS else {}
    return {"logs": logs, "expert": shown, **sizes}, lambda x: system.score(load_policy(x).act)


def measure(name: str, seed: int) -> dict[str, Any]:
    with TemporaryDirectory() as scratch:
        folder, output = Path(scratch), Path(scratch, "run")
        arguments, real_score = (
            preset_problem(name, seed, folder) if name in TASKS else regulator_problem(name, seed)
        )
        verdict = train(seed=seed, threads=1, output=output, **arguments).verdict
        assert verdict
        paths = {x: layout.policy_path(x) for x in POLICIES}
        paths["optimised"] = layout.CHECKPOINTS / "selected.safetensors"
        return asdict(verdict) | {"score": {k: real_score(output / x) for k, x in paths.items()}}


def write_tables() -> None:
    found = {
        name: [read_record(x) for x in sorted(FOLDER.glob(f"{name}-*.json"))] for name in PROBLEMS
    }
    rows, counts = [], Counter[tuple[str, int]]()
    for name, records in ((name, records) for name, records in found.items() if records):
        scores = [x["score"] for x in records]
        columns = (
            [x["level"] for x in records],
            [f"`{x['delivered']}`" for x in records],
            [f"{x['milo']:z.2f}" for x in scores],
            [f"{x['optimised']:z.2f}" for x in scores],
            [f"{max(x[key] for key in POLICIES[1:]):z.2f}" for x in scores],
        )
        rows.append([f"`{name}`", *map(", ".join, columns)])
        counts.update((x["level"], bisect([0.5, 0.8, 0.9], x["score"]["milo"])) for x in records)
    bands = ["Under 0.5", "0.5 to 0.8", "0.8 to 0.9", "Over 0.9"]
    summary = ([f"`{x}`", *(str(counts[x, i]) for i in range(len(bands)))] for x in get_args(Level))
    header = ["Problem", "Verdict", "Delivered", "Its score", "Optimised policy", "Best cloning"]
    fill_in(PAGE, {"summary": table(["Verdict", *bands], summary), "runs": table(header, rows)})


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("problems", nargs="*", help=f"[default: {' '.join(PROBLEMS)}]")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    args = parser.parse_args()
    if unknown := set(args.problems) - set(PROBLEMS):
        parser.error(f"there is no problem {min(unknown)}")
    torch.set_num_threads(1)
    for seed, name in itertools.product(args.seeds, args.problems or PROBLEMS):
        if not (path := FOLDER / f"{name}-{seed}.json").exists():
            write_record(path, measure(name, seed))
    write_tables()


if __name__ == "__main__":
    run_command(main)
