"""Shadow mode on a real rig's logs, and its check for drift on other people's simulators.

    ./run python -m benchmarks.shadow rig FOLDER [--seeds 0 1 2]
    ./run python -m benchmarks.shadow drift SYSTEM... [--without-logs]

FOLDER holds Tiago Prata's recordings of a Temperature Control Lab (TiagoPrata/TCLabSP) in
open_loop/, pid/ and mpc/. A seed also chooses the PID run and the MPC run that are held out.
`drift` takes the runs that `python -m benchmarks.outside SYSTEM --seeds 0` has left.
"""

import argparse
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

import pipeline as understudy
from benchmarks.outside.__main__ import WORK, run_script
from benchmarks.tables import table
from pipeline.api.data import read
from pipeline.methods.common.prepared_task import load_task
from pipeline.methods.milo.imagination import Imagination
from pipeline.methods.refine.recordings import reading_config, trial_steps
from pipeline.offline.scoring import Scorer
from pipeline.runtime.driver.process import run_command
from pipeline.runtime.records.run import Run

_ERRORS = "mean_error_T1", "mean_error_T2"
TCLAB_COLUMNS = {
    "observations": ["T1", "T2", "SP1", "SP2"],
    "actions": ["Q1", "Q2"],
    "rename": {
        "y1y2[0]": "T1",
        "y1y2[1]": "T2",
        "open_loop": {"u1u2[0]": "Q1", "u1u2[1]": "Q2"},
        "pid": {"mv1": "Q1", "mv2": "Q2", "u1": "SP1", "u2": "SP2"},
        "mpc": {"mv1mv2[0]": "Q1", "mv1mv2[1]": "Q2", "u1": "SP1", "u2": "SP2"},
    },
}
_RIG: dict[str, Any] = {
    "data": {"columns": TCLAB_COLUMNS, "period": 10},
    "system": {"inputs": ["SP1", "SP2"], "action_low": 0, "action_high": 100},
    "goal": {"track": {"T1": "SP1", "T2": "SP2"}},
}
_RUNS, _TOGETHER, _WEAKER = 6, 2, 0.8


def _mean_error(found: Any, column: str) -> float:
    return fmean(found.rows[key][column] for key in _ERRORS)


def _without_feedback(folder: Path, path: Path) -> float:
    """The harder test, in which nothing corrects the model for the whole hour."""
    params = Run.open(folder).card.results.params
    world = Imagination.read(task := load_task(params, "cpu", folder), params, "cpu", folder)
    (steps,) = trial_steps(read(path, reading_config(params, task, {})), task)
    scorer = Scorer(world.problem, world.model, params["seed"])
    figures = scorer.measure(scorer.replay(steps, None))
    return fmean(figures[key].value() or 0 for key in _ERRORS)


def rig(folder: Path, seeds: list[int]) -> str:
    rows = []
    with TemporaryDirectory() as scratch:
        tests, pid, mpc = (sorted((folder / x).glob("*.mat")) for x in ("open_loop", "pid", "mpc"))
        for seed in seeds:
            held_out = {"PID": pid[seed % len(pid)], "MPC": mpc[seed % len(mpc)]}
            logs, shown = ([x for x in y if x not in held_out.values()] for y in (tests + pid, mpc))
            kept = Path(scratch, str(seed))
            result = understudy.train(
                logs=logs, expert=shown, seed=seed, output=kept, threads=1, **_RIG
            )
            for name, path in held_out.items():
                found = result.evaluate(path)
                real = _mean_error(found, "recorded")
                guesses = (
                    _mean_error(found, "replayed"),
                    _without_feedback(kept, path),
                )
                cells = [f"{real:.2f}", *(f"{x:.2f} ({x - real:+z.2f})" for x in guesses)]
                policy = f"{_mean_error(found, 'policy'):.2f}"
                rows.append([str(seed), name, *cells, policy, found.drift.level])
    replays = "Model's replay (miss)", "Without feedback (miss)"
    return table(["Seed", "Held out", "Measured", *replays, "Policy, predicted", "Drift"], rows)


def _recordings(system: str, result: understudy.Result, gain: float) -> list[Path]:
    """The files hold the policy's own commands, as a rig with a worn actuator would log them."""
    if not (folder := WORK / system / f"shadow-gain-{gain:g}").exists():
        result.policy.export_onnx(policy := WORK / system / "shadow.onnx")
        run_script(system, "record", policy, folder, "--runs", _RUNS, "--gain", gain)
    return sorted(folder.iterdir())


def _flagged(result: understudy.Result, files: list[Path]) -> str:
    found = [result.evaluate(files[x : x + _TOGETHER]).drift for x in range(0, _RUNS, _TOGETHER)]
    gains = sorted({x.gain for x in found if x.gain})
    count, span = sum(x.level == "drifted" for x in found), sorted({*gains[:1], *gains[-1:]})
    return f"{count} of {len(found)} (gain {' to '.join(f'{x:g}' for x in span)})"


def drift(systems: list[str], with_logs: bool) -> str:
    rows = []
    for system in systems:
        result, unseen = (
            understudy.load_run(WORK / system / "expert-0"),
            WORK / system / "shadow-logs",
        )
        if with_logs and not unseen.exists():
            run_script(system, "write", unseen, "--seed", 1)
        logs = _flagged(result, sorted(unseen.glob("logs/*"))) if with_logs else "not measured"
        own = (_flagged(result, _recordings(system, result, x)) for x in (1, _WEAKER))
        rows.append([f"`{system}`", logs, *own])
    return table(["System", "Unseen logs", "The policy", f"The policy at gain {_WEAKER}"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    commands = parser.add_subparsers(dest="command", required=True)
    real, simulated = commands.add_parser("rig"), commands.add_parser("drift")
    real.add_argument("folder", type=Path)
    real.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    simulated.add_argument("systems", nargs="+", metavar="SYSTEM")
    simulated.add_argument("--without-logs", action="store_true", help="if they are slow to make")
    args = parser.parse_args()
    is_rig = args.command == "rig"
    print(rig(args.folder, args.seeds) if is_rig else drift(args.systems, not args.without_logs))


if __name__ == "__main__":
    run_command(main)
