"""Find the factor of the scorecard's intervals from the records, leaving each system out in turn.

./run python -m benchmarks.outside.calibration
"""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from benchmarks.outside import RECORDS
from benchmarks.tables import table
from pipeline.api.data import read
from pipeline.core.files import read_record
from pipeline.core.types import Transitions
from pipeline.methods.common.prepared_task import load_task
from pipeline.methods.milo.imagination import Imagination
from pipeline.methods.refine.recordings import reading_config, trial_steps
from pipeline.nets.stored_actors import read_actor
from pipeline.offline.scoring import INTERVAL_FACTOR, Scorer
from pipeline.offline.simulator import greedy
from pipeline.runtime.driver.process import run_command
from pipeline.runtime.records.run import Run

_INSIDE = 0.9


def needed_factors(folder: Path, logs: list[Path], real: list[Path]) -> dict[str, float]:
    """For each row of a run's scorecard, the factor whose interval just holds the real figure.

    The policy's `real` runs have the starts and the set-points of these `logs`.
    """
    params = (run := Run.open(folder)).card.results.params
    world = Imagination.read(task := load_task(params, "cpu", folder), params, "cpu", folder)
    logged, played = (
        Transitions.concatenate(trial_steps(read(x, reading_config(params, task, {})), task))
        for x in (logs, real)
    )
    scorer, policy = Scorer(world.problem, world.model, params["seed"]), read_actor(run.policy)
    measured, factors = scorer.measure(played), {}
    for key, row in scorer.predict(greedy(policy), policy.memory, logged).items():
        # A failure that the system cannot have would count as a hit in every run.
        can_occur = key != "failures" or task.healthy or task.ends
        if can_occur and row["policy"] is not None and (value := measured[key].value()) is not None:
            half = max(row["high"] - row["policy"], row["policy"] - row["low"], 1e-12)
            factors[key] = round(INTERVAL_FACTOR * abs(value - row["policy"]) / half, 3)
    return factors


def recorded_factors() -> dict[str, list[float]]:
    found: dict[str, list[float]] = {}
    for path in sorted(RECORDS.glob("*/*.json")):
        if factors := read_record(path).get("factors"):
            found.setdefault(path.parent.name, []).extend(factors.values())
    return found


def coverage(factors: Mapping[str, list[float]]) -> str:
    if len(factors) < 2:
        return ""
    rows, hits = [], []
    for name, own in factors.items():
        others = [x for other, found in factors.items() if other != name for x in found]
        hits += (inside := list(np.less_equal(own, factor := np.quantile(others, _INSIDE))))
        rows.append([f"`{name}`", str(len(own)), f"{factor:.2f}", f"{np.mean(inside):.0%}"])
    factor = np.quantile(np.concatenate(list(factors.values())), _INSIDE)
    rows.append(["All", str(len(hits)), f"{factor:.2f}", f"{np.mean(hits):.0%}"])
    return table(["Left out", "Figures", "Factor", "Real figures inside"], rows)


if __name__ == "__main__":
    run_command(lambda: print(coverage(recorded_factors())))
