"""Which candidate to deliver, and how far it can be trusted. It is never `trusted`."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from ...core.verdict import FAILED_BADLY, Verdict
from ...evaluation.labels import OPTIMISED
from ...offline.checks import NO_GAIN, Check, history_checks, model_checks, verdict_from

LOGS_CLONE, CHOSEN_CLONE = "bc_offline", "bc_preferred"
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
    """Apply a one-sided sign test at 5%."""
    as_many = sum(math.comb(count, x) for x in range(wins, count + 1))
    return bool(20 * as_many <= 2**count)


def ends_are_goals(answers: Mapping[str, Any]) -> bool:
    """An early end is a failure, unless the answers show that it is wanted."""
    return _beats_a_coin(answers["endings"]["chosen"], answers["endings"]["answers"])


def _reward_check(evidence: Mapping[str, Any]) -> Check:
    right, count = (evidence["held_out"][x] for x in ("right", "answers"))
    fewest = next((x for x in range(count + 1) if _beats_a_coin(x, count)), count + 1)
    return Check(
        f"Reward: held-out answers predicted, of {count}",
        *(right, max(math.ceil(0.8 * count), fewest), fewest),
        f"The learned reward predicted {right} of {count} held-out answers"
        f"{'' if right >= fewest else ', which a coin could do too'}.",
        *(_MORE_ANSWERS, True, ""),
    )


def _failures(evidence: Mapping[str, Any], name: str) -> float:
    own = evidence["candidates"][name]
    return float(own["ran_away"] + (0 if ends_are_goals(evidence) else own["ended"]))


def _best(evidence: Mapping[str, Any]) -> str:
    """Pick the best penalised reward among the candidates that fail about as rarely as any."""
    candidates = {k: x for k, x in evidence["candidates"].items() if k != LOGS_CLONE}
    failures = {name: _failures(evidence, name) for name in candidates}
    safe: list[str] = [x for x in candidates if failures[x] <= min(failures.values()) + 0.1]
    return max(safe, key=lambda name: candidates[name]["reward"] - candidates[name]["penalty"])


def _policy_checks(evidence: Mapping[str, Any], candidate: str) -> Iterator[Check]:
    own, failures = evidence["candidates"][candidate], _failures(evidence, candidate)
    ends = evidence["can_end"] and not ends_are_goals(evidence)
    how = f"run away{' or end early' * ends}"
    fault = f"In the model, some of its episodes {how}."
    yield Check(f"Policy: episodes that {how}", failures, 0.1, 0.5, fault, _MORE_LOGS)
    fault = "It goes where the logs do not, so the model has to guess."
    name = "Policy: steps on which the model is unsure"
    yield Check(name, own["unsure"], 0.2, 0.5, fault, _MORE_LOGS)
    fault = "Many of its steps lie outside the logs or are rated above nearly all logged ones."
    name = "Policy: steps whose reward is an extrapolation"
    yield Check(name, own["beyond_logs"], 0.2, None, fault, "")
    logged = evidence["candidates"][LOGS_CLONE]["reward"]
    name = "Policy: learned reward, against the logged controller's"
    yield Check(name, own["reward"], logged, logged, NO_GAIN, _MORE_LOGS, True, "")


def verdict_on(evidence: Mapping[str, Any]) -> Verdict:
    """Without a usable reward and model nothing can be compared, so the chosen clips are cloned."""
    checks = [_reward_check(evidence), *model_checks(evidence)]
    can_compare = all(x.result != FAILED_BADLY for x in checks)
    name = _best(evidence) if can_compare else CHOSEN_CLONE
    checks += [*history_checks(evidence), *(_policy_checks(evidence, name) if can_compare else ())]
    remarks = []
    if name != OPTIMISED:
        cause = (
            "the optimised one earned less in the model, or failed more often"
            if can_compare
            else "there is no evidence by which to improve on them"
        )
        remarks.append(f"The policy is a clone of the chosen clips, since {cause}.")
    if ends_are_goals(evidence):
        remarks.append("Clips that end early were preferred, so the policy seeks such an end.")
    unseen = Check("Answers about this policy's own clips", 0, 1, None, _UNSEEN, "", True, "")
    return verdict_from([*checks, unseen], name, remarks, _LOOK)
