"""Statistics over few runs, after Agarwal et al. (2021). Runs are given task by task."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats

Array = NDArray[Any]
ByTask = Mapping[str, Sequence[float]]
RESAMPLES = 5000
# Below this many runs of a task, resampling them gives no interval worth the name.
MIN_RUNS_FOR_INTERVAL = 3
# Three runs that all beat three others do so by chance one time in twenty.
MIN_RUNS_TO_TELL = 5


@dataclass(frozen=True)
class Estimate:
    value: float
    interval: tuple[float, float] | None  # It covers 95%, by the percentile bootstrap.


def _estimate(
    strata: Sequence[Sequence[float]], statistic: Callable[[list[Array]], Array]
) -> Estimate:
    """Resample each stratum on its own, so that every resample has the same mix of tasks."""
    arrays = [np.sort(runs) for runs in strata]
    value = float(statistic([runs[None] for runs in arrays])[0])
    if min(map(len, arrays)) < MIN_RUNS_FOR_INTERVAL:
        return Estimate(value, None)
    low, high = stats.bootstrap(
        arrays,
        lambda *x, axis: statistic(list(x)),
        n_resamples=RESAMPLES,
        method="percentile",
        rng=0,
    ).confidence_interval
    return Estimate(value, (float(low), float(high)))


def mean(runs: ByTask) -> Estimate:
    """Average so that every task counts the same, however many seeds it has."""
    return _estimate(list(runs.values()), lambda x: np.mean([task.mean(1) for task in x], 0))


def interquartile_mean(runs: ByTask) -> Estimate:
    """Average all runs but the best and the worst quarter (rounded down)."""
    return _estimate(list(runs.values()), lambda x: stats.trim_mean(np.hstack(x), 0.25, axis=1))


def probability_of_improvement(runs: ByTask, baseline: ByTask) -> Estimate | None:
    """Estimate the chance that a run beats one of the baseline on its task. Ties count half."""

    def statistic(strata: list[Array]) -> Array:
        chances = []
        for ours, theirs in zip(strata[::2], strata[1::2], strict=True):
            count, ranks = ours.shape[1], stats.rankdata(np.hstack([ours, theirs]), axis=1)
            wins = ranks[:, :count].sum(1) - count * (count + 1) / 2
            chances.append(wins / (count * theirs.shape[1]))
        return np.asarray(np.mean(chances, 0))

    paired = [side[task] for task in runs if task in baseline for side in (runs, baseline)]
    return _estimate(paired, statistic) if paired else None


def conclusion(runs: ByTask, baseline: ByTask, chance: Estimate | None) -> str:
    if chance is None:
        return "no task in common"
    shared = [task for task in runs if task in baseline]
    fewest = min(sum(len(side[task]) for task in shared) for side in (runs, baseline))
    if fewest < MIN_RUNS_TO_TELL or chance.interval is None:
        return "too few seeds to tell"
    low, high = chance.interval
    return "better" if low > 0.5 else "worse" if high < 0.5 else "no clear difference"
