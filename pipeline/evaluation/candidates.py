"""Which policy to deliver: the optimised one, or a clone if the evidence for that one is weak."""

from collections.abc import Mapping

from ..core.types import Metrics
from .selection import LIKE_THE_EXPERT

OPTIMISED = "optimised"
NEAR_CLONE = "near_clone_"  # and then the weight of its cloning term
# Each of these was set on seed 100 of the benchmarks.
_FAILURE_WEIGHT = 2.0
_CLEARLY_BETTER = 1.1
_STILL, _LIKENESS_MARGIN = 0.8, 0.15
_CLONES_OF_LOGS = "bc_offline", "bc_both", "warmstart"
_FEW_FAILURES = 0.1


def failure_share(behaviour: Metrics, expert_ended: float) -> float:
    """Of imagined episodes: those that run away, or end otherwise than the expert's do."""
    # An expert that ends its episodes reaches a goal. One that seldom does falls now and then.
    surplus = behaviour["ended"] - expert_ended
    return behaviour["ran_away"] + max(0.0, -surplus if expert_ended > 0.5 else surplus)


def _outdone_clones(behaviours: Mapping[str, Metrics], expert_ended: float) -> set[str]:
    """A slower gait lies as near the expert's mean state as a good one, but is less like it."""
    trained = behaviours[OPTIMISED]
    if (
        trained["likeness"] < LIKE_THE_EXPERT
        or failure_share(trained, expert_ended) > _FEW_FAILURES
    ):
        return set()
    clones = behaviours.keys() & _CLONES_OF_LOGS
    return {name for name in clones if behaviours[name]["likeness"] < trained["likeness"]}


def best_candidate(
    behaviours: Mapping[str, Metrics], expert_ended: float, has_history: bool = False
) -> str:
    """A policy that has been trained in this model must win clearly.

    With a history, one held near the expert's actions need not: a plain clone then leans on its own
    last actions in a way that the expert did not (de Haan et al., 2019).
    """

    def cost(name: str) -> float:
        failures = failure_share(behaviours[name], expert_ended)
        is_suspect = name == OPTIMISED or (name.startswith(NEAR_CLONE) and not has_history)
        handicap = _CLEARLY_BETTER if is_suspect else 1
        return handicap * behaviours[name]["distance"] * (1 + _FAILURE_WEIGHT * failures)

    # Standing still amid the expert's states is near them too, but is not like the expert.
    least = behaviours[OPTIMISED]["likeness"] - _LIKENESS_MARGIN
    moving = (k for k, x in behaviours.items() if x["distance"] > _STILL or x["likeness"] >= least)
    outdone = _outdone_clones(behaviours, expert_ended)
    return min((name for name in moving if name not in outdone), key=cost)
