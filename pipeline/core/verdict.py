"""How far a delivered policy can be trusted. It is stored beside the weights that it judges."""

import textwrap
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal, Self

from .errors import UnderstudyError
from .files import read_record, sha256, write_record

Level = Literal["trusted", "doubtful", "untrusted"]


@dataclass(frozen=True)
class Verdict:
    level: Level
    reasons: list[str]
    advice: list[str]  # what to do next
    delivered: str  # which candidate the policy is

    def __str__(self) -> str:
        lines = [*(f"- {x}" for x in self.reasons), *(f"Next: {x}" for x in self.advice)]
        wrapped = (
            textwrap.fill(x, 96, initial_indent="  ", subsequent_indent="    ") for x in lines
        )
        return "\n".join([f"  Verdict: {self.level}", *wrapped])

    def tags(self) -> dict[str, str]:
        """For its MLflow row."""
        return {
            "verdict.level": self.level,
            "verdict.reasons": " ".join(self.reasons),
            "verdict.delivered": self.delivered,
        }

    def save_beside(self, weights: Path) -> None:
        write_record(_beside(weights), {"sha256": sha256(weights), **asdict(self)})

    @classmethod
    def beside(cls, weights: Path) -> Self | None:
        """None if there is none, or if it is about other weights that once had this name."""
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
