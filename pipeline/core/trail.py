"""Where a policy came from. It is stored inside the weights and inside every export."""

from .config import Config


class Trail(Config):
    run: str
    date: str  # when the run or its round finished, in ISO 8601
    commit: str | None = None
    has_uncommitted_code: bool = False
    data: dict[str, str] = {}  # a SHA-256 for each of `offline`, `expert` and `trials`
    round: int | None = None
    candidate: str | None = None  # of a policy that was exported for a trial

    def __str__(self) -> str:
        edits = " with uncommitted code" if self.has_uncommitted_code else ""
        parts = (
            f"Run {self.run}",
            self.round and f"round {self.round}",
            self.candidate and f"candidate {self.candidate}",
            self.date,
            self.commit and f"commit {self.commit[:7]}{edits}",
        )
        return ", ".join(str(x) for x in parts if x)
