"""A round's verdict, by one table of checks on the real trials of the policy that it delivers."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ...core.verdict import Level, Verdict
from ...offline.checks import Check, verdict_from
from .evidence import ENOUGH_EPISODES, GOOD_LIKENESS, Record, Tried, shown_name, to_deliver, tried

_AGAIN = "Run another round: `understudy trial plan`, and then `understudy refine`."
_SUPERVISED = "Only supervised trials can change this. `understudy trial plan` says how."
_GOOD_SCORE, _UNDER_HALF, _MORE_FAILURES = 0.8, 0.499, 0.1


def _checks(record: Record, own: Tried) -> Iterator[Check]:
    logged = record.get("logged", {})
    name = "Trials that failed or were aborted"
    fault = f"It failed in {round(own.failure_share * own.episodes)} of its {own.episodes} trials."
    harm = min(_UNDER_HALF, logged.get("failed", 1) + _MORE_FAILURES)
    yield Check(name, own.failure_share, 0, harm, fault, "")
    if record.get("by_aims"):
        name = "Errors, against the logged controller's"
        fault = "It does not clearly beat the logged controller."
        yield Check(name, own.distance, 0.95, 1, fault, "")
        name, fault = "Score", "It falls short of the expert, or of what was predicted."
        yield Check(name, own.score, _GOOD_SCORE, None, fault, "", is_minimum=True, unit="")
    else:
        name, fault = "Likeness to the expert", "It does not move as the expert does."
        yield Check(name, own.score, GOOD_LIKENESS, None, fault, "", is_minimum=True)
        name = "Spread of its states, against the expert's"
        fault = "It strays from the states that the expert keeps to."
        yield Check(name, own.distance, 1.45, 3, fault, "")
    for key, usual in logged.get("figures", {}).items():
        if key.startswith("outside_"):
            fault = "It spends more time outside your limits than the logged controller does."
            limits = usual + 0.005, usual + 0.02
            yield Check(record["rows"][key]["title"], own.figure(key) or 0, *limits, fault, "")


def _remarks(record: Record, name: str, own: Tried | None) -> Iterator[str]:
    shown = f"`{shown_name(name)}`"
    if name != record["delivered"]:
        yield f"The policy is now {shown}, which beat `{shown_name(record['delivered'])}`."
    else:
        yield f"The policy is still {shown}" + ("." if own else ", which has had no real trial.")
    if name != record["newest"]:
        yield f"`{record['newest']}` is newer, but is not delivered before it has proved better."
    if own and (short := sum(x.get("completed", 1) < 0.9 for x in own.own)):
        yield (
            f"{short} of its trials stopped early within the abort limits, "
            "so they count in part and not as failures."
        )
    if unknown := sum(not x["policy"] for x in record["episodes"]):
        yield f"{unknown} episodes match no policy's actions, so only the model learns from them."


def _enough_trials(completed: int, earlier: Level | None) -> Check:
    name, least = "Trials of the planned length", ENOUGH_EPISODES
    fault, harm = f"Trust takes {least} whole trials without a failure.", None
    if earlier == "untrusted":
        fault, harm = f"It takes {least} whole trials to lift the earlier verdict.", least
    return Check(name, completed, least, harm, fault, "", is_minimum=True, unit="")


def judge(record: Record, earlier: Level | None = None) -> Verdict:
    """Give the round's verdict. Too few trials cannot lift an `earlier` one of `untrusted`."""
    own = tried(record).get(name := to_deliver(record))
    checks = [_enough_trials(own.completed if own else 0, earlier)]
    checks += _checks(record, own) if own else ()
    verdict = verdict_from(checks, name, [*_remarks(record, name, own)], _AGAIN)
    if verdict.level == "trusted":
        return replace(verdict, advice=["Watch it where the trials did not go."])
    return replace(verdict, advice=verdict.advice + [_SUPERVISED] * (verdict.level == "untrusted"))


def metrics(record: Record) -> dict[str, Any]:
    """Report a round under `refined`, since it costs real steps and an offline run does not."""
    found = {
        "round": record["number"],
        "real_episodes": len(record["episodes"]),
        "real_steps": sum(x["steps"] for x in record["episodes"]),
    }
    if own := tried(record).get(record["delivered"]):
        found |= {"trial_score": own.score, "failure_share": own.failure_share}
        found["distance"] = own.distance
    return {"refined": found}
