# /// script
# requires-python = ">=3.11,<3.14"
# dependencies = ["jsbsim==1.3.3", "numpy==2.4.6", "onnxruntime==1.32.0"]
# ///
"""A Cessna 172 has to capture and hold a selected altitude and heading, in light turbulence.

The dynamics are JSBSim's c172p at a fixed cruise throttle. The autopilot moves the elevator and
the ailerons at 5 Hz. Each run of a minute has a new altitude and heading. As the manual advises,
the heading is logged as its difference from the selected one. The cost is the mean of the altitude
error in units of 30 m, plus the heading error in units of 30 degrees.

The expert is a cascade: altitude, climb rate and pitch; heading and bank; with limits and an
integrator. The logged controller is that cascade with low outer gains, little damping and no
integrator, which differ from run to run, and noise on its commands.
"""

import jsbsim
import numpy as np
from harness import Array, Controller, Purpose, Step, System, main
from numpy.random import Generator

PERIOD, SUBSTEPS, STEPS = 0.2, 24, 300
FOOT = 0.3048
SENSORS = {  # column: JSBSim's property, and the factor to the column's unit
    "altitude [m]": ("position/h-sl-ft", FOOT),
    "climb [m/s]": ("velocities/h-dot-fps", FOOT),
    "airspeed [m/s]": ("velocities/vc-fps", FOOT),
    "pitch [rad]": ("attitude/theta-rad", 1.0),
    "bank [rad]": ("attitude/phi-rad", 1.0),
    "sideslip [rad]": ("aero/beta-rad", 1.0),
    "roll_rate [rad/s]": ("velocities/p-rad_sec", 1.0),
    "pitch_rate [rad/s]": ("velocities/q-rad_sec", 1.0),
    "yaw_rate [rad/s]": ("velocities/r-rad_sec", 1.0),
}
jsbsim.FGJSBBase().debug_lvl = 0


class Aircraft:
    def __init__(self, purpose: Purpose, index: int, rng: Generator) -> None:
        self.altitude = rng.uniform(900, 1200)
        self.heading = np.pi + rng.uniform(-1.5, 1.5)
        self.model = model = jsbsim.FGFDMExec(None)
        model.load_model("c172p")
        model.set_dt(PERIOD / SUBSTEPS)
        model["ic/h-sl-ft"] = (self.altitude + rng.uniform(-60, 60)) / FOOT
        model["ic/vc-kts"], model["ic/psi-true-rad"] = rng.uniform(85, 100), np.pi
        model.run_ic()
        model["propulsion/set-running"] = -1
        model["fcs/mixture-cmd-norm"], model["fcs/throttle-cmd-norm"] = 0.9, 0.8
        model["simulation/randomseed"] = model["atmosphere/randomseed"] = int(rng.integers(2**30))
        model["atmosphere/turb-type"] = 3
        model["atmosphere/turbulence/milspec/windspeed_at_20ft_AGL-fps"] = 10
        model["atmosphere/turbulence/milspec/severity"] = 2

    def observe(self) -> Array:
        values = [self.model[name] * factor for name, factor in SENSORS.values()]
        error = (self.model["attitude/psi-rad"] - self.heading + np.pi) % (2 * np.pi) - np.pi
        return np.array([*values, error, self.altitude])

    def step(self, action: Array) -> Step:
        self.model["fcs/elevator-cmd-norm"], self.model["fcs/aileron-cmd-norm"] = action
        for _ in range(SUBSTEPS):
            self.model.run()
        altitude, *_, heading_error, _ = self.observe()
        return Step((abs(altitude - self.altitude) / 30 + abs(heading_error) / (np.pi / 6)) / STEPS)


def autopilot(outer: Array, damping: float, integral_gain: float) -> Controller:
    trim = 0.0

    def act(seen: Array) -> Array:
        nonlocal trim
        altitude, climb, _, pitch, bank, _, roll_rate, pitch_rate, _, heading_error, selected = seen
        climb_error = np.clip(outer[0] * (selected - altitude), -4, 3) - climb
        trim = np.clip(trim + integral_gain * climb_error * PERIOD, -0.15, 0.15)
        elevator = 2.5 * (pitch - trim - 0.025 * climb_error) + damping * 0.5 * pitch_rate
        wanted_bank = np.clip(-outer[1] * heading_error, -0.5, 0.5)
        return np.array([elevator, 1.5 * (wanted_bank - bank) - damping * 0.2 * roll_rate])

    return act


def expert() -> Controller:
    control = autopilot(np.array([0.3, 2.0]), 1.0, 0.01)
    return lambda seen: np.clip(control(seen), -1, 1)


def logged(rng: Generator) -> Controller:
    control = autopilot(rng.uniform([0.04, 0.2], [0.2, 0.8]), rng.uniform(0, 0.5), 0.0)
    return lambda seen: np.clip(control(seen) + rng.normal(0, 0.1, 2), -1, 1)


SYSTEM = System(
    observations=[*SENSORS, "heading_error [rad]", "selected_altitude [m]"],
    actions=["elevator", "aileron"],
    period=PERIOD,
    episode=Aircraft,
    expert=expert,
    logged=logged,
    steps=STEPS,
    log_rows=30_000,
    expert_runs=3,
    score_runs=12,
    reference=(0.2474, 1.00972),
    arguments=[
        "system.inputs=[selected_altitude]",
        *("system.action_low=-1", "system.action_high=1"),
    ],
    goal={
        "altitude": {"target": "selected_altitude", "tolerance": 10},
        "heading_error": {"target": 0, "tolerance": 0.17},
    },
    held_out=False,
)

if __name__ == "__main__":
    main(SYSTEM)
