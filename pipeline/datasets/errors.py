"""The error that lets a file be left out, and the phrases that messages share."""

from collections.abc import Iterable

from ..core.errors import UnderstudyError

NO_KNOWN_LAYOUT = "not a table, nor a file in another of the known formats"
ALL_NAMES = 300  # A message that offers a choice of names lists up to this many.


class NoDataError(UnderstudyError):
    """A file holds no run, or too little of one. Among others that do, it can be left out.

    If the only fault is that no columns were chosen, `contents` lists those to choose from.
    """

    def __init__(self, message: str, contents: str | None = None):
        super().__init__(message)
        self.contents = contents

    def within(self, place: object) -> "NoDataError":
        return NoDataError(f"{place}: {self}", self.contents and f"{place}: {self.contents}")


def listing(names: Iterable[object], most: int = 12) -> str:
    texts = [str(name)[:60] for name in names]
    more = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + more or "-"


def observed(image_shape: tuple[int, ...]) -> str:
    return f"pictures of shape {image_shape}" if image_shape else "vectors"


def unused_keys(names: Iterable[str], used: Iterable[str]) -> list[str]:
    """Return a warning if some keys are unused. A wholly unused group is named once."""
    used = set(used)
    groups = {name.partition("/")[0] for name in used}
    unused = dict.fromkeys(
        f"{top}/*" if inner and top not in groups else name
        for name in names
        if name not in used
        for top, _, inner in [name.partition("/")]
    )
    return [f"these keys are not used: {listing(unused, ALL_NAMES)}"] if unused else []
