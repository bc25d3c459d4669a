"""A tank whose pump sets its level, with logs as tables."""

import numpy as np
import pandas as pd

STEPS = 40
COLUMNS = {"columns": {"observations": ["level", "level_target"], "actions": "pump"}}
SYSTEM = {"inputs": "level_target", "action_low": 0, "action_high": 10}
QUICK = {
    "threads": 1,
    "ensemble": {"hidden": [16], "steps": 100},
    "warmstart": {"hidden": [16], "steps": 50},
    "baselines": {name: {"steps": 100} for name in ("bc_expert", "bc_offline", "bc_both")},
    "optimize": {"iterations": 16, "imagination": {"episodes": 32, "steps": 12}},
}
BARELY = QUICK | {
    "ensemble": {"hidden": [8], "steps": 20},
    "baselines": {name: {"steps": 2} for name in ("bc_expert", "bc_offline", "bc_both")},
    "optimize": {"iterations": 1, "inner_steps": 1, "imagination": {"episodes": 8, "steps": 4}},
}


def run(controller, runs, seed, gain=1.0):
    """At rest, the level is half the pump's command."""
    draws, rows = np.random.default_rng(seed), []
    levels, targets = draws.uniform(1, 3, (2, runs))
    for step in range(STEPS):
        pumps = np.clip(controller(np.column_stack([levels, targets]), draws), 0, 10).reshape(-1)
        columns = {"level [m]": levels, "level_target [m]": targets, "pump [V]": pumps}
        rows.append(pd.DataFrame(columns | {"episode": np.arange(runs), "step": step}))
        levels = 0.9 * levels + 0.05 * gain * pumps
    return pd.concat(rows).sort_values(["episode", "step"], ignore_index=True)


def logged(rows, draws):
    return 4 + (rows[:, 1] - rows[:, 0]) + draws.normal(size=len(rows))


def expert(rows, draws):
    return 2 * rows[:, 1] + 6 * (rows[:, 1] - rows[:, 0])


def of_policy(policy):
    policy.reset()
    return lambda rows, draws: policy.act(rows)


def late_error(table):
    late = table[table["step"] >= STEPS - 10]
    return (late["level [m]"] - late["level_target [m]"]).abs().mean()


LOGS, SHOWN = run(logged, 60, 0), run(expert, 3, 1)
