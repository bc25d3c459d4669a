"""One run's record: a copy of its pipeline's outputs, its results, and where they came from."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ValidationError

from ...core.errors import UnderstudyError
from ...core.files import read_record, write_record
from ...core.trail import Trail
from ...methods.registry import find_method
from ...methods.spec import Method, Results
from ...project import layout

CARD = "understudy.json"
# This maps each role of data to its files, and each file to its SHA-256.
InputFiles = dict[str, dict[str, str]]


def timestamp(seconds: float | None = None) -> str:
    moment = datetime.now(UTC) if seconds is None else datetime.fromtimestamp(seconds, UTC)
    return moment.isoformat(timespec="seconds")


class Card(BaseModel, frozen=True):
    """This is the content of a record's understudy.json."""

    trail: Trail
    method: str
    learner: str = ""
    experiment: str | None = None  # This is DVC's name for the run.
    inputs: InputFiles = {}
    files: dict[str, str] = {}  # It maps each output to its SHA-256.
    results: Results

    def save(self, folder: Path) -> None:
        write_record(folder / CARD, self.model_dump(mode="json"))


@dataclass(frozen=True)
class Run:
    folder: Path  # It is laid out like a project, so the paths in `layout` apply below it.
    card: Card

    @classmethod
    def open(cls, folder: Path) -> Self:
        try:
            return cls(folder, Card.model_validate(read_record(folder / CARD)))
        except ValidationError as failure:
            error = failure.errors()[0]
            field = ".".join(map(str, error["loc"]))
            raise UnderstudyError(f"{folder / CARD}: {field}: {error['msg']}") from None

    @property
    def name(self) -> str:
        return self.card.trail.run

    @property
    def method(self) -> Method:
        return find_method(self.card.method)[0]

    @property
    def outputs(self) -> layout.Outputs:
        return self.method.outputs(self.card.learner).under(self.folder)

    @property
    def policy(self) -> Path:
        """This file holds the weights with the trail and the verdict. A planner has none."""
        return self.folder / layout.POLICY.name

    def data_names(self) -> dict[str, str]:
        """Map each role of data to the given paths, or else to the teachers that made it."""
        params, names = self.card.results.params, {}
        for role in self.card.trail.data:
            given = params.get("data", {}).get(role) or f"the teachers of {params.get('task')}"
            names[role] = ", ".join(given) if isinstance(given, list) else given
        return names

    def describe(self, trail: Trail | None = None) -> str:
        """Say which run this is and what data it read. `trail` may be that of one of its rounds."""
        trail, names = trail or self.card.trail, self.data_names()
        method = self.card.results.params.get("method", self.card.method)
        lines = [f"{trail}: {method} on {self.card.results.params.get('task') or 'your system'}"]
        for role, digest in trail.data.items():
            lines.append(f"  {role} data: {names.get(role, 'recordings')} (SHA-256 {digest[:12]})")
        return "\n".join(lines)
