# /// script
# requires-python = ">=3.11,<3.14"
# dependencies = ["swmm-toolkit==0.17.0", "numpy==2.4.6", "onnxruntime==1.32.0"]
# ///
"""The head gate of an irrigation canal has to hold the level at its far end, 6 km away.

The dynamics are the Saint-Venant equations as EPA's SWMM solves them, for a canal that is laid out
here. A change of inflow takes about half an hour, or 15 steps, to arrive. A pumping station at the
end draws what was ordered an hour before, and some water leaks away unmeasured. Only the last
level is measured, with noise. The cost is its mean absolute error.

The expert releases each order early, together with the volume that the canal stores at the new
flow, and corrects the level with a Smith predictor. The logged controller passes on the present
offtake, and adds a PI loop whose gains differ from run to run, and noise.
"""

from collections import deque
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from harness import Array, Controller, Purpose, Step, System, main
from numpy.random import Generator
from swmm.toolkit import solver
from swmm.toolkit.shared_enum import NodeResult

PERIOD, STEPS, NOTICE, SETTLING = 120, 360, 30, 180
REACHES, LENGTH, SLOPE = 12, 500, 2e-4
LEVEL, MOST = 1.8, 10.0
SCRATCH = TemporaryDirectory()


def layout() -> str:
    """SWMM's input file. Its pump delivers `MOST` times its setting, whatever the level."""
    nodes = [f"n{i} {(REACHES - i) * LENGTH * SLOPE} 5 1.5" for i in range(REACHES + 1)]
    reaches = [f"c{i} n{i} n{i + 1} {LENGTH} 0.016 0 0 4" for i in range(REACHES)]
    sections = {
        "OPTIONS": [
            *("FLOW_UNITS CMS", "FLOW_ROUTING DYNWAVE", "INERTIAL_DAMPING NONE"),
            *("START_DATE 01/01/2020", "END_DATE 01/03/2020", "ROUTING_STEP 20", "VARIABLE_STEP 0"),
            "HEAD_TOLERANCE 0.00001",
        ],
        "JUNCTIONS": nodes,
        "OUTFALLS": ["fields 0 FREE"],
        "CONDUITS": reaches,
        "PUMPS": [f"station n{REACHES} fields steady ON"],
        "XSECTIONS": [f"c{i} TRAPEZOIDAL 5 2 1.5 1.5" for i in range(REACHES)],
        "CURVES": [f"steady PUMP2 10 {MOST}"],
    }
    return "".join("\n".join([f"[{name}]", *lines, ""]) for name, lines in sections.items())


class Canal:
    is_open = False  # SWMM holds one model in a process.

    def __init__(self, purpose: Purpose, index: int, rng: Generator) -> None:
        self.rng, self.steps, self.leak = rng, 0, rng.uniform(0, 0.2)
        flows = [rng.uniform(2.5, 5)]
        for _ in range(8):
            flows.append(float(np.clip(flows[-1] + rng.uniform(-1.2, 1.2), 2, 5.5)))
        self.offtakes = np.repeat(flows, rng.integers(50, 100, len(flows)))
        if Canal.is_open:
            solver.swmm_end()
            solver.swmm_close()
        files = [Path(SCRATCH.name, f"canal.{suffix}") for suffix in ("inp", "rpt", "out")]
        files[0].write_text(layout())
        solver.swmm_open(*map(str, files))
        solver.swmm_start(False)
        Canal.is_open = True
        # Before the log begins, the canal comes to rest near its set-point.
        start, self.level = LEVEL + rng.uniform(-0.08, 0.08), LEVEL
        for _ in range(SETTLING):
            self.advance(flows[0] + self.leak + 3 * (start - self.level), flows[0])

    def advance(self, inflow: float, offtake: float) -> None:
        solver.node_set_total_inflow(0, float(np.clip(inflow, 0, MOST)))
        solver.node_set_total_inflow(REACHES // 2, -self.leak)
        solver.link_set_target_setting(REACHES, offtake / MOST)
        solver.swmm_stride(PERIOD)
        self.level = solver.node_get_result(REACHES, NodeResult.DEPTH)

    def observe(self) -> Array:
        level = self.level + self.rng.normal(0, 0.002)
        return np.array([level, self.offtakes[self.steps], self.offtakes[self.steps + NOTICE]])

    def step(self, action: Array) -> Step:
        self.advance(action[0], self.offtakes[self.steps])
        self.steps += 1
        return Step(abs(self.level - LEVEL) / STEPS)


def expert() -> Controller:
    surface, storage, delay = 25_000.0, 2400.0, 15  # in m2, in m3 for each m3/s, and in steps
    orders: deque[float] = deque(maxlen=NOTICE)
    under_way = deque([0.0] * delay, maxlen=delay)
    leak = 0.1

    def act(seen: Array) -> Array:
        nonlocal leak
        level, offtake, order = seen
        orders.extend([order] if orders else [offtake] * NOTICE)
        # The extra volume goes in evenly, between an order and its offtake.
        filling = storage * (order - offtake) / (NOTICE * PERIOD)
        error = LEVEL - level - PERIOD * sum(under_way) / surface
        under_way.append(12 * error)
        leak += 0.03 * error
        return np.array([orders[delay] + filling + leak + under_way[-1]]).clip(0, MOST)

    return act


def logged(rng: Generator) -> Controller:
    gain, reset_time = rng.uniform([1.5, 7_000], [5, 20_000])
    integral = 0.0

    def act(seen: Array) -> Array:
        nonlocal integral
        level, offtake, _ = seen
        push = gain * (LEVEL - level)
        integral += push * PERIOD / reset_time
        return np.array([offtake + push + integral + rng.normal(0, 0.5)]).clip(0, MOST)

    return act


SYSTEM = System(
    observations=["level [m]", "offtake [m3/s]", "order [m3/s]"],
    actions=["inflow [m3/s]"],
    period=PERIOD,
    episode=Canal,
    expert=expert,
    logged=logged,
    steps=STEPS,
    log_rows=25_000,
    expert_runs=3,
    score_runs=12,
    reference=(0.0134494, 0.0607369),
    arguments=[
        "system.inputs=[offtake,order]",
        *("system.action_low=0", f"system.action_high={MOST}"),
    ],
    goal={"level": {"target": LEVEL, "tolerance": 0.03}},
    held_out=True,
)

if __name__ == "__main__":
    main(SYSTEM)
