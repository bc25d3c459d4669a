"""Small, lightly damped regulators, simulated in NumPy and hidden from learning."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

Array = NDArray[Any]
Controller = Callable[[Array], Array]  # (N, O) -> (N, A)


@dataclass(frozen=True)
class Regulator:
    """Masses in a row, joined by springs. A force on the first brings the last to a set-point.

    An observation is the positions, the velocities and the set-point.
    """

    masses: int = 1
    stiffness: float = 4.0
    damping: float = 0.1
    period: float = 0.05
    steps: int = 200
    force_limit: float = 10.0
    disturbance: float = 0.0  # the std of a random force
    hardening: float = 0.0  # of the first spring, which makes it nonlinear
    set_point_every: int = 10**6  # steps
    sees_velocity: bool = True
    expert_noise: float = 0.0
    expert_softening: float = 0.0  # its feedback levels off at 1 / this, which makes it nonlinear
    log_range: float = 1.0  # of the logs' set-points, where the expert's is 1
    log_noise: float = 0.5
    log_episodes: int = 100

    def _matrices(self) -> tuple[Array, Array]:
        n = self.masses
        springs = 2 * np.eye(n) - np.eye(n, k=1) - np.eye(n, k=-1)
        springs[-1, -1] = 1
        rates = np.zeros((2 * n + 1, 2 * n + 1))
        rates[:n, n:-1], rates[n, -1] = np.eye(n), 1
        rates[n:-1, :n], rates[n:-1, n:-1] = -self.stiffness * springs, -self.damping * np.eye(n)
        step = linalg.expm(self.period * rates)
        return step[:-1, :-1], step[:-1, -1:]

    def expert(self) -> Controller:
        """LQR around the set-point. It always sees the velocities."""
        (a, b), n = self._matrices(), self.masses
        costs, effort = np.diag([0] * (n - 1) + [1] + [0.01] * n), 0.01
        value = linalg.solve_discrete_are(a, b, costs, [[effort]])
        gain = np.linalg.solve(effort + b.T @ value @ b, b.T @ value @ a)
        at_rest = np.repeat([1.0, 0.0], n)
        draws = np.random.default_rng(0)

        def control(x: Array) -> Array:
            feedback = (x[:, :-1] - x[:, -1:] * at_rest) @ gain.T
            feedback /= 1 + self.expert_softening * np.abs(feedback)
            noise = self.expert_noise * draws.normal(size=feedback.shape)
            return np.asarray(self.stiffness * x[:, -1:] - feedback + noise)

        return control

    def poor_controller(self, draws: np.random.Generator) -> Controller:
        """A weak proportional one, with little damping, half the holding force, and noise."""
        n = self.masses

        def control(x: Array) -> Array:
            push = 0.5 * self.stiffness * x[:, -1] + (x[:, -1] - x[:, 0]) - 0.2 * x[:, n]
            return np.asarray(push + self.log_noise * draws.normal(size=len(x)))[:, None]

        return control

    def observed(self, states: Array) -> Array:
        hidden = [] if self.sees_velocity else range(self.masses, 2 * self.masses)
        return np.delete(states, list(hidden), -1)

    def run(self, controller: Controller, episodes: int, seed: int, reach: float = 1.0) -> Array:
        """(episodes, steps, columns): the whole state, and then the force."""
        (a, b), n, draws = self._matrices(), self.masses, np.random.default_rng(seed)
        states, rows = reach * draws.uniform(-0.5, 0.5, (episodes, 2 * n + 1)), []
        for step in range(self.steps):
            if step % self.set_point_every == 0:
                states[:, -1] = reach * draws.uniform(-1, 1, episodes)
            forces = controller(states).clip(-self.force_limit, self.force_limit)
            rows.append(np.hstack([states, forces]))
            others = self.disturbance * draws.normal(size=(episodes, 1))
            others -= self.hardening * states[:, :1].clip(-3, 3) ** 3
            states = np.hstack([states[:, :-1] @ a.T + (forces + others) @ b.T, states[:, -1:]])
        return np.stack(rows, 1)

    def data(self, seed: int) -> tuple[list[dict[str, Array]], list[dict[str, Array]]]:
        """The logs and the demonstrations, without rewards."""
        poor = self.poor_controller(np.random.default_rng([seed, 0]))
        logs = self.run(poor, self.log_episodes, 2 * seed + 1, self.log_range)
        shown = self.run(self.expert(), 5, 2 * seed + 2)
        first, second = (
            [{"observations": self.observed(x[:, :-1]), "actions": x[:, -1:]} for x in episodes]
            for episodes in (logs, shown)
        )
        return first, second

    def score(self, policy: Callable[[Array], Any]) -> float:
        """By its distance from the set-point: 0 for the logged controller, 1 for the expert."""

        def error(controller: Controller) -> float:
            steps = self.run(controller, 200, 10**6)
            return float(np.abs(steps[..., self.masses - 1] - steps[..., -2]).mean())

        poor, best = error(self.poor_controller(np.random.default_rng(0))), error(self.expert())
        return (poor - error(lambda x: policy(self.observed(x)))) / (poor - best)


# The first twelve, with seed 100, set the thresholds of the selection and the verdict.
REGULATORS = {
    "spring": Regulator(),
    "tracker": Regulator(set_point_every=50, disturbance=0.3),
    "two_masses": Regulator(masses=2, damping=0.05, steps=400),
    "long": Regulator(
        stiffness=1.0, damping=0.02, period=0.02, steps=1500, set_point_every=300, log_episodes=20
    ),
    "hardening": Regulator(hardening=1.0, disturbance=0.5, set_point_every=100),
    "three_masses": Regulator(masses=3, steps=400, disturbance=0.2),
    "noisy_expert": Regulator(expert_noise=0.5, set_point_every=100),
    "nonlinear_expert": Regulator(expert_softening=0.7, set_point_every=100),
    "quiet_logs": Regulator(log_noise=0.02, set_point_every=100),
    "narrow_logs": Regulator(log_range=0.1, log_noise=0.05, hardening=1.0),
    "few_logs": Regulator(masses=2, log_episodes=2, disturbance=0.3),
    "no_velocity": Regulator(sees_velocity=False, set_point_every=100),
    "stiff": Regulator(
        stiffness=9.0, damping=0.03, force_limit=20.0, log_noise=2.0, disturbance=0.5
    ),
    "four_masses": Regulator(masses=4, steps=600, set_point_every=300, expert_noise=0.1),
    "nonlinear_two_masses": Regulator(masses=2, hardening=0.5, expert_softening=1.0, steps=400),
    "two_masses_no_velocity": Regulator(masses=2, sees_velocity=False, steps=400),
}
