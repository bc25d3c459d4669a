"""Free-run errors of the model on real data, beside a linear ARX fit and a physical model.

    ./run python -m benchmarks.identification [--tanks FILE] [--heaters FOLDER] [--seeds 0 1 2]

FILE is `dataBenchmark.csv` of Schoukens and Noël's cascaded tanks. FOLDER holds Tiago Prata's
recordings of a Temperature Control Lab (TiagoPrata/TCLabSP) in open_loop/, pid/ and mpc/.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import least_squares
from statsmodels.tsa.ardl import ARDL

import pipeline as understudy
from benchmarks.shadow import TCLAB_COLUMNS
from benchmarks.tables import spread, table
from pipeline.runtime.driver.process import run_command

_WARM_UP, _BAND, _PERIOD = 10, 0.9, 10
_SENSORS, _HEATERS = ["T1", "T2"], ["Q1", "Q2"]
FreeRun = Callable[[pd.DataFrame], Any]


class Case(NamedTuple):
    title: str
    fitted: list[pd.DataFrame]
    tested: list[pd.DataFrame]
    observations: list[str]
    actions: list[str]

    def errors(self, run: FreeRun) -> Any:
        """The root mean square error of each tested run and column, after the warm-up."""
        misses = ((x[self.observations] - run(x))[_WARM_UP:] for x in self.tested)
        return np.array([np.sqrt((x**2).mean()) for x in misses])


def _heaters(path: Path) -> pd.DataFrame:
    """Read a run as `fit` would, so that the other models get the same rows."""
    run = understudy.load_data(path, TCLAB_COLUMNS | {"observations": _SENSORS}, _PERIOD)
    return pd.DataFrame(
        np.c_[run.observations, run.actions], columns=_SENSORS + _HEATERS, dtype=float
    )


def cases(tanks: Path | None, heaters: Path | None) -> Iterator[Case]:
    if tanks:
        data = pd.read_csv(tanks)
        fitted, tested = (
            pd.DataFrame({"y": data[f"y{x}"], "u": data[f"u{x}"]}) for x in ("Est", "Val")
        )
        yield Case("Cascaded tanks [V]", [fitted], [tested], ["y"], ["u"])
    if heaters:
        steps, pid, mpc = (
            [_heaters(x) for x in sorted((heaters / name).glob("*.mat"))]
            for name in ("open_loop", "pid", "mpc")
        )
        names = _SENSORS, _HEATERS
        yield Case("Heaters, later runs [°C]", pid[:2] + mpc[:2], pid[2:] + mpc[2:], *names)
        yield Case("Heaters, another controller [°C]", steps + pid, mpc, *names)


def _arx(case: Case, lags: int) -> FreeRun:
    joined = pd.concat(case.fitted, ignore_index=True)
    # A row whose lags reach into another run gets its own regressor, and so counts for nothing.
    seams = np.cumsum([len(x) for x in case.fitted[:-1]], dtype=int)[:, None] + np.arange(lags)
    fixed = (np.arange(len(joined))[:, None] == seams.ravel()) * 1.0 if seams.size else None
    weights = [
        ARDL(joined[x], lags, joined[case.actions], lags, causal=True, fixed=fixed).fit().params
        for x in case.observations
    ]
    used = np.array(weights)[:, : 1 + lags * (1 + len(case.actions))]

    def run(recorded: pd.DataFrame) -> Any:
        y, u = (recorded[x].to_numpy(copy=True) for x in (case.observations, case.actions))
        for now in range(_WARM_UP, len(y)):
            past = now - 1 - np.arange(lags)
            for column, own in enumerate(used):
                y[now, column] = own @ [1, *y[past, column], *u[past].T.ravel()]
        return y

    return run


def arx(case: Case) -> FreeRun:
    """From statsmodels, with the order whose free run is best on the fitted data."""
    runs = [_arx(case, lags) for lags in range(1, _WARM_UP + 1)]
    return min(runs, key=lambda x: case._replace(tested=case.fitted).errors(x).mean())


def physical(case: Case) -> FreeRun:
    """Two heaters that exchange, convect and radiate heat, each with a lagging sensor."""

    def outputs(values: Any, recorded: pd.DataFrame) -> Any:
        power, loss, lag, (exchange, radiation, room) = np.split(values, [2, 4, 6])
        rows = [heaters := recorded[case.observations].to_numpy()[0]]
        for command in recorded[case.actions].to_numpy()[:-1]:
            flow = power * command - loss * (heaters - room) - exchange * (heaters - heaters[::-1])
            rows.append(rows[-1] + lag * (heaters - rows[-1]))
            heaters = (
                heaters + flow - radiation * 1e-10 * ((heaters + 273) ** 4 - (room + 273) ** 4)
            )
        return np.array(rows)

    def misses(values: Any) -> Any:
        return np.vstack([outputs(values, x) - x[case.observations] for x in case.fitted]).ravel()

    guess = [0.06, 0.04, 0.04, 0.04, 0.5, 0.5, 0.02, 1, 21]
    found = least_squares(misses, guess, x_scale="jac", ftol=1e-4).x
    return lambda recorded: outputs(found, recorded)


def ours(case: Case, seed: int) -> tuple[Any, float, float]:
    """Its errors, the share of the readings inside its band, and the fit's CPU seconds."""
    started, columns = time.process_time(), {"observations": case[3], "actions": case[4]}
    model = understudy.fit_model(logs=case.fitted, seed=seed, threads=1, data={"columns": columns})
    seconds, inside = time.process_time() - started, []

    def run(recorded: pd.DataFrame) -> Any:
        found = model.simulate(recorded, _WARM_UP, _BAND)
        for name in case.observations:
            inside.extend(
                recorded[name].between(found[f"{name} low"], found[f"{name} high"])[_WARM_UP:]
            )
        return found[case.observations]

    return case.errors(run), float(np.mean(inside)), seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tanks", type=Path)
    parser.add_argument("--heaters", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    args, rows = parser.parse_args(), []
    for case in cases(args.tanks, args.heaters):
        errors, inside, seconds = zip(*(ours(case, seed) for seed in args.seeds), strict=True)
        others = [arx, *([physical] if case.observations == _SENSORS else [])]
        peers = [f"{case.errors(fit(case)).mean():.2f}" for fit in others]
        rows.append(
            [
                case.title,
                spread([x.mean() for x in errors], ".2f"),
                f"{np.max(errors):.2f}",
                *[*peers, "-"][:2],
                spread(inside, ".0%"),
                f"{np.mean(seconds):.0f}",
            ]
        )
    header = ["Data", "Understudy", "Its worst run", "ARX", "Physical model"]
    print(table([*header, "Readings in the 90% band", "CPU seconds"], rows))


if __name__ == "__main__":
    run_command(main)
