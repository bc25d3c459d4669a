# /// script
# requires-python = ">=3.11,<3.13"
# dependencies = [
#   "pcgym==0.1.8", "casadi==3.8.2", "numpy==2.4.6", "scipy==1.17.1", "onnxruntime==1.32.0",
# ]
# [tool.uv]
# override-dependencies = ["do-mpc==5.1.2"]  # without its extras, which bring in torch
# ///
"""Two pumps hold two levels of the four-tank process, in its non-minimum-phase setting.

The dynamics are `pcgym`'s four_tank. Each pump sends a fifth of its flow to its own lower tank,
and the rest to the tank above the other one. All four levels are measured, with noise. The cost is
the mean absolute error of the two lower levels, whose set-points change twice in a run.

The expert is an LQR about the steady state of the set-points. The logged controller is a pair of
crossed PI loops, whose gains differ from run to run, with noise on its commands.
"""

import numpy as np
from harness import Array, Controller, Purpose, Step, System, main, runge_kutta
from numpy.random import Generator
from pcgym.model_classes import four_tank
from scipy.linalg import expm, solve_discrete_are

PERIOD, STEPS, HOLD, MOST = 10.0, 300, 100, 12.0
MODEL = four_tank(int_method="casadi")
OUTLETS = np.array([MODEL.a1, MODEL.a2, MODEL.a3, MODEL.a4])
# Each tank's inflow from a volt on each pump, and its outflow once all is steady.
PUMPED = np.array([MODEL(np.zeros(4), volts) for volts in np.eye(2)]).T
DRAINED = PUMPED + np.vstack([PUMPED[2:], np.zeros((2, 2))])


def steady_levels(volts: Array) -> Array:
    return np.asarray((DRAINED @ volts / OUTLETS) ** 2 / (2 * MODEL.g))


def flow(levels: Array, volts: Array) -> Array:
    return np.array(MODEL(levels.clip(0), volts))


class Tanks:
    def __init__(self, purpose: Purpose, index: int, rng: Generator) -> None:
        self.rng, self.steps = rng, 0
        self.levels, self.target = self.reachable(), self.reachable()[:2].round(2)

    def reachable(self) -> Array:
        return steady_levels(self.rng.uniform(5, 9, 2))

    def observe(self) -> Array:
        return np.append(self.levels + self.rng.normal(0, 0.001, 4), self.target)

    def step(self, action: Array) -> Step:
        self.levels = runge_kutta(flow, self.levels, action.clip(0, MOST), PERIOD)
        self.steps += 1
        cost = np.abs(self.levels[:2] - self.target).mean() / STEPS
        if self.steps % HOLD == 0:
            self.target = self.reachable()[:2].round(2)
        return Step(cost)


def expert() -> Controller:
    usual = np.full(2, 7.0)
    nudged = [flow(steady_levels(usual) + 1e-6 * unit, usual) / 1e-6 for unit in np.eye(4)]
    joint = np.vstack([np.column_stack([*nudged, PUMPED]), np.zeros((2, 6))])
    a, b = np.hsplit(expm(joint * PERIOD)[:4], [4])
    effort = 3e-5 * np.eye(2)
    value = solve_discrete_are(a, b, np.diag([1.0, 1.0, 0, 0]), effort)
    feedback = np.linalg.solve(effort + b.T @ value @ b, b.T @ value @ a)

    def act(seen: Array) -> Array:
        volts = np.linalg.solve(DRAINED[:2], OUTLETS[:2] * np.sqrt(2 * MODEL.g * seen[4:]))
        return np.clip(volts - feedback @ (seen[:4] - steady_levels(volts)), 0, MOST)

    return act


def logged(rng: Generator) -> Controller:
    gain, reset_time, integral = rng.uniform(4, 14, 2), rng.uniform(120, 400, 2), np.full(2, 7.0)

    def act(seen: Array) -> Array:
        push = gain * (seen[4:] - seen[:2])[::-1]
        integral[:] = (integral + push * PERIOD / reset_time).clip(0, MOST)
        return np.asarray(np.clip(push + integral + rng.normal(0, 1.0, 2), 0, MOST))

    return act


SYSTEM = System(
    observations=[*(f"h{tank} [m]" for tank in range(1, 5)), "h1_target [m]", "h2_target [m]"],
    actions=["pump_1 [V]", "pump_2 [V]"],
    period=PERIOD,
    episode=Tanks,
    expert=expert,
    logged=logged,
    steps=STEPS,
    log_rows=24_000,
    expert_runs=3,
    score_runs=12,
    reference=(0.00351584, 0.0203322),
    arguments=[
        "system.inputs=[h1_target,h2_target]",
        *("system.action_low=0", f"system.action_high={MOST}"),
    ],
    goal={
        "h1": {"target": "h1_target", "tolerance": 0.01},
        "h2": {"target": "h2_target", "tolerance": 0.01},
    },
    held_out=True,
)

if __name__ == "__main__":
    main(SYSTEM)
