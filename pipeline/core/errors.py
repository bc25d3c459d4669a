"""The one exception that reaches users as a message instead of a traceback."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class UnderstudyError(Exception):
    """A fault that the user can correct. The text names the file, the field and the cause."""


@contextmanager
def blaming(source: object) -> Iterator[None]:
    """Put a file's name, or a place in it, in front of the errors about its content."""
    try:
        yield
    except UnderstudyError as error:
        message = str(error).removeprefix(f"{source}: ")
        raise UnderstudyError(f"{source}: {message}") from None


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """Return a message's ending that suggests the nearest known name, if any is near."""
    by_lower_case = {x.lower(): x for x in known}
    close = difflib.get_close_matches(name.lower(), by_lower_case, n=1)
    return f"; did you mean {by_lower_case[close[0]]}?" if close else ""
