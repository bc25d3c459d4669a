"""A run's page. Its charts come from the `plot` stage, and the rest from its record."""

import shlex
from datetime import datetime
from pathlib import Path

from ...core.files import read_record
from ...core.scorecard import Scorecard
from ...core.verdict import Verdict
from ...project.layout import Outputs
from ...report.page import write_page
from .run import Run

_ROLES = {"offline": "Logs", "expert": "Expert"}


def _data(run: Run) -> dict[str, str]:
    found = {}
    for role, name in run.data_names().items():
        files = len(run.card.inputs.get(role, ()))
        count = f"{files:,} file{'s' * (files > 1)}, " if files else ""
        found[_ROLES.get(role, role)] = f"{name} ({count}SHA-256 {run.card.trail.data[role][:12]})"
    return found


def write_run_page(run: Run, outputs: Outputs, home: Path) -> None:
    """Only a policy with a verdict has a page. `home` is where the reader finds the record."""
    if not outputs.policy.exists() or not (verdict := Verdict.beside(outputs.policy)):
        return
    results, trail = run.card.results, run.card.trail
    card = Scorecard(**results.metrics["scorecard"]) if "scorecard" in results.metrics else None
    # Whatever else the terminal says is shown as it was printed, so the page can miss nothing.
    rest = results.text.replace(str(verdict), "").replace(str(card) if card else "", "")
    opening, _, tables = rest.partition("\n\n")
    charts = read_record(outputs.charts) if outputs.charts.exists() else {}
    write_page(
        outputs.page,
        "run.html",
        trail=trail,
        date=f"{datetime.fromisoformat(trail.date):%d %B %Y, %H:%M %Z}".lstrip("0"),
        data=_data(run),
        opening=opening.splitlines(),
        tables=tables.strip("\n"),
        is_measured=any(results.metrics.get("standard_error", ())),
        warnings=results.warnings,
        verdict=verdict,
        card=card,
        policy_charts=charts.get("policy", ()),
        model_charts=charts.get("model", ()),
        policy=home / run.policy.name,
        export=shlex.join(["understudy", "export", "--run", str(home)]),
    )
