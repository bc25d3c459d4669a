"""The result of an OPRL run, from its files."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ...core.scorecard import Scorecard
from ...core.verdict import Verdict
from ...project.layout import Outputs
from ..common.results import offline_results
from ..spec import Results

_ROWS = {
    "optimised": "Optimised policy",
    "bc_preferred": "Cloning, chosen clips",
    "bc_offline": "Cloning, offline data",
}


def _imagined_table(imagined: Mapping[str, Any]) -> str:
    rows = [("Inside the model", "Reward", "Penalty", "Ended", "Ran away")]
    for name, label in _ROWS.items():
        own = imagined["candidates"][name]
        shares = f"{own['ended']:.0%}", f"{own['ran_away']:.0%}"
        rows.append((label, f"{own['reward']:z.2f}", f"{own['penalty']:.2f}", *shares))
    if (logged := imagined["logged_reward"]) is not None:
        rows.append(("Offline data", f"{logged:z.2f}", "-", "-", "-"))
    lines = ["{:<22}{:>9}{:>9}{:>9}{:>9}".format(*row) for row in rows]
    lines.append("That is the learned reward per step, of which the logs span a range of 1.")
    return "\n".join(f"  {line}" for line in lines)


def results(outputs: Outputs) -> Results:
    found = offline_results(outputs, ["reward.json", "imagined.json", "ensemble.json"], ["offline"])
    metrics, verdict = found.metrics, Verdict.beside(outputs.policy)
    parts = [found.text, _imagined_table(metrics["in_model"])]
    parts += [str(Scorecard(**metrics["scorecard"]))] if "scorecard" in metrics else []
    parts += [str(verdict)] if verdict else []
    tags = found.tags | (verdict.tags() if verdict else {})
    return replace(found, text="\n\n".join(parts), tags=tags)
