"""The model's error after 20 steps on a real double pendulum, beside a linear model's.

    ./run python -m benchmarks.hardware FOLDER [--seeds 0 1 2]

FOLDER holds DFKI's recordings (dfki-ric-underactuated-lab/double_pendulum, design C.1) in
excitation/, sac_lqr/ and mcpilco/. A seed also draws the runs that are held out.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pipeline as understudy
from benchmarks.tables import spread, table
from pipeline.core.files import read_record
from pipeline.project import layout
from pipeline.runtime.driver.process import run_command

_COLUMNS = {"observations": ["pos_meas*", "vel_meas*"], "actions": "tau_con*"}
# No policy is scored, so little is spent on one.
_QUICK: dict[str, Any] = {
    "threads": 1,
    "ensemble": {"hidden": [64, 64, 64], "steps": 800},  # There are only a few thousand steps.
    "optimize": {"iterations": 1},
    "warmstart": {"steps": 1},
    "baselines": {name: {"steps": 1} for name in ("bc_expert", "bc_offline", "bc_both")},
}
# The expert's own period is 30 ms, so at shorter ones the mediocre controller stands in for it.
_CASES = [("mcpilco", None, None), ("mcpilco", None, 2), ("sac_lqr/experiment01", 0.01, None)]


def measure(folder: Path, shown: str, period: float | None, history: int | None, seed: int) -> Any:
    runs = [*folder.glob("excitation/*"), *folder.glob("sac_lqr/*")]
    with TemporaryDirectory() as scratch:
        result = understudy.train(
            logs=sorted(set(runs) - {folder / shown}),
            expert=folder / shown,
            seed=seed,
            output=scratch,
            data={"columns": _COLUMNS, "period": period, "holdout": 0.25},
            system={"angles": "pos_meas*", "history": history, "healthy": []},
            **_QUICK,
        )
        evidence = read_record(Path(scratch) / layout.EVIDENCE)
    return evidence["model"] | {"period": result.policy.period, "history": result.policy.history}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    args, rows = parser.parse_args(), []
    for shown, period, history in _CASES:
        found = [measure(args.folder, shown, period, history, seed) for seed in args.seeds]
        lengths = ", ".join(str(x["history"]) for x in found)
        rows.append(
            [
                f"{1000 * found[0]['period']:g} ms",
                f"{history}, given" if history else f"{lengths} by `auto`",
                *(
                    spread([x[key] for x in found], ".2f")
                    for key in ("error", "linear", "no_change")
                ),
            ]
        )
    print(table(["Period", "History", "The ensemble", "A linear model", "No change"], rows))


if __name__ == "__main__":
    run_command(main)
