"""What real trials say of each policy: which to try next, which to deliver, and the verdict.

A round's record has `expected`, each policy's means over imagined episodes, and `episodes`, the
same measures of each real one with its `round` and `policy`.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from ..core.verdict import Level, Verdict
from .labels import POLICIES

Record = Mapping[str, Any]
_CLONES = (*POLICIES[1:], "linear")
# All are scores. The model's own can be this far off; a real episode is taken to vary by the next
# until more are known; and a policy under the last is not worth keeping for its trials alone.
_MODEL_ERROR, _FIRST_SPREAD, _LEAST_SPREAD, _POOR = 0.3, 0.1, 0.01, 0.3
_GOOD, _ENOUGH_EPISODES = 0.7, 3


@dataclass(frozen=True)
class Tried:
    episodes: int
    steps: int
    failures: int
    score: float
    distance: float
    completed: float  # episodes, counting one that was stopped early in part
    error: float  # the score's standard error

    @property
    def lower_bound(self) -> float:
        return self.score - self.error


def score_meaning(record: Record) -> str:
    if not record.get("by_aims"):
        return "The score is the likeness to the expert."
    return "The logged controller scores 0, and the expert, or else the offline prediction, 1."


def tried(record: Record, only_round: int | None = None) -> dict[str, Tried]:
    groups: dict[str, list[Record]] = {}
    for episode in record["episodes"]:
        if episode["policy"] and only_round in (None, episode["round"]):
            groups.setdefault(episode["policy"], []).append(episode)
    found = {}
    for name, own in groups.items():
        score, steps = fmean(x["score"] for x in own), [x["steps"] for x in own]
        squares = sum((x["score"] - score) ** 2 for x in own)
        variance = max((squares + _FIRST_SPREAD**2 / len(own) ** 2) / len(own), _LEAST_SPREAD**2)
        distance = fmean([x["distance"] for x in own], steps)
        failures = sum(x["failed"] for x in own)
        found[name] = Tried(
            len(own),
            sum(steps),
            failures,
            score,
            distance,
            sum(x.get("completed", 1) for x in own),
            math.sqrt(variance / len(own)),
        )
    return found


def plan(record: Record, episodes: int) -> dict[str, tuple[int, str]]:
    """By policy, how many episodes, and why.

    Most go to the newest, where the model will be used next. Any other gets one or two while it may
    still be the best, by an upper confidence bound.
    """
    real, expected, newest = tried(record), record["expected"], record["newest"]

    def upper_bound(name: str) -> float:
        if name in real:
            return real[name].score + 2 * real[name].error
        return float(expected[name]["score"] + _MODEL_ERROR)

    best = max(
        (x.lower_bound for x in real.values()), default=expected[newest]["score"] - _MODEL_ERROR
    )
    rivals, delivered = {}, record["delivered"]
    if not (own := real.get(delivered)) or (
        round(own.completed) < _ENOUGH_EPISODES and not own.failures
    ):
        rivals[delivered] = "It is the policy that you have, and few trials or none back it."
    clone = max((x for x in expected if x in _CLONES), key=upper_bound, default=None)
    if clone and clone not in real and upper_bound(clone) > best:
        rivals.setdefault(clone, "This clone may still be the best.")
    rivals.pop(newest, None)
    chosen = {
        name: (max(1, episodes // 5), why)
        for name, why in list(rivals.items())[: (episodes - 1) // 2]
    }
    rest = episodes - sum(count for count, _ in chosen.values())
    return {newest: (rest, "It is the newest, so its trials teach the model most."), **chosen}


def best_start(record: Record) -> str:
    """The policy to optimise further: the newest, unless another optimised one did better."""
    scores = {
        name: x.score for name, x in tried(record).items() if name not in (*_CLONES, "warmstart")
    }
    newest: str = record["newest"]
    return max(scores, key=scores.__getitem__) if newest in scores else newest


def _best(record: Record, real: Mapping[str, Tried]) -> tuple[str, str]:
    """The policy to deliver, and why."""
    held, newest = record["delivered"], record["newest"]
    if held not in real:
        better = [
            x
            for x in real
            if not real[x].failures and real[x].lower_bound > record["expected"][held]["score"]
        ]
        if not better:
            return held, f"The policy is still `{held}`, which has had no real trial."
    # Beyond the expert's own score, a policy only fits the chance in the choice of its pairs.
    enough = max(_GOOD, record.get("expert_score", 1))
    if held in real and not real[held].failures and real[held].score >= enough:
        return held, f"The policy is `{held}`, which is as like the expert as its pairs can show."
    best = max(real, key=lambda name: real[name].lower_bound)
    if held in real and real[held].score >= real[best].score:
        best = held
    if real[best].score < _POOR < record["expected"][newest]["score"]:
        return newest, (
            f"The policy is `{newest}`, which has had no real trial. It replaces `{held}`, "
            "since every policy that was tried did poorly."
        )
    return best, f"The policy is `{best}`, which did best in real trials."


def judge(record: Record) -> Verdict:
    real, advice = tried(record), []
    name, why = _best(record, real)
    level: Level = "doubtful"
    reasons = [why]
    if own := real.get(name):
        reasons += [
            f"It failed in {own.failures} of its {own.episodes} real episodes, "
            f"which have {own.steps:,} steps in all.",
            f"Its real errors are {own.distance:.0%} of those to expect of the logged controller."
            if record.get("by_aims")
            else f"Its real states lie {own.distance:.1f} times as far from the expert's mean "
            "as the expert's own do.",
        ]
        is_enough = round(own.completed) >= _ENOUGH_EPISODES
        if 2 * own.failures >= own.episodes or not own.distance <= (
            1 if record.get("by_aims") else 3
        ):
            level = "untrusted"
        elif not own.failures and own.distance < 1.45 and own.score > _GOOD and is_enough:
            level = "trusted"
        elif not own.failures and not is_enough:
            reasons.append(f"Trust takes {_ENOUGH_EPISODES} whole episodes without a failure.")
    if name != record["newest"]:
        reasons.append(
            f"`{record['newest']}` is newer, but is not delivered before it has been tried."
        )
    if unknown := sum(not x["policy"] for x in record["episodes"]):
        reasons.append(
            f"{unknown} episodes match no policy's actions, so only the model learns from them."
        )
    if level == "untrusted":
        advice.append("Run it on hardware only in supervised trials.")
    if level != "trusted":
        advice.append("Run another round: `understudy trial plan`, and then `understudy refine`.")
    return Verdict(level, reasons, advice or ["Watch it where the trials did not go."], name)


def metrics(record: Record) -> dict[str, Any]:
    """Under keys of their own, since they cost real steps that an offline run does not."""
    own = tried(record).get(record["delivered"])
    found = {
        "round": record["number"],
        "real_episodes": len(record["episodes"]),
        "real_steps": sum(x["steps"] for x in record["episodes"]),
    }
    if own:
        found |= {
            "trial_score": own.score,
            "failure_share": own.failures / own.episodes,
            "distance": own.distance,
        }
    return {"refined": found}
