"""Small machines, simulated in NumPy and hidden from learning, with logs as rigs write them.

./run python -m benchmarks.machines crane data/crane   # writes logs/ and expert/ there
"""

import argparse
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import linalg

from pipeline.core.files import atomic_path

Array = NDArray[Any]
Draws = np.random.Generator
Controller = Callable[[Array, Array], Array]  # true states (N, S) and readings (N, O) -> (N,)
_GRAVITY, _SUBSTEPS = 9.81, 4
_JITTER, _LOST_ROWS = 0.04, 0.0005  # the clock's std in periods; the share of rows that are lost


class Machine(ABC):
    """The expert sees the true state, and a policy only the readings."""

    readings: ClassVar[tuple[str, ...]]
    command: ClassVar[str]
    limits: ClassVar[tuple[float, float]]
    period: ClassVar[float]
    steps: ClassVar[int]
    log_runs, expert_runs = 80, 5

    @abstractmethod
    def start(self, count: int, draws: Draws) -> Array: ...

    @abstractmethod
    def advance(self, states: Array, commands: Array, draws: Draws) -> Array: ...

    @abstractmethod
    def read(self, states: Array, draws: Draws) -> Array: ...

    @abstractmethod
    def error(self, states: Array) -> Array: ...

    @abstractmethod
    def expert(self) -> Controller: ...

    @abstractmethod
    def poor_controller(self, draws: Draws) -> Controller: ...

    def as_shown(self) -> "Machine":
        """The machine as the expert's demonstrations meet it."""
        return self

    def clock(self, seconds: Array) -> dict[str, Any]:
        return {"time [s]": seconds.round(4)}

    def run(self, controller: Controller, count: int, seed: int) -> tuple[Array, float]:
        """(count, steps, readings and command), and the mean error."""
        draws = np.random.default_rng(seed)
        states, rows, errors = self.start(count, draws), [], []
        for _ in range(self.steps):
            readings = self.read(states, draws)
            commands = controller(states, readings).clip(*self.limits)
            rows.append(np.column_stack([readings, commands]))
            errors.append(self.error(states))
            states = self.advance(states, commands, draws)
        return np.stack(rows, 1), float(np.mean(errors))

    def write(self, seed: int, logs: Path, expert: Path) -> None:
        """One CSV a run, with a jittery clock and a lost row now and then."""
        draws = np.random.default_rng([seed, 0])
        for folder, (runs, _) in {
            logs: self.run(self.poor_controller(draws), self.log_runs, 2 * seed + 1),
            expert: self.as_shown().run(self.expert(), self.expert_runs, 2 * seed + 2),
        }.items():
            for number, rows in enumerate(runs, 1):
                seconds = self.period * (
                    np.arange(self.steps) + draws.normal(1, _JITTER, len(rows))
                )
                columns = dict(zip([*self.readings, self.command], rows.T.round(6), strict=True))
                table = pd.DataFrame(self.clock(seconds) | columns)
                with atomic_path(folder / f"run_{number}.csv") as partial:
                    table[draws.random(len(table)) > _LOST_ROWS].to_csv(partial, index=False)

    def score(self, policy: Callable[[Array], Any]) -> float:
        """By its mean error over 200 runs: 0 for the logged controller, and 1 for the expert."""
        controllers: list[Controller] = [
            self.poor_controller(np.random.default_rng(0)),
            self.expert(),
            lambda _, readings: policy(readings)[:, 0],
        ]
        poor, best, own = (self.run(x, 200, 10**6)[1] for x in controllers)
        return float((poor - own) / (poor - best))


class Crane(Machine):
    """A trolley has to bring its swinging load to rest at 0. The drive acts four steps late, and
    only positions are logged. A state is those, their rates, and the forces that are under way.
    """

    readings, command = ("trolley [m]", "swing [rad]"), "force [N]"
    limits, period, steps = (-8.0, 8.0), 0.04, 250
    delay, rope, load, friction = 4, 0.8, 0.4, 0.3

    def start(self, count: int, draws: Draws) -> Array:
        states = np.zeros((count, 4 + self.delay))
        states[:, :2] = draws.uniform(-1, 1, (count, 2)) * [1.5, 0.4]
        return states

    def _move(self, states: Array, commands: Array) -> Array:
        position, swing, speed, turning = states[:, :4].T
        for _ in range(_SUBSTEPS):
            sine, cosine, interval = np.sin(swing), np.cos(swing), self.period / _SUBSTEPS
            pull = self.load * sine * (self.rope * turning**2 + _GRAVITY * cosine)
            push = (states[:, 4] - self.friction * speed + pull) / (1 + self.load * sine**2)
            speed = speed + interval * push
            turning = turning - interval * (push * cosine + _GRAVITY * sine) / self.rope
            position, swing = position + interval * speed, swing + interval * turning
        return np.column_stack([position, swing, speed, turning, states[:, 5:], commands])

    def advance(self, states: Array, commands: Array, draws: Draws) -> Array:
        moved = self._move(states, commands)
        moved[:, 3] += 0.01 * draws.normal(size=len(states))  # Wind.
        return moved

    def read(self, states: Array, draws: Draws) -> Array:
        return np.asarray(states[:, :2].round(4))

    def error(self, states: Array) -> Array:
        return np.asarray(np.abs(states[:, 0]) + self.rope * np.abs(states[:, 1]))

    def expert(self) -> Controller:
        """LQR, with the forces under way in its state. It eases into the drive's limit."""
        nudges = 1e-6 * np.eye(5 + self.delay)
        a, b = np.split(self._move(nudges[:, :-1], nudges[:, -1]).T / 1e-6, [-1], 1)
        costs, effort = np.diag([1, 1, 0.05, 0.05, *[0] * self.delay]), 0.02
        value = linalg.solve_discrete_are(a, b, costs, [[effort]])
        gain, most = np.linalg.solve(effort + b.T @ value @ b, b.T @ value @ a)[0], self.limits[1]
        return lambda states, _: most * np.tanh(-states @ gain / most)

    def poor_controller(self, draws: Draws) -> Controller:
        """A weak proportional one that ignores the swing, with a dither."""
        return lambda _, x: -0.6 * x[:, 0] + 2.0 * draws.normal(size=len(x))


class Arm(Machine):
    """A heavy arm has to follow a target angle. Its expert was only shown holding a third of the
    range, where gravity is nearly linear. A state is the angle, its rate, the target and the step.
    """

    readings, command = ("angle [rad]", "speed [rad/s]", "target [rad]"), "torque [Nm]"
    limits, period, steps = (-15.0, 15.0), 0.04, 250
    weight, friction, hold = 6.0, 0.8, 63

    def __init__(self, reach: float = 2.1):
        self.reach = reach

    def as_shown(self) -> "Arm":
        return Arm(self.reach / 3)

    def start(self, count: int, draws: Draws) -> Array:
        return np.asarray(draws.uniform(-self.reach, self.reach, (count, 4)) * [1, 0, 1, 0])

    def advance(self, states: Array, commands: Array, draws: Draws) -> Array:
        angle, speed, target, step = states.T
        torques = commands + 0.2 * draws.normal(size=len(states))
        for _ in range(_SUBSTEPS):
            interval = self.period / _SUBSTEPS
            push = torques - self.weight * np.sin(angle) - self.friction * speed
            speed = speed + interval * push
            angle = angle + interval * speed
        new = draws.uniform(-self.reach, self.reach, len(states))
        return np.column_stack(
            [angle, speed, np.where((step + 1) % self.hold, target, new), step + 1]
        )

    def read(self, states: Array, draws: Draws) -> Array:
        return states[:, :3]

    def error(self, states: Array) -> Array:
        return np.asarray(np.abs(states[:, 0] - states[:, 2]))

    def expert(self) -> Controller:
        """Proportional-derivative, and it makes up for gravity."""
        return lambda x, _: self.weight * np.sin(x[:, 0]) + 20 * (x[:, 2] - x[:, 0]) - 7 * x[:, 1]

    def poor_controller(self, draws: Draws) -> Controller:
        """A soft one that knows nothing of gravity, with a dither."""
        return lambda _, x: 5 * (x[:, 2] - x[:, 0]) - x[:, 1] + 3 * draws.normal(size=len(x))


class Oven(Machine):
    """An element has to hold a chamber at 180 degrees while the load varies. Only a noisy sensor in
    the chamber is logged. A state is the element's and the chamber's temperature, and the load.
    """

    readings, command = ("chamber [degC]",), "heater [%]"
    limits, period, steps = (0.0, 100.0), 10.0, 300
    target, room, sensor_noise = 180.0, 20.0, 1.0

    def start(self, count: int, draws: Draws) -> Array:
        chamber = draws.uniform(140, 200, count)
        return np.column_stack([chamber, chamber, np.zeros(count)])

    def advance(self, states: Array, commands: Array, draws: Draws) -> Array:
        element, chamber, load = states.T
        flow, above = element - chamber, chamber - self.room
        loss = 0.006 * above * (1 + above / 320)  # Radiation makes it nonlinear.
        load = 0.98 * load + 0.03 * draws.normal(size=len(states))
        element = element + 0.1 * commands - 0.15 * flow
        return np.column_stack([element, chamber + 0.045 * flow - loss - load, load])

    def read(self, states: Array, draws: Draws) -> Array:
        return np.asarray(states[:, 1:2] + self.sensor_noise * draws.normal(size=(len(states), 1)))

    def error(self, states: Array) -> Array:
        return np.asarray(np.abs(states[:, 1] - self.target))

    def expert(self) -> Controller:
        """A cascade: the chamber's error says how hot the element should be."""

        def control(states: Array, _: Array) -> Array:
            element, chamber, _load = states.T
            wanted = 32 + 3 * (self.target - chamber)
            return np.asarray(48 + 2 * (wanted - (element - chamber)))

        return control

    def poor_controller(self, draws: Draws) -> Controller:
        """A thermostat with a wide dead band, and a dither."""
        is_on: Any = False

        def control(_: Array, readings: Array) -> Array:
            nonlocal is_on
            below = self.target - readings[:, 0]
            is_on = (below > 8) | (is_on & (below > -8))
            return np.asarray(15 + 70 * is_on + 12 * draws.normal(size=len(below)))

        return control

    def clock(self, seconds: Array) -> dict[str, Any]:
        stamps = pd.Timestamp("2026-03-02 08:00") + pd.to_timedelta(seconds.round(2), "s")
        return {"timestamp": stamps.round("ms")}


class Servo(Machine):
    """A joint follows its commanded position four steps late, and has to glide to a goal.

    A state is the position, the commands that are under way, and the goal.
    """

    readings, command = ("position [rad]", "goal [rad]"), "command [rad]"
    limits, period, steps = (-2.0, 2.0), 0.03, 150
    delay, glide = 4, 0.03

    def start(self, count: int, draws: Draws) -> Array:
        return np.repeat(draws.uniform(-1, 1, (count, 2)), [1 + self.delay, 1], 1)

    def advance(self, states: Array, commands: Array, draws: Draws) -> Array:
        position = states[:, :2].mean(1) + 0.002 * draws.normal(size=len(states))
        return np.column_stack([position, states[:, 2:-1], commands, states[:, -1]])

    def read(self, states: Array, draws: Draws) -> Array:
        return states[:, [0, -1]]

    def error(self, states: Array) -> Array:
        return np.asarray(np.abs(states[:, 0] - states[:, -1]))

    def expert(self) -> Controller:
        return lambda x, _: x[:, -2] + (0.15 * (x[:, -1] - x[:, -2])).clip(-self.glide, self.glide)

    def poor_controller(self, draws: Draws) -> Controller:
        """It wanders, and only slowly drifts to the goal."""
        return lambda x, _: x[:, -2] + draws.normal(0.015 * (x[:, -1] - x[:, -2]), self.glide)


MACHINES: dict[str, Machine] = {"crane": Crane(), "arm": Arm(), "oven": Oven(), "servo": Servo()}


def main() -> None:
    parser = argparse.ArgumentParser(description="Write a simulated machine's logs and expert runs")
    parser.add_argument("machine", choices=MACHINES)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    MACHINES[args.machine].write(args.seed, args.folder / "logs", args.folder / "expert")
    print(f"Wrote {args.folder}/logs and {args.folder}/expert")


if __name__ == "__main__":
    main()
