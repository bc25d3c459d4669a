# /// script
# requires-python = ">=3.11,<3.14"
# dependencies = [
#   "gym-electric-motor==3.0.3", "gymnasium==1.4.0", "numpy==2.4.6", "scipy==1.17.1",
#   "onnxruntime==1.32.0",
# ]
# ///
"""The current loop of a permanent-magnet synchronous motor, at 10 kHz.

The dynamics are gym-electric-motor's PMSM and its averaged three-phase bridge, in rotor
coordinates. A load holds a different speed in each run, which couples the two axes. A command
takes effect one period late, as on a digital drive. The current sensors are noisy, and the drive
trips at 350 A on either axis. The cost is the mean absolute error of the two currents.

The expert predicts across the delay with the motor's equations, and cancels the coupling. The
logged controller is a pair of slow PI loops that feed forward only the magnets' voltage. Their
gains differ from run to run, and their commands are noisy.
"""

import numpy as np
from gym_electric_motor import physical_systems as parts
from harness import Array, Controller, Purpose, Step, System, main
from numpy.random import Generator

PERIOD, STEPS, HOLD = 1e-4, 300, 75
SUPPLY, TRIP = 300.0, 350.0
MOST = 105.0  # on each axis, which keeps each phase within half of the supply
MOTOR = parts.PermanentMagnetSynchronousMotor().motor_parameter
INDUCTANCE = np.array([MOTOR["l_d"], MOTOR["l_q"]])


class Drive:
    def __init__(self, purpose: Purpose, index: int, rng: Generator) -> None:
        self.rng, self.steps, self.speed = rng, 0, rng.uniform(20, 200)
        self.plant = parts.SynchronousMotorSystem(
            control_space="dq",
            supply=parts.IdealVoltageSupply(SUPPLY),
            converter=parts.ContB6BridgeConverter(),
            motor=parts.PermanentMagnetSynchronousMotor(),
            load=parts.ConstantSpeedLoad(self.speed),
            ode_solver=parts.ScipyOdeSolver(),
            tau=PERIOD,
        )
        self.plant.reset()
        self.currents, self.pending, self.target = np.zeros(2), np.zeros(2), self.demand()

    def demand(self) -> Array:
        return self.rng.uniform([-100, -100], [0, 100]).round()

    def observe(self) -> Array:
        return np.array([*(self.currents + self.rng.normal(0, 0.5, 2)), self.speed, *self.target])

    def step(self, action: Array) -> Step:
        state = self.plant.simulate(self.pending / (SUPPLY / 2)) * self.plant.limits
        self.currents = state[[self.plant.state_positions[name] for name in ("i_sd", "i_sq")]]
        self.pending = action.clip(-MOST, MOST)
        self.steps += 1
        if np.abs(self.currents).max() >= TRIP:
            return Step(100.0 * (STEPS - self.steps + 1) / STEPS, failed=True)
        cost = np.abs(self.currents - self.target).mean() / STEPS
        if self.steps % HOLD == 0:
            self.target = self.demand()
        return Step(cost)


def holding_voltage(currents: Array, speed: float) -> Array:
    flux_d, flux_q = INDUCTANCE * currents + [MOTOR["psi_p"], 0]
    return np.asarray(MOTOR["r_s"] * currents + MOTOR["p"] * speed * np.array([-flux_q, flux_d]))


def expert() -> Controller:
    pending = np.zeros(2)

    def act(seen: Array) -> Array:
        currents, speed, target = seen[:2], seen[2], seen[3:]
        coming = currents + PERIOD * (pending - holding_voltage(currents, speed)) / INDUCTANCE
        push = 0.6 * INDUCTANCE * (target - coming) / PERIOD
        pending[:] = np.clip(holding_voltage(coming, speed) + push, -MOST, MOST)
        return pending.copy()

    return act


def logged(rng: Generator) -> Controller:
    gain, reset_time = INDUCTANCE * rng.uniform(600, 1800, 2), rng.uniform(2e-3, 6e-3)
    integral = np.zeros(2)

    def act(seen: Array) -> Array:
        push = gain * (seen[3:] - seen[:2])
        integral[:] = (integral + push * PERIOD / reset_time).clip(-MOST, MOST)
        command = holding_voltage(np.zeros(2), seen[2]) + push + integral
        return np.asarray(np.clip(command + rng.normal(0, 6, 2), -MOST, MOST))

    return act


HEALTHY = ", ".join(f"{{column: {key}, low: {-TRIP}, high: {TRIP}}}" for key in ("i_d", "i_q"))
SYSTEM = System(
    observations=["i_d [A]", "i_q [A]", "speed [rad/s]", "i_d_target [A]", "i_q_target [A]"],
    actions=["u_d [V]", "u_q [V]"],
    period=PERIOD,
    episode=Drive,
    expert=expert,
    logged=logged,
    steps=STEPS,
    log_rows=24_000,
    expert_runs=3,
    score_runs=12,
    reference=(3.30037, 21.3927),
    arguments=[
        "system.inputs=[speed,i_d_target,i_q_target]",
        f"system.healthy=[{HEALTHY}]",
        *(f"system.action_low={-MOST}", f"system.action_high={MOST}"),
    ],
    goal={
        "i_d": {"target": "i_d_target", "tolerance": 5},
        "i_q": {"target": "i_q_target", "tolerance": 5},
    },
    held_out=True,
)

if __name__ == "__main__":
    main(SYSTEM)
