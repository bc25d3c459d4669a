"""What the peers need from a system's own environment.

    in_system.py SYSTEM.py costs OUTPUT.npz    the logs again, with each step's true cost
    in_system.py SYSTEM.py mpc LOGS            the score of a linear model with MPC, and its seconds

The model predicts each change from the last two steps, by least squares. The controller minimises
the stated goal's squared errors within the commands' limits, and carries the model's mean miss
along as a disturbance. Its weights are the best of four settings on `aircraft` and `reactor`.
"""

import importlib
import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
HORIZON, ITERATIONS, MOVE_WEIGHT, STATE_WEIGHT, DISTURBANCE_RATE = 40, 100, 1.0, 0.25, 0.1


def write_costs(harness: Any, system: Any, output: Path) -> None:
    """The random streams are those of `harness.write`, so these are the same runs."""
    rows: list[Any] = []
    index = written = 0
    while written < system.log_rows:
        plant, noise = harness.streams("logs", 0, index)
        episode, controller = system.episode("logs", index, plant), system.logged(noise)
        for step in range(1, system.steps + 1):
            observation = np.array(episode.observe(), dtype=float)
            cost, *endings = episode.step(action := np.atleast_1d(controller(observation)))
            ended = any(endings)
            rows.append((observation, action, -cost, ended, step == system.steps and not ended))
            if ended:
                break
        index, written = index + 1, written + step + ended
    names = "observations", "actions", "rewards", "terminals", "timeouts"
    columns: Any = {k: np.array(x, np.float32) for k, *x in zip(names, *rows, strict=True)}
    np.savez(output, **columns)


class LinearMPC:
    """Its state is two observations, the last command, a disturbance and a 1."""

    def __init__(self, system: Any, logs: Path):
        names = [x.split("[")[0].strip() for x in system.observations]
        self.size, self.count = size, count = len(names), len(system.actions)
        runs = [np.loadtxt(x, delimiter=",", skiprows=1, ndmin=2) for x in logs.glob("*.csv")]
        runs = [x[:, 1 : 1 + size + count] for x in runs]
        inputs = np.vstack([np.hstack([x[1:-1], x[:-2]]) for x in runs])
        later = np.vstack([x[2:, :size] for x in runs])
        fit = np.linalg.lstsq(np.c_[inputs, np.ones(len(inputs))], later, rcond=None)[0].T
        now, by_command, before = np.split(fit[:, :-1], [size, size + count], 1)
        self.model = np.hstack([now, before, np.eye(size), fit[:, -1:]])
        self.by_command, self.usual = by_command, inputs[:, size : size + count].mean(0)

        errors = np.zeros((len(system.goal), width := 3 * size + count + 1))
        for row, (name, aim) in zip(errors, system.goal.items(), strict=True):
            row[names.index(name)] = 1
            if isinstance(target := aim["target"], str):
                row[given := names.index(target)] = -1
                self.model[given], self.by_command[given] = np.eye(width)[given], 0
            else:
                row[-1] = -target
            row /= aim["tolerance"]
        # Any other column is kept near its mean, where the linear model holds.
        others = np.eye(size, width)
        others[:, -1] = -later.mean(0)
        others *= STATE_WEIGHT / later.std(0).clip(1e-9)[:, None]
        errors = np.vstack([errors, others[~errors[:, :size].any(0)]])
        facts = dict(x.split("=", 1) for x in system.arguments)
        self.low, self.high = (
            np.resize(json.loads(facts[f"system.action_{x}"]), HORIZON * count)
            for x in ("low", "high")
        )
        self._condense(errors, MOVE_WEIGHT / inputs[:, size : size + count].std(0))

    def _condense(self, errors: Array, move_weights: Array) -> None:
        """The cost as a quadratic form of the first state and of all commands."""
        size, count, width = self.size, self.count, errors.shape[1]
        state, commands = np.split(np.eye(width + HORIZON * count), [width])
        terms = []
        for command in np.split(commands, HORIZON):
            moves = command - state[2 * size : 2 * size + count]
            later = self.model @ state + self.by_command @ command
            state = np.vstack([later, state[:size], command, state[2 * size + count :]])
            terms += [errors @ state, move_weights[:, None] * moves]
        by_state, by_plan = np.split(np.vstack(terms), [width], 1)
        self.hessian, self.linear = by_plan.T @ by_plan, by_plan.T @ by_state
        self.penalty = np.median(np.linalg.eigvalsh(self.hessian))
        self.inverse = np.linalg.inv(self.hessian + self.penalty * np.eye(len(self.hessian)))

    def start(self) -> Any:
        plan, duals = np.tile(self.usual, HORIZON), np.zeros(HORIZON * self.count)
        before, expected, disturbance = None, None, np.zeros(self.size)
        is_predicted = self.by_command.any(1)

        def act(seen: Array) -> Array:
            nonlocal plan, duals, before, expected, disturbance
            if expected is not None:
                disturbance += DISTURBANCE_RATE * (seen - expected) * is_predicted
            before = np.where(is_predicted, seen if before is None else before, seen)
            state = np.r_[seen, before, plan[: self.count], disturbance, 1]
            slopes = self.linear @ state
            for _ in range(ITERATIONS):  # ADMM (Boyd et al., 2011), from the last step's solution.
                free = self.inverse @ (self.penalty * (plan - duals) - slopes)
                plan = np.clip(free + duals, self.low, self.high)
                duals = duals + free - plan
            before, expected = seen, self.model @ state + self.by_command @ plan[: self.count]
            return np.asarray(plan[: self.count])

        return act


def main(script: str, command: str, path: str) -> None:
    sys.path.insert(0, str(Path(script).parent))
    harness, system = map(importlib.import_module, ("harness", Path(script).stem))
    if command == "costs":
        write_costs(harness, system.SYSTEM, Path(path))
        return
    started = time.perf_counter()
    controller = LinearMPC(system.SYSTEM, Path(path))
    seconds = time.perf_counter() - started
    print(json.dumps(harness.score(system.SYSTEM, controller.start) | {"seconds": seconds}))


if __name__ == "__main__":
    main(*sys.argv[1:])
