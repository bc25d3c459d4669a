"""Whether the experiment that a run proposes gains more than other rows would.

    ./run python -m benchmarks.experiments [SYSTEM...] [--seed 0] [--full]

A policy is trained on poor logs. More rows are then recorded under the logged controller in three
ways: as before, with white noise that has the experiment's root mean square, and with the
experiment's offsets. Each gives a new policy and a new model.
"""

import argparse
import json
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Protocol

import numpy as np
import pandas as pd

import pipeline as understudy
from benchmarks.machines import Arm
from benchmarks.outside.__main__ import run_script
from benchmarks.regulators import REGULATORS, Array, Controller
from benchmarks.tables import table
from pipeline.project.console import say
from pipeline.runtime.driver.process import run_command
from pipeline.runtime.params.changes import parse_values

_AHEAD = 20  # The model's error is taken over so many steps of the expert's other runs.
# It takes twelve trainings. The models have the default size, and the policies a smaller budget.
_BRIEF: dict[str, Any] = {
    "optimize": {"iterations": 30, "checkpoint_every": 30},
    "baselines": {name: {"steps": 300} for name in ("bc_expert", "bc_offline", "bc_both")},
}


class System(Protocol):
    steps: int  # of a run
    runs: int  # in the logs
    tracked: str
    settings: dict[str, Any]

    def logs(self, seed: int, offsets: Array) -> list[pd.DataFrame]:
        """`offsets` is (runs, steps)."""

    def expert(self, seed: int) -> list[pd.DataFrame]: ...

    def score(self, policy: understudy.TrainedPolicy) -> float: ...


def _with_offsets(controller: Callable[..., Array], offsets: Array) -> Callable[..., Array]:
    """It plays all runs side by side, and is called once for each step."""
    steps = iter(offsets.T)
    return lambda *seen: (x := controller(*seen)) + next(steps).reshape(x.shape)


class NarrowLogs:
    """A hardening spring whose logs have a tenth of the expert's range."""

    plant, runs, tracked = REGULATORS["narrow_logs"], 100, "position"
    steps, _names = plant.steps, ["position", "speed", "target", "force"]
    settings: dict[str, Any] = {
        "data": {"columns": {"observations": _names[:-1], "actions": "force"}},
        "system": {"inputs": "target", "action_low": -10, "action_high": 10},
    }

    def _tables(
        self, controller: Controller, runs: int, seed: int, reach: float
    ) -> list[pd.DataFrame]:
        return [
            pd.DataFrame(x, columns=self._names)
            for x in self.plant.run(controller, runs, seed, reach)
        ]

    def logs(self, seed: int, offsets: Array) -> list[pd.DataFrame]:
        controller = _with_offsets(
            self.plant.poor_controller(np.random.default_rng([seed, 0])), offsets
        )
        return self._tables(controller, len(offsets), seed, self.plant.log_range)

    def expert(self, seed: int) -> list[pd.DataFrame]:
        return self._tables(self.plant.expert(), 5, seed, 1.0)

    def score(self, policy: understudy.TrainedPolicy) -> float:
        return self.plant.score(policy.act)


class TimidArm:
    """The arm of `benchmarks.machines`, under a controller too soft to lift it towards most
    targets, and with a tenth of the usual dither. It is trained from a goal, with no expert.
    """

    plant, runs, tracked = Arm(), 40, "angle [rad]"
    steps, _names = plant.steps, [*plant.readings, plant.command]
    settings: dict[str, Any] = {
        "data": {"columns": {"observations": _names[:-1], "actions": "torque"}},
        "system": {"inputs": "target", "action_low": -15, "action_high": 15},
        "goal": {"track": {"angle": "target"}},
    }

    def logs(self, seed: int, offsets: Array) -> list[pd.DataFrame]:
        draws = np.random.default_rng([seed, 0])

        def timid(_: Array, x: Array) -> Array:
            return np.asarray(x[:, 2] - x[:, 0] - x[:, 1] + draws.normal(0, 0.3, len(x)))

        runs = self.plant.run(_with_offsets(timid, offsets), len(offsets), seed)[0]
        return [pd.DataFrame(x, columns=self._names) for x in runs]

    def expert(self, seed: int) -> list[pd.DataFrame]:
        return [
            pd.DataFrame(x, columns=self._names)
            for x in self.plant.run(self.plant.expert(), 5, seed)[0]
        ]

    def score(self, policy: understudy.TrainedPolicy) -> float:
        return self.plant.score(policy.act)


class Glucose:
    """The insulin pump of `benchmarks.outside`, with ten days of logs instead of 139."""

    steps, runs, tracked = 144, 10, "glucose [mg/dL]"

    def __init__(self) -> None:
        facts = json.loads(run_script("glucose", "describe"))
        self.settings = {key: x for key, (x,) in parse_values(facts["arguments"]).items()}
        self.settings["data"] = {"columns": facts["columns"]}

    def _recorded(self, purpose: str, seed: int, offsets: Array) -> list[pd.DataFrame]:
        with TemporaryDirectory() as folder:
            np.save(file := Path(folder, "offsets.npy"), offsets[..., None])
            run_script("glucose", "excite", file, folder, "--seed", seed, "--purpose", purpose)
            return [pd.read_csv(x) for x in sorted(Path(folder).glob("*.csv"))]

    def logs(self, seed: int, offsets: Array) -> list[pd.DataFrame]:
        return self._recorded("logs", seed, offsets)

    def expert(self, seed: int) -> list[pd.DataFrame]:
        return self._recorded("expert", seed, np.zeros((3, self.steps)))

    def score(self, policy: understudy.TrainedPolicy) -> float:
        with TemporaryDirectory() as folder:
            policy.export_onnx(file := Path(folder, "policy.onnx"))
            return float(json.loads(run_script("glucose", "score", file))["score"])


SYSTEMS: dict[str, Callable[[], System]] = {
    "narrow_logs": NarrowLogs,
    "glucose": Glucose,
    "timid_arm": TimidArm,
}


def model_error(model: understudy.Model, runs: list[pd.DataFrame], column: str) -> float:
    length, misses = model.warm_up + _AHEAD, []
    for run in runs:
        for start in range(0, len(run) - length, _AHEAD):
            piece = run[start : start + length]
            misses.append((model.simulate(piece, model.warm_up)[column] - piece[column])[-_AHEAD:])
    return float(np.sqrt(np.mean(np.square(misses))))


def measure(system: System, seed: int, sizes: dict[str, Any]) -> list[str]:
    logs = system.logs(4 * seed + 1, np.zeros((system.runs, system.steps)))
    expert = None if "goal" in system.settings else system.expert(4 * seed + 2)
    unseen, cells = system.expert(4 * seed + 3), []

    def trained(more: list[pd.DataFrame]) -> understudy.Result:
        result = understudy.train(
            logs=logs + more, expert=expert, seed=seed, threads=1, **sizes, **system.settings
        )
        error = model_error(result.model, unseen, system.tracked)
        cells.append(f"{system.score(result.policy):z.2f} ({error:.2g})")
        say(f"Score and error: {cells[-1]}")
        return result

    first, runs = trained([]), max(10, system.runs // 5)
    experiment = first.model.experiment(first.policy, rows=runs * system.steps)
    say(str(experiment))
    offsets = experiment.offsets.to_numpy().reshape(runs, system.steps)
    noise = np.random.default_rng(seed).normal(0, np.sqrt(np.mean(offsets**2)), offsets.shape)
    for added in (0 * offsets, noise, offsets):
        trained(system.logs(4 * seed + 4, added))
    return [f"{sum(map(len, logs)):,} + {offsets.size:,}", *cells]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("systems", nargs="*", default=list(SYSTEMS), help=" ".join(SYSTEMS))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--full", action="store_true", help="train policies with the defaults")
    args = parser.parse_args()
    rows = [
        [f"`{x}`", *measure(SYSTEMS[x](), args.seed, {} if args.full else _BRIEF)]
        for x in args.systems
    ]
    header = ["System", "Rows", "Before", "More of the same", "White noise", "The experiment"]
    print(table(header, rows))


if __name__ == "__main__":
    run_command(main)
