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

import matio  # type: ignore[import-untyped]
import numpy as np
import pandas as pd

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

_TEMPERATURES, _TARGETS = ["T1 [C]", "T2 [C]"], ["T1_target [C]", "T2_target [C]"]
_HEATERS, _ERRORS = ["Q1 [%]", "Q2 [%]"], ("mean_error_T1", "mean_error_T2")
_RIG: dict[str, Any] = {
    "data": {
        "columns": {"observations": _TEMPERATURES + _TARGETS, "actions": _HEATERS},
        "period": 10,
    },
    "system": {"inputs": _TARGETS, "action_low": 0, "action_high": 100},
    "goal": {"track": {"T1": "T1_target", "T2": "T2_target"}},
}
_RUNS, _TOGETHER, _WEAKER = 6, 2, 0.8


def _as_csv(source: Path, target: Path) -> None:
    """Runs in open loop have no set-points, so they get those of a PID run, over and over."""

    def held(path: Path, names: list[str], times: Any) -> Any:
        columns = []
        for series in (
            x.properties for x in matio.load_from_mat(path, variable_names=names).values()
        ):
            clock, values = series["TimeInfo"].properties, series["Data_"]
            own = clock["Time_"].ravel()
            if not len(own):
                own = clock["Start_"].item() + clock["Increment_"].item() * np.arange(len(values))
            columns.append(values[np.searchsorted(own, times, "right") - 1, :2])
        return np.hstack(columns)

    first = sorted((source / "pid").glob("*.mat"))[0]
    for folder, commands in {
        "open_loop": ["u1u2"],
        "pid": ["mv1", "mv2"],
        "mpc": ["mv1mv2"],
    }.items():
        (target / folder).mkdir()
        times = np.arange(0, 7800 if folder == "open_loop" else 3830, 0.25)
        for path in sorted((source / folder).glob("*.mat")):
            targets = held(first if folder == "open_loop" else path, ["u1", "u2"], times % 3830)
            rows = np.column_stack(
                [times, held(path, ["y1y2"], times), targets, held(path, commands, times)]
            )
            names = ["time [s]", *_TEMPERATURES, *_TARGETS, *_HEATERS]
            pd.DataFrame(rows, columns=names).to_csv(
                target / folder / f"{path.stem}.csv", index=False
            )


def _mean_error(found: Any, column: str) -> float:
    return fmean(found.rows[key][column] for key in _ERRORS)


def _without_feedback(folder: Path, path: Path) -> float:
    """The harder test, in which nothing corrects the model for the whole hour."""
    params = Run.open(folder).card.results.params
    world = Imagination.read(task := load_task(params, "cpu", folder), params, "cpu", folder)
    (steps,) = trial_steps(read(path, reading_config(params, task, {})), task)
    scorer = Scorer(world.problem, world.model, params["seed"])
    figures = scorer.measure(scorer.replay(steps, lambda states, own: (0 * states[:, :1], own)))
    return fmean(figures[key].value() or 0 for key in _ERRORS)


def rig(folder: Path, seeds: list[int]) -> str:
    rows = []
    with TemporaryDirectory() as scratch:
        _as_csv(folder, Path(scratch))
        tests, pid, mpc = (sorted(Path(scratch, x).iterdir()) for x in ("open_loop", "pid", "mpc"))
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
