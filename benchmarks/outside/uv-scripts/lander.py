# /// script
# requires-python = ">=3.11,<3.14"
# dependencies = [
#   "gymnasium==1.4.0", "box2d==2.3.10", "pygame-ce==2.5.9", "numpy==2.4.6", "onnxruntime==1.32.0",
# ]
# ///
"""A lunar lander with on-off engines has to come to rest on its pad.

The dynamics are Gymnasium's LunarLander-v3 (Box2D), with its four discrete actions: nothing, the
left engine, the main engine and the right engine. A run ends in a crash, or in success when the
lander is at rest. The cost is the negated return of the environment.

The expert is the heuristic that Gymnasium ships. The logged controller is that heuristic with
badly scaled sensors, which differ from run to run, and a random action in a fifth of the steps.
"""

import gymnasium
import numpy as np
from gymnasium.envs.box2d.lunar_lander import heuristic
from harness import Array, Controller, Purpose, Step, System, main
from numpy.random import Generator

ENV = gymnasium.make("LunarLander-v3").unwrapped
UNITS = np.array([10, 20 / 3, 5, 7.5, 1, 2.5, 1, 1])  # from Gymnasium's scaled values to SI


class Lander:
    def __init__(self, purpose: Purpose, index: int, rng: Generator) -> None:
        self.state, _ = ENV.reset(seed=int(rng.integers(2**31)))

    def observe(self) -> Array:
        return np.asarray(self.state * UNITS)

    def step(self, action: Array) -> Step:
        self.state, given, ended, _, _ = ENV.step(round(action[0]))
        reward = float(given)
        return Step(-reward, done=ended and reward > 0, failed=ended and reward < 0)


def expert() -> Controller:
    return lambda observation: np.array([heuristic(ENV, observation / UNITS)])


def logged(rng: Generator) -> Controller:
    gains = rng.uniform([0.2, 0.7, 0.2, 0.4, 0.7, 0.4, 1, 1], [1.5, 1.3, 1.0, 1.1, 1.3, 1.0, 1, 1])

    def act(observation: Array) -> Array:
        if rng.random() < 0.2:
            return rng.integers(4, size=1).astype(float)
        return np.array([heuristic(ENV, gains * observation / UNITS)])

    return act


SYSTEM = System(
    observations=[
        *("x [m]", "height [m]", "vx [m/s]", "vy [m/s]", "tilt [rad]", "tilt_rate [rad/s]"),
        *("left_leg", "right_leg"),
    ],
    actions=["engine"],
    period=0.02,
    episode=Lander,
    expert=expert,
    logged=logged,
    steps=600,
    log_rows=40_000,
    expert_runs=4,
    score_runs=40,
    reference=(-251.131, -38.077),
    # Runs also end on success, so the manual asks for the failures alone.
    arguments=["system.healthy=[{column: x, low: -10, high: 10}]"],
    flag_endings=True,
    held_out=False,
)

if __name__ == "__main__":
    main(SYSTEM)
