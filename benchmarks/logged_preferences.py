"""OPRL on a regulator, whose simulator only writes the logs and scores the policies."""

from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.regulators import REGULATORS
from pipeline.api.policy import load_policy
from pipeline.core.files import atomic_path
from pipeline.project import layout
from pipeline.project.layout import Outputs

LOGS = Path("data/given/logs.npz")


def write_logs(system: str, seed: int) -> None:
    """Their rewards, for the scripted labeller, are minus the distance from the set-point."""
    regulator = REGULATORS[system]
    episodes = regulator.data(seed)[0]
    columns = {key: np.concatenate([x[key] for x in episodes]) for key in episodes[0]}
    states = columns["observations"]
    columns["rewards"] = -np.abs(states[:, regulator.masses - 1] - states[:, -1])
    numbers = np.repeat(np.arange(len(episodes)), regulator.steps)
    with atomic_path(LOGS) as partial, partial.open("wb") as opened:
        np.savez(opened, episode=numbers, allow_pickle=False, **columns)


def scores(system: str, outputs: Outputs) -> dict[str, Any]:
    paths = {
        "policy": outputs.policy,
        "bc_preferred": outputs.policy.with_stem("bc_preferred"),
        "bc_offline": layout.policy_path("bc_offline"),
    }
    found = {name: REGULATORS[system].score(load_policy(x).act) for name, x in paths.items()}
    return found | {"offline": 0.0}  # The scale begins at the logged controller.
