# /// script
# requires-python = ">=3.11,<3.12"
# dependencies = [
#   "simglucose==0.2.11", "setuptools==80.9.0", "numpy==2.4.6", "scipy==1.17.1",
#   "onnxruntime==1.32.0",
# ]
# ///
"""An insulin pump for a simulated adult with type 1 diabetes, who announces three meals a day.

The dynamics and the glucose monitor's coloured noise are `simglucose`'s (UVA/Padova, adult#001).
One of 13 states is measured, and insulin acts for hours. The expert doses for the announced meal
and corrects with regard to the insulin on board. The logged controller reacts to the monitor, and
covers only a random part of each meal. The cost is the package's risk index of the true glucose.
"""

from types import SimpleNamespace

import numpy as np
from harness import Array, Controller, Purpose, Step, System, main
from numpy.random import Generator
from simglucose.analysis.risk import risk_index
from simglucose.patient.t1dpatient import Action, T1DPatient
from simglucose.sensor.cgm import CGMSensor

MINUTES, STEPS, MOST = 10, 144, 6.0  # the pump gives at most MOST units in a step
PARAMETERS = T1DPatient.withName("adult#001")._params
BASAL = MINUTES * PARAMETERS.u2ss * PARAMETERS.BW / 6000  # units per step
MONITOR = CGMSensor.withName("GuardianRT")._params


class Day:
    def __init__(self, purpose: Purpose, index: int, rng: Generator) -> None:
        seed = int(rng.integers(2**31))
        quick = SimpleNamespace(**PARAMETERS, iloc=PARAMETERS.iloc)  # a Series is slow to read
        self.patient = T1DPatient(quick, random_init_bg=True, seed=seed)
        self.patient._odesolver.set_integrator("dopri5", first_step=1.0)  # as exact, and faster
        self.monitor, self.steps = CGMSensor(MONITOR, seed=seed), 0
        self.meals = np.zeros(STEPS + 1)  # grams per step; the day starts at 5:00
        for hour, grams in ((2, 45), (7, 70), (13, 80)):
            start = round((hour + rng.uniform(-1, 1)) * 60 / MINUTES)
            self.meals[start : start + 2] = round(grams * rng.uniform(0.6, 1.2) / 2)
        self.reading = self.monitor.measure(self.patient)

    def observe(self) -> Array:
        return np.array([self.reading, self.meals[self.steps]])

    def step(self, action: Array) -> Step:
        dose = float(np.clip(action[0], 0, MOST))
        for _ in range(MINUTES):
            self.patient.step(Action(CHO=self.meals[self.steps] / MINUTES, insulin=dose / MINUTES))
            self.reading = self.monitor.measure(self.patient)
        self.steps += 1
        glucose = self.patient.observation.Gsub
        if not 40 < glucose < 600:
            return Step(100.0 * (STEPS - self.steps + 1), failed=True)
        return Step(risk_index([glucose], 1)[2])


def expert() -> Controller:
    on_board = 0.0

    def act(observation: Array) -> Array:
        nonlocal on_board
        reading, grams = observation
        correction = 0.004 * (reading - 110) - 0.04 * on_board
        dose = float(np.clip(BASAL + grams / 7 + correction, 0, MOST))
        on_board = 0.93 * on_board + dose - BASAL
        return np.array([dose])

    return act


def logged(rng: Generator) -> Controller:
    def act(observation: Array) -> Array:
        reading, grams = observation
        dose = BASAL + 0.002 * (reading - 140) + rng.uniform(0, 1) * grams / 10
        return np.array([dose + rng.normal(0, 0.12)]).clip(0, MOST)

    return act


SYSTEM = System(
    observations=["glucose [mg/dL]", "meal [g]"],
    actions=["insulin [U]"],
    period=60.0 * MINUTES,
    episode=Day,
    expert=expert,
    logged=logged,
    steps=STEPS,
    log_rows=20_000,
    score_runs=8,
    reference=(340.396, 594.012),
    arguments=[
        "system.inputs=[meal]",
        "system.action_low=0",
        f"system.action_high={MOST}",
        "system.healthy=[{column: glucose, low: 40, high: 600}]",
    ],
    goal={"glucose": {"target": 115, "tolerance": 30}},
    held_out=False,
)

if __name__ == "__main__":
    main(SYSTEM)
