"""From the evidence to the policy that is delivered, and to its verdict."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ..core.verdict import Level, Verdict
from ..dynamics.coverage import ENOUGH_COVERED
from ..evaluation.labels import CANDIDATES, OPTIMISED
from ..learners.linear import LINEAR_EXPERT

Evidence = Mapping[str, Any]
_FEWEST_STEPS = 1000
_COPIES_THE_LOGS = "bc_offline", "bc_both", "warmstart"
_MORE_LOGS = (
    "Record more logs, with more varied actions, and check that they hold every signal that the "
    "system's next step depends on."
)
_NEARER_LOGS = "Record logs that come closer to the behaviour that you want."
_MORE_EXPERT = "Record more of the expert, from more kinds of start, or state a goal."
_CHECK_AIMS = "Check that the aims above are what you want, and that the actuators can meet them."
_TRY_IT = (
    "Try it under supervision first: all this was judged in a model, not on the system. "
    "`understudy trial plan` says how."
)


class Check(NamedTuple):
    """Each comparison is written so that a figure that is no number fails."""

    finding: str
    is_doubtful: bool
    is_failed: bool
    advice: str


def faults_among(checks: Sequence[Check]) -> list[Check]:
    """The failed ones come first."""
    faults = (x for x in checks if x.is_failed or x.is_doubtful)
    return sorted(faults, key=lambda x: not x.is_failed)


def model_checks(evidence: Evidence) -> Iterator[Check]:
    model = evidence["model"]
    error, still = model["error"], model["no_change"]
    yield Check(
        f"After {model['steps']:.0f} steps on held-out logs, the model is typically off by "
        f"{error:.2f} standard deviations. Predicting no change is off by {still:.2f}.",
        error > 0.5 * still,
        not error <= 0.8 * still,
        _MORE_LOGS,
    )
    # A calm expert's changes are mostly noise, which the model misses in the logs just as much.
    if not model.get("expert_ratio", 0) <= 1.3:
        # An error that merely shifts a regulator can topple a walker, unseen by the model.
        least, ratio = (0.12, 1.75) if evidence.get("can_end") else (0.25, 2)
        yield Check(
            f"On the expert's steps, the model misses {model['expert_share']:.0%} of each change; "
            f"on held-out logs, {model['holdout_share']:.0%}.",
            model["expert_share"] > max(least, ratio * model["holdout_share"]),
            not model["expert_share"] <= 1,
            _NEARER_LOGS,
        )


def history_checks(evidence: Evidence) -> Iterator[Check]:
    steps, needed = (evidence.get("history", {}).get(x, 0) for x in ("steps", "needed"))
    if 2 * steps < needed:
        yield Check(
            f"The logs call for a history of {needed} steps, but the policy sees {steps}.",
            True,
            False,
            "Leave system.history at `auto`, and give the expert's steps in longer snippets.",
        )
    elif needed and evidence.get("fails_in_logs"):
        yield Check(
            "The system can fall, and its observations hide part of its state. The model knows "
            "only what a history reveals, so it can miss falls.",
            True,
            False,
            "Log the missing signals, such as velocities, if you can.",
        )


def _policy_checks(evidence: Evidence, name: str) -> Iterator[Check]:
    own = evidence["candidates"][name]
    failures = own["ended"] + own["ran_away"]
    yield Check(
        f"{failures:.0%} of its imagined episodes of {evidence['steps']:,} steps fail or run away.",
        failures > 0.1,
        not failures < 0.5,
        _NEARER_LOGS,
    )
    if (varied := own.get("varied_failures", 0)) > 0.02:
        finding = f"With another gain, load or delay, {varied:.0%} of its imagined episodes fail."
        yield Check(finding, True, False, _NEARER_LOGS)
    if own["unsure"] > 0.5:
        finding = f"The model's members disagree on {own['unsure']:.0%} of its imagined steps."
        yield Check(finding, True, False, _NEARER_LOGS)
    if "reached" in own:
        finding = (
            f"In the model, it reaches the wanted state in {own['reached']:.0%} of its episodes."
        )
        yield Check(finding, own["reached"] < 0.8, False, _NEARER_LOGS)
    if "share_of_logs" in own:
        yield Check(
            f"In the model, its errors are {own['share_of_logs']:.0%} of the logged controller's, "
            "from the same starts and set-points.",
            own["share_of_logs"] > 0.8 and "score" not in own,
            not own["share_of_logs"] < 1,
            _CHECK_AIMS,
        )
    if "score" in own:
        finding = (
            f"It makes up {own['score']:.0%} of the gap between that controller and the expert."
        )
        yield Check(finding, own["score"] < 0.85, False, _NEARER_LOGS)
    elif "distance" in own:
        yield Check(
            f"Its imagined states lie {own['distance']:.1f} times as far from the expert's mean as "
            "the expert's own do.",
            not 0.6 < own["distance"] < (1.45 if evidence.get("can_end") else 1.7),
            not own["distance"] <= 3,
            _MORE_EXPERT,
        )
    if "likeness" in own and "share_of_logs" not in own:
        # Waiting amid the expert's states is near them too, but is not like the expert.
        yield Check(
            f"Its imagined steps are {max(own['likeness'], 0):.0%} alike to the expert's.",
            own["likeness"] < 0.8,
            not own["likeness"] >= 0.5,
            _NEARER_LOGS,
        )
    if name in _COPIES_THE_LOGS:
        yield Check("It copies the logged controller, at least in part.", True, False, _MORE_LOGS)


def choice(evidence: Evidence) -> tuple[str, str]:
    """The candidate with the lowest cost, and why that is not the optimised one.

    Where the model cannot judge, only what needs no model is delivered.
    """
    candidates, unexplained = evidence["candidates"], evidence.get("linear_unexplained")
    is_linear = "linear" in candidates and unexplained is not None and unexplained <= LINEAR_EXPERT
    fallback = "linear" if is_linear else "bc_offline"
    if fallback in candidates and any(check.is_failed for check in model_checks(evidence)):
        return fallback, "the model is too poor to optimise or judge a policy in"
    best = min(candidates, key=lambda name: (math.isnan(cost := candidates[name]["cost"]), cost))
    return best, "the optimised one did worse in the model"


def verdict_on(evidence: Evidence) -> Verdict:
    name, (best, cause) = evidence["delivered"], choice(evidence)
    checks = [*model_checks(evidence), *history_checks(evidence), *_policy_checks(evidence, name)]
    if (covered := evidence.get("covered", 1)) < ENOUGH_COVERED:
        finding = f"The model's members agree on only {covered:.0%} of the expert's pairs."
        checks.append(Check(finding, True, False, _NEARER_LOGS))
    if (logged := evidence.get("logged_steps", _FEWEST_STEPS)) < _FEWEST_STEPS:
        finding = f"The model has learned from only {logged:,} steps, which test few situations."
        checks.append(Check(finding, True, False, _MORE_LOGS))
    if never := ", ".join(f"`{x}`" for x in evidence.get("never_met", ())):
        finding = f"No recording brings {never} to its target, so the model has to guess there."
        checks.append(Check(finding, True, False, _NEARER_LOGS))
    if evidence.get("has_learned_failures"):
        finding = "Failures are recognised by a learned classifier, which a policy can slip past."
        advice = "Describe the failures in system.healthy or system.terminated, if you can."
        checks.append(Check(finding, True, False, advice))
    if best != name:
        advice = "Set optimize.selection.rule to `cautious`, which delivers that."
        checks.append(Check(f"By the evidence, {CANDIDATES[best]} is safer.", True, False, advice))
    faults = faults_among(checks)
    level: Level = "trusted" if not faults else "untrusted" if faults[0].is_failed else "doubtful"
    reasons = [x.finding for x in faults or checks]
    if name != OPTIMISED:
        reasons.insert(0, f"The policy is {CANDIDATES[name]}, since {cause}.")
    first = "Do not run it on hardware." if level == "untrusted" else _TRY_IT
    return Verdict(level, reasons, [first, *dict.fromkeys(x.advice for x in faults)], name)
