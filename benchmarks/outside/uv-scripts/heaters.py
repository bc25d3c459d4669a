# /// script
# requires-python = ">=3.11"
# dependencies = ["tclab==1.0.0", "numpy==2.4.6", "scipy==1.17.1", "onnxruntime==1.32.0"]
# ///
"""Two coupled heaters that follow two set-points: the Temperature Control Lab.

The dynamics and the noisy, quantised sensors are `tclab.TCLabModel`. Only the thermistors are
measured, and they lag the heaters by 140 s. The expert is an observer with an LQR. The logged
controller is a pair of PI loops with too much integral action. The cost is the absolute error.
"""

import contextlib
import io
import random

import numpy as np
from harness import Array, Controller, Purpose, Step, System, main
from numpy.random import Generator
from scipy.linalg import expm, solve_discrete_are
from tclab import TCLabModel

PERIOD, AMBIENT, HOLD = 10.0, 21.0, 60

# The expert's model, in degrees above ambient. The state is both heaters, then both thermistors.
LOSS = np.array([[-0.06, 0.01], [0.01, -0.06]])
POWER = np.diag([200, 100]) / 5720
GAIN = -np.linalg.solve(LOSS, POWER)
FLOW = np.zeros((6, 6))
FLOW[:2, :2], FLOW[:2, 4:], FLOW[2:4, :4] = LOSS, POWER, np.hstack([np.eye(2), -np.eye(2)]) / 140
A, B = np.hsplit(expm(FLOW * PERIOD)[:4], [4])
C = np.eye(4)[2:]


class Lab:
    def __init__(self, purpose: Purpose, index: int, rng: Generator) -> None:
        random.seed(int(rng.integers(2**32)))  # the package draws its sensor noise from `random`
        with contextlib.redirect_stdout(io.StringIO()):
            self.lab = TCLabModel(synced=False)
        self.rng, self.steps, self.lab.tlast = rng, 0, 0.0
        self.lab._H1, self.lab._H2 = self.lab._T1, self.lab._T2 = self.reachable()
        self.target = self.reachable().round()

    def reachable(self) -> Array:
        return AMBIENT + GAIN @ self.rng.uniform(15, 80, 2)

    def observe(self) -> Array:
        return np.array([self.lab.T1, self.lab.T2, *self.target])

    def step(self, action: Array) -> Step:
        self.lab.Q1(action[0])
        self.lab.Q2(action[1])
        self.steps += 1
        self.lab.update(self.steps * PERIOD)
        cost = np.abs([self.lab._T1, self.lab._T2] - self.target).sum()
        if self.steps % HOLD == 0:
            self.target = self.reachable().round()
        return Step(cost)


def expert() -> Controller:
    effort = 1e-3 * np.eye(2)
    value = solve_discrete_are(A, B, C.T @ C, effort)
    feedback = np.linalg.solve(effort + B.T @ value @ B, B.T @ value @ A)
    spread = solve_discrete_are(A.T, C.T, np.diag([0.05, 0.05, 1e-4, 1e-4]), 0.01 * np.eye(2))
    correction = spread @ C.T @ np.linalg.inv(C @ spread @ C.T + 0.01 * np.eye(2))
    state: Array | None = None

    def act(observation: Array) -> Array:
        nonlocal state
        measured, target = observation[:2] - AMBIENT, observation[2:] - AMBIENT
        state = np.tile(measured, 2) if state is None else state
        state = state + correction @ (measured - C @ state)
        power = np.linalg.solve(GAIN, target) - feedback @ (state - np.tile(target, 2))
        power = power.clip(0, 100)
        state = A @ state + B @ power
        return power

    return act


def logged(rng: Generator) -> Controller:
    integral = np.full(2, 45.0)

    def act(observation: Array) -> Array:
        error = observation[2:] - observation[:2]
        integral[:] = (integral + 0.06 * PERIOD * error).clip(0, 100)
        return np.asarray((2 * error + integral + rng.normal(0, 8, 2)).clip(0, 100))

    return act


SYSTEM = System(
    observations=["T1 [C]", "T2 [C]", "T1_target [C]", "T2_target [C]"],
    actions=["Q1 [%]", "Q2 [%]"],
    period=PERIOD,
    episode=Lab,
    expert=expert,
    logged=logged,
    steps=240,
    expert_steps=120,
    arguments=[
        "system.inputs=[T1_target,T2_target]",
        "system.action_low=0",
        "system.action_high=100",
    ],
    goal={
        "T1": {"target": "T1_target", "tolerance": 1},
        "T2": {"target": "T2_target", "tolerance": 1},
    },
    held_out=False,
)

if __name__ == "__main__":
    main(SYSTEM)
