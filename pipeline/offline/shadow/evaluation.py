"""The result of shadow mode, as figures and as text."""

from dataclasses import dataclass
from typing import Any

from ...core.scorecard import Table, aligned, amount, paragraph, prediction, title_of
from ...core.verdict import Level
from .drift import Drift

_DRIFT = {
    "drifted": "The plant has drifted from the model.",
    "not drifted": "The plant has not drifted from the model.",
    "not known": "Whether the plant has drifted is not known.",
}
_MOSTLY, _OFTEN_UNFAMILIAR = 0.9, 0.2


@dataclass(frozen=True, repr=False)
class Evaluation:
    """It holds what new recordings say of a policy and its model. Printing it shows everything.

    Each of the `rows` has a `title` and a `unit`, the figure as `recorded` and as `replayed` by the
    model, the `policy`'s predicted one with its 90% interval from `low` to `high`, and that of the
    `logged` controller in the run's own logs.
    """

    episodes: int
    steps: int
    scored_steps: int  # Of very many steps, the rows are those of a sample.
    rows: dict[str, dict[str, Any]]
    overall: dict[str, float]  # The `policy`'s errors, `low` and `high`, where the recorded are 1.
    own_share: float  # The share of the episodes in which the policy itself was in control.
    differing_share: float  # The share of the steps in which it would have acted differently.
    # Each has its `file`, `start`, `end` and `command`, and the `recorded` and the `policy`'s mean.
    differences: list[dict[str, Any]]
    time_unit: str  # "s", or "steps" if the logs have no clock
    unfamiliar_share: float  # The share of the steps that lie far from all training data.
    drift: Drift
    verdict: Level | None = None  # That of the policy, which only real trials can change.

    @property
    def is_own(self) -> bool:
        return self.own_share >= _MOSTLY

    def drift_headline(self) -> str:
        return _DRIFT[self.drift.level]

    def drift_notes(self) -> list[str]:
        notes, has_drifted = list(self.drift.reasons), self.drift.level == "drifted"
        if self.unfamiliar_share > _OFTEN_UNFAMILIAR:
            notes.append(
                f"{self.unfamiliar_share:.0%} of the steps lie far from all training data"
                + (", so the model may never have been right there." if has_drifted else ".")
            )
        if has_drifted:
            notes.append(
                "Do not rely on the predictions or on the verdict. Check the actuators and the "
                "sensors. If the change is to stay, give these recordings to `understudy refine`, "
                "or train again on new logs."
            )
        return notes

    def _outcome(self) -> str:
        policy, low, high = (self.overall[x] for x in ("policy", "low", "high"))
        if self.is_own and policy:
            outcome = "worse than" if high < 1 else "better than" if low > 1 else "about as"
            return f"It did {outcome} predicted: its errors are {1 / policy:.0%} of the prediction."
        outcome = "would likely have done " + ("better" if high < 1 else "worse")
        if low <= 1 <= high:
            outcome = "is not clearly better or worse"
        subject = "By a model that no longer fits, the" if self.drift.level == "drifted" else "The"
        return (
            f"{subject} policy {outcome}: its errors are predicted to be {policy:.0%} "
            f"({low:.0%} to {high:.0%}) of the recorded ones."
        )

    def comparison(self) -> str:
        """Say whether the policy would have done better, and how often it would differ."""
        lines = ["The recorded commands are nearly the same as the policy gives."] * self.is_own
        lines += [self._outcome()] if self.overall else []
        if self.differing_share or not self.is_own:
            share = amount(self.differing_share, "share")
            lines.append(f"The policy would have acted differently in {share} of the steps.")
        if self.verdict not in (None, "trusted"):
            lines.append(f"Its verdict remains {self.verdict}, which only real trials can change.")
        return " ".join(lines)

    def extent(self) -> str:
        plural = "s" * (self.episodes != 1)
        text = f"The recordings hold {self.episodes:,} episode{plural} and {self.steps:,} steps."
        if self.scored_steps < self.steps:
            text += f" The scorecard is that of {self.scored_steps:,} steps from all over them."
        return text

    def legend(self) -> str:
        return (
            "The replay is what the model makes of the recorded commands, so it should be near the "
            "recorded figure. The policy's figures are predicted."
        )

    def table(self) -> Table:
        table = [
            ["", "Recorded", "Model's", "Policy on the same", "Controller in"],
            ["", "", "replay", "runs (90% interval)", "the old logs"],
        ]
        for row in self.rows.values():
            cells = [amount(row[x], row["unit"]) for x in ("recorded", "replayed", "logged")]
            table.append([title_of(row), *cells[:2], prediction(row), cells[2]])
        return table

    def differences_table(self) -> Table:
        times = (f"{x} [{self.time_unit}]" for x in ("From", "To"))
        table = [["Largest differences", *times, "Command", "Recorded", "Policy"]]
        for x in self.differences:
            span = (f"{x[key]:,.10g}" for key in ("start", "end"))
            means = amount(x["recorded"]), amount(x["policy"])
            table.append([x["file"], *span, x["command"], *means])
        return table

    def checks_table(self) -> Table:
        keys = "check", "figure", "limit", "result"
        return [[x.title() for x in keys], *([row[x] for x in keys] for row in self.drift.checks)]

    def __repr__(self) -> str:
        parts = [paragraph(f"{self.extent()} {self.legend()}"), aligned(self.table())]
        parts += [aligned(self.differences_table())] * bool(self.differences)
        parts += [aligned(self.checks_table())] * bool(self.drift.checks)
        parts.append(paragraph(self.comparison()))
        notes = (paragraph(f"- {x}", later="    ") for x in self.drift_notes())
        return "\n\n".join([*parts, "\n".join([f"  {self.drift_headline()}", *notes])])
