# /// script
# requires-python = ">=3.11,<3.14"
# dependencies = ["dm-control==1.0.54", "mujoco==4.2.0", "numpy==2.4.6", "onnxruntime==1.32.0"]
# ///
"""A cart has to swing its hanging pole up, and balance it at the middle of the rail.

The dynamics and the reward are dm_control's cartpole-swingup, commanded at 25 Hz. The cost is the
reward that is missed in ten seconds.

The expert pumps energy into the pole, and then catches it with a linear-quadratic regulator. The
logged controller has the same form, but it pumps slowly towards a wrong energy and catches with
weak gains. Both differ from run to run, and its commands are noisy.
"""

import os

os.environ.setdefault("MUJOCO_GL", "disable")

import numpy as np
from dm_control import suite
from harness import Array, Controller, Purpose, Step, System, main
from numpy.random import Generator

ENV = suite.load("cartpole", "swingup", task_kwargs={"time_limit": float("inf")})
SUBSTEPS = 4
MOST_FORCE = 10.0
FREQUENCY_SQUARED = 14.2  # of the hanging pole, in (rad/s)^2
REGULATOR = np.array([2.5, 42.0, 4.3, 11.0])


class Cartpole:
    def __init__(self, purpose: Purpose, index: int, rng: Generator) -> None:
        with ENV.physics.reset_context():
            ENV.physics.data.qpos[:] = rng.uniform([-0.5, np.pi - 0.3], [0.5, np.pi + 0.3])

    def observe(self) -> Array:
        (cart, angle), speeds = ENV.physics.data.qpos, ENV.physics.data.qvel
        return np.array([cart, (angle + np.pi) % (2 * np.pi) - np.pi, *speeds])

    def step(self, action: Array) -> Step:
        ENV.physics.set_control(np.clip(action / MOST_FORCE, -1, 1))
        ENV.physics.step(SUBSTEPS)
        return Step(1 - ENV.task.get_reward(ENV.physics))


def force(observation: Array, pump: float, excess: float, regulator: Array) -> float:
    cart, angle, speed, rate = observation
    if abs(angle) < 0.45:
        return float(regulator @ observation)
    energy = rate**2 / (2 * FREQUENCY_SQUARED) + np.cos(angle) - 1  # 0 at rest on top
    push = pump * (energy - excess) * rate * np.cos(angle)
    return float(np.clip(push, -MOST_FORCE, MOST_FORCE) - 2.0 * cart - 2.0 * speed)


def expert() -> Controller:
    return lambda seen: np.clip([force(seen, 8.0, 0.1, REGULATOR)], -MOST_FORCE, MOST_FORCE)


def logged(rng: Generator) -> Controller:
    pump, excess = rng.uniform(1.0, 4.0), rng.uniform(-0.2, 0.6)
    regulator = REGULATOR * rng.uniform(0.25, 0.9, 4)

    def act(seen: Array) -> Array:
        command = force(seen, pump, excess, regulator) + rng.normal(0, 2.0)
        return np.clip([command], -MOST_FORCE, MOST_FORCE)

    return act


SYSTEM = System(
    observations=["cart [m]", "angle [rad]", "cart_speed [m/s]", "angle_rate [rad/s]"],
    actions=["force [N]"],
    period=0.04,
    episode=Cartpole,
    expert=expert,
    logged=logged,
    steps=250,
    log_rows=30_000,
    expert_runs=3,
    score_runs=20,
    reference=(39.019, 108.854),
    arguments=["system.angles=[angle]", "system.action_low=-10", "system.action_high=10"],
    goal={
        "angle": {"target": 0, "tolerance": 0.5},
        "cart": {"target": 0, "tolerance": 2},
    },
    held_out=False,
)

if __name__ == "__main__":
    main(SYSTEM)
