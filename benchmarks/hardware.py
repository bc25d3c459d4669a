"""The model's error after 20 steps on a real double pendulum, beside predicting no change.

    ./run python -m benchmarks.hardware FOLDER [--seeds 0 1 2]

FOLDER holds DFKI's recordings (dfki-ric-underactuated-lab/double_pendulum, design C.1) in
excitation/ and sac_lqr/. A seed also draws the runs that are held out.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import pipeline as understudy
from benchmarks.tables import spread, table
from pipeline.runtime.driver.process import run_command

_COLUMNS = {"observations": ["pos_meas*", "vel_meas*"], "actions": "tau_con*"}
_STEPS, _WARM_UP, _HELD_OUT = 20, 6, 3
_PERIODS = 0.0303, 0.01  # The first is that of the expert which was also recorded there.


def measure(folder: Path, period: float, seed: int) -> dict[str, Any]:
    runs = sorted([*folder.glob("excitation/*"), *folder.glob("sac_lqr/*")])
    runs = [runs[x] for x in np.random.default_rng(seed).permutation(len(runs))]
    data = {"columns": _COLUMNS, "period": period}
    system = {"angles": "pos_meas*", "healthy": []}
    model = understudy.fit_model(
        logs=runs[_HELD_OUT:], seed=seed, threads=1, data=data, system=system
    )
    held, names = understudy.load_data(runs[:_HELD_OUT], _COLUMNS, period), model.observation_names
    rows = pd.DataFrame(np.c_[held.observations, held.actions], columns=names + model.action_names)
    length, misses = _WARM_UP + _STEPS, []
    for first, count in zip(held.starts, held.lengths, strict=True):
        for start in range(first, first + count - length, _STEPS):
            piece = rows[start : start + length]
            guesses = model.simulate(piece, _WARM_UP).iloc[-1], piece[names].iloc[_WARM_UP - 1]
            misses.append([x - piece[names].iloc[-1] for x in guesses])
    scaled = np.array(misses) / model.errors["Spread in the logs"].to_numpy()
    error, no_change = np.median(np.sqrt((scaled**2).mean(-1)), 0)
    return {"error": error, "no_change": no_change}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    args, rows = parser.parse_args(), []
    for period in _PERIODS:
        found = [measure(args.folder, period, seed) for seed in args.seeds]
        errors = (spread([x[key] for x in found], ".2f") for key in ("error", "no_change"))
        rows.append([f"{1000 * period:g} ms", *errors])
    print(table(["Period", "The model", "Predicting no change"], rows))


if __name__ == "__main__":
    run_command(main)
