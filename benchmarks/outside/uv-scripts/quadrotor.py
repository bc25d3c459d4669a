# /// script
# requires-python = ">=3.11,<3.14"
# dependencies = ["rotorpy==3.0.0", "scipy==1.17.1", "numpy==2.4.6", "onnxruntime==1.32.0"]
# ///
"""A Crazyflie quadrotor has to follow a moving target, by commanding its four rotors at 50 Hz.

The dynamics are RotorPy's Multirotor, with its aerodynamics and its motor lag. Rotor speeds are
not measured. The target moves on a different Lissajous curve in each run, and its position,
velocity and acceleration are logged. The cost is the distance from it, summed over time. A run
fails if the vehicle tilts by 1.2 rad or leaves the room, and then pays 2 m for the time left.

The expert is RotorPy's SE3Control. The logged controller is SE3Control with weak position gains, a
wrong mass and no feed-forward, which differ from run to run, and noise on each rotor's command.
"""

import numpy as np
from harness import Array, Controller, Purpose, Step, System, main
from numpy.random import Generator
from rotorpy.controllers.quadrotor_control import SE3Control
from rotorpy.vehicles.crazyflie_params import quad_params
from rotorpy.vehicles.multirotor import Multirotor
from scipy.spatial.transform import Rotation

PERIOD, STEPS = 0.02, 250
TOP_SPEED = quad_params["rotor_speed_max"]
HOVER = np.sqrt(quad_params["mass"] * 9.81 / (4 * quad_params["k_eta"]))
LIMITS = {"x": 4.0, "y": 4.0, "z": 4.0, "roll": 1.2, "pitch": 1.2}
VEHICLE = Multirotor(quad_params, integrator_kwargs={"method": "RK23", "first_step": PERIOD})


class Quadrotor:
    def __init__(self, purpose: Purpose, index: int, rng: Generator) -> None:
        self.size = rng.uniform(0.3, 1.0, 3) * [1, 1, 0.5]
        self.pace, self.phase = rng.uniform(0.6, 1.6, 3), rng.uniform(0, 2 * np.pi, 3)
        self.steps = 0
        self.state = {"x": self.target()[:3] + rng.uniform(-0.3, 0.3, 3)}
        self.state |= {name: np.zeros(3) for name in ("v", "w", "wind")}
        self.state |= {"q": np.array([0, 0, 0, 1.0]), "rotor_speeds": np.full(4, HOVER)}

    def target(self) -> Array:
        phase = self.pace * self.steps * PERIOD + self.phase
        place, speed = self.size * np.sin(phase), self.size * self.pace * np.cos(phase)
        return np.concatenate([place, speed, -(self.pace**2) * place])

    def observe(self) -> Array:
        state, angles = self.state, Rotation.from_quat(self.state["q"]).as_euler("xyz")
        return np.concatenate([state["x"], angles, state["v"], state["w"], self.target()])

    def step(self, action: Array) -> Step:
        self.state = VEHICLE.step(self.state, {"cmd_motor_speeds": action}, PERIOD)
        self.steps += 1
        seen = self.observe()
        if not (np.abs(seen[:5]) < list(LIMITS.values())).all():
            return Step(2.0 * PERIOD * (STEPS - self.steps + 1), failed=True)
        return Step(PERIOD * float(np.linalg.norm(seen[:3] - seen[12:15])))


def rotors(control: SE3Control, seen: Array, feed_forward: float) -> Array:
    place, angles, speed, rates, target, target_speed, target_push = seen.reshape(7, 3)
    state = {"x": place, "v": speed, "q": Rotation.from_euler("xyz", angles).as_quat(), "w": rates}
    flat = {"x": target, "x_dot": feed_forward * target_speed, "x_ddot": feed_forward * target_push}
    return np.asarray(control.update(0, state, flat | {"yaw": 0, "yaw_dot": 0})["cmd_motor_speeds"])


def expert() -> Controller:
    control = SE3Control(quad_params)
    return lambda seen: np.clip(rotors(control, seen, 1.0), 0, TOP_SPEED)


def logged(rng: Generator) -> Controller:
    control = SE3Control(quad_params)
    control.kp_pos = control.kp_pos * rng.uniform(0.3, 0.9)
    control.kd_pos = control.kd_pos * rng.uniform(0.3, 0.8)
    control.mass *= rng.uniform(0.88, 1.12)
    return lambda seen: np.clip(rotors(control, seen, 0.0) + rng.normal(0, 100, 4), 0, TOP_SPEED)


def axes(prefix: str, unit: str) -> list[str]:
    return [f"{prefix}{axis} [{unit}]" for axis in "xyz"]


HEALTHY = ", ".join(f"{{column: {key}, low: {-top}, high: {top}}}" for key, top in LIMITS.items())
SYSTEM = System(
    observations=[
        *(*axes("", "m"), "roll [rad]", "pitch [rad]", "yaw [rad]"),
        *(*axes("v", "m/s"), *axes("rate_", "rad/s")),
        *(*axes("target_", "m"), *axes("target_v", "m/s"), *axes("target_a", "m/s2")),
    ],
    actions=[f"rotor_{number} [rad/s]" for number in range(1, 5)],
    period=PERIOD,
    episode=Quadrotor,
    expert=expert,
    logged=logged,
    steps=STEPS,
    log_rows=25_000,
    expert_runs=4,
    score_runs=10,
    reference=(0.23994, 2.83844),
    arguments=[
        "system.inputs=[target_*]",
        f"system.healthy=[{HEALTHY}]",
        *("system.action_low=0", f"system.action_high={TOP_SPEED}"),
    ],
    flag_endings=True,
    goal={
        "x": {"target": "target_x", "tolerance": 0.2},
        "y": {"target": "target_y", "tolerance": 0.2},
        "z": {"target": "target_z", "tolerance": 0.2},
        "yaw": {"target": 0, "tolerance": 0.5},
    },
    held_out=False,
)

if __name__ == "__main__":
    main(SYSTEM)
