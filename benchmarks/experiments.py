"""Whether the experiment that a run proposes gains more than other rows would.

    ./run python -m benchmarks.experiments [SYSTEM...] [--seeds 0 1 2]

A model of poor logs proposes an experiment, of the default size. More rows are then recorded under
the logged controller in three ways: as before, with white noise of that size, and with the
experiment's offsets. Each trains a policy with the defaults. Without a system, it prints the table.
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
from benchmarks import plan
from benchmarks.machines import Arm, Controller, Draws, Machine, Oven
from benchmarks.outside.__main__ import run_script
from benchmarks.regulators import REGULATORS, Array
from benchmarks.tables import spread, table
from pipeline.api.experiment import USUAL_SIZE
from pipeline.core.files import read_record, write_record
from pipeline.runtime.driver.process import run_command
from pipeline.runtime.params.changes import parse_values

_RECORDS = plan.RECORDS / "experiments"
_WAYS = {"more": "More of the same", "noise": "White noise", "experiment": "The experiment"}


class System(Protocol):
    steps: int  # of a run
    runs: tuple[int, int]  # in the logs, and recorded later
    settings: dict[str, Any]

    def logs(self, seed: int, offsets: Array) -> list[pd.DataFrame]:
        """`offsets` is (runs, steps)."""

    def score(self, policy: understudy.TrainedPolicy) -> float:
        """It is 0 for the logged controller, and 1 for an expert."""


def _with_offsets(controller: Callable[..., Array], offsets: Array) -> Callable[..., Array]:
    """It plays all runs side by side, and is called once for each step."""
    steps = iter(offsets.T)
    return lambda *seen: (x := controller(*seen)) + next(steps).reshape(x.shape)


class NarrowLogs:
    """A hardening spring that was only ever moved by 0.1, and is now to be held at 0.8."""

    plant, runs, target = REGULATORS["narrow_logs"], (100, 20), 0.8
    steps = plant.steps
    settings: dict[str, Any] = {
        "data": {"columns": {"observations": ["position", "speed"], "actions": "force"}},
        "system": {"action_low": -10, "action_high": 10},
        "goal": {"track": {"position": target}},
    }

    def logs(self, seed: int, offsets: Array) -> list[pd.DataFrame]:
        controller = self.plant.poor_controller(np.random.default_rng([seed, 0]))
        controller = _with_offsets(controller, offsets)
        runs = self.plant.run(controller, len(offsets), seed, self.plant.log_range)
        return [pd.DataFrame(x[:, [0, 1, 3]], columns=["position", "speed", "force"]) for x in runs]

    def score(self, policy: understudy.TrainedPolicy) -> float:
        def error(controller: Callable[[Array], Any]) -> float:
            runs = self.plant.run(
                lambda x: controller(x * [1, 1, 0] + [0, 0, self.target]), 200, 10**6
            )
            return float(np.abs(runs[..., 0] - self.target).mean())

        poor = error(self.plant.poor_controller(np.random.default_rng(0)))
        own = error(lambda x: policy.act(x[:, :2]))
        return (poor - own) / (poor - error(self.plant.expert()))


class _TimidArm(Arm):
    def poor_controller(self, draws: Draws) -> Controller:
        """It is too soft to lift the arm to most targets, and has a tenth of the usual dither."""
        return lambda _, x: x[:, 2] - x[:, 0] - x[:, 1] + draws.normal(0, 0.3, len(x))


class _QuietOven(Oven):
    def poor_controller(self, draws: Draws) -> Controller:
        """It is weak and proportional, so the slow chamber moves little more than its noise."""
        return lambda _, x: 40 + 0.5 * (self.target - x[:, 0]) + draws.normal(size=len(x))


class FromGoal:
    """One of `benchmarks.machines`, with no expert."""

    def __init__(self, plant: Machine, runs: tuple[int, int], track: dict[str, Any], **system: str):
        self._plant, self.steps, self.runs = plant, plant.steps, runs
        self.settings: dict[str, Any] = {
            "data": {"columns": {"observations": [*plant.readings], "actions": plant.command}},
            "system": {"action_low": plant.limits[0], "action_high": plant.limits[1], **system},
            "goal": {"track": track},
        }

    def logs(self, seed: int, offsets: Array) -> list[pd.DataFrame]:
        plant = self._plant
        controller = _with_offsets(plant.poor_controller(np.random.default_rng([seed, 0])), offsets)
        runs = plant.run(controller, len(offsets), seed)[0]
        return [pd.DataFrame(x, columns=[*plant.readings, plant.command]) for x in runs]

    def score(self, policy: understudy.TrainedPolicy) -> float:
        return self._plant.score(policy.act)


class Glucose:
    """The insulin pump of `benchmarks.outside`, with its expert, and ten days of logs, not 139."""

    steps, runs = 144, (10, 10)

    def __init__(self) -> None:
        facts = json.loads(run_script("glucose", "describe"))
        given = {key: x for key, (x,) in parse_values(facts["arguments"]).items()}
        self.settings: dict[str, Any] = {
            "data": {"columns": facts["columns"]},
            "system": {key.removeprefix("system."): x for key, x in given.items()},
            "expert": self.logs(0, np.zeros((3, self.steps)), "expert"),
        }

    def logs(self, seed: int, offsets: Array, purpose: str = "logs") -> list[pd.DataFrame]:
        with TemporaryDirectory() as folder:
            np.save(file := Path(folder, "offsets.npy"), offsets[..., None])
            run_script("glucose", "excite", file, folder, "--seed", seed, "--purpose", purpose)
            return [pd.read_csv(x) for x in sorted(Path(folder).glob("*.csv"))]

    def score(self, policy: understudy.TrainedPolicy) -> float:
        with TemporaryDirectory() as folder:
            policy.export_onnx(file := Path(folder, "policy.onnx"))
            return float(json.loads(run_script("glucose", "score", file))["score"])


SYSTEMS: dict[str, Callable[[], System]] = {
    "narrow_logs": NarrowLogs,
    "timid_arm": lambda: FromGoal(_TimidArm(), (40, 10), {"angle": "target"}, inputs="target"),
    "quiet_oven": lambda: FromGoal(_QuietOven(), (5, 5), {"chamber": Oven.target}),
    "glucose": Glucose,
}


def measure(system: System, seed: int) -> dict[str, Any]:
    (runs, more), given = system.runs, {"seed": seed, "threads": 1, **system.settings}
    logs = system.logs(4 * seed + 1, np.zeros((runs, system.steps)))
    experiment = understudy.fit_model(logs=logs, **given).experiment(rows=more * system.steps)
    offsets, limits = experiment.offsets.to_numpy().reshape(more, -1), system.settings["system"]
    # No signal within the size has more power than this one.
    size = USUAL_SIZE * (limits["action_high"] - limits["action_low"])
    noise = np.random.default_rng(seed).choice([-size, size], offsets.shape)
    record: dict[str, Any] = {"rows": [runs * system.steps, offsets.size]}
    for way, added in zip(_WAYS, (0 * offsets, noise, offsets), strict=True):
        result = understudy.train(logs=logs + system.logs(4 * seed + 4, added), **given)
        verdict = result.verdict and result.verdict.level
        record[way] = {"score": round(system.score(result.policy), 3), "verdict": verdict}
    return record | {"instructions": experiment.instructions}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("systems", nargs="*", help=" ".join(SYSTEMS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    args, rows = parser.parse_args(), []
    for name in args.systems:
        system = SYSTEMS[name]()
        for seed in args.seeds:
            write_record(_RECORDS / f"{name}-{seed}.json", measure(system, seed))
    for name in SYSTEMS:
        if records := [read_record(x) for x in sorted(_RECORDS.glob(f"{name}-*.json"))]:
            scores = (spread([x[way]["score"] for x in records], "z.2f") for way in _WAYS)
            rows.append([f"`{name}`", "{:,} + {:,}".format(*records[0]["rows"]), *scores])
    print(table(["System", "Rows", *_WAYS.values()], rows))


if __name__ == "__main__":
    run_command(main)
