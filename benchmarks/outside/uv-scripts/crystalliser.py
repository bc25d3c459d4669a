# /// script
# requires-python = ">=3.11,<3.13"
# dependencies = [
#   "pcgym==0.1.8", "casadi==3.8.2", "numpy==2.4.6", "scipy==1.17.1", "onnxruntime==1.32.0",
# ]
# [tool.uv]
# override-dependencies = ["do-mpc==5.1.2"]  # without its extras, which bring in torch
# ///
"""A batch crystalliser has to cool so that its concentration follows a falling recipe.

The dynamics are `pcgym`'s crystallization, a moment model of potassium sulphate, behind a jacket
with a lag of four minutes. A batch takes two hours and never rests. Its seed mass and its recipe
differ from run to run. The concentration and two moments of the size distribution are measured,
with noise. The cost is the mean absolute error of the concentration.

The expert inverts the growth law and the solubility curve, and drives the temperature in a
cascade. The logged controller is a straight cooling ramp with a weak proportional trim, which
differs from run to run, and noise on its commands.
"""

import numpy as np
from harness import Array, Controller, Purpose, Step, System, main, runge_kutta
from numpy.random import Generator
from pcgym.model_classes import crystallization

STEPS, LAG, LOW, HIGH = 120, 4.0, 0.0, 45.0  # a step is a minute
MODEL = crystallization(int_method="casadi")
SEEDS = np.array([1500, 2.3e4, 1.8e6, 2.5e8])  # the moments of the usual seed load
MOMENT_UNITS = np.array([1e6, 1e9])  # from micrometres to millimetres
# The package's solubility curve, which it does not expose, from degrees Celsius to g/L.
SOLUBILITY = np.poly1d([-0.00292874, 3.579165, -686.2686])(np.poly1d([1, 273.15]))
TEMPERATURES = np.linspace(LOW, HIGH, 91)
SATURATED = SOLUBILITY(TEMPERATURES)


def saturating_temperature(concentration: float) -> float:
    return float(np.interp(concentration, SATURATED, TEMPERATURES))


def flow(state: Array, jacket: Array) -> Array:
    """The state is four moments, the concentration in kg/L, and the temperature."""
    # The package squares the supersaturation, so its crystals would also grow below saturation.
    is_growing = 1000 * state[4] > np.interp(state[5], TEMPERATURES, SATURATED)
    growth = MODEL(state[:5], state[5:])[:5] if is_growing else np.zeros(5)
    return np.array([*growth, (jacket[0] - state[5]) / LAG])


class Batch:
    def __init__(self, purpose: Purpose, index: int, rng: Generator) -> None:
        self.rng, self.steps = rng, 0
        start, drop, bend = rng.uniform([142, 35, 1.3], [152, 55, 2.5])
        self.recipe = start - drop * np.linspace(0, 1, STEPS + 1) ** bend
        seeds = SEEDS * rng.uniform(0.6, 1.6)
        self.state = np.array([*seeds, start / 1000, saturating_temperature(start - 2)])

    def observe(self) -> Array:
        measured = self.state[4:] * [1000, 1] + self.rng.normal(0, [0.1, 0.05])
        moments = self.state[2:4] / MOMENT_UNITS * self.rng.normal(1, 0.02, 2)
        return np.array([*measured, *moments, self.recipe[self.steps]])

    def step(self, action: Array) -> Step:
        self.state = runge_kutta(flow, self.state, action.clip(LOW, HIGH), 1.0)
        self.steps += 1
        return Step(abs(1000 * self.state[4] - self.recipe[self.steps]) / STEPS)


def expert() -> Controller:
    earlier: float | None = None

    def act(seen: Array) -> Array:
        nonlocal earlier
        concentration, temperature, target = seen[[0, 1, 4]]
        slope, earlier = 0.0 if earlier is None else earlier - target, target
        wanted_rate = max(slope + 0.1 * (concentration - target), 0.0)
        # This is how fast these crystals would take up solute at 1 g/L above saturation.
        probe = [*SEEDS[:2], *(seen[2:4] * MOMENT_UNITS), (SOLUBILITY(temperature) + 1) / 1000]
        unit_rate = -1000 * MODEL(probe, [temperature])[4]
        wanted = saturating_temperature(target - (wanted_rate / unit_rate) ** (1 / MODEL.k2))
        cooling = saturating_temperature(target) - saturating_temperature(target - slope)
        return np.array([wanted + (wanted - temperature) - LAG * cooling]).clip(LOW, HIGH)

    return act


def logged(rng: Generator) -> Controller:
    rate, trim = rng.uniform([0.15, 0.3], [0.3, 1.2])
    ramp: float | None = None

    def act(seen: Array) -> Array:
        nonlocal ramp
        concentration, temperature, *_, target = seen
        ramp = temperature if ramp is None else ramp - rate
        return np.array([ramp + trim * (target - concentration) + rng.normal(0, 1.5)]).clip(
            LOW, HIGH
        )

    return act


SYSTEM = System(
    observations=[
        *("concentration [g/L]", "T [C]", "mu2 [mm2/cm3]", "mu3 [mm3/cm3]"),
        "concentration_target [g/L]",
    ],
    actions=["T_jacket [C]"],
    period=60.0,
    episode=Batch,
    expert=expert,
    logged=logged,
    steps=STEPS,
    log_rows=24_000,
    expert_runs=3,
    score_runs=20,
    reference=(0.0806046, 3.13901),
    arguments=[
        "system.inputs=[concentration_target]",
        *(f"system.action_low={LOW}", f"system.action_high={HIGH}"),
    ],
    goal={"concentration": {"target": "concentration_target", "tolerance": 0.5}},
    held_out=True,
)

if __name__ == "__main__":
    main(SYSTEM)
