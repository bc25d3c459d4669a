"""The command line, CSV writing and ONNX stepping that the outside systems share.

A system's script describes itself with a `System` and passes it to `main`:

    class Tank:  # one object is one episode
        def __init__(self, purpose: Purpose, index: int, rng: Generator) -> None: ...
        def observe(self) -> Array: ...          # the sensors, in the order of `observations`
        def step(self, action: Array) -> Step: ...  # Step(cost, done=False, failed=False)

    def expert() -> Controller: ...              # a fresh `observation -> action` per episode
    def logged(rng: Generator) -> Controller: ...  # includes its own exploration noise

    main(System(observations=["level [m]"], actions=["pump [V]"], period=1.0, episode=Tank,
                expert=expert, logged=logged, steps=200, log_rows=30_000, held_out=True,
                goal={"level": {"target": 0.5, "tolerance": 0.01}},
                arguments=["system.action_low=0", "system.action_high=10"]))

`purpose` is "logs", "expert" or "score", so that the expert can show only some starts. Episode
`index` of "score" always gets the same `rng`. An episode's cost is the sum of its steps' costs, so
give a reward as a negative cost, and charge for a failure in the step that fails. A discrete action
is an array of one integer.

    NAME.py write FOLDER [--seed N] [--expert-runs K]   logs/*.csv, expert/*.csv and arguments.txt
    NAME.py score POLICY.onnx [--gain G]                one JSON line; 0 is logged, 1 the expert
    NAME.py record POLICY.onnx FOLDER [--runs K]        its runs as CSV files, like the logs
    NAME.py excite OFFSETS.npy FOLDER [--seed N]        the logged controller's runs, with offsets
    NAME.py reference                                   the costs for `System.reference`
    NAME.py describe                                    the facts and the goal, as one JSON line

`--gain` multiplies the policy's commands, as a worn actuator would. The references stay nominal.
"""

from __future__ import annotations

import argparse
import csv
import json
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple, Protocol, TypedDict

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Array = NDArray[np.float64]
Controller = Callable[[Array], Array]
Purpose = Literal["logs", "expert", "score"]
STREAMS = {"logs": 1, "expert": 2, "score": 3}


class Step(NamedTuple):
    cost: float
    done: bool = False  # the episode ends here without a failure
    failed: bool = False  # the episode ends here in a failure


class Episode(Protocol):
    def observe(self) -> Array: ...

    def step(self, action: Array) -> Step: ...


class Aim(TypedDict):
    target: str | float  # a column or a value
    tolerance: float


@dataclass(frozen=True)
class System:
    observations: Sequence[str]  # column names, such as "level [m]"
    actions: Sequence[str]
    period: float  # seconds per step
    episode: Callable[[Purpose, int, Generator], Episode]
    expert: Callable[[], Controller]
    logged: Callable[[Generator], Controller]
    steps: int  # the most steps in an episode
    held_out: bool  # whether Understudy's method and defaults must never be tuned on it
    log_rows: int = 30_000
    expert_runs: int = 3
    expert_steps: int | None = None  # if the expert's runs are shorter than `steps`
    score_runs: int = 10
    arguments: Sequence[str] = ()  # facts for `understudy train`, after the column names
    reference: tuple[float, float] | None = None  # (expert, logged) costs, if slow to measure
    flag_endings: bool = False  # adds `terminated`, 1 in the last row of a run that ended early
    goal: Mapping[str, Aim] | None = None  # by column, what a user without an expert would state


class Run(NamedTuple):
    rows: list[list[float]]
    cost: float
    ended: bool  # before its time was up
    failed: bool


def bare(column: str) -> str:
    """A column's name without its unit."""
    return column.split("[")[0].strip()


def runge_kutta(
    flow: Callable[[Array, Array], Array], state: Array, action: Array, duration: float
) -> Array:
    """One step of the classic fourth-order method, for a package that gives only derivatives."""
    first = flow(state, action)
    second = flow(state + duration / 2 * first, action)
    third = flow(state + duration / 2 * second, action)
    fourth = flow(state + duration * third, action)
    return state + duration / 6 * (first + 2 * second + 2 * third + fourth)


def play(system: System, episode: Episode, controller: Controller, steps: int) -> Run:
    """Runs one episode. If it ends early, a last row holds the observation that ended it."""
    rows, cost = [], 0.0
    for step in range(steps):
        observation = np.array(episode.observe(), dtype=float)
        action = np.atleast_1d(controller(observation))
        rows.append([step * system.period, *observation.tolist(), *action.tolist()])
        outcome = episode.step(action)
        cost += float(outcome.cost)
        if outcome.done or outcome.failed:
            last = np.asarray(episode.observe(), dtype=float)
            rows.append([(step + 1) * system.period, *last.tolist(), *action.tolist()])
            return Run(rows, cost, ended=True, failed=bool(outcome.failed))
    return Run(rows, cost, ended=False, failed=False)


def streams(purpose: Purpose, seed: int, index: int) -> list[Generator]:
    """Separate random numbers for the plant and the controller, so all face the same plant."""
    return [np.random.default_rng([STREAMS[purpose], seed, index, part]) for part in range(2)]


def save(system: System, run: Run, path: Path) -> None:
    header, rows = ["time [s]", *system.observations, *system.actions], run.rows
    if system.flag_endings:
        header.append("terminated")
        rows = [*([*row, 0] for row in rows[:-1]), [*rows[-1], run.ended]]
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(header)
        writer.writerows([f"{value:.7g}" for value in row] for row in rows)


def write(system: System, folder: Path, seed: int, expert_runs: int) -> None:
    def record(purpose: Purpose, index: int) -> int:
        plant, noise = streams(purpose, seed, index)
        controller = system.logged(noise) if purpose == "logs" else system.expert()
        steps = system.steps if purpose == "logs" else system.expert_steps or system.steps
        run = play(system, system.episode(purpose, index, plant), controller, steps)
        save(system, run, folder / purpose / f"run_{index:04d}.csv")
        return len(run.rows)

    for name in ("logs", "expert"):
        (folder / name).mkdir(parents=True, exist_ok=True)
        for stale in (folder / name).glob("run_*.csv"):
            stale.unlink()
    rows = runs = 0
    while rows < system.log_rows:
        rows, runs = rows + record("logs", runs), runs + 1
    shown = sum(record("expert", index) for index in range(expert_runs))
    arguments = [
        *("--observations", ",".join(map(bare, system.observations))),
        *("--actions", ",".join(map(bare, system.actions))),
        *system.arguments,
    ]
    (folder / "arguments.txt").write_text("\n".join(arguments) + "\n")
    print(f"{rows} logged rows in {runs} runs, and {shown} expert rows in {expert_runs} runs")


def describe(system: System) -> dict[str, object]:
    columns = {"observations": system.observations, "actions": system.actions}
    return {
        "columns": {role: list(map(bare, names)) for role, names in columns.items()},
        "arguments": system.arguments,
        "goal": system.goal,
        "held_out": system.held_out,
    }


def onnx_policy(system: System, path: Path, gain: float = 1.0) -> Callable[[], Controller]:
    """Loads an exported policy, and returns a maker of controllers with a fresh memory."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(str(path), options)
    inputs = {item.name: item for item in session.get_inputs()}
    outputs = [item.name for item in session.get_outputs()]
    dtypes = {name: np.float64 if "double" in inputs[name].type else np.float32 for name in inputs}
    metadata = session.get_modelmeta().custom_metadata_map

    def names(key: str, ours: Sequence[str]) -> list[str]:
        return [bare(name) for name in json.loads(metadata.get(key, "null")) or ours]

    sensors = [bare(name) for name in system.observations]
    gather = [sensors.index(name) for name in names("observation_names", system.observations)]
    commands = names("action_names", system.actions)
    scatter = [commands.index(bare(name)) for name in system.actions]

    def start() -> Controller:
        feed = {}
        if "state" in inputs:
            feed["state"] = np.zeros((1, inputs["state"].shape[1]), dtypes["state"])

        def act(observation: Array) -> Array:
            feed["observations"] = observation[None, gather].astype(dtypes["observations"])
            result = dict(zip(outputs, session.run(None, feed), strict=True))
            if "state" in feed:
                feed["state"] = result["next_state"]
            action = result[outputs[0]].reshape(-1)[scatter]
            return np.asarray(gain * action.astype(float) if action.dtype.kind == "f" else action)

        return act

    return start


def record(system: System, policy: Path, folder: Path, runs: int, gain: float) -> None:
    """A policy's runs, from the starts and set-points of the first logs."""
    start = onnx_policy(system, policy, gain)
    folder.mkdir(parents=True, exist_ok=True)
    for index in range(runs):
        episode = system.episode("logs", index, streams("logs", 0, index)[0])
        run, commands = play(system, episode, start(), system.steps), -len(system.actions)
        for row in run.rows:  # A controller logs what it commanded, and not what took effect.
            row[commands:] = [value / gain for value in row[commands:]]
        save(system, run, folder / f"run_{index:04d}.csv")
    print(f"{runs} runs")


def excite(system: System, offsets: Array, folder: Path, seed: int, purpose: Purpose) -> None:
    """`offsets` is (runs, steps, commands). The sums are clipped to the limits in `arguments`."""
    facts = dict(x.split("=", 1) for x in system.arguments)
    low, high = (json.loads(facts[f"system.action_{side}"]) for side in ("low", "high"))

    def added(controller: Controller, own: Array) -> Controller:
        steps = iter(own)
        return lambda observation: np.clip(controller(observation) + next(steps), low, high)

    for index, own in enumerate(offsets):
        plant, noise = streams(purpose, seed, index)
        controller = added(system.logged(noise) if purpose == "logs" else system.expert(), own)
        run = play(system, system.episode(purpose, index, plant), controller, len(own))
        save(system, run, folder / f"run_{index:04d}.csv")
    print(f"{len(offsets)} runs")


def evaluate(system: System, make: Callable[[Generator], Controller]) -> tuple[float, int]:
    """The mean cost and the number of failures on the fixed evaluation episodes."""
    runs = []
    for index in range(system.score_runs):
        plant, noise = streams("score", 0, index)
        runs.append(play(system, system.episode("score", index, plant), make(noise), system.steps))
    return float(np.mean([run.cost for run in runs])), sum(run.failed for run in runs)


def score(system: System, start: Callable[[], Controller]) -> dict[str, float]:
    cost, failures = evaluate(system, lambda _: start())
    expert, logged = system.reference or (
        evaluate(system, lambda _: system.expert())[0],
        evaluate(system, system.logged)[0],
    )
    figures = {"score": (cost - logged) / (expert - logged), "cost": cost}
    figures |= {"expert": expert, "logged": logged}
    return {name: float(f"{value:.5g}") for name, value in figures.items()} | {"failures": failures}


def main(system: System) -> None:
    parser = argparse.ArgumentParser()
    commands = parser.add_subparsers(dest="command", required=True)
    writing = commands.add_parser("write", help="write the logs and the expert's runs")
    writing.add_argument("folder", type=Path)
    writing.add_argument("--seed", type=int, default=0)
    writing.add_argument("--expert-runs", type=int, default=system.expert_runs)
    scoring = commands.add_parser("score", help="score an ONNX policy")
    scoring.add_argument("policy", type=Path)
    scoring.add_argument("--gain", type=float, default=1.0)
    recording = commands.add_parser("record", help="write an ONNX policy's runs")
    recording.add_argument("policy", type=Path)
    recording.add_argument("folder", type=Path)
    recording.add_argument("--runs", type=int, default=20)
    recording.add_argument("--gain", type=float, default=1.0)
    exciting = commands.add_parser("excite", help="write runs with offsets added to the commands")
    exciting.add_argument("offsets", type=Path)
    exciting.add_argument("folder", type=Path)
    exciting.add_argument("--seed", type=int, default=0)
    exciting.add_argument("--purpose", choices=["logs", "expert"], default="logs")
    commands.add_parser("reference", help="measure the expert and the logged controller")
    commands.add_parser("describe", help="print the facts and the goal")
    options = parser.parse_args()
    if options.command == "write":
        write(system, options.folder, options.seed, options.expert_runs)
    elif options.command == "score":
        print(json.dumps(score(system, onnx_policy(system, options.policy, options.gain))))
    elif options.command == "record":
        record(system, options.policy, options.folder, options.runs, options.gain)
    elif options.command == "excite":
        excite(system, np.load(options.offsets), options.folder, options.seed, options.purpose)
    elif options.command == "describe":
        print(json.dumps(describe(system)))
    else:
        expert, expert_failures = evaluate(system, lambda _: system.expert())
        logged, logged_failures = evaluate(system, system.logged)
        failures = {"expert_failures": expert_failures, "logged_failures": logged_failures}
        print(json.dumps({"expert": expert, "logged": logged} | failures))
