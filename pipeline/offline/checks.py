"""From the evidence to the policy that is delivered, and to its verdict by one table of checks."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ..core.scorecard import Scorecard, amount
from ..core.verdict import FAILED, FAILED_BADLY, PASSED, Level, Verdict
from ..dynamics.coverage import ENOUGH_COVERED
from ..evaluation.labels import CANDIDATES, LINEAR_LAW, OPTIMISED
from ..learners.linear import LINEAR_EXPERT

Evidence = Mapping[str, Any]
_FEWEST_STEPS, _COPY = 1000, "bc_offline"
_AS_GOOD = 1.03  # A linear law is preferred while its cost is within this factor of the lowest.
_NEAR_EXPERT = 0.85  # A policy must come this share of the way from the logs to the expert.
_LEAST_LEAD = 0.3  # An expert's smaller lead on the logs would turn noise into a large share.
NO_GAIN = "It is not likely to beat the logged controller."
KEEP = "Keep your controller. Do not run this policy on hardware."
_TRY_IT = "Try it under supervision first. `understudy trial plan` says how."
_MORE_EXPERT = "Record the expert from more kinds of start, or state a goal."
_CHECK_AIMS = (
    "Check that the aims are what you want. If they are, your controller may already be near the "
    "best that these actuators and sensors allow."
)


class Check(NamedTuple):
    """Beyond `limit` a figure raises a doubt, and beyond `harm` the policy may do harm."""

    name: str
    figure: float
    limit: float
    harm: float | None
    fault: str  # What it means to fail.
    advice: str
    is_minimum: bool = False
    unit: str = "share"

    @property
    def result(self) -> str:
        """A figure that is no number is beyond every limit."""
        sign = -1 if self.is_minimum else 1
        if self.harm is not None and not sign * self.figure <= sign * self.harm:
            return FAILED_BADLY
        return PASSED if sign * self.figure <= sign * self.limit else FAILED

    def row(self) -> dict[str, str]:
        limit = f"at {'least' if self.is_minimum else 'most'} {amount(self.limit, self.unit)}"
        figure = amount(self.figure, self.unit)
        return {"check": self.name, "figure": figure, "limit": limit, "result": self.result}


def if_failed(*checks: Check) -> list[Check]:
    """Keep only the failed checks, so that rare faults take no room in the table otherwise."""
    return [x for x in checks if x.result != PASSED]


def verdict_from(
    checks: Sequence[Check], delivered: str, remarks: Sequence[str] = (), first_step: str = _TRY_IT
) -> Verdict:
    faults = sorted(if_failed(*checks), key=lambda x: x.result != FAILED_BADLY)
    level: Level = "doubtful" if faults else "trusted"
    if faults and faults[0].result == FAILED_BADLY:
        level, first_step = "untrusted", KEEP
    reasons = [*remarks, *dict.fromkeys(x.fault for x in faults)] or ["Every check passed."]
    advice = [first_step, *dict.fromkeys(x.advice for x in faults if x.advice)]
    return Verdict(level, reasons, advice, delivered, [x.row() for x in checks])


def _better_model(evidence: Evidence) -> str:
    column = evidence["model"].get("worst_column")
    return (
        f"The model predicts {f'`{column}` worst' if column else 'poorly'}. List any disturbance "
        "that you measure in system.inputs, beside the set-points. Otherwise log the missing "
        "signals, or record the runs that `understudy experiment` proposes."
    )


def _nearer_logs(evidence: Evidence) -> str:
    column, value = evidence["candidates"].get(evidence.get("delivered"), {}).get("beyond", (0, 0))
    where = f"`{column}` comes near {amount(value)}" if column else "it behaves as you want it to"
    return f"Record runs of the system in which {where}. `understudy experiment` proposes some."


def model_checks(evidence: Evidence) -> Iterator[Check]:
    model, advice = evidence["model"], _better_model(evidence)
    if misses := evidence.get("reproduction"):
        whom = "the logged controller" + " and the expert" * ("expert" in misses)
        yield Check(
            f"Model: miss in replaying {whom}",
            max(misses.values()),
            *(0.2, 0.6),
            f"In closed loop, the model does not reproduce what {whom} really did.",
            advice,
        )
    yield Check(
        f"Model: error in {model['steps']:.0f} steps, against predicting no change",
        model["error"] / max(model["no_change"], 1e-12),
        *(0.5, 0.8),
        "The model predicts held-out logs poorly.",
        advice,
    )
    # A calm expert's changes are mostly noise, which the model misses in the logs just as much.
    if not model.get("expert_ratio", 0) <= 1.3:
        # An error that merely shifts a regulator can topple a walker, unseen by the model.
        least, ratio = (0.12, 1.75) if evidence.get("can_end") else (0.25, 2)
        yield Check(
            "Model: miss on each of the expert's steps",
            model["expert_share"],
            *(min(1, max(least, ratio * model["holdout_share"])), 1),
            "The model is much worse where the expert goes than in the logs.",
            _nearer_logs(evidence),
        )


def history_checks(evidence: Evidence) -> list[Check]:
    steps, needed = (evidence.get("history", {}).get(x, 0) for x in ("steps", "needed"))
    return if_failed(
        Check(
            "Earlier steps that the policy sees",
            *(steps, math.ceil(needed / 2), None),
            "The logs call for a longer history than the policy sees.",
            "Leave system.history at `auto`, and give the expert's steps in longer snippets.",
            *(True, ""),
        ),
        Check(
            "Earlier steps needed, where episodes fail",
            *(needed * bool(evidence.get("fails_in_logs")), 0, None),
            "Episodes in the logs fail, and the observations hide part of the system's state. The "
            "model knows only what a history reveals, so it can miss a failure.",
            "If a further sensor can show the hidden state, add it to the logs.",
            unit="",
        ),
    )


def _data_checks(evidence: Evidence) -> list[Check]:
    never = ", ".join(f"`{x}`" for x in evidence.get("never_met", ()))
    return if_failed(
        Check(
            "Steps in the logs",
            *(evidence.get("logged_steps", _FEWEST_STEPS), _FEWEST_STEPS, None),
            "So few steps test few situations.",
            "Record more logs, such as those that `understudy experiment` proposes.",
            *(True, ""),
        ),
        Check(
            "Expert's steps that the logs cover",
            *(evidence.get("covered", 1), ENOUGH_COVERED, None),
            "The expert goes where the logs do not, so the model has to guess.",
            _nearer_logs(evidence),
            is_minimum=True,
        ),
        Check(
            "Targets that no recording comes near",
            *(len(evidence.get("never_met", ())), 0, None),
            f"No recording brings {never} to its target, so the model has to guess there.",
            f"Record runs in which {never} comes near its target.",
            unit="",
        ),
        Check(
            "Rules of failure that had to be learned",
            *(bool(evidence.get("has_learned_failures")), 0, None),
            "Failures are recognised by a learned rule, which a policy can slip past.",
            "Describe the failures in system.healthy or system.terminated, if you can.",
            unit="",
        ),
    )


def _gain_checks(evidence: Evidence, card: Scorecard) -> Iterator[Check]:
    """Check that the policy beats the logged controller, and nears the expert or the goal."""
    own, nearer = evidence["candidates"][evidence["delivered"]], _nearer_logs(evidence)
    if "share_of_logs" not in own:
        return
    name = "Policy: errors against the logged controller's, at worst"
    yield Check(name, card.overall["high"], 0.95, 1, NO_GAIN, _CHECK_AIMS)
    if "score" in own:
        name = "Policy: share of the way from that controller to the expert"
        fault = "It is predicted to fall short of the expert."
        yield Check(name, own["score"], _NEAR_EXPERT, None, fault, nearer, is_minimum=True)
        yield from if_failed(*_aim_checks(evidence, card))
    else:
        yield from _offset_checks(evidence, card)


def _aim_checks(evidence: Evidence, card: Scorecard) -> Iterator[Check]:
    """Set each of several aims against the expert, since a gain on one can hide another's loss."""
    tolerances = evidence.get("tolerances", {})
    for name, tolerance in tolerances.items() if len(tolerances) > 1 else ():
        row = card.rows[f"mean_error_{name}"]
        if (row["beside_expert"] or 0) <= tolerance:
            continue
        # Both are shares of the logs' error, so it does not matter which runs were harder.
        ours = row["policy"] / max(row["logged"], 1e-12)
        theirs = ours * row["expert"] / row["beside_expert"]
        yield Check(
            f"Policy: share of the way to the expert in {name}",
            *(1 - (ours - theirs) / max(1 - theirs, _LEAST_LEAD), _NEAR_EXPERT, None),
            f"It is predicted to hold `{name}` less well than the expert does.",
            "If some aims do not matter to you, state the others with --track, and add "
            "goal.from_expert=false.",
            is_minimum=True,
        )


def _offset_checks(evidence: Evidence, card: Scorecard) -> Iterator[Check]:
    """With no expert to compare with, the goal's own tolerances say what is good enough."""
    for name, tolerance in evidence.get("tolerances", {}).items():
        row = card.rows.get(f"remaining_offset_{name}")
        if not row or row["policy"] is None:
            continue
        # Logs that never come near a target do not show how their controller would do there.
        harm = tolerance if name in evidence.get("never_met", ()) else None
        yield Check(
            f"Policy: remaining offset of {name}",
            *(row["policy"], tolerance, harm),
            f"It is predicted to leave `{name}` further from its target than the tolerance.",
            "A policy keeps to what the logs show. Record runs that come near the targets, such as "
            "those that `understudy experiment` proposes.",
            unit=row["unit"],
        )


def _likeness_checks(evidence: Evidence, candidate: str) -> Iterator[Check]:
    """Check a candidate's likeness to the expert. A run with aims has no such checks."""
    candidates, nearer = evidence["candidates"], _nearer_logs(evidence)
    if "share_of_logs" in (own := candidates[candidate]):
        return
    # Waiting amid the expert's states is near them too, but is not like the expert.
    logged = max(0.5, candidates.get(_COPY, {}).get("likeness", 0))
    name, fault = "Policy: likeness to the expert", "It does not move as the expert does."
    fault = NO_GAIN if 0.5 <= own["likeness"] < logged else fault
    yield Check(name, own["likeness"], max(0.8, logged), logged, fault, nearer, is_minimum=True)
    yield Check(
        "Policy: spread of its states, against the expert's",
        *(own["distance"], 1.45 if evidence.get("can_end") else 1.7, 3),
        "It strays from the states that the expert keeps to.",
        _MORE_EXPERT,
    )
    yield from if_failed(
        Check(
            "Policy: spread of its states, against the expert's",
            *(own["distance"], 0.6, None),
            "It was judged on only a small part of what the expert does.",
            "Record logs with the starts and set-points that the policy should meet.",
            is_minimum=True,
        )
    )


def _safety_checks(evidence: Evidence, card: Scorecard) -> Iterator[Check]:
    own, nearer = evidence["candidates"][evidence["delivered"]], _nearer_logs(evidence)
    failures = card.rows["failures"]
    yield Check(
        "Policy: episodes that fail",
        *(
            failures["policy"],
            min(0.05, failures["logged"] + 0.01),
            min(0.5, failures["logged"] + 0.1),
        ),
        "In the model, some of its episodes fail or run far out of the logs' range.",
        nearer,
    )
    if row := card.rows.get("successes"):
        fault = "It does not reliably reach the wanted state."
        limits = max(0.8, row["logged"]), row["logged"] - 0.1
        yield Check("Policy: episodes that succeed", row["policy"], *limits, fault, nearer, True)
    for key, row in card.rows.items():
        if key.startswith("outside_"):
            limits = row["logged"] + 0.005, row["logged"] + 0.02
            fault = "It spends more time outside your limits than the logged controller does."
            yield Check(row["title"], row["policy"], *limits, fault, _CHECK_AIMS)
    yield Check(
        "Policy: steps on which the model is unsure",
        *(own["unsure"], 0.5, 0.75),
        "It goes where the logs do not, so the model has to guess.",
        nearer,
    )
    yield from if_failed(
        Check(
            "Policy: episodes that fail on changed plants",
            *(own.get("varied_failures", 0), 0.02, None),
            "It may fail if the gain, load or delay differs from the logs'.",
            nearer,
        )
    )


def _measured_checks(scores: Mapping[str, float]) -> Iterator[Check]:
    own, logged, clone = scores["policy"], scores["logged"], scores["clone"]
    fault = f"In the simulator it scores {own:z.2f}, where the logs have {logged:z.2f}."
    advice = "Run `understudy refine`, which learns from a few episodes in the simulator."
    harm = min(logged, 0.95)  # Nothing can beat logs that are the expert's own.
    yield Check("Simulator: score", own, max(0.85, harm), harm, fault, advice, True, "")
    fault = f"In the simulator, plain cloning scores {clone:z.2f}."
    yield Check(
        "Simulator: score, against cloning", own, clone - 0.05, None, fault, advice, True, ""
    )


def choice(evidence: Evidence) -> tuple[str, str]:
    """Pick the lowest cost among the candidates that check out best, with a reason to show.

    A copy of the logged controller is no result. A nearly exact fit of the expert needs no model,
    so only a model that passes its checks may overrule it.
    """
    candidates, unexplained = evidence["candidates"], evidence.get("linear_unexplained")
    is_linear = "linear" in candidates and unexplained is not None and unexplained <= LINEAR_EXPERT
    if is_linear and if_failed(*model_checks(evidence)):
        return "linear", "the model is too poor to optimise or judge a policy in"
    copies = (_COPY,) if evidence.get("has_expert", True) else (_COPY, "bc_both", "warmstart")

    def rank(name: str) -> tuple[int, bool, float]:
        results = (x.result for x in _likeness_checks(evidence, name))
        fault = max(map([PASSED, FAILED, FAILED_BADLY].index, results), default=0)
        return fault, math.isnan(cost := candidates[name]["cost"]), cost

    best = min((name for name in candidates if name not in copies), key=rank)
    if candidates.get(LINEAR_LAW, {}).get("cost", math.nan) <= _AS_GOOD * candidates[best]["cost"]:
        return LINEAR_LAW, "that is simpler than a network, and does as well in the model"
    return best, "the optimised one did worse in the model"


def verdict_on(
    evidence: Evidence, card: Scorecard, scores: Mapping[str, float] | None = None
) -> Verdict:
    """A simulator's `scores` overrule the model. The model's checks are then only shown."""
    name, (best, cause) = evidence["delivered"], choice(evidence)
    own = [*_gain_checks(evidence, card), *_likeness_checks(evidence, name)]
    own += _safety_checks(evidence, card)
    model, found = [*model_checks(evidence)], evidence["candidates"][name]
    # A poor model is no evidence of a gain if it faults the policy, or if no expert has guided it.
    if if_failed(*own) or ("share_of_logs" in found and "score" not in found):
        model = [x._replace(harm=x.limit) for x in model]
    checks = [*model, *own, *history_checks(evidence), *_data_checks(evidence)]
    remarks = [f"The policy is {CANDIDATES[name]}, since {cause}."] * (name != OPTIMISED)
    if best != name:
        remarks.append(f"By the evidence, {CANDIDATES[best]} is safer.")
    in_model = verdict_from(checks, name, remarks)
    if not scores:
        return in_model
    measured = verdict_from([*_measured_checks(scores)], name, remarks)
    measured.checks[:0] = in_model.checks
    if measured.level != in_model.level:
        measured.reasons.append(f"The simulator overrules the model, which says {in_model.level}.")
    return measured
