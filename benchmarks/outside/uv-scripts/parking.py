# /// script
# requires-python = ">=3.11,<3.14"
# dependencies = [
#   "highway-env==1.12.2", "gymnasium==1.4.0", "numpy==2.4.6", "onnxruntime==1.32.0",
# ]
# ///
"""A car has to turn out of an aisle, from either side, and stop in a bay in front of a wall.

The dynamics are highway-env's kinematic bicycle, commanded at 10 Hz. Its pose is logged relative
to the bay. A run ends in success when the car stands straight in the bay, and in a failure when it
touches the wall or leaves the car park. The cost is the time taken, where each metre from the bay
adds a tenth. A failure pays as if 30 m away for the time left.

The expert steers the rear axle onto the bay's centre line, and brakes along a curve of speed
against distance. The logged controller has the same form, but it is slower, aims off centre and
steers with a weaker gain. These differ from run to run, and its commands are noisy.
"""

import numpy as np
from harness import Array, Controller, Purpose, Step, System, main
from highway_env.vehicle.kinematics import Vehicle
from numpy.random import Generator

PERIOD, SUBSTEPS, STEPS = 0.1, 2, 250
MOST = np.array([3.0, 0.785])
PARKED = {"x": 0.25, "y": 0.25, "heading": 0.08, "speed": 0.2}
LIMITS = {"x": (-25.0, 1.5), "y": (-25.0, 25.0)}


class Car:
    def __init__(self, purpose: Purpose, index: int, rng: Generator) -> None:
        side, self.steps = (-1) ** index, 0
        x, y, heading, speed = rng.uniform([-17, 8, -1.8, 0], [-12, 16, -1.3, 2])
        self.car = Vehicle(None, [x, side * y], side * heading, speed)

    def observe(self) -> Array:
        heading = (self.car.heading + np.pi) % (2 * np.pi) - np.pi
        return np.array([*self.car.position, heading, self.car.speed])

    def step(self, action: Array) -> Step:
        acceleration, steering = action.clip(-MOST, MOST)
        self.car.act({"acceleration": acceleration, "steering": steering})
        for _ in range(SUBSTEPS):
            self.car.step(PERIOD / SUBSTEPS)
        self.steps += 1
        seen, (low, high) = self.observe(), np.transpose(list(LIMITS.values()))
        if not ((low < seen[:2]) & (seen[:2] < high)).all():
            return Step(4 * PERIOD * (STEPS - self.steps + 1), failed=True)
        is_parked = bool((np.abs(seen) < list(PARKED.values())).all())
        return Step(PERIOD * (1 + np.hypot(*seen[:2]) / 10), done=is_parked)


def driver(seen: Array, pace: float, firmness: float, offset: float) -> Array:
    x, y, heading, speed = seen
    aside, reach = y - offset - Vehicle.LENGTH / 2 * np.sin(heading), 2.0
    bend = -np.sin(heading) * reach / (reach**2 + aside**2)
    curvature = bend + firmness * (-np.arctan(aside / reach) - heading)
    wanted_speed = -pace * np.sign(x) * min(4.0, np.sqrt(3 * abs(x)), 1.2 * abs(x))
    steering = np.arctan(Vehicle.LENGTH * curvature) * (1 if speed >= 0 else -1)
    return np.array([5 * (wanted_speed - speed), steering])


def expert() -> Controller:
    return lambda seen: np.clip(driver(seen, 1.0, 0.8, 0.0), -MOST, MOST)


def logged(rng: Generator) -> Controller:
    pace, firmness, offset = rng.uniform([0.35, 0.2, -0.35], [0.9, 0.7, 0.35])

    def act(seen: Array) -> Array:
        command = driver(seen, pace, firmness, offset) + rng.normal(0, [0.6, 0.1])
        return np.clip(command, -MOST, MOST)

    return act


HEALTHY = ", ".join(f"{{column: {key}, low: {x[0]}, high: {x[1]}}}" for key, x in LIMITS.items())
SYSTEM = System(
    observations=["x [m]", "y [m]", "heading [rad]", "speed [m/s]"],
    actions=["acceleration [m/s2]", "steering [rad]"],
    period=PERIOD,
    episode=Car,
    expert=expert,
    logged=logged,
    steps=STEPS,
    log_rows=25_000,
    expert_runs=4,
    score_runs=40,
    reference=(14.0004, 25.2417),
    arguments=[
        "system.angles=[heading]",
        f"system.healthy=[{HEALTHY}]",
        *(f"system.action_low={(-MOST).tolist()}", f"system.action_high={MOST.tolist()}"),
    ],
    flag_endings=True,
    goal={column: {"target": 0, "tolerance": most} for column, most in PARKED.items()},
    held_out=True,
)

if __name__ == "__main__":
    main(SYSTEM)
