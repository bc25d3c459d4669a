"""How far a delivered policy can be trusted. It is stored beside the weights that it judges."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal, Self

from .errors import UnderstudyError
from .files import read_record, sha256, write_record
from .scorecard import Table, aligned, paragraph

Level = Literal["trusted", "doubtful", "untrusted"]
PASSED, FAILED, FAILED_BADLY = "passed", "failed", "failed badly"


@dataclass(frozen=True)
class Verdict:
    level: Level
    reasons: list[str]
    advice: list[str]  # what to do next
    delivered: str  # which candidate the policy is
    # Each has the `check`'s name, its `figure`, its `limit` and its `result`, as they are shown.
    checks: list[dict[str, str]] = field(default_factory=list)

    def table(self) -> Table:
        keys = "check", "figure", "limit", "result"
        return [[x.title() for x in keys], *([row[x] for x in keys] for row in self.checks)]

    def __str__(self) -> str:
        lines = [*(f"- {x}" for x in self.reasons), *(f"Next: {x}" for x in self.advice)]
        wrapped = (paragraph(x, later="    ") for x in lines)
        table = f"{aligned(self.table())}\n\n" if self.checks else ""
        return table + "\n".join([f"  Verdict: {self.level}", *wrapped])

    def tags(self) -> dict[str, str]:
        """Return the tags for the run's row in MLflow."""
        return {
            "verdict.level": self.level,
            "verdict.reasons": " ".join(self.reasons),
            "verdict.delivered": self.delivered,
        }

    def save_beside(self, weights: Path) -> None:
        write_record(_beside(weights), {"sha256": sha256(weights), **asdict(self)})

    @classmethod
    def beside(cls, weights: Path) -> Self | None:
        """Read the verdict on these weights. It is None if absent, or about earlier weights."""
        if not _beside(weights).exists():
            return None
        record = read_record(_beside(weights))
        if record.pop("sha256", None) != sha256(weights):
            return None
        try:
            return cls(**record)
        except TypeError:
            raise UnderstudyError(
                f"{_beside(weights)}: not a verdict; its keys are {list(record)}"
            ) from None


def _beside(weights: Path) -> Path:
    return weights.with_suffix(".verdict.json")
