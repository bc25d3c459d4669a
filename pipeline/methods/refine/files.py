"""Where a run's rounds keep their files. Each is named by its number, or is the offline run."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...core.files import read_record
from ...project import layout
from ...project.digests import file_digest
from ...project.layout import Outputs

ROUNDS, GIVEN = Path("data/refine"), Path("data/trials")
STAGE = "round"


@dataclass(frozen=True)
class Round:
    root: Path
    name: str

    @property
    def folder(self) -> Path:
        return self.root / ROUNDS / self.name

    @property
    def outputs(self) -> Outputs:
        policy, reports = ROUNDS / self.name / layout.POLICY.name, layout.REPORTS / "refine"
        return Outputs(GIVEN / self.name, policy, reports / self.name).under(self.root)

    @property
    def places(self) -> tuple[Path, ...]:
        """List the round's folders. It counts as a round once the last one holds its settings."""
        return self.folder, self.outputs.reports, self.outputs.settings

    @property
    def new_trials(self) -> Path:
        return self.outputs.settings / "trials.h5"

    @property
    def settings_file(self) -> Path:
        """The settings are written with the trials, so that changed params never rerun a round."""
        return self.outputs.settings / f"{STAGE}.json"

    @property
    def trials(self) -> Path:
        """This file holds the trials of this round and of all rounds before it."""
        return self.folder / "trials.h5"

    @property
    def record_file(self) -> Path:
        return self.folder / "round.json"

    @property
    def is_finished(self) -> bool:
        return self.record_file.exists() and (not self.name.isdigit() or self.outputs.page.exists())

    def record(self) -> dict[str, Any]:
        return read_record(self.record_file)

    def candidate(self, name: str) -> Path:
        return self.folder / "candidates" / f"{name}.safetensors"

    def other(self, name: str) -> "Round":
        return Round(self.root, name)


def offline_round(root: Path) -> Round:
    """Return the offline run as a round, named by its policy's digest. It may not exist yet."""
    return Round(root, f"offline-{file_digest(root / layout.POLICY)[:8]}")


def numbered_rounds(root: Path) -> list[Round]:
    """List the rounds that have been given their trials, finished or not, oldest first."""
    names = (x.parent.name for x in (root / GIVEN).glob(f"*/{STAGE}.json"))
    return [Round(root, name) for name in sorted(filter(str.isdigit, names), key=int)]
