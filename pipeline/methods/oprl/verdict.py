"""Which candidate to deliver, and how far it can be trusted. It is never `trusted`."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from ...core.verdict import Level, Verdict
from ...evaluation.labels import OPTIMISED
from ...offline.checks import Check, faults_among, history_checks, model_checks

LOGS_CLONE, CHOSEN_CLONE = "bc_offline", "bc_preferred"
_TITLES = {LOGS_CLONE: "a clone of the logs", CHOSEN_CLONE: "a clone of the chosen clips"}
_MORE_ANSWERS = (
    "Give more answers (queries.budget), judge every pair by the same standard, and check that "
    "what you judge is among the observations or actions."
)
_MORE_LOGS = "Record logs with more varied actions, and with some of the behaviour that you want."
_LOOK = (
    "Check that imagined.svg, beside the policy, shows what you want. Then try the policy under "
    "supervision."
)
_UNSEEN = (
    "The answers are about logged clips only. Nobody has judged this policy's behaviour, and it "
    "may exploit a gap in the learned reward or in the model."
)


def _beats_a_coin(wins: int, count: int) -> bool:
    """A one-sided sign test at 5%."""
    as_many = sum(math.comb(count, x) for x in range(wins, count + 1))
    return bool(20 * as_many <= 2**count)


def ends_are_goals(answers: Mapping[str, Any]) -> bool:
    """An early end is a failure, unless the answers show that it is wanted."""
    return _beats_a_coin(answers["endings"]["chosen"], answers["endings"]["answers"])


def _reward_check(evidence: Mapping[str, Any]) -> Check:
    right, count = (evidence["held_out"][x] for x in ("right", "answers"))
    is_sound = _beats_a_coin(right, count)
    return Check(
        f"The learned reward predicted {right} of {count} held-out answers"
        f"{'' if is_sound else ', which a coin could do too'}.",
        right < 0.8 * count,
        not is_sound,
        _MORE_ANSWERS,
    )


def _failures(evidence: Mapping[str, Any], name: str) -> float:
    own = evidence["candidates"][name]
    return float(own["ran_away"] + (0 if ends_are_goals(evidence) else own["ended"]))


def _best(evidence: Mapping[str, Any]) -> str:
    """By its penalised reward, among those that fail about as rarely as any."""
    candidates = evidence["candidates"]
    failures = {name: _failures(evidence, name) for name in candidates}
    safe: list[str] = [x for x in candidates if failures[x] <= min(failures.values()) + 0.1]
    return max(safe, key=lambda name: candidates[name]["reward"] - candidates[name]["penalty"])


def _policy_checks(evidence: Mapping[str, Any], name: str) -> Iterator[Check]:
    own, failures = evidence["candidates"][name], _failures(evidence, name)
    ends = evidence["can_end"] and not ends_are_goals(evidence)
    yield Check(
        f"{failures:.0%} of its imagined episodes of {evidence['steps']:,} steps run away"
        f"{' or end early' if ends else ''}.",
        failures > 0.1,
        failures >= 0.5,
        _MORE_LOGS,
    )
    if own["unsure"] > 0.2:
        finding = f"The model's members disagree on {own['unsure']:.0%} of its imagined steps."
        yield Check(finding, True, own["unsure"] > 0.5, _MORE_LOGS)
    if own["beyond_logs"] > 0.2:
        finding = (
            f"{own['beyond_logs']:.0%} of its imagined steps lie outside the logs or are rated "
            "above nearly all logged ones, so their reward is an extrapolation."
        )
        yield Check(finding, True, False, "")
    if (logged := evidence["logged_reward"]) is not None and own["reward"] <= logged:
        finding = "By the learned reward, it does no better in the model than the logs did."
        yield Check(finding, True, False, _MORE_LOGS)


def verdict_on(evidence: Mapping[str, Any]) -> Verdict:
    """Without a usable reward and model nothing can be compared, so the logs are cloned."""
    checks = [_reward_check(evidence), *model_checks(evidence)]
    can_compare = not any(x.is_failed for x in checks)
    name = _best(evidence) if can_compare else LOGS_CLONE
    checks += [*history_checks(evidence), *(_policy_checks(evidence, name) if can_compare else ())]
    faults = faults_among(checks)
    level: Level = "untrusted" if any(x.is_failed for x in faults) else "doubtful"
    reasons = [x.finding for x in (*faults, *(x for x in checks if x not in faults))]
    if name != OPTIMISED:
        cause = (
            "the optimised one earned less in the model, or failed more often"
            if can_compare
            else "there is no evidence by which to improve on them"
        )
        reasons.insert(0, f"The policy is {_TITLES[name]}, since {cause}.")
    if level == "doubtful":
        reasons.insert(0, _UNSEEN)
    if ends_are_goals(evidence):
        reasons.append("Clips that end early were preferred, so the policy seeks such an end.")
    first = "Do not run it on hardware." if level == "untrusted" else _LOOK
    advice = dict.fromkeys(x.advice for x in faults if x.advice)
    return Verdict(level, reasons, [first, *advice], name)
