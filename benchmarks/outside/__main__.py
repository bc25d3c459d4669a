"""Train with the defaults on other people's simulators, and record the scores in closed loop.

    ./run python -m benchmarks.outside SYSTEM... [--seeds 0 1 2] [--goal] [--gain 0.8]

Training sees only CSV files and facts about the machine. It takes one thread, so start a second
process to use a second core. `python -m benchmarks.outside.tables` rewrites the manual's table.
"""

import argparse
import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

from filelock import FileLock

import pipeline as understudy
from benchmarks.outside import RECORDS, SCRIPTS, system_names
from benchmarks.outside.calibration import needed_factors
from pipeline.core.errors import UnderstudyError
from pipeline.core.files import write_record
from pipeline.project.console import say
from pipeline.runtime.driver.process import run_command
from pipeline.runtime.git import git_output
from pipeline.runtime.params.changes import parse_values

WORK = Path("data/benchmarks/outside")
_LAUNCHER = ("uv", "run", "--quiet", "--script")
_USUAL_GAINS, _PLAYED = {"heaters": 0.8}, 16


def run_script(system: str, *arguments: object) -> str:
    """Returns the last line that it prints, since some simulators print a greeting."""
    command = [*_LAUNCHER, str(SCRIPTS / f"{system}.py"), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise UnderstudyError(f"{' '.join(command)} failed:\n{done.stderr}")
    return done.stdout.splitlines()[-1]


def data_folder(system: str) -> Path:
    """The data is written once, and every training seed gets the same."""
    folder = WORK / system
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if not (folder / "arguments.txt").exists():  # The script writes this file last.
            say(f"{system}: {run_script(system, 'write', folder, '--seed', 0)}")
    return folder


def cpu_seconds() -> float:
    """Of this process and its finished children."""
    return sum(os.times()[:4])


def current_commit() -> str:
    is_changed = git_output("status", "--porcelain", "--", "pipeline", "stages", str(SCRIPTS))
    return git_output("rev-parse", "--short", "HEAD") + ("-dirty" if is_changed else "")


def measure(
    system: str, facts: dict[str, Any], source: str, seed: int, gain: float | None
) -> dict[str, Any]:
    folder = data_folder(system)
    policy = folder / f"{source}-{seed}.onnx"
    settings = {key: value for key, (value,) in parse_values(facts["arguments"]).items()}
    settings[source] = {"track": facts["goal"]} if source == "goal" else folder / "expert"
    kept, real = folder / f"{source}-{seed}", folder / f"{source}-{seed}-played"
    shutil.rmtree(kept, ignore_errors=True)
    settings |= {"output": kept, "data": {"columns": facts["columns"]}}
    started = cpu_seconds()
    result = understudy.train(logs=folder / "logs", seed=seed, threads=1, **settings)
    result.policy.export_onnx(policy)
    seconds = cpu_seconds() - started
    assert result.verdict
    logs = sorted((folder / "logs").glob("*.csv"))[:_PLAYED]
    run_script(system, "record", policy, real, "--runs", len(logs))

    def scored(gain: float) -> dict[str, Any]:
        found = json.loads(run_script(system, "score", policy, "--gain", gain))
        return {key: found[key] for key in ("score", "failures")}

    return {
        "held_out": facts["held_out"],
        **scored(1.0),
        "gains": {} if gain is None else {f"{gain:g}": scored(gain)},
        "verdict": result.verdict.level,
        "delivered": result.verdict.delivered,
        "cpu_seconds": round(seconds, 1),
        "factors": needed_factors(kept, logs, sorted(real.glob("*.csv"))),
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    names = system_names()
    parser.add_argument("systems", nargs="+", choices=names, metavar="SYSTEM", help=" ".join(names))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--goal", action="store_true", help="from the stated goal, with no expert")
    parser.add_argument(
        "--gain", type=float, help="also score with the commands times this [heaters: 0.8]"
    )
    args = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    source, commit = "goal" if args.goal else "expert", current_commit()
    for system in args.systems:
        facts = json.loads(run_script(system, "describe"))
        if args.goal and not facts["goal"]:
            say(f"{system}: skipped, since it states no goal")
            continue
        gain = _USUAL_GAINS.get(system) if args.gain is None else args.gain
        for seed in args.seeds:
            record = measure(system, facts, source, seed, gain)
            record.update(seed=seed, commit=commit)
            write_record(RECORDS / system / f"{source}-{seed}.json", record)
            others = "".join(
                f" ({x['score']:z.2f} at gain {k})" for k, x in record["gains"].items()
            )
            say(
                f"{system}/{source}-{seed}: {record['score']:z.2f}{others}, "
                f"{record['failures']} failures, {record['verdict']}, {record['delivered']}, "
                f"{record['cpu_seconds']:.0f} CPU seconds"
            )


if __name__ == "__main__":
    run_command(main)
