"""From the evidence to a verdict. The thresholds were set on seed 100 of the benchmarks."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ..core.verdict import Level, Verdict
from ..dynamics.coverage import ENOUGH_COVERED
from ..learners.linear import LINEAR_EXPERT
from .candidates import NEAR_CLONE, OPTIMISED, best_candidate, failure_share

_CANDIDATES = {
    OPTIMISED: "the optimised policy",
    "linear": "a linear fit of the expert's actions",
    "bc_expert": "a clone of the expert pairs",
    "bc_both": "a clone of the expert pairs and the logs",
    "bc_offline": "a clone of the logs",
    "warmstart": "the warm start",
    "seabo": "SEABO's weighted clone of the logs",
}
_MOSTLY_UNSURE = 0.5  # the share of imagined steps on which the members disagree
_MORE_LOGS = (
    "Record more logs, with more varied actions, and check that each row holds the whole state, "
    "such as velocities."
)
_NEARER_LOGS = (
    "Record logs that come closer to the expert's behaviour, or add expert episodes to the logs."
)
_MORE_EXPERT = "Give more expert pairs (data.expert_samples), from more kinds of start."
_TRY_IT = (
    "Try it under supervision first: all this was judged in a model, not on the system. "
    "`understudy trial plan` says how."
)


class Check(NamedTuple):
    finding: str
    is_doubtful: bool
    is_failed: bool
    advice: str


def faults_among(checks: Sequence[Check]) -> list[Check]:
    """The failed ones come first."""
    faults = (x for x in checks if x.is_failed or x.is_doubtful)
    return sorted(faults, key=lambda x: not x.is_failed)


def _title(name: str) -> str:
    weight = name.removeprefix(NEAR_CLONE)
    return _CANDIDATES.get(name, f"one held near the expert's actions with weight {weight}")


def model_checks(evidence: Mapping[str, Any]) -> Iterator[Check]:
    model = evidence["model"]
    error, still, linear = (model[x] for x in ("error", "no_change", "linear"))
    yield Check(
        f"After {model['steps']:.0f} steps on held-out logs, the model is off by {error:.2f} "
        f"standard deviations. Predicting no change is off by {still:.2f}, and a linear model by "
        f"{linear:.2f}.",
        error > 0.5 * still or error > max(1.25 * linear, 0.05),
        not error <= 0.8 * still,  # Also if it is no number.
        _MORE_LOGS,
    )
    if (on_expert := model.get("expert_share")) is not None:
        # An error that merely shifts a regulator can topple a walker, unseen by the model.
        least, ratio = (0.12, 1.75) if evidence.get("can_end") else (0.25, 2)
        yield Check(
            f"On the expert's steps, the model misses {on_expert:.0%} of each change; on held-out "
            f"logs, {model['holdout_share']:.0%}.",
            on_expert > max(least, ratio * model["holdout_share"]),
            not on_expert <= 1,
            _NEARER_LOGS,
        )


def _has_usable_model(evidence: Mapping[str, Any]) -> bool:
    return not any(check.is_failed for check in model_checks(evidence))


def _has_linear_expert(evidence: Mapping[str, Any]) -> bool:
    unexplained = evidence["linear_unexplained"]
    return unexplained is not None and unexplained <= LINEAR_EXPERT


def _choice(evidence: Mapping[str, Any]) -> tuple[str, str]:
    """The candidate to deliver, and why that is not the optimised one."""
    candidates, has_history = evidence["candidates"], bool(evidence.get("history", {}).get("steps"))
    is_linear = "linear" in candidates and _has_linear_expert(evidence)
    best = best_candidate(candidates, evidence["expert_ended"], has_history)
    if not _has_usable_model(evidence):
        fallback = "linear" if is_linear else "bc_offline"
        cause = "the model is too poor to optimise or judge a policy in"
        return fallback if fallback in candidates else best, cause
    # With a history, even an exact linear fit can be unstable.
    is_sure = best == "linear" or candidates[best]["unsure"] <= _MOSTLY_UNSURE
    if is_linear and not is_sure and not has_history:
        return "linear", "the model's favourite mostly goes where the model's members disagree"
    return best, "the optimised one was not clearly better in the model"


def safest_candidate(evidence: Mapping[str, Any]) -> str:
    """Where the model cannot judge, only what needs no model is delivered."""
    return _choice(evidence)[0]


def history_checks(evidence: Mapping[str, Any]) -> Iterator[Check]:
    steps, needed = (evidence.get("history", {}).get(x, 0) for x in ("steps", "needed"))
    if 2 * steps < needed:
        yield Check(
            f"The logs call for a history of {needed} steps, but the policy sees {steps}.",
            True,
            False,
            "Leave system.history at `auto`, and give the expert's steps in longer snippets.",
        )
    elif needed and evidence.get("can_end"):
        yield Check(
            "The system can fall, and its observations hide part of its state. The model knows "
            "only what a history reveals, so it can miss falls.",
            True,
            False,
            "Log the missing signals, such as velocities, if you can.",
        )


def _policy_checks(evidence: Mapping[str, Any]) -> Iterator[Check]:
    name, linear = evidence["delivered"], evidence["linear_unexplained"]
    own, best = evidence["candidates"][name], safest_candidate(evidence)
    failures = failure_share(own, evidence["expert_ended"])
    yield Check(
        f"{failures:.0%} of its imagined episodes of {evidence['steps']:,} steps run away, or end "
        "otherwise than the expert's do.",
        failures > 0.1,
        failures >= 0.5,
        _NEARER_LOGS,
    )
    if own["unsure"] > _MOSTLY_UNSURE:
        finding = f"The model's members disagree on {own['unsure']:.0%} of its imagined steps."
        yield Check(finding, True, False, _NEARER_LOGS)
    if evidence.get("has_inputs"):
        # The logs' set-points may jump further than the expert's, which would inflate a mean.
        yield Check(
            f"Under the logs' inputs, its imagined states typically lie "
            f"{own['median_distance']:.1f} times as far from the expert's course as the expert's "
            "own do on average.",
            own["median_distance"] > 1.5,
            not own["median_distance"] <= 3,
            "Show the expert at more values of the inputs.",
        )
    elif name in ("linear", "bc_expert") and _has_linear_expert(evidence):
        finding = (
            f"A linear fit explains {1 - linear:.1%} of the variance in unseen expert actions."
        )
        yield Check(finding, False, False, "")
    else:
        yield Check(
            f"Its imagined states lie {own['distance']:.1f} times as far from the expert's mean as "
            "the expert's own do.",
            not 0.6 < own["distance"] < (1.45 if evidence.get("can_end") else 1.7),
            not own["distance"] <= 3,
            _MORE_EXPERT,
        )
    if name in ("bc_both", "bc_offline", "warmstart", "seabo"):
        finding = "It copies the logged controller at least in part, and not only the expert."
        yield Check(finding, True, False, _MORE_EXPERT)
    if best != name:
        finding = f"By the evidence, {_title(best)} is the safer choice."
        yield Check(
            finding, True, False, "Set optimize.selection.rule to `cautious`, which delivers that."
        )


def judge(evidence: Mapping[str, Any], covered: float) -> Verdict:
    """`covered` is the share of the expert's pairs on which the model's members agree."""
    checks = [*model_checks(evidence), *history_checks(evidence), *_policy_checks(evidence)]
    if covered < ENOUGH_COVERED:
        finding = f"The model's members agree on only {covered:.0%} of the expert's pairs."
        checks.append(Check(finding, True, False, _NEARER_LOGS))
    faults = faults_among(checks)
    level: Level = "trusted" if not faults else "untrusted" if faults[0].is_failed else "doubtful"
    reasons, name = [x.finding for x in faults or checks], evidence["delivered"]
    if name != OPTIMISED:
        reasons.insert(0, f"The policy is {_title(name)}, since {_choice(evidence)[1]}.")
    advice = list(dict.fromkeys(x.advice for x in faults))
    first = "Do not run it on hardware." if level == "untrusted" else _TRY_IT
    return Verdict(level, reasons, [first, *advice], name)
