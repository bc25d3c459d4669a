"""What real trials say of each policy: which is better, which to deliver and which to try next.

A round's record has `expected`, each policy's means over imagined episodes, and `episodes`, the
same measures of each real one with its `round` and `policy`. `logged` has the logged controller's.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any, Literal, NamedTuple

from scipy.special import stdtrit

from ...evaluation.labels import POLICIES

Record = Mapping[str, Any]
Outcome = Literal["better", "the same", "worse", "not yet known"]
GOOD_LIKENESS, ENOUGH_EPISODES = 0.7, 3
_CLONES = (*POLICIES[1:], "linear")
_SHOWN = {
    "bc_expert": "clone_of_expert",
    "bc_offline": "clone_of_logs",
    "bc_both": "clone_of_both",
    "linear": "linear_fit",
    "warmstart": "first_clone",
}
# In units of score, these are the model's possible error, the assumed and the least spread of
# real episodes, and the difference below which two policies count as the same.
_MODEL_ERROR, _FIRST_SPREAD, _LEAST_SPREAD, _SAME = 0.3, 0.1, 0.01, 0.05
_CONFIDENCE, _FEWEST_PAIRS, _MOST_RIVALS = 0.95, 3, 2


@dataclass(frozen=True)
class Tried:
    """It holds one policy's real episodes, in the order in which they were given."""

    own: list[Record]

    @property
    def episodes(self) -> int:
        return len(self.own)

    @property
    def scores(self) -> list[float]:
        return [x["score"] for x in self.own]

    @property
    def score(self) -> float:
        return fmean(self.scores)

    @property
    def error(self) -> float:
        """Estimate the score's standard error, assuming some spread while episodes are few."""
        score, count = self.score, self.episodes
        squares = sum((x - score) ** 2 for x in self.scores) + (_FIRST_SPREAD / count) ** 2
        return math.sqrt(max(squares / count, _LEAST_SPREAD**2) / count)

    @property
    def steps(self) -> int:
        return sum(x["steps"] for x in self.own)

    @property
    def failure_share(self) -> float:
        return fmean(x["failed"] for x in self.own)

    @property
    def distance(self) -> float:
        return fmean([x["distance"] for x in self.own], [x["steps"] for x in self.own])

    @property
    def completed(self) -> int:
        """Count the whole episodes. One that was stopped early counts in part."""
        return round(sum(float(x.get("completed", 1)) for x in self.own))

    def figure(self, key: str) -> float | None:
        """Return one row of the scorecard, measured over these episodes."""
        total, count = map(sum, zip(*(x["figures"][key] for x in self.own), strict=True))
        return float(total / count) if count else None


class Comparison(NamedTuple):
    before: str | None  # None stands for the logged controller.
    after: str
    outcome: Outcome


def shown_name(name: str) -> str:
    """Return what the user calls a policy, which is also the name of its exported file."""
    return _SHOWN.get(name, name)


def score_meaning(record: Record) -> str:
    if not record.get("by_aims"):
        return "The score is the likeness to the expert, from 0 to 1, and less after a failure."
    return (
        "The score weighs all aims together. The logged controller scores 0, and the expert 1. "
        "Without an expert, 1 is what the offline run predicted."
    )


def tried(record: Record, only_round: int | None = None) -> dict[str, Tried]:
    """Group the real episodes by the policy that acted in them."""
    groups: dict[str, Tried] = {}
    for episode in record["episodes"]:
        if episode["policy"] and only_round in (None, episode["round"]):
            groups.setdefault(episode["policy"], Tried([])).own.append(episode)
    return groups


def _gain(before: Tried | float, after: Tried) -> tuple[float, float]:
    """Return the gain in score, and half the width of its 90% interval.

    The plan gives every policy the same trials in the same order, so their scores come in pairs.
    If other trials were run, pairing them is still valid but gives a wider interval.
    """
    if isinstance(before, Tried) and min(before.episodes, after.episodes) < _FEWEST_PAIRS:
        gain, error = after.score - before.score, math.hypot(before.error, after.error)
        return gain, error * stdtrit(before.episodes + after.episodes - 2, _CONFIDENCE)
    earlier = before.scores if isinstance(before, Tried) else [before] * after.episodes
    gains = [new - old for old, new in zip(earlier, after.scores, strict=False)]
    error = max(stdev(gains), _LEAST_SPREAD) / math.sqrt(len(gains))
    return fmean(gains), error * stdtrit(len(gains) - 1, _CONFIDENCE)


def _outcome(record: Record, before: str | None, after: str) -> Outcome:
    real, logged = tried(record), record.get("logged")
    if after not in real or real[after].episodes < 2 or not (before in real if before else logged):
        return "not yet known"
    new, old = real[after], real[before] if before else None
    if old:
        score, failures = old.score, old.failure_share
    else:
        score, failures = record["logged"]["score"], record["logged"]["failed"]
    gain, doubt = _gain(old or score, new)
    if abs(gain) + doubt <= _SAME and new.failure_share == failures:
        return "the same"
    if gain + doubt < 0 and new.score < score:
        return "worse"
    if gain - doubt <= 0 or new.score <= score or new.failure_share > failures:
        return "not yet known"
    # Beyond the expert's own score, a policy only fits the chance in the choice of its pairs.
    is_enough = old and not failures and score >= max(GOOD_LIKENESS, record.get("expert_score", 1))
    return "the same" if is_enough else "better"


def comparison(record: Record) -> Comparison:
    """Compare a policy that has beaten the delivered one, or else the one that was tried most."""
    real, held = tried(record), record["delivered"]
    if winners := [x for x in real if x != held and _outcome(record, held, x) == "better"]:
        return Comparison(held, max(winners, key=lambda x: real[x].score - real[x].error), "better")
    latest = tried(record, max((x["round"] for x in record["episodes"]), default=0))
    if not latest:
        return Comparison(None, held, "not yet known")
    after = max(latest, key=lambda x: (latest[x].episodes, x != held))
    before = None if after == held else held
    return Comparison(before, after, _outcome(record, before, after))


def to_deliver(record: Record) -> str:
    """A policy is only ever replaced by one that real trials have shown to be better."""
    found = comparison(record)
    return found.after if found.outcome == "better" else str(record["delivered"])


def plan(record: Record, episodes: int) -> dict[str, tuple[int, str]]:
    """Decide how many episodes each policy gets next, and give the reason.

    Most go to the newest, where the model will be used next. Any other gets one or two while it may
    still be the best.
    """
    real, expected, newest = tried(record), record["expected"], record["newest"]
    rivals, held = {}, record["delivered"]
    if not (own := real.get(held)) or (own.completed < ENOUGH_EPISODES and not own.failure_share):
        rivals[held] = "It is the policy that you have, and few trials or none back it."
    undecided = [
        name
        for name, x in real.items()
        if own and x.score > own.score and x.failure_share <= own.failure_share
        if _outcome(record, held, name) == "not yet known"
    ]
    if undecided:
        why = "It has done better than the policy that you have, but that may still be chance."
        rivals[max(undecided, key=lambda x: real[x].score)] = why
    untried = expected[newest]["score"] - _MODEL_ERROR
    best = max((x.score - x.error for x in real.values()), default=untried)
    clones = [x for x in expected if x in _CLONES]
    clone = max(clones, key=lambda x: expected[x]["score"], default=None)
    if clone and clone not in real and expected[clone]["score"] + _MODEL_ERROR > best:
        rivals.setdefault(clone, "This clone may still be the best.")
    rivals.pop(newest, None)
    chosen = {
        name: (max(1, episodes // 5), why)
        for name, why in list(rivals.items())[: min(episodes // 2, _MOST_RIVALS)]
    }
    rest = episodes - sum(count for count, _ in chosen.values())
    return {newest: (rest, "It is the newest, so its trials teach the model most."), **chosen}


def best_start(record: Record) -> str:
    """Pick the policy to optimise further: the newest, unless another optimised one did better."""
    scores = {
        name: x.score for name, x in tried(record).items() if name not in (*_CLONES, "warmstart")
    }
    newest: str = record["newest"]
    return max(scores, key=scores.__getitem__) if newest in scores else newest
