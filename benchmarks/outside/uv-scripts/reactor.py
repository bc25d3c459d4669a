# /// script
# requires-python = ">=3.11,<3.13"
# dependencies = [
#   "pcgym==0.1.8", "casadi==3.8.2", "numpy==2.4.6", "scipy==1.17.1", "onnxruntime==1.32.0",
# ]
# [tool.uv]
# override-dependencies = ["do-mpc==5.1.2"]  # without its extras, which bring in torch
# ///
"""An exothermic stirred reactor that follows a concentration set-point, also where unstable.

The dynamics are `pcgym`'s CSTR. Between about 335 and 375 K it runs away or dies without feedback,
and it trips at 400 K. Both sensors are noisy. The expert is a feedback-linearising cascade. The
logged controller is a sluggish PI cascade. The cost is the absolute error of the concentration.
"""

import casadi
import numpy as np
from harness import Array, Controller, Purpose, Step, System, main
from numpy.random import Generator
from pcgym.model_classes import cstr

MINUTES, STEPS, HOLD = 0.05, 240, 80
LOW, HIGH, TRIP = 270.0, 330.0, 400.0

MODEL = cstr(int_method="casadi")
X, U = casadi.SX.sym("x", 2), casadi.SX.sym("u")
ODE = {"x": X, "p": U, "ode": casadi.vertcat(*MODEL(X, U))}
ADVANCE = casadi.integrator("advance", "cvodes", ODE, 0, MINUTES)


def resting_temperature(concentration: float) -> float:
    rate = MODEL.q / MODEL.V * (MODEL.Caf - concentration) / concentration
    return float(MODEL.EA_over_R / np.log(MODEL.k0 / rate))


class Reactor:
    def __init__(self, purpose: Purpose, index: int, rng: Generator) -> None:
        self.rng, self.steps = rng, 0
        start = self.grade()
        self.state = np.array([start, resting_temperature(start) + rng.normal(0, 1)])
        self.target = self.grade()

    def grade(self) -> float:
        return round(self.rng.uniform(0.35, 0.9), 2)

    def observe(self) -> Array:
        return np.append(self.state + self.rng.normal(0, [0.002, 0.1]), self.target)

    def step(self, action: Array) -> Step:
        self.state = ADVANCE(x0=self.state, p=action.clip(LOW, HIGH))["xf"].full().ravel()
        self.steps += 1
        if self.state[1] >= TRIP:
            return Step(0.3 * (STEPS - self.steps + 1), failed=True)
        cost = abs(self.state[0] - self.target)
        if self.steps % HOLD == 0:
            self.target = self.grade()
        return Step(cost)


def expert() -> Controller:
    transfer = MODEL.UA / (MODEL.rho * MODEL.C * MODEL.V)

    def act(observation: Array) -> Array:
        concentration, temperature, target = observation
        wanted = resting_temperature(target) + 50 * (concentration - target)
        # Stay where full cooling still beats the heat of reaction.
        wanted = min(wanted, resting_temperature(concentration) + 13 * concentration)
        drift = MODEL([concentration, temperature], np.zeros((1, 1)))[1]
        return np.asarray(np.clip((10 * (wanted - temperature) - drift) / transfer, LOW, HIGH))

    return act


def logged(rng: Generator) -> Controller:
    integral: float | None = None

    def act(observation: Array) -> Array:
        nonlocal integral
        concentration, temperature, target = observation
        integral = temperature if integral is None else integral  # a bumpless start
        integral = float(np.clip(integral + 30 * MINUTES * (concentration - target), 315, 365))
        wanted = integral + 10 * (concentration - target)
        return np.array([300 + 4 * (wanted - temperature) + rng.normal(0, 3)]).clip(LOW, HIGH)

    return act


SYSTEM = System(
    observations=["Ca [mol/L]", "T [K]", "Ca_target [mol/L]"],
    actions=["T_jacket [K]"],
    period=60 * MINUTES,
    episode=Reactor,
    expert=expert,
    logged=logged,
    steps=STEPS,
    expert_runs=2,
    expert_steps=160,
    arguments=[
        "system.inputs=[Ca_target]",
        f"system.action_low={LOW}",
        f"system.action_high={HIGH}",
        f"system.healthy=[{{column: T, high: {TRIP}}}]",
    ],
    goal={"Ca": {"target": "Ca_target", "tolerance": 0.04}},
    held_out=False,
)

if __name__ == "__main__":
    main(SYSTEM)
