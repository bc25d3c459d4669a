"""The result of an OPRL run, from its files."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ...core.files import read_json
from ...core.scorecard import Scorecard
from ...core.verdict import Verdict
from ...project.layout import Outputs
from ..common.results import learner_results
from ..milo.results import data_tags, data_warnings
from ..spec import Results
from .files import imagined_metrics_path, reward_metrics_path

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
    paths = reward_metrics_path(outputs), imagined_metrics_path(outputs)
    more = {
        key: x
        for path in (*paths, outputs.reports / "ensemble.json")
        for key, x in read_json(path).items()
    }
    found, verdict = learner_results(outputs, more), Verdict.beside(outputs.policy)
    parts = [found.text, _imagined_table(more["in_model"])]
    parts += [str(Scorecard(**more["scorecard"]))] if "scorecard" in more else []
    parts += [str(verdict)] if verdict else []
    return replace(
        found,
        text="\n\n".join(parts),
        tags=data_tags(outputs.root) | (verdict.tags() if verdict else {}),
        warnings=[*data_warnings(outputs.root, ["offline"]), *found.warnings],
    )
